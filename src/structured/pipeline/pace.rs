//! When a runner must leave off calling a stage.

use std::time::Duration;

use crate::policy::window::{BATCH, SLICE};
use crate::sync::MODELLED;
use crate::task::interrupt;
use crate::task::token::CancelToken;
use crate::time::clock::{Clock, Time};

/// One runner's timekeeping.
pub(super) struct Pace<'a> {
    token: &'a CancelToken,
    /// Asked as a slice ends: whether the runner has no reason to go to the board.
    is_undisturbed: &'a dyn Fn() -> bool,
    /// The latest reading.
    now: Time,
    slice_ends: Time,
    batch_began: Time,
    /// Of this batch.
    calls: u32,
    stride: usize,
    /// Calls until the next reading.
    countdown: usize,
}

impl<'a> Pace<'a> {
    pub fn new(token: &'a CancelToken, is_undisturbed: &'a dyn Fn() -> bool) -> Self {
        let now = read_clock(Time::ZERO);
        let slice_ends = now + SLICE;
        Self {
            token,
            is_undisturbed,
            now,
            slice_ends,
            batch_began: now,
            calls: 0,
            stride: 1,
            countdown: 1,
        }
    }

    pub fn begin_batch(&mut self, stride: usize) {
        self.now = read_clock(self.now);
        (self.batch_began, self.calls) = (self.now, 0);
        (self.stride, self.countdown) = (stride, stride);
    }

    /// Whether the pipeline has been ended, by a failure or from outside.
    #[inline]
    pub fn is_halted(&self) -> bool {
        self.token.is_cancelled() || interrupt::requested()
    }

    /// Counts the call that it allows.
    #[inline]
    pub fn allows_call(&mut self) -> bool {
        if self.countdown == 0 && !self.has_time() {
            return false;
        }
        let allows = !self.is_halted();
        self.countdown -= 1;
        self.calls += u32::from(allows);
        allows
    }

    fn has_time(&mut self) -> bool {
        (self.now, self.countdown) = (read_clock(self.now), self.stride);
        self.now < self.batch_began + BATCH
            && (self.now < self.slice_ends || (self.is_undisturbed)() && self.renew_slice())
    }

    /// The batch's calls, and the time that they took.
    pub fn end_batch(&mut self) -> (u32, Duration) {
        self.now = read_clock(self.now);
        (self.calls, self.now - self.batch_began)
    }

    /// Starts a new slice if the last is used up, and returns whether it was.
    pub fn renew_slice(&mut self) -> bool {
        let is_over = self.now >= self.slice_ends;
        if is_over {
            self.slice_ends = self.now + SLICE;
        }
        is_over
    }
}

/// In a model, which must be repeatable, time passes with each reading. A call's time on a manual
/// clock adds to its real time, since a runner that only went by that clock would never give way.
#[inline]
fn read_clock(last: Time) -> Time {
    if MODELLED {
        return last + SLICE / 5;
    }
    let (real, own) = (Clock::default().now(), Clock::of_thread());
    if own.is_manual() { real + (own.now() - Time::ZERO) } else { real }
}
