//! When an idle worker exits.

use std::time::Instant;

use crate::base::clock::Deadline;
use crate::base::config::Config;

/// When a worker that has been idle `since` retires, if the pool keeps its `threads`.
pub(crate) fn deadline(config: &Config, threads: usize, since: Instant) -> Deadline {
    if config.core_timeout || threads > config.core_threads {
        Deadline::At(since).plus(config.keep_alive)
    } else {
        Deadline::Never
    }
}
