//! Holding a unit of room before there is a task for it.

use std::sync::Arc;

use super::admit::Grant;
use super::core::Engine;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::Event;
use crate::base::flow::FlowId;
use crate::policy::admission::Admission;
use crate::state::lanes::Claims;
use crate::state::pool::State;
use crate::state::waiters::{Origin, Ticket, Turn, Waiter};
use crate::task::label::Options;

/// A wait for a permit. It must end in `redeem` or `withdraw`.
pub(crate) struct Request {
    flow: FlowId,
    turn: Turn,
    ticket: Arc<Ticket<TaskError>>,
}

pub(crate) enum Reservation {
    Granted(Grant),
    Waiting(Request),
}

impl Request {
    pub fn decided(&self) -> Arc<Event> {
        self.ticket.decided().clone()
    }

    /// Once it is decided.
    pub fn redeem(self) -> Result<Grant, TaskError> {
        self.ticket.verdict().map(|()| Grant(self.flow))
    }

    /// Gives up, and passes on the permit if it had been granted meanwhile.
    pub fn withdraw(self, engine: &Engine) {
        let was_waiting = engine.lock().backlog.remove_waiter(self.flow, self.turn).is_some();
        if let Some(Ok(grant)) = (!was_waiting).then(|| self.redeem()) {
            give_back(engine, grant);
        }
    }
}

fn take(engine: &Engine, state: &mut State, flow: FlowId) -> Result<Grant, ErrorKind> {
    if !state.lifecycle.is_open_to_caller(engine.id) {
        return Err(ErrorKind::ShutDown);
    }
    if state.admission(flow, state.limits(), Claims::Respected) == Admission::Saturated {
        state.note_saturation(flow);
        return Err(ErrorKind::Saturated);
    }
    state.backlog.add_permit(flow);
    Ok(Grant(flow))
}

pub(crate) fn try_reserve(engine: &Engine, options: &Options) -> Result<Grant, TaskError> {
    let mut state = engine.lock();
    let flow = state.backlog.lanes.flow_for(options.route.as_ref());
    take(engine, &mut state, flow).map_err(|kind| state.reject(flow, kind.into()))
}

pub(crate) fn reserve(engine: &Engine, options: &Options) -> Result<Reservation, TaskError> {
    let mut state = engine.lock();
    let flow = state.backlog.lanes.flow_for(options.route.as_ref());
    match take(engine, &mut state, flow) {
        Ok(grant) => Ok(Reservation::Granted(grant)),
        Err(ErrorKind::Saturated) => {
            let ticket = Ticket::new();
            let origin = Origin::of_caller(engine.id);
            let waiter = Waiter::Permit(options.label.class.priority, ticket.clone(), origin);
            let turn = state.backlog.add_waiter(flow, waiter);
            Ok(Reservation::Waiting(Request { flow, turn, ticket }))
        }
        Err(kind) => Err(state.reject(flow, kind.into())),
    }
}

pub(crate) fn give_back(engine: &Engine, Grant(flow): Grant) {
    let mut state = engine.lock();
    state.backlog.remove_permit(flow);
    state.workers.allow_retry();
}
