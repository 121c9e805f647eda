//! Tests that need more than the public interface: a clock moved by hand, or a model checker.

#[cfg(not(any(shiftwork_loom, shiftwork_shuttle)))]
mod clocked;
#[cfg(shiftwork_shuttle)]
mod pipeline;
#[cfg(shiftwork_loom)]
mod protocols;
#[cfg(shiftwork_shuttle)]
mod whole_pool;

use crate::base::clock::Clock;
use crate::{Builder, ThreadPool};

fn on_manual_clock(mut builder: Builder) -> (ThreadPool, Clock) {
    let clock = Clock::manual();
    builder.setup.clock = clock.clone();
    (builder.build().unwrap(), clock)
}
