//! Taking an unstarted task back out of the pool, to cancel it, hand it over, or let its joiner run it.

use super::context::Callee;
use super::crew::Phase;
use super::line::Waiter;
use super::locked::Locked;
use super::state::State;
use super::{Engine, RunState};
use crate::base::error::{ErrorKind, TaskError};
use crate::base::stack;
use crate::queue::Position;
use crate::task::entry::Entry;
use crate::task::header::{Header, Kind, Place};
use crate::task::job::Job;
use crate::task::{Help, surroundings};

impl Engine {
    pub(super) fn cancel(&self, task: &Header) -> bool {
        let error = TaskError::from(ErrorKind::Cancelled);
        let mut state = self.state.lock_brief();
        // A timer holds no room, so in a running pool nothing else needs to change.
        if task.place() == Place::Timer && state.run_state == RunState::Running {
            let timer = state.timers.remove(task.key() as usize);
            task.move_to(Place::InHand);
            state.stats.count_unrun(error.kind());
            drop(state);
            self.call(Callee::Hook, || timer.abandon(error));
            return true;
        }
        let mut state = Locked::new(self, state);
        if task.place() == Place::Line && task.kind != Kind::Scheduled {
            // It was never accepted, so it is not counted.
            let Some(Waiter::Task(entry)) = state.line.remove_task(task) else { return false };
            state.abandon_uncounted(entry, error);
            return true;
        }
        let Some(entry) = state.withdraw(task) else { return false };
        state.abandon(entry, error);
        true
    }

    /// Counts an accepted task as not run for `reason`, and makes it the caller's.
    /// This happens under the lock, so that a canceller finds the task in the pool or in the `Job`.
    pub(super) fn give_up(&self, state: &mut State, entry: Entry, reason: ErrorKind) -> Job {
        state.stats.count_unrun(reason);
        Job::new(state.release(entry, Place::Job), reason, self.shared())
    }

    pub(super) fn run_for_joiner(&self, task: &Header) -> Help {
        if !self.tasks_depend_on_caller() {
            return Help::NotNeeded;
        }
        let seat = self.own_seat();
        let mut state = self.lock();
        state.catch_up(&self.setup.clock);
        if task.place() == Place::Timer {
            return state.timers.key(task.key() as usize).map_or(Help::NotNeeded, Help::NotBefore);
        }
        // Another worker's mail is about to start. This one's own, seen from its start hook, is not.
        let promised = task.place() == Place::Mail
            && seat.as_ref().is_none_or(|seat| seat.id as u64 != task.key());
        let Some(entry) = (if promised { None } else { state.withdraw(task) }) else {
            return Help::NotNeeded;
        };
        let entry = state.release(entry, Place::Started);
        state.nested += 1;
        drop(state);

        let finished = surroundings::afresh(Some(self.stop.clone()), || {
            stack::nest(|| self.run_task(seat.as_deref(), entry))
        });

        let mut state = self.lock();
        state.nested -= 1;
        state.stats.count_ending(finished.ending);
        let published = finished.publish();
        drop(state);
        published.wake();
        Help::Ran
    }
}

impl State {
    /// Removes a task from whatever holds it. The result counts as accepted.
    pub fn withdraw(&mut self, task: &Header) -> Option<Entry> {
        match task.place() {
            Place::Timer => Some(Entry::Tracked(self.timers.remove(task.key() as usize))),
            Place::Line => self.line.remove_task(task).and_then(|waiter| self.let_in(waiter)),
            Place::Queue => {
                self.queue.remove(Position { priority: task.priority(), number: task.key() })
            }
            // The worker is on its way already, so it will look at the queue unprompted.
            Place::Mail => self.crew.take_mail(task.key() as usize, Phase::Arriving),
            Place::InHand | Place::Job | Place::Started => None,
        }
    }
}
