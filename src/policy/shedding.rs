//! When a queue counts as overloaded, after CoDel: a long wait is a burst, but a lasting one is overload.

use std::time::Duration;

use crate::time::clock::Time;

/// The least time for which waits must stay high before shedding begins, or low before it ends.
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Shedder {
    #[default]
    InTime,
    /// Some task has been late without a break `since`, as last `seen`.
    Late { since: Time, seen: Time },
    /// A task was last `seen` late then.
    Shedding { seen: Time },
}

impl Shedder {
    /// Whether to shed, `now`, the tasks that have waited longer than `target`, as the `oldest` has.
    ///
    /// It must be asked just before each late task leaves the queue. A break in the lateness then
    /// shows as an oldest task that became late only after the last look.
    pub fn observe(&mut self, target: Duration, oldest: Time, now: Time) -> bool {
        let (interval, late_from) = (INTERVAL.max(target), oldest + target);
        let since = match *self {
            Self::Shedding { seen } if late_from - seen < interval => None,
            Self::Late { since, seen } if late_from <= seen => Some(since),
            _ => Some(late_from),
        };
        *self = match since {
            Some(since) if now - since < interval => Self::Late { since, seen: now },
            _ => Self::Shedding { seen: now },
        };
        matches!(self, Self::Shedding { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays looks of (oldest task's arrival, now), in milliseconds, and gives each verdict.
    fn verdicts<const N: usize>(target: u64, looks: [(u64, u64); N]) -> [bool; N] {
        let (mut shedder, at) =
            (Shedder::default(), |millis| Time::ZERO + Duration::from_millis(millis));
        looks.map(|(oldest, now)| {
            shedder.observe(Duration::from_millis(target), at(oldest), at(now))
        })
    }

    #[test]
    fn shedding_begins_after_a_whole_interval_of_lateness() {
        assert_eq!(verdicts(5, [(0, 50), (45, 104), (90, 105)]), [false, false, true]);
        assert_eq!(verdicts(300, [(0, 599), (0, 600)]), [false, true]);
    }

    #[test]
    fn a_break_in_the_lateness_starts_the_interval_again() {
        assert_eq!(verdicts(5, [(0, 50), (46, 150), (46, 151)]), [false, false, true]);
    }

    #[test]
    fn shedding_ends_after_a_whole_interval_in_time() {
        assert_eq!(verdicts(5, [(0, 200), (294, 300)]), [true, true]);
        assert_eq!(verdicts(5, [(0, 200), (295, 301)]), [true, false]);
    }
}
