//! When a queue counts as overloaded, after CoDel: a long wait is a burst, but a lasting one is overload.

use std::time::{Duration, Instant};

/// The least time for which waits must stay high before shedding begins, or low before it ends.
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Shedder {
    #[default]
    InTime,
    /// Some task has been late without a break `since`, as last `seen`.
    Late { since: Instant, seen: Instant },
    /// A task was last `seen` late then.
    Shedding { seen: Instant },
}

impl Shedder {
    /// Whether to shed, `now`, the tasks that have waited longer than `target`.
    ///
    /// It must be asked just before each task leaves the queue. A break in the lateness then shows as
    /// an `oldest` task that became late only after the last look.
    pub fn observe(&mut self, target: Duration, oldest: Option<Instant>, now: Instant) -> bool {
        let interval = INTERVAL.max(target);
        let Some(late_from) =
            oldest.and_then(|oldest| oldest.checked_add(target)).filter(|&time| time < now)
        else {
            if !matches!(*self, Self::Shedding { seen } if now - seen < interval) {
                *self = Self::InTime;
            }
            return false;
        };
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
    fn verdicts<const N: usize>(target: u64, looks: [(Option<u64>, u64); N]) -> [bool; N] {
        let (mut shedder, origin) = (Shedder::default(), Instant::now());
        let at = |millis| origin + Duration::from_millis(millis);
        looks.map(|(oldest, now)| {
            shedder.observe(Duration::from_millis(target), oldest.map(at), at(now))
        })
    }

    #[test]
    fn shedding_begins_after_a_whole_interval_of_lateness() {
        assert_eq!(
            verdicts(5, [(Some(0), 50), (Some(45), 104), (Some(90), 105)]),
            [false, false, true]
        );
        assert_eq!(verdicts(300, [(Some(0), 599), (Some(0), 600)]), [false, true]);
    }

    #[test]
    fn a_break_in_the_lateness_starts_the_interval_again() {
        assert_eq!(
            verdicts(5, [(Some(0), 50), (Some(46), 150), (Some(46), 151)]),
            [false, false, true]
        );
        assert_eq!(verdicts(5, [(Some(0), 50), (None, 50), (Some(45), 149)]), [false; 3]);
    }

    #[test]
    fn shedding_ends_after_a_whole_interval_in_time() {
        let shed = (Some(0), 200);
        assert_eq!(verdicts(5, [shed, (Some(294), 299), (Some(294), 300)]), [true, false, true]);
        assert_eq!(verdicts(5, [shed, (Some(295), 301)]), [true, false]);
        assert_eq!(verdicts(5, [shed, (None, 300), (Some(294), 301)]), [true, false, false]);
    }
}
