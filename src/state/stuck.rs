//! Finding tasks that have run too long.

use std::time::Duration;

use super::head::{Head, Running};
use crate::base::clock::Time;
use crate::base::context::WorkerId;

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
        head: &mut Head,
        active: usize,
        now: Time,
        mut report: impl FnMut(WorkerId, &Running),
    ) {
        // No task that starts after this look can be stuck before then.
        let mut next = now + self.after.max(SOONEST_LOOK);
        for (worker, task) in head.running_mut().filter(|(_, task)| !task.is_reported) {
            let limit = task.started.map_or(Time::NEVER, |started| started + self.after);
            task.is_reported = limit <= now;
            if task.is_reported { report(worker, task) } else { next = next.min(limit) }
        }
        // Looking once more after being armed spares a trickle of short tasks a wake-up each.
        let was_just_armed = self.look == Some(Time::LONG_AGO);
        self.look = (was_just_armed || active > 0).then_some(next);
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::HOUR;

    #[test]
    fn the_watch_lasts_while_any_task_runs_and_then_sleeps() {
        let mut watch = StuckWatch::new(HOUR);
        watch.arm();
        let looks = [0, 1, 0].map(|active| {
            watch.look(&mut Head::new(None), active, Time::ZERO, |_, _| {
                unreachable!("nothing is listed")
            });
            watch.next_look()
        });
        assert_eq!(looks, [Time::ZERO + HOUR, Time::ZERO + HOUR, Time::NEVER]);
    }
}
