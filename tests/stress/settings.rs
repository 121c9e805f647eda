//! The random choice of settings. A new field needs one line in `random_config` or `random_lane_config`.

use std::time::Duration;

use fastrand::Rng;
use shiftwork::{Config, Growth, KeyConfig, LaneConfig, Overflow, ThreadPool, WakeOrder};

pub const MOST_THREADS: usize = 5;
pub const KEYS: usize = 3;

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

/// Settings that are valid unless the pool has too few threads for the reserve or the spare threads.
pub fn random_lane_config(rng: &mut Rng, has_keys: bool) -> LaneConfig {
    let (mut config, pools) = (LaneConfig::default(), random_config(rng));
    config.weight = pick(rng, [1, 1, 4, u32::MAX]);
    config.max_active = pick(rng, [None, Some(1), Some(2), Some(3)]);
    config.reserved_threads = pick(rng, [0, 0, 1, 2]).min(config.max_active.unwrap_or(2));
    config.queue_capacity = pick(rng, [None, Some(pools.queue_capacity.unwrap_or(usize::MAX))]);
    config.overflow = pick(rng, [None, Some(pools.overflow)]);
    config.shed_delay = pick(rng, [None, Some(pools.shed_delay.unwrap_or(Duration::MAX))]);
    if has_keys {
        config.max_active_per_key = pick(rng, [None, Some(1), Some(2)]);
        config.queue_capacity_per_key = pick(rng, [None, None, Some(0), Some(1), Some(3)]);
        config.spare_threads = pick(rng, [0, 0, 1, 2]).min(config.max_active.unwrap_or(3) - 1);
    }
    config
}

/// One key's settings, whose limit is no higher than `most_active`.
pub fn random_key_config(rng: &mut Rng, most_active: Option<usize>) -> KeyConfig {
    let mut config = KeyConfig::default();
    config.weight = pick(rng, [1, 1, 4, u32::MAX]);
    config.max_active = pick(rng, [None, Some(1), most_active]);
    config.queue_capacity = pick(rng, [None, None, Some(0), Some(2), Some(usize::MAX)]);
    config
}

/// What a round may do to its pool. Calm rounds are held to tighter limits.
#[derive(Clone, Copy, Debug)]
pub struct Weather {
    pub reconfigures: bool,
    pub spawns_fail: bool,
    pub shuts_down: bool,
    pub has_lanes: bool,
    pub resources: Rank,
}

/// Where a lane with resources stands among the others, so that no waits form a cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rank {
    /// Its tasks may call anything else, and only outsiders call it.
    Outermost,
    /// Anything may call it, and its tasks call nothing.
    Innermost,
}

impl Weather {
    pub fn random(rng: &mut Rng) -> Self {
        Self {
            has_lanes: rng.bool(),
            resources: pick(rng, [Rank::Outermost, Rank::Innermost]),
            reconfigures: rng.bool(),
            spawns_fail: rng.u8(..3) == 0,
            shuts_down: rng.bool(),
        }
    }
}
