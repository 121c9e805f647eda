//! When a runner must leave off calling a stage.

use std::sync::Arc;
use std::time::Duration;

use crate::policy::window::{BATCH, SLICE};
use crate::sync::{AtomicBool, MODELLED, Ordering};
use crate::task::frame::{Interrupt, Urgency};
use crate::time::clock::{Clock, Time};

/// One runner, as others can stop it.
pub(super) struct Duty {
    pub interrupt: Option<Arc<Interrupt>>,
    is_relieved: AtomicBool,
}

impl Duty {
    pub fn new(interrupt: Option<Arc<Interrupt>>) -> Arc<Self> {
        Arc::new(Self { interrupt, is_relieved: AtomicBool::new(false) })
    }

    /// Its item is no longer wanted. It must make no more calls, since its interrupt stays raised.
    /// Gives that interrupt, if this has raised it.
    pub fn relieve(&self) -> Option<Arc<Interrupt>> {
        self.is_relieved.store(true, Ordering::Release);
        self.interrupt.clone().filter(|it| it.raise(Urgency::Asked))
    }

    #[inline]
    pub fn is_relieved(&self) -> bool {
        self.is_relieved.load(Ordering::Acquire)
    }

    /// By its token, its lane's `cancel_all` or `shutdown_now`. Any other interrupt is for the stages to act on.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|it| it.is_cancelled())
    }
}

/// One runner's timekeeping.
pub(super) struct Pace<'a> {
    duty: &'a Duty,
    is_over: &'a AtomicBool,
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
    pub fn new(
        duty: &'a Duty,
        is_over: &'a AtomicBool,
        is_undisturbed: &'a dyn Fn() -> bool,
    ) -> Self {
        let now = read_clock(Time::ZERO);
        let slice_ends = now + SLICE;
        Self {
            duty,
            is_over,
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
    fn is_halted(&self) -> bool {
        self.is_over.load(Ordering::Acquire) || self.duty.is_relieved() || self.duty.is_cancelled()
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
