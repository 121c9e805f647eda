//! Finding the tasks that have waited too long: past their `start_within`, or their lane's `shed_delay`.
//!
//! A watchlist has the earliest time of each segment of a queue, and the time of each waiter.

use std::mem;
use std::time::Duration;

use super::Lanes;
use super::line::{Turn, Waiter};
use crate::queue::{Limit, Position, Segment, Watchlist};
use crate::state::running::Running;
use crate::task::record::{Record, Task};
use crate::task::route::{FlowId, LaneId};
use crate::time::clock::{Now, Time};

/// The most tasks that expire or are shed under one hold of the lock, give or take a chunk.
const BATCH: usize = 1_024;

/// Where to look when a time on a watchlist comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spot {
    Queue(FlowId, Position),
    Waiter(FlowId, Turn),
}

/// A task that has waited too long.
pub(crate) enum Overdue {
    Queued(Task),
    Waiting(Waiter),
}

/// Names a watchlist.
#[derive(Clone, Copy)]
pub(crate) enum Watched {
    Expiries,
    /// Each lane sheds for itself.
    Ages(LaneId),
}

impl Watched {
    fn limit(self) -> Limit {
        match self {
            Self::Expiries => Limit::Expiry,
            Self::Ages(_) => Limit::Age,
        }
    }

    fn list(self, lanes: &mut Lanes) -> &mut Watchlist<Spot> {
        match self {
            Self::Expiries => &mut lanes.expiries,
            Self::Ages(lane) => &mut lanes.table[lane].ages,
        }
    }

    /// A time no later than the earliest of any task's.
    #[inline]
    pub fn earliest(self, lanes: &Lanes) -> Time {
        match self {
            Self::Expiries => lanes.expiries.first(),
            Self::Ages(lane) => lanes.table[lane].ages.first(),
        }
    }
}

/// A task's times, by `Limit`.
pub(super) type Times = [Option<Time>; 2];

pub(super) fn times_of(task: Option<&Task>) -> Times {
    [Limit::Expiry, Limit::Age].map(|limit| limit.of(task?))
}

/// Notes a new task's times in its segment, and keeps those that are the earliest there.
#[inline(always)]
pub(super) fn lower(segment: &mut Segment, [expiry, age]: Times) -> Times {
    let expiry = expiry.filter(|&time| segment.lower(Limit::Expiry, time));
    [expiry, age.filter(|&time| segment.lower(Limit::Age, time))]
}

#[inline(always)]
pub(super) fn watch(lanes: &mut Lanes, spot: Spot, times: Times) {
    if times != [None; 2] {
        add(lanes, spot, times);
    }
}

fn add(lanes: &mut Lanes, spot: Spot, times: Times) {
    let (Spot::Queue(flow, _) | Spot::Waiter(flow, _)) = spot;
    for (watched, time) in [Watched::Expiries, Watched::Ages(flow.lane)].into_iter().zip(times) {
        if time.is_some_and(|time| watched.list(lanes).push(time, spot)) {
            let mut list = mem::take(watched.list(lanes));
            list.purge(|time, spot| match spot {
                Spot::Queue(flow, at) => {
                    segment(lanes, flow, at).is_some_and(|it| it.earliest(watched.limit()) == time)
                }
                Spot::Waiter(flow, turn) => lanes.waiter(flow, turn).is_some(),
            });
            *watched.list(lanes) = list;
        }
    }
}

fn segment(lanes: &mut Lanes, flow: FlowId, at: Position) -> Option<&mut Segment> {
    lanes.table.get_mut(flow.lane)?.flows.get_mut(flow.key)?.queue.segment(at)
}

/// Takes the first entry off a watchlist until it is one that is exact, or after `cutoff`.
fn first_by(lanes: &mut Lanes, watched: Watched, cutoff: Time) -> Option<(Time, Spot)> {
    let limit = watched.limit();
    while watched.earliest(lanes) <= cutoff {
        let (time, spot) = watched.list(lanes).pop()?;
        let (Spot::Queue(flow, _) | Spot::Waiter(flow, _)) = spot;
        let from = counts_from(lanes, flow, limit);
        let exact = match spot {
            Spot::Queue(flow, at) => segment(lanes, flow, at)
                .filter(|segment| segment.earliest(limit) == time)
                .map(|segment| segment.refresh(limit, from)),
            Spot::Waiter(flow, turn) => lanes.waiter(flow, turn).and(Some(time.max(from))),
        };
        if exact == Some(time) {
            return Some((time, spot));
        }
        rewatch(lanes, watched, exact, spot);
    }
    None
}

/// The time from which the waits of a flow's tasks count. Those of a quiet key do not while louder keys have the threads.
fn counts_from(lanes: &mut Lanes, id: FlowId, limit: Limit) -> Time {
    let lane = lanes.table.get_mut(id.lane).filter(|lane| limit == Limit::Age && lane.is_keyed());
    let Some(lane) = lane.filter(|lane| lane.flows.get(id.key).is_some()) else {
        return Time::LONG_AGO;
    };
    if lane.is_quiet(id.key, 0, lanes.now) {
        lane.flows[id.key].excused_until = Some(lane.crowded_until);
    }
    lane.flows[id.key].excused_until.unwrap_or(Time::LONG_AGO)
}

fn rewatch(lanes: &mut Lanes, watched: Watched, time: Option<Time>, spot: Spot) {
    if let Some(time) = time.filter(|&time| time != Time::NEVER) {
        _ = watched.list(lanes).push(time, spot);
    }
}

/// Removes a batch of the tasks whose time is `cutoff` or before. Any others are still `earliest`.
pub(crate) fn take(lanes: &mut Lanes, watched: Watched, cutoff: Time) -> Vec<(FlowId, Overdue)> {
    let (mut overdue, limit) = (Vec::new(), watched.limit());
    while overdue.len() < BATCH {
        match first_by(lanes, watched, cutoff) {
            None => break,
            Some((_, Spot::Waiter(flow, turn))) => {
                overdue
                    .extend(lanes.remove_waiter(flow, turn).map(|it| (flow, Overdue::Waiting(it))));
            }
            Some((_, spot @ Spot::Queue(id, at))) => {
                // Tasks are in order of age, so the first that is young enough ends the search.
                let choose = |task: &Record| match limit.of(task) {
                    Some(time) if time > cutoff && limit == Limit::Age => None,
                    time => Some(time.is_some_and(|time| time <= cutoff)),
                };
                let next = lanes.edit(id, |flow, spares| {
                    let tasks = flow.queue.extract(at, choose, spares);
                    overdue.extend(tasks.into_iter().map(|task| (id, Overdue::Queued(task))));
                    flow.queue.segment(at).map(|segment| segment.refresh(limit, Time::LONG_AGO))
                });
                rewatch(lanes, watched, next, spot);
            }
        }
    }
    overdue
}

/// Whether a lane should shed, now, and if so the tasks submitted by what time.
#[inline]
pub(crate) fn shedding_cutoff(
    lanes: &mut Lanes,
    id: LaneId,
    running: &Running,
    now: &mut Now,
) -> Option<Time> {
    let lane = &lanes.table[id];
    let target = lane.rules.shed_delay?;
    let cutoff = now.get() - target - Duration::from_nanos(1);
    if lane.ages.first() > cutoff {
        return None;
    }
    lanes.note_crowding(id, running.flows());
    let (oldest, spot) = first_by(lanes, Watched::Ages(id), cutoff)?;
    rewatch(lanes, Watched::Ages(id), Some(oldest), spot);
    lanes.table[id].shedder.observe(target, oldest, now.get()).then_some(cutoff)
}

/// Forgets the times of tasks that have gone. None may be left that this list watches.
pub(super) fn forget(lanes: &mut Lanes, watched: Watched) {
    _ = first_by(lanes, watched, Time::NEVER);
    *watched.list(lanes) = Watchlist::default();
}
