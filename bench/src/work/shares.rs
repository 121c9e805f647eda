//! How lanes divide a pool's threads: by weight, and by reserve.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::paced;
use super::thrift::occupy;
use crate::pools::{InLane, Pool, Shiftwork};

pub const WORKERS: usize = 4;
const MEASURED: Duration = Duration::from_secs(1);

/// A backlogged lane, whose tasks sleep.
#[derive(Clone, Copy)]
pub struct Load {
    pub weight: u32,
    pub task: Duration,
}

/// How far the time of the lane that strays most is from its due, as a percentage of that due.
///
/// The tasks time themselves, so that the pool's own accounts are not taken on trust.
pub fn weighted(loads: [Load; 2]) -> Vec<f64> {
    let pool = Shiftwork::new(WORKERS);
    let gate = occupy(&pool, WORKERS);
    let end = Arc::new(OnceLock::<Instant>::new());
    let lanes = loads.map(|Load { weight, task }| {
        let lane = pool.0.lane("weighted").weight(weight).build().unwrap();
        let nanos = Arc::new(AtomicU64::new(0));
        // Enough to last even if this lane got every worker.
        for _ in 0..WORKERS * MEASURED.div_duration_f64(task) as usize {
            let (nanos, end) = (nanos.clone(), end.clone());
            let timed = move || {
                let start = Instant::now();
                sleep(task);
                let counted = Instant::now().min(*end.get().unwrap()) - start;
                nanos.fetch_add(counted.as_nanos() as u64, Relaxed);
            };
            lane.execute(timed).unwrap();
        }
        (lane, nanos)
    });
    end.set(Instant::now() + MEASURED).unwrap();
    drop(gate);
    sleep(MEASURED);
    drop(pool.0.shutdown_now());
    pool.0.close();

    let times = lanes.map(|(_, nanos)| nanos.load(Relaxed) as f64);
    let weights = loads.map(|load| f64::from(load.weight));
    let share = |parts: [f64; 2], lane: usize| parts[lane] / (parts[0] + parts[1]);
    let error = |lane| (share(times, lane) / share(weights, lane) - 1.0).abs();
    vec![100.0 * error(0).max(error(1))]
}

/// The median and 99th percentile of the delay before a task starts, in microseconds.
pub fn start_delay(pool: &impl Pool) -> Vec<f64> {
    paced::sparse(pool)[..2].into()
}

/// [`start_delay`] in a lane with a reserve, while the other threads block with a backlog behind them.
pub fn reserved() -> Vec<f64> {
    let pool = Shiftwork::new(WORKERS);
    let lane = pool.0.lane("reserved").reserved_threads(1).build().unwrap();
    let (release, released) = crossbeam_channel::bounded::<()>(0);
    for released in std::iter::repeat_n(released, 100) {
        pool.execute(move || _ = released.recv());
    }
    let lane = InLane::of(lane, pool);
    let delays = start_delay(&lane);
    drop(release);
    delays
}
