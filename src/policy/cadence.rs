//! When a periodic task's next run is due.

use std::time::Duration;

use crate::time::clock::Time;

/// What a fixed-rate series does when a run ends after the next was due.
///
/// ```
/// use shiftwork::{MissedRuns, ThreadPool};
///
/// let (pool, (tick, ticks)) = (ThreadPool::single(), std::sync::mpsc::channel());
/// let meter = pool.fixed_rate(std::time::Duration::from_millis(1)).missed_runs(MissedRuns::CatchUp);
/// meter.start(move || _ = tick.send(()))?; // one run for each period, however late
/// assert_eq!(ticks.iter().take(3).count(), 3);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MissedRuns {
    /// Leave them out, and wait for the next time on the original schedule.
    #[default]
    Skip,
    /// Make them all, back to back, as Java does.
    CatchUp,
    /// Make one at once, and count the period from there.
    Shift,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cadence {
    Rate(Duration, MissedRuns),
    Delay(Duration),
}

/// The times of one run. A run that never started has `started` equal to `ended`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub due: Time,
    pub started: Time,
    pub ended: Time,
}

impl Cadence {
    pub fn period(self) -> Duration {
        let (Self::Rate(period, _) | Self::Delay(period)) = self;
        period
    }

    pub fn with_period(self, period: Duration) -> Self {
        match self {
            Self::Rate(_, missed) => Self::Rate(period, missed),
            Self::Delay(_) => Self::Delay(period),
        }
    }

    /// Fixed rates count from due times, never from the clock, so they cannot drift.
    pub fn next(self, Timing { due, started, ended }: Timing) -> Time {
        let after = |time: Time| time + self.period();
        match self {
            Self::Delay(_) => after(ended),
            Self::Rate(_, MissedRuns::CatchUp) => after(due),
            Self::Rate(period, MissedRuns::Skip) => {
                let into_period = (ended - due).as_nanos() % period.as_nanos();
                after(ended - Duration::from_nanos(into_period.try_into().unwrap_or(u64::MAX)))
            }
            Self::Rate(_, MissedRuns::Shift) => {
                let missed_one = started >= after(due);
                after(if missed_one { started } else { due }).max(ended)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [MissedRuns; 3] = [MissedRuns::Skip, MissedRuns::CatchUp, MissedRuns::Shift];

    /// Calls `check` with a period and the timing of a run that takes up to `periods` of them.
    fn for_runs(periods: u64, mut check: impl FnMut(Duration, Timing)) {
        let (mut random, origin) = (fastrand::Rng::with_seed(4), Time::ZERO);
        for _ in 0..5_000 {
            let period = 1 + (random.u64(0..1 << 40) >> random.u32(0..40));
            let taken = random.u64(0..period * periods);
            let due = origin + Duration::from_nanos(random.u64(0..1 << 40));
            let [started, ended] =
                [random.u64(0..=taken), taken].map(|nanos| due + Duration::from_nanos(nanos));
            check(Duration::from_nanos(period), Timing { due, started, ended });
        }
    }

    #[test]
    fn a_run_within_its_period_causes_no_drift() {
        for_runs(1, |period, run| {
            for missed in ALL {
                assert_eq!(Cadence::Rate(period, missed).next(run), run.due + period);
            }
        });
    }

    #[test]
    fn each_choice_handles_an_overrun_in_its_way() {
        for_runs(6, |period, run| {
            let next = |missed| Cadence::Rate(period, missed).next(run);
            let mut grid = (1..).map(|runs| run.due + period * runs);
            assert_eq!(next(MissedRuns::Skip), grid.find(|&time| time > run.ended).unwrap());
            assert_eq!(next(MissedRuns::CatchUp), run.due + period);
            let base = if run.started - run.due < period { run.due } else { run.started };
            assert_eq!(next(MissedRuns::Shift), run.ended.max(base + period));
            assert_eq!(Cadence::Delay(period).next(run), run.ended + period);
        });
    }

    #[test]
    fn the_longest_period_means_never() {
        for_runs(6, |_, run| {
            for cadence in ALL.map(|missed| Cadence::Rate(Duration::MAX, missed)) {
                assert_eq!(cadence.next(run), Time::NEVER);
            }
            assert_eq!(Cadence::Delay(Duration::MAX).next(run), Time::NEVER);
        });
    }
}
