//! When a series' next run is due, as its runs and its handle change that.

use std::time::Duration;

use super::cadence::{Cadence, Timing};
use crate::time::clock::Time;

/// The least delay after a run that chooses its own was missed. Its last choice may have been zero.
const RETRY: Duration = Duration::from_millis(10);

/// What sets the time between runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    Fixed(Cadence),
    /// Each run does. This is the latest choice.
    Chosen(Duration),
}

#[derive(Debug)]
pub(crate) struct Plan {
    pace: Pace,
    /// Of the run that waits, or is in progress.
    due: Time,
    /// What the waiting run's period counts from.
    anchor: Time,
    phase: Phase,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Waiting,
    Running { started: Time, is_hurried: bool },
}

impl Plan {
    pub fn new(pace: Pace, now: Time, initial_delay: Duration) -> Self {
        Self { pace, due: now + initial_delay, anchor: now, phase: Phase::Waiting }
    }

    pub fn due(&self) -> Time {
        self.due
    }

    pub fn begin_run(&mut self, now: Time) {
        self.phase = Phase::Running { started: now, is_hurried: false };
    }

    /// Moves on from a run, made or missed. `choice` is the delay that it returned.
    pub fn end_run(&mut self, choice: Option<Duration>, now: Time) {
        let (started, is_hurried) = match std::mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Running { started, is_hurried } => (started, is_hurried),
            Phase::Waiting => (now, false),
        };
        self.anchor =
            if matches!(self.pace, Pace::Fixed(Cadence::Rate(..))) { self.due } else { now };
        self.due = match &mut self.pace {
            Pace::Fixed(cadence) => cadence.next(Timing { due: self.due, started, ended: now }),
            Pace::Chosen(delay) => {
                *delay = choice.unwrap_or(RETRY.max(*delay));
                now + *delay
            }
        };
        if is_hurried {
            self.hurry(now);
        }
    }

    /// Makes the next run due now, or as soon as the one in progress ends.
    pub fn hurry(&mut self, now: Time) {
        match &mut self.phase {
            Phase::Waiting => self.due = self.due.min(now),
            Phase::Running { is_hurried, .. } => *is_hurried = true,
        }
    }

    /// A run that is due stays so, and a shorter period does not make any run overdue.
    pub fn set_period(&mut self, period: Duration, now: Time) {
        let Pace::Fixed(cadence) = &mut self.pace else { return };
        *cadence = cadence.with_period(period);
        if matches!(self.phase, Phase::Waiting) && self.due > now {
            self.due = now.max(self.anchor + period);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::cadence::MissedRuns;

    const SECOND: Duration = Duration::from_secs(1);

    fn at(seconds: u32) -> Time {
        Time::ZERO + SECOND * seconds
    }

    /// Its first run was due at 10, and ended at 12.
    fn after_one_run(pace: Pace) -> Plan {
        let mut plan = Plan::new(pace, at(0), SECOND * 10);
        plan.begin_run(at(10));
        plan.end_run(Some(Duration::ZERO), at(12));
        plan
    }

    #[test]
    fn a_new_period_counts_from_the_last_run_and_never_from_the_past() {
        let rate = Cadence::Rate(SECOND * 10, MissedRuns::CatchUp);
        for (cadence, period, due) in
            [(rate, 5, 15), (Cadence::Delay(SECOND * 10), 5, 17), (rate, 1, 13)]
        {
            let mut plan = after_one_run(Pace::Fixed(cadence));
            plan.set_period(SECOND * period, at(13));
            assert_eq!(plan.due(), at(due));
        }
    }

    #[test]
    fn calls_during_a_run_make_one_more() {
        let mut plan = after_one_run(Pace::Fixed(Cadence::Delay(SECOND * 10)));
        plan.begin_run(at(22));
        (0..3).for_each(|_| plan.hurry(at(23)));
        plan.end_run(None, at(24));
        assert_eq!(plan.due(), at(24));
        plan.begin_run(at(24));
        plan.end_run(None, at(25));
        assert_eq!(plan.due(), at(35));
    }

    #[test]
    fn a_missed_run_that_chooses_its_delay_does_not_spin() {
        let mut plan = after_one_run(Pace::Chosen(Duration::ZERO));
        assert_eq!(plan.due(), at(12));
        plan.end_run(None, at(12));
        assert_eq!(plan.due(), at(12) + RETRY);
    }

    #[test]
    fn a_longer_period_does_not_put_off_a_run_that_is_due() {
        for now in [20, 21] {
            let rate = Cadence::Rate(SECOND * 10, MissedRuns::CatchUp);
            let mut plan = after_one_run(Pace::Fixed(rate));
            plan.set_period(SECOND * 60, at(now));
            assert_eq!(plan.due(), at(20));
        }
    }
}
