//! Tests that need more than the public interface: a gate that the clock can see, or a model checker.

#[cfg(not(any(shiftwork_loom, shiftwork_shuttle)))]
mod clocked;
#[cfg(shiftwork_shuttle)]
mod pipeline;
#[cfg(shiftwork_loom)]
mod protocols;
#[cfg(shiftwork_shuttle)]
mod whole_pool;

use crate::testing::ManualClock;
use crate::{Builder, ThreadPool};

fn on_manual_clock(builder: Builder) -> (ThreadPool, ManualClock) {
    let clock = ManualClock::new();
    (builder.clock(&clock).build().unwrap(), clock)
}
