//! The series of a pool's lanes: one set for each name, whichever lanes have had it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use metrics::{Unit, counter, describe_counter, describe_gauge, gauge};

use super::limits::limit;
use super::totals;
use crate::engine::core::Engine;
use crate::state::stats::LaneStats;
use crate::text::printable;

/// By the labels `pool` and then `lane`: the counters of `LaneStats`, and last the busy microseconds.
static TOTALS: Mutex<BTreeMap<String, BTreeMap<String, Vec<u64>>>> = Mutex::new(BTreeMap::new());

struct Reading {
    name: Arc<str>,
    stats: LaneStats,
    weight: u32,
    max_active: usize,
    reserved_threads: usize,
    spare_threads: usize,
    queue_capacity: usize,
    is_paused: bool,
    /// What it has counted since it was last published, in the order of `TOTALS`.
    news: Vec<u64>,
}

type Gauge = (&'static str, &'static str, fn(&Reading) -> f64);

const GAUGES: [Gauge; 10] = [
    ("shiftwork.lane.active", "Tasks running", |lane| lane.stats.active as f64),
    ("shiftwork.lane.queued", "Tasks queued or held back", |lane| lane.stats.queued as f64),
    ("shiftwork.lane.waiting", "Calls and due timers waiting for room", |lane| {
        lane.stats.waiting as f64
    }),
    ("shiftwork.lane.keys", "Keys in use", |lane| lane.stats.keys as f64),
    ("shiftwork.lane.paused", "Lanes of this name that are paused", |lane| lane.is_paused.into()),
    ("shiftwork.lane.weight", "The lane's weight", |lane| lane.weight.into()),
    ("shiftwork.lane.max_active", "The most tasks that may run", |lane| limit(lane.max_active)),
    ("shiftwork.lane.reserved_threads", "Threads kept for the lane", |lane| {
        lane.reserved_threads as f64
    }),
    ("shiftwork.lane.spare_threads", "Threads kept for quiet keys", |lane| {
        lane.spare_threads as f64
    }),
    ("shiftwork.lane.queue_capacity", "The most tasks that may be queued", |lane| {
        limit(lane.queue_capacity)
    }),
];

pub(super) fn publish(engine: &Engine) {
    let pool = printable(&engine.name);
    let mut live = BTreeMap::<_, Vec<_>>::new();
    for reading in read(engine) {
        live.entry(printable(&reading.name)).or_default().push(reading);
    }
    for (name, totals) in add_to_totals(&pool, &live) {
        let lanes = live.get(&name).map_or(&[][..], Vec::as_slice);
        let labels = [("pool", pool.clone()), ("lane", name)];
        for (name, help, value) in GAUGES {
            describe_gauge!(name, help);
            // An empty `sum` would be -0.
            gauge!(name, &labels).set(lanes.iter().fold(0.0, |sum, lane| sum + value(lane)));
        }
        let (busy_micros, counts) = totals.split_last().expect("a name comes with a reading");
        for ((what, _), total) in LaneStats::default().counters().into_iter().zip(counts) {
            let name = format!("shiftwork.lane.{what}");
            describe_counter!(
                name.clone(),
                format!("The lane's count of: {}", what.replace('_', " "))
            );
            counter!(name, &labels).absolute(*total);
        }
        // The facade's counters are whole numbers, and Prometheus wants seconds.
        describe_counter!("shiftwork.lane.busy", Unit::Seconds, "The time that its tasks have run");
        counter!("shiftwork.lane.busy", &labels).absolute(busy_micros / 1_000_000);
    }
}

fn read(engine: &Engine) -> Vec<Reading> {
    engine.read(|state| {
        // Under the pool's lock, or a late reading could count again a lane that has been forgotten.
        let mut published = engine.published_lanes.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut before, lanes) = (std::mem::take(&mut *published), &state.lanes);
        let readings = lanes.ids().skip(1).map(|id| {
            let (identity, config, stats) =
                (lanes.lane(id).identity(), lanes.lane(id).config(), state.lane_stats(id));
            let mut counts = stats.counters().map(|(_, count)| count).to_vec();
            counts.push(stats.busy_time.as_micros().try_into().unwrap_or(u64::MAX));
            let old = before.remove(&identity.number).unwrap_or_default();
            Reading {
                name: identity.name.clone(),
                stats,
                weight: config.weight,
                max_active: lanes.lane(id).rules().max_active,
                reserved_threads: config.reserved_threads,
                spare_threads: config.spare_threads,
                queue_capacity: lanes.lane(id).rules().capacity,
                is_paused: lanes.lane(id).rules().is_paused,
                news: totals::catch_up(published.entry(identity.number).or_insert(old), &counts),
            }
        });
        readings.collect()
    })
}

/// Returns the totals of every name that the pool has published, so that lanes that have gone read zero.
fn add_to_totals(pool: &str, live: &BTreeMap<String, Vec<Reading>>) -> BTreeMap<String, Vec<u64>> {
    let mut by_pool = TOTALS.lock().unwrap_or_else(PoisonError::into_inner);
    let by_lane = by_pool.entry(pool.to_owned()).or_default();
    for (name, lanes) in live {
        let sums = by_lane.entry(name.clone()).or_default();
        lanes.iter().for_each(|lane| totals::add(sums, &lane.news));
    }
    by_lane.clone()
}
