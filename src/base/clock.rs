//! The monotonic clock. The crate's own tests replace it with one that they move by hand.

use std::cell::Cell;
use std::ops::{Add, Sub};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::cascade;
use super::parker::Parker;

static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A moment, in one word: nanoseconds from the process's first look at the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(i64);

#[inline(always)]
fn nanos(duration: Duration) -> Option<i64> {
    duration.as_nanos().try_into().ok()
}

impl Time {
    pub const ZERO: Self = Self(0);
    pub const LONG_AGO: Self = Self(i64::MIN);
    /// Any time that is centuries away.
    pub const NEVER: Self = Self(i64::MAX);

    #[inline]
    pub fn of(instant: Instant) -> Self {
        match instant.checked_duration_since(*ORIGIN) {
            Some(since) => Self::ZERO + since,
            None => Self::ZERO - (*ORIGIN - instant),
        }
    }

    /// Zero if `earlier` is not.
    #[inline(always)]
    pub fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0).max(0).unsigned_abs()
    }

    /// For a time that a clock has shown.
    pub fn instant(self) -> Instant {
        *ORIGIN + (self - Self::ZERO)
    }

    /// When to ask to be woken, in order to be awake at this time. Linux adds 50 µs to every sleep.
    pub fn less_slack(self, now: Self) -> Self {
        const SLACK: Duration =
            Duration::from_micros(if cfg!(target_os = "linux") { 50 } else { 0 });
        if self > now + SLACK && self != Self::NEVER { self - SLACK } else { self }
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, delay: Duration) -> Self {
        nanos(delay).map_or(Self::NEVER, |delay| Self(self.0.saturating_add(delay)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    #[inline]
    fn sub(self, delay: Duration) -> Self {
        nanos(delay).map_or(Self::LONG_AGO, |delay| Self(self.0.saturating_sub(delay)))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero if `earlier` is not.
    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    #[cfg(test)]
    manual: Option<Arc<manual::Hands>>,
}

impl Clock {
    #[inline]
    pub fn now(&self) -> Time {
        #[cfg(test)]
        if let Some(hands) = &self.manual {
            return hands.now();
        }
        Time::of(Instant::now())
    }

    /// `now`, to within some tens of nanoseconds, for what is read for every task. No timer fires by it.
    #[inline(always)]
    pub fn roughly_now(&self) -> Time {
        #[cfg(target_arch = "x86_64")]
        if !self.is_manual() {
            return Time(super::cycles::estimate(|| Time::of(Instant::now()).0));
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
        #[cfg(test)]
        return self.manual.is_some();
        #[cfg(not(test))]
        false
    }

    /// Parks until woken or `deadline`. May return early, so callers ask `has_passed`.
    pub fn park(&self, parker: &Arc<Parker>, deadline: Time) {
        if cascade::catch_up() {
            return;
        }
        if deadline == Time::NEVER {
            return parker.park(None);
        }
        #[cfg(test)]
        if let Some(hands) = &self.manual {
            return hands.park(parker, deadline);
        }
        parker.park(Some(deadline - self.now()));
    }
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

#[cfg(test)]
mod manual {
    use super::*;
    use crate::base::lock::Mutex;

    #[derive(Debug)]
    pub struct Hands(Mutex<(Time, Vec<Arc<Parker>>)>);

    impl Hands {
        pub fn now(&self) -> Time {
            self.0.lock().0
        }

        pub fn park(&self, parker: &Arc<Parker>, until: Time) {
            let mut hands = self.0.lock();
            if hands.0 < until {
                hands.1.push(parker.clone());
                drop(hands);
                parker.park(None);
            }
        }
    }

    impl Clock {
        /// A clock that stands still until `advance`.
        pub fn manual() -> Self {
            Self { manual: Some(Arc::new(Hands(Mutex::new((Time::ZERO, Vec::new()))))) }
        }

        pub fn advance(&self, by: Duration) {
            let mut hands = self.manual.as_ref().expect("a manual clock").0.lock();
            hands.0 = hands.0 + by;
            let sleepers = std::mem::take(&mut hands.1);
            drop(hands);
            sleepers.iter().for_each(|parker| parker.unpark());
        }
    }
}
