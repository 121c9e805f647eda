//! Finding tasks that have run too long.

use std::time::Duration;

use super::running::{Running, RunningTask};
use crate::context::role::WorkerId;
use crate::time::clock::Time;

/// Keeps a tiny threshold from turning the timer's thread into a busy loop.
const SOONEST_LOOK: Duration = Duration::from_millis(1);

pub(crate) struct StuckWatch {
    after: Duration,
    /// `None` while no task is running, so that an idle pool sleeps.
    look: Option<Time>,
}

impl StuckWatch {
    pub fn new(after: Duration) -> Self {
        Self { after, look: None }
    }

    #[inline(always)]
    pub fn next_look(&self) -> Time {
        self.look.unwrap_or(Time::NEVER)
    }

    /// A task is running, so the timer's thread must look unless it is going to.
    #[inline(always)]
    pub fn arm(&mut self) {
        self.look.get_or_insert(Time::LONG_AGO);
    }

    /// Tells `report` of each task that has become stuck since the last look, with its worker.
    pub fn look(
        &mut self,
        running: &mut Running,
        now: Time,
        mut report: impl FnMut(WorkerId, &RunningTask),
    ) {
        // No task that starts after this look can be stuck before then.
        let mut next = now + self.after.max(SOONEST_LOOK);
        for task in running.tasks_mut().filter(|task| !task.is_reported) {
            let Some(worker) = task.worker else { continue };
            let limit = task.started.map_or(Time::NEVER, |started| started + self.after);
            task.is_reported = limit <= now;
            if task.is_reported { report(worker, task) } else { next = next.min(limit) }
        }
        // Looking once more after being armed spares a trickle of short tasks a wake-up each.
        let was_just_armed = self.look == Some(Time::LONG_AGO);
        self.look = (was_just_armed || running.tasks().next().is_some()).then_some(next);
    }
}
