//! Finding tasks that have run too long.

use std::time::{Duration, Instant};

use super::Engine;
use super::dump::{Activity, TaskDump, WorkerDump};
use super::state::State;
use crate::base::clock::Deadline;

/// Keeps a tiny threshold from turning the timer's thread into a busy loop.
const SOONEST_LOOK: Duration = Duration::from_millis(1);

pub(super) struct StuckWatch {
    after: Duration,
    /// `None` while no task is running, so that an idle pool sleeps.
    look: Option<Deadline>,
    /// Any time in the past.
    born: Instant,
}

impl StuckWatch {
    pub fn new(after: Duration, now: Instant) -> Self {
        Self { after, look: None, born: now }
    }

    pub fn next_look(&self) -> Deadline {
        self.look.unwrap_or(Deadline::Never)
    }

    /// A task is running, so the timer's thread must look unless it is going to.
    pub fn arm(&mut self) {
        self.look.get_or_insert(Deadline::At(self.born));
    }
}

impl Engine {
    /// The tasks that have become stuck since the last look, if a look is due.
    pub(super) fn find_stuck(&self, state: &mut State) -> Vec<WorkerDump> {
        let clock = &self.setup.clock;
        let Some(watch) = state.stuck.as_mut().filter(|watch| clock.has_passed(watch.next_look()))
        else {
            return Vec::new();
        };
        let (now, mut stuck) = (clock.now(), Vec::new());
        // No task that starts after this look can be stuck before then.
        let mut next = Deadline::At(now).plus(watch.after.max(SOONEST_LOOK));
        for (seat, _) in state.crew.seats() {
            for running in seat.running.lock().iter_mut().filter(|running| !running.reported) {
                let limit = running.started.map_or(Deadline::Never, Deadline::At).plus(watch.after);
                running.reported = limit <= Deadline::At(now);
                if running.reported {
                    let tasks = vec![TaskDump::running(running, now)];
                    stuck.push(WorkerDump {
                        thread: self.thread_name(seat),
                        activity: Activity::Busy,
                        tasks,
                    });
                } else {
                    next = next.min(limit);
                }
            }
        }
        // Looking once more after being armed spares a trickle of short tasks a wake-up each.
        let just_armed = watch.next_look() == Deadline::At(watch.born);
        watch.look = (just_armed || state.crew.busy() > 0).then_some(next);
        stuck
    }
}
