//! Behaviour that depends on time. Only the clock is reached from inside.

mod expiry;
mod keep_alive;
mod lanes;
mod observing;
mod overload;
mod periodic;
mod timers;
mod waiting;

use std::time::Duration;

use super::on_manual_clock;
use crate::base::clock::Clock;
use crate::support::*;
use crate::*;

/// Moves the clock, and returns when the pool has done all that has become due.
fn pass(time: Duration, clock: &Clock, pool: &PoolHandle) {
    clock.advance(time);
    pool.wait_idle();
}

const SECOND: Duration = Duration::from_secs(1);
