//! The random choice of settings. A new `Config` field needs one line in `random_config`.

use std::time::Duration;

use fastrand::Rng;
use shiftwork::{Config, Growth, Overflow, ThreadPool, WakeOrder};

pub const MOST_THREADS: usize = 5;

pub fn pick<T, const N: usize>(rng: &mut Rng, options: [T; N]) -> T {
    options.into_iter().nth(rng.usize(..N)).unwrap()
}

/// A time short enough to race with the calls around it.
pub fn moment(rng: &mut Rng) -> Duration {
    Duration::from_micros(pick(rng, [0, 1, 30, 200, 1_000]))
}

/// Settings that may be invalid.
pub fn random_config(rng: &mut Rng) -> Config {
    use Overflow::*;
    let mut config = Config::default();
    config.max_threads = rng.usize(1..=MOST_THREADS);
    config.core_threads = rng.usize(..=config.max_threads);
    let brief = moment(rng);
    config.keep_alive = pick(rng, [brief, brief, Duration::MAX]);
    config.core_timeout = rng.bool();
    config.queue_capacity = pick(rng, [None, Some(0), Some(1), Some(3), Some(40)]);
    config.growth = pick(rng, [Growth::QueueFirst, Growth::ThreadsFirst, Growth::Adaptive]);
    config.shed_delay = pick(rng, [None, None, Some(brief)]);
    config.overflow = pick(rng, [Reject, CallerRuns, Discard, DiscardOldest, Block]);
    config.wake_order = pick(rng, [WakeOrder::Newest, WakeOrder::Oldest]);
    config
}

pub fn valid_config(rng: &mut Rng) -> Config {
    loop {
        let config = random_config(rng);
        if ThreadPool::builder().config(config.clone()).build().is_ok() {
            return config;
        }
    }
}

/// What a round may do to its pool. Calm rounds are held to tighter limits.
#[derive(Clone, Copy, Debug)]
pub struct Weather {
    pub reconfigures: bool,
    pub spawns_fail: bool,
    pub shuts_down: bool,
}

impl Weather {
    pub fn random(rng: &mut Rng) -> Self {
        Self { reconfigures: rng.bool(), spawns_fail: rng.u8(..3) == 0, shuts_down: rng.bool() }
    }
}
