//! When a pool starts a thread, and when an idle one exits.

use crate::settings::{Config, Growth};
use crate::time::clock::Time;

/// The counts of threads at which a pool's behaviour changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thresholds {
    /// Below this, a task starts a thread even if others are idle. At least 1.
    pub core: usize,
    /// Below this, a task starts a thread rather than queue.
    pub eager: usize,
    /// Below this, a task starts a thread rather than find no room.
    pub max: usize,
}

impl Thresholds {
    /// `max` is the configured one, or the controller's target.
    pub fn of(config: &Config, max: usize) -> Self {
        let core = config.core_threads.max(1);
        let queues_first = config.growth == Growth::QueueFirst && !config.never_queues();
        Self { core, eager: if queues_first { core } else { max }, max }
    }
}

/// When a worker that has been idle `since` retires, if the pool keeps its `threads`.
pub(crate) fn retirement(config: &Config, threads: usize, since: Time) -> Time {
    if config.core_timeout || threads > config.core_threads {
        since + config.keep_alive
    } else {
        Time::NEVER
    }
}
