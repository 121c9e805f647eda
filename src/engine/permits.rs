//! Holding a unit of room before there is a task for it.

use std::sync::Arc;

use super::line::{Key, Ticket, Waiter};
use super::state::State;
use super::{Engine, RunState};
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::Event;

/// A place in the line for a permit. It must end in `redeem` or `leave_line`.
pub(crate) struct Request {
    key: Key,
    ticket: Arc<Ticket<TaskError>>,
}

impl Request {
    pub fn decided(&self) -> Arc<Event> {
        self.ticket.decided.clone()
    }

    /// Once decided: `Ok` means that the caller now holds a permit.
    pub fn redeem(self) -> Result<(), TaskError> {
        self.ticket.refusal.lock().take().map_or(Ok(()), Err)
    }
}

impl State {
    fn take_permit(&mut self) -> Result<(), ErrorKind> {
        if self.run_state != RunState::Running {
            return Err(ErrorKind::ShutDown);
        }
        if self.limits.room(self.load()) <= self.claims() {
            self.note_overflow();
            return Err(ErrorKind::Saturated);
        }
        self.permits += 1;
        Ok(())
    }
}

impl Engine {
    pub fn try_reserve(&self) -> Result<(), TaskError> {
        let mut state = self.lock();
        state.take_permit().map_err(|kind| state.reject(TaskError::from(kind)))
    }

    /// `None` means that the caller holds a permit at once.
    pub fn reserve(&self, priority: i32) -> Result<Option<Request>, TaskError> {
        let mut state = self.lock();
        match state.take_permit() {
            Ok(()) => Ok(None),
            Err(ErrorKind::Saturated) => {
                let ticket = Ticket::new();
                Ok(Some(Request {
                    key: state.line.join(Waiter::Permit(priority, ticket.clone())),
                    ticket,
                }))
            }
            Err(kind) => Err(state.reject(TaskError::from(kind))),
        }
    }

    /// Gives up a request, and passes on the permit if it had been granted meanwhile.
    pub fn leave_line(&self, request: Request) {
        let still_waiting = self.lock().line.remove(request.key).is_some();
        if !still_waiting && request.redeem().is_ok() {
            self.return_permit();
        }
    }

    pub fn return_permit(&self) {
        let mut state = self.lock();
        state.permits -= 1;
        state.spawn_failed = false;
    }
}
