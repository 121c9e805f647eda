//! Applying `shed_delay` and `Growth::Adaptive` to a live pool.

use std::time::{Duration, Instant};

use super::state::State;
use crate::base::clock::{Clock, Deadline};
use crate::base::config::{Config, Growth};
use crate::base::error::{ErrorKind, TaskError};
use crate::base::trace::Notice;
use crate::policy::admission::Limits;
use crate::policy::sizing::{CpuUse, Sample, Sizer};

/// A refusal counts as waiting work for this long, since it leaves nothing in the queue to see.
const REFUSAL_LINGERS: Duration = Duration::from_millis(100);

pub(super) struct Sizing {
    sizer: Sizer,
    /// `Never` while no work waits and the pool is at its floor.
    pub next_sample: Deadline,
    /// Any time in the past.
    born: Instant,
    /// Whether a call has found the pool saturated since the last sample.
    overflowed: bool,
    last_overflow: Option<Instant>,
}

impl State {
    /// Takes on new settings. The controller keeps what it has learnt unless its bounds change.
    pub fn apply(&mut self, config: Config, clock: &Clock) {
        let bounds = |config: &Config| (config.growth, config.core_threads, config.max_threads);
        if config.growth != Growth::Adaptive {
            self.sizing = None;
        } else if self.sizing.is_none() || bounds(&config) != bounds(&self.config) {
            let (sizer, born) = (
                Sizer::new(config.core_threads, config.max_threads, self.crew.threads()),
                clock.now(),
            );
            let next_sample =
                sizer.next_sample_in().map_or(Deadline::Never, |_| Deadline::At(born));
            self.sizing = Some(Box::new(Sizing {
                sizer,
                next_sample,
                born,
                overflowed: false,
                last_overflow: None,
            }));
        }
        if config.shed_delay.is_none() {
            (self.shedder, self.ages) = Default::default();
        }
        self.config = config;
        self.set_limits();
    }

    fn set_limits(&mut self) {
        let max =
            self.sizing.as_ref().map_or(self.config.max_threads, |sizing| sizing.sizer.target());
        self.limits = Limits::of(&self.config, max);
        self.spawn_failed = false;
    }

    pub fn note_overflow(&mut self) {
        self.stats.saturated += 1;
        if let Some(sizing) = &mut self.sizing {
            sizing.overflowed = true;
        }
    }

    fn work_waits(&self) -> bool {
        let load = self.load();
        load.backlog > load.free + load.coming || !self.line.is_empty()
    }

    /// Asks for a sample if work has begun to wait. Until then, no task may queue on credit unnoticed.
    pub fn wake_sizer(&mut self) {
        let (waits, load) = (self.work_waits(), self.load());
        let Some(sizing) = &mut self.sizing else { return };
        if sizing.next_sample == Deadline::Never && (waits || sizing.overflowed) {
            sizing.next_sample = Deadline::At(sizing.born);
        }
        if sizing.next_sample == Deadline::Never || !self.keeper.is_alive() {
            self.credit = self.credit.min(load.free.saturating_sub(load.backlog));
        }
    }

    /// Gives the controller a sample, if one is due. Returns whether the pool was pressed.
    pub fn resize(&mut self, clock: &Clock, cpu: &mut Option<CpuUse>) -> Option<bool> {
        let waits = self.work_waits();
        let sizing = self.sizing.as_mut().filter(|sizing| clock.has_passed(sizing.next_sample))?;
        let at = clock.now();
        if std::mem::take(&mut sizing.overflowed) {
            sizing.last_overflow = Some(at);
        }
        let pressed = waits || sizing.last_overflow.is_some_and(|last| at - last < REFUSAL_LINGERS);
        let (finished, before) =
            (self.stats.completed + self.stats.panicked, sizing.sizer.target());
        sizing.sizer.observe(Sample {
            at,
            finished,
            busy: self.crew.busy(),
            pressed,
            cpu: cpu.take(),
        });
        sizing.next_sample =
            sizing.sizer.next_sample_in().map_or(Deadline::Never, |wait| Deadline::At(at + wait));
        if sizing.sizer.target() != before {
            self.set_limits();
            self.emit(Notice::Retargeted { threads: self.limits.max });
        }
        Some(pressed)
    }

    /// Sheds the tasks that have outwaited the target, if the pool is overloaded.
    #[inline]
    pub fn shed(&mut self, clock: &Clock) {
        let Some(target) = self.config.shed_delay else { return };
        let now = clock.now();
        if self.shedder.observe(target, self.ages.first(), now) {
            while let Some(task) = self.ages.pop_if(|submitted| now - submitted > target) {
                if let Some(entry) = self.withdraw(task.header()) {
                    self.abandon(entry, TaskError::from(ErrorKind::Shed));
                }
            }
        }
    }
}
