//! Taking an unstarted task back out of the pool, to cancel it or for its joiner to run.

use super::Engine;
use super::crew::Phase;
use super::line::Waiter;
use super::state::{Chore, State};
use crate::base::error::{ErrorKind, TaskError};
use crate::queue::Position;
use crate::task::entry::Entry;
use crate::task::header::{Header, Place};
use crate::task::{Help, surroundings};

impl Engine {
    pub(super) fn cancel(&self, task: &Header) -> bool {
        let mut state = self.lock();
        let error = TaskError::new(ErrorKind::Cancelled);
        if task.place() == Place::Line {
            // It was never accepted, so it is not counted.
            let Some(Waiter::Task(entry)) = state.line.remove(task.key()) else { return false };
            state.chores.push(Chore::Abandon(entry.moved_to(Place::InHand), error));
            return true;
        }
        let Some(entry) = state.withdraw(task) else { return false };
        state.abandon(entry, error);
        true
    }

    pub(super) fn run_for_joiner(&self, task: &Header) -> Help {
        if !self.tasks_depend_on_caller() {
            return Help::NotNeeded;
        }
        let seat = self.own_seat();
        let mut state = self.lock();
        // Another worker's mail is about to start. This one's own, seen from its start hook, is not.
        let promised = task.place() == Place::Mail
            && seat.as_ref().is_none_or(|seat| seat.id as u64 != task.key());
        let Some(entry) = (if promised { None } else { state.withdraw(task) }) else {
            return Help::NotNeeded;
        };
        let entry = entry.moved_to(Place::Started);
        state.nested += 1;
        drop(state);

        let finished =
            surroundings::afresh(Some(self.stop.clone()), || self.run_task(seat.as_deref(), entry));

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
            Place::Line => self.line.remove(task.key()).and_then(|waiter| self.let_in(waiter)),
            Place::Queue => {
                self.queue.remove(Position { priority: task.priority(), number: task.key() })
            }
            // The worker is on its way already, so it will look at the queue unprompted.
            Place::Mail => self.crew.take_mail(task.key() as usize, Phase::Arriving),
            Place::InHand | Place::Job | Place::Started => None,
        }
    }
}
