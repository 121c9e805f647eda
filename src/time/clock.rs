//! The clock that a pool reads and sleeps by: the system's, or one that a test moves by hand.

use std::sync::Arc;
use std::time::Duration;

#[cfg(any(test, feature = "test-util"))]
use super::hands::{self, Hands};
pub(crate) use super::moment::Time;
use crate::context::cascade;
use crate::sync::Parker;

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    #[cfg(any(test, feature = "test-util"))]
    manual: Option<Arc<Hands>>,
}

/// Work that a pool has given to a thread of its own. A manual clock waits for it before it moves.
#[derive(Default)]
pub(crate) struct Shift {
    #[cfg(any(test, feature = "test-util"))]
    seat: Option<hands::Seat>,
}

impl Shift {
    /// Makes this the current thread's, until the thread exits or begins another.
    pub fn begin(self) {
        #[cfg(any(test, feature = "test-util"))]
        hands::take_seat(self.seat);
    }

    /// For work that has not gone to a thread of its own after all.
    pub fn decline(self) {}

    pub fn end() {
        Self::default().begin();
    }
}

impl Clock {
    #[cfg(any(test, feature = "test-util"))]
    pub fn manual(hands: Arc<Hands>) -> Self {
        Self { manual: Some(hands) }
    }

    /// What this thread's timeouts follow: its own pool's clock, or else the system's.
    #[inline]
    pub fn of_thread() -> Self {
        Self {
            #[cfg(any(test, feature = "test-util"))]
            manual: hands::of_thread(),
        }
    }

    /// To be made before the thread starts, so that a manual clock cannot miss it.
    pub fn shift(&self) -> Shift {
        Shift {
            #[cfg(any(test, feature = "test-util"))]
            seat: self.manual.as_ref().and_then(Hands::seat),
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        #[cfg(any(test, feature = "test-util"))]
        if let Some(hands) = &self.manual {
            return hands.now();
        }
        Time::now()
    }

    #[inline]
    pub fn after(&self, delay: Duration) -> Time {
        self.now() + delay
    }

    pub fn has_passed(&self, time: Time) -> bool {
        time != Time::NEVER && time <= self.now()
    }

    /// Whether this clock's time has nothing to do with the system's.
    #[inline(always)]
    pub fn is_manual(&self) -> bool {
        #[cfg(any(test, feature = "test-util"))]
        return self.manual.is_some();
        #[cfg(not(any(test, feature = "test-util")))]
        false
    }

    /// Parks until woken or `deadline`. May return early, so callers ask `has_passed`.
    pub fn park(&self, parker: &Arc<Parker>, deadline: Time) {
        if cascade::catch_up() {
            return;
        }
        #[cfg(any(test, feature = "test-util"))]
        match (&self.manual, deadline) {
            (_, Time::NEVER) => return hands::park(parker, None),
            (Some(hands), _) => return hands::park(parker, Some((hands, deadline))),
            (None, _) => {}
        }
        parker.park((deadline != Time::NEVER).then(|| deadline - self.now()));
    }
}

/// When a timeout that begins now on this thread ends.
pub(crate) fn deadline(timeout: Duration) -> Time {
    Clock::of_thread().after(timeout)
}

/// The present, for one hold of a lock. The clock is read once at most, and only on need.
pub(crate) struct Now {
    reading: Option<Time>,
    clock: Clock,
}

impl Now {
    pub fn new(clock: Clock) -> Self {
        Self { reading: None, clock }
    }

    /// Begins a hold, with any reading that was taken just before it.
    #[inline]
    pub fn begin(&mut self, reading: Option<Time>) {
        self.reading = reading;
    }

    #[inline]
    pub fn get(&mut self) -> Time {
        *self.reading.get_or_insert_with(|| self.clock.now())
    }

    #[inline]
    pub fn has_reached(&mut self, time: Time) -> bool {
        time != Time::NEVER && time <= self.get()
    }
}
