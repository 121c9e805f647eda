//! Noticing that a woken thread is late, at almost no cost to those who keep asking.

use std::time::{Duration, Instant};

use super::sync::MODELLED;

/// A few wake-ups' time. A thread that is later than this has been put behind another on a busy core.
const LIMIT: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(crate) struct Lateness {
    asked: u64,
    since: Option<Instant>,
}

impl Lateness {
    /// Reads the clock only on the 2nd, 4th, 8th call and so on.
    #[inline]
    pub fn is_late(&mut self) -> bool {
        self.asked += 1;
        self.asked > 1
            && self.asked.is_power_of_two()
            && (MODELLED || self.is_late_at(Instant::now()))
    }

    #[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
    pub fn overdue() -> Self {
        Self { asked: 1, since: Some(Instant::now() - LIMIT) }
    }

    fn is_late_at(&mut self, now: Instant) -> bool {
        now - *self.since.get_or_insert(now) >= LIMIT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_counts_from_the_first_look_at_the_clock() {
        let (mut lateness, start) = (Lateness::default(), Instant::now());
        let late = [Duration::ZERO, LIMIT / 2, LIMIT].map(|time| lateness.is_late_at(start + time));
        assert_eq!(late, [false, false, true]);
    }
}
