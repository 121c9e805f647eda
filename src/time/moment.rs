//! A moment on the monotonic clock.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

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

    /// By the system's clock. Never before `ZERO`, since the origin is fixed before the clock is read.
    #[inline]
    pub fn now() -> Self {
        Self::ZERO + ORIGIN.elapsed()
    }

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

    /// Nanoseconds from the origin.
    #[inline]
    pub fn as_nanos(self) -> i64 {
        self.0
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
