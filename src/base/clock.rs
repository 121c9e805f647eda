//! The clock that a pool reads and sleeps by: the system's, or one that a test moves by hand.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use super::cascade;
#[cfg(any(test, feature = "test-util"))]
use super::hands::{self, Hands};
use super::parker::Parker;
pub(crate) use super::time::Time;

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

    /// `now`, to within some tens of nanoseconds, for what is read for every task. No timer fires by it.
    #[inline(always)]
    pub fn roughly_now(&self) -> Time {
        #[cfg(target_arch = "x86_64")]
        if !self.is_manual() {
            return Time(super::cycles::estimate(|| Time::now().0));
        }
        self.now()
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

/// The present, for one decision. The clock is read once at most, and only if the decision needs it.
pub(crate) struct Now<'a> {
    clock: &'a Clock,
    time: Cell<Option<Time>>,
    read: fn(&Clock) -> Time,
}

impl<'a> Now<'a> {
    pub fn exactly(clock: &'a Clock) -> Self {
        Self { clock, time: Cell::new(None), read: Clock::now }
    }

    /// By [`Clock::roughly_now`]. `known` is a reading that the caller has only just taken.
    #[inline(always)]
    pub fn roughly(clock: &'a Clock, known: Option<Time>) -> Self {
        Self { clock, time: Cell::new(known), read: Clock::roughly_now }
    }

    #[inline(always)]
    pub fn get(&self) -> Time {
        let time = self.time.get().unwrap_or_else(|| (self.read)(self.clock));
        self.time.set(Some(time));
        time
    }

    #[inline]
    pub fn has_reached(&self, time: Time) -> bool {
        time != Time::NEVER && time <= self.get()
    }
}
