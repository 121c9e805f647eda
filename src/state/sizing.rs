//! Applying `Growth::Adaptive` to a live pool: when to sample it, and what counts as pressure.

use std::time::Duration;

use crate::policy::sizing::{CpuUse, Sample, Sizer};
use crate::settings::Config;
use crate::time::clock::Time;

/// A refusal counts as waiting work for this long, since it leaves nothing in the queue to see.
const REFUSAL_LINGERS: Duration = Duration::from_millis(100);

pub(crate) struct Sizing {
    sizer: Sizer,
    /// `NEVER` while no work waits and the pool is at its floor.
    next_sample: Time,
    /// Whether a call has found the pool saturated since the last sample.
    was_saturated: bool,
    last_saturated: Time,
}

/// What the pool can tell of itself.
pub(crate) struct Reading {
    pub finished: u64,
    pub busy: usize,
    pub work_waits: bool,
    pub cpu: Option<CpuUse>,
}

impl Sizing {
    pub fn new(config: &Config, threads: usize) -> Self {
        let sizer = Sizer::new(config.core_threads, config.max_threads, threads);
        let next_sample = sizer.next_sample_in().map_or(Time::NEVER, |_| Time::LONG_AGO);
        Self { sizer, next_sample, was_saturated: false, last_saturated: Time::LONG_AGO }
    }

    pub fn target(&self) -> usize {
        self.sizer.target()
    }

    #[inline(always)]
    pub fn next_sample(&self) -> Time {
        self.next_sample
    }

    pub fn note_saturation(&mut self) {
        self.was_saturated = true;
        self.note_waiting_work();
    }

    #[inline]
    pub fn note_waiting_work(&mut self) {
        if self.next_sample == Time::NEVER {
            self.next_sample = Time::LONG_AGO;
        }
    }

    /// Gives the controller a sample, and returns whether the pool was pressed.
    pub fn sample(
        &mut self,
        Reading { finished, busy, work_waits, cpu }: Reading,
        now: Time,
    ) -> bool {
        if std::mem::take(&mut self.was_saturated) {
            self.last_saturated = now;
        }
        let pressed = work_waits || now - self.last_saturated < REFUSAL_LINGERS;
        self.sizer.observe(Sample { at: now.instant(), finished, busy, pressed, cpu });
        self.next_sample = self.sizer.next_sample_in().map_or(Time::NEVER, |wait| now + wait);
        pressed
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::MS;

    #[test]
    fn samples_are_a_tick_apart_and_a_refusal_counts_for_a_while() {
        let mut sizing = Sizing::new(&Config::default().with_threads(Some(1), Some(8)), 1);
        assert_eq!(sizing.next_sample(), Time::NEVER);
        sizing.note_saturation();
        assert_eq!(sizing.next_sample(), Time::LONG_AGO);
        let mut sample = |millis: u32| {
            let reading =
                Reading { finished: millis.into(), busy: 1, work_waits: false, cpu: None };
            let pressed = sizing.sample(reading, Time::ZERO + millis * MS);
            (pressed, sizing.next_sample())
        };
        assert_eq!(sample(0), (true, Time::ZERO + 10 * MS));
        assert_eq!([99, 100].map(|millis| sample(millis).0), [true, false]);
    }
}
