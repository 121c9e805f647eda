//! Behaviour that depends on time.

mod expiry;
mod fairness;
mod held_workers;
mod keep_alive;
mod lanes;
mod lowered_limits;
mod manual_clock;
mod observing;
mod offers;
mod overload;
mod periodic;
mod permits;
mod tenants;
mod timers;
mod waiting;

use std::time::Duration;

use super::on_manual_clock;
use crate::event::Event;
use crate::support::*;
use crate::testing::ManualClock;
use crate::*;

const SECOND: Duration = Duration::from_secs(1);

/// It is one of the library's own waits, so the clock can move while it holds a thread.
type Gate = GateOf<Event>;

impl Latch for Event {
    fn wait(&self) {
        self.wait();
    }

    fn open(&self) {
        self.set();
    }
}

/// Takes `time` of the clock of the task's pool.
fn spend(time: Duration) {
    interrupt::sleep(time).unwrap();
}

/// Threads whose timeouts follow `clock`.
fn callers(clock: &ManualClock) -> ThreadPool {
    bounded(8, 0).clock(clock).build().unwrap()
}
