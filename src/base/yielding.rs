//! Yielding this thread's core, for as long as that proves cheap.
//!
//! A partner that the scheduler has put on the same core gets it at once, and an idle core stays
//! awake, which a sleep would not. But a thread that only computes keeps the core for its whole
//! time slice. After such a loss the whole process stops yielding for a while.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::sync::MODELLED;
use super::time::Time;

/// A yield that takes longer has gone to a thread that used its time slice.
const LOSS: Duration = Duration::from_micros(500);
/// The first ban on yields and the longest, in nanoseconds. A loss soon after a ban makes the next four times as long.
const SHORTEST_BAN: i64 = 4_000_000;
const LONGEST_BAN: i64 = 2_000_000_000;

static BAN: Ban = Ban::new();

/// Races only make a ban a little longer or shorter.
struct Ban {
    until: AtomicI64,
    length: AtomicI64,
}

impl Ban {
    const fn new() -> Self {
        Self { until: AtomicI64::new(i64::MIN), length: AtomicI64::new(0) }
    }

    fn holds_at(&self, now: Time) -> bool {
        now.0 < self.until.load(Relaxed)
    }

    /// Notes a yield that began at `start` and lost the core until `end`.
    fn note_loss(&self, start: Time, end: Time) {
        let (until, last) = (self.until.load(Relaxed), self.length.load(Relaxed));
        // Otherwise another thread has noted the same spell.
        if start.0 >= until {
            let is_repeat = start.0 < until.saturating_add(last);
            let length = if is_repeat { (4 * last).min(LONGEST_BAN) } else { SHORTEST_BAN };
            self.length.store(length, Relaxed);
            self.until.store(end.0 + length, Relaxed);
        }
    }
}

/// Yields until `time` has passed, and at least once. Returns `false`, at once, during a ban.
pub(crate) fn try_for(time: Duration) -> bool {
    let start = Instant::now();
    if MODELLED || BAN.holds_at(Time::of(start)) {
        return false;
    }
    loop {
        std::thread::yield_now();
        let end = Instant::now();
        if end - start > LOSS {
            BAN.note_loss(Time::of(start), Time::of(end));
        }
        if end - start >= time {
            return true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Loses a millisecond from `start`, and gives the length of the ban that follows.
    fn lose(ban: &Ban, start: i64) -> i64 {
        let end = start + 1_000_000;
        ban.note_loss(Time(start), Time(end));
        let until = ban.until.load(Relaxed);
        assert!(ban.holds_at(Time(until - 1)) && !ban.holds_at(Time(until)));
        until - end
    }

    #[test]
    fn bans_grow_while_losses_go_on_and_start_afresh_after_a_calm() {
        let ban = Ban::new();
        assert!(!ban.holds_at(Time(0)));
        let again = || lose(&ban, ban.until.load(Relaxed).max(0)) / 1_000_000;
        assert_eq!([(); 7].map(|()| again()), [4, 16, 64, 256, 1_024, 2_000, 2_000]);
        assert_eq!(lose(&ban, ban.until.load(Relaxed) + LONGEST_BAN), SHORTEST_BAN);
    }

    #[test]
    fn threads_that_lose_together_count_once() {
        let ban = Ban::new();
        assert_eq!([lose(&ban, 0), lose(&ban, 0)], [SHORTEST_BAN; 2]);
    }
}
