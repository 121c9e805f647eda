//! When an idle worker exits.

use crate::base::clock::Time;
use crate::base::config::Config;

/// When a worker that has been idle `since` retires, if the pool keeps its `threads`.
pub(crate) fn deadline(config: &Config, threads: usize, since: Time) -> Time {
    if config.core_timeout || threads > config.core_threads {
        since + config.keep_alive
    } else {
        Time::NEVER
    }
}
