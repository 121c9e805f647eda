//! Taking an unstarted task back out of the pool, wherever it is.

use super::Engine;
use super::crew::Phase;
use super::state::State;
use crate::base::error::{ErrorKind, TaskError};
use crate::queue::Position;
use crate::task::entry::Entry;
use crate::task::header::{Header, Place};

impl Engine {
    pub(super) fn cancel(&self, task: &Header) -> bool {
        let mut state = self.lock();
        let Some(entry) = state.withdraw(task) else { return false };
        state.abandon(entry, TaskError::new(ErrorKind::Cancelled));
        true
    }
}

impl State {
    fn withdraw(&mut self, task: &Header) -> Option<Entry> {
        match task.place() {
            Place::Queue => {
                self.queue.remove(Position { priority: task.priority(), number: task.key() })
            }
            // The worker is on its way already, so it will look at the queue unprompted.
            Place::Mail => self.crew.take_mail(task.key() as usize, Phase::Arriving),
            Place::InHand | Place::Line | Place::Job | Place::Started => None,
        }
    }
}
