//! Holding a unit of room before there is a task for it.

use std::sync::Arc;

use super::core::Engine;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::Event;
use crate::state::pool::State;
use crate::state::waiters::{Ticket, Turn, Waiter};

/// A wait for a permit. It must end in `redeem` or `withdraw`.
pub(crate) struct Request {
    turn: Turn,
    ticket: Arc<Ticket<TaskError>>,
}

impl Request {
    pub fn decided(&self) -> Arc<Event> {
        self.ticket.decided().clone()
    }

    /// Once decided: `Ok` means that the caller now holds a permit.
    pub fn redeem(self) -> Result<(), TaskError> {
        self.ticket.verdict()
    }

    /// Gives up, and passes on the permit if it had been granted meanwhile.
    pub fn withdraw(self, engine: &Engine) {
        let was_waiting = engine.lock().backlog.remove_waiter(self.turn).is_some();
        if !was_waiting && self.redeem().is_ok() {
            give_back(engine);
        }
    }
}

fn take(state: &mut State) -> Result<(), ErrorKind> {
    if !state.lifecycle.is_running() {
        return Err(ErrorKind::ShutDown);
    }
    if state.limits().room(state.load()) <= state.claims() {
        state.note_saturation();
        return Err(ErrorKind::Saturated);
    }
    state.backlog.add_permit();
    Ok(())
}

pub(crate) fn try_reserve(engine: &Engine) -> Result<(), TaskError> {
    let mut state = engine.lock();
    take(&mut state).map_err(|kind| state.reject(kind.into()))
}

/// `None` means that the caller holds a permit at once.
pub(crate) fn reserve(engine: &Engine, priority: i32) -> Result<Option<Request>, TaskError> {
    let mut state = engine.lock();
    match take(&mut state) {
        Ok(()) => Ok(None),
        Err(ErrorKind::Saturated) => {
            let ticket = Ticket::new();
            let turn = state.backlog.add_waiter(Waiter::Permit(priority, ticket.clone()));
            Ok(Some(Request { turn, ticket }))
        }
        Err(kind) => Err(state.reject(kind.into())),
    }
}

pub(crate) fn give_back(engine: &Engine) {
    let mut state = engine.lock();
    state.backlog.remove_permit();
    state.workers.allow_retry();
}
