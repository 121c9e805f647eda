//! Holding a unit of room before there is a task for it.

use std::sync::{Arc, Weak};

use super::core::{Engine, Locked};
use super::timer_thread;
use crate::error::{ErrorKind, TaskError};
use crate::event::Event;
use crate::state::lanes::line::{Answer, Origin, Ticket, Turn, Waiter};
use crate::state::lanes::room;
use crate::state::moves::admission::{self, Admission, Applicant, Spawning};
use crate::state::moves::removal;
use crate::task::label::Options;
use crate::task::route::FlowId;
use crate::task::token::Tie;
use crate::task::wave::{Cancellable, Wave};

/// A unit of room in one flow. It must be used, or given back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Grant(FlowId);

impl Grant {
    pub(super) fn flow(self) -> FlowId {
        self.0
    }
}

/// A wait for a permit. It must end in `collect` or `withdraw`.
pub(crate) struct Request {
    flow: FlowId,
    turn: Turn,
    ticket: Arc<Ticket<Answer>>,
    _ties: Vec<Tie>,
}

/// A wait for a permit, as its token knows it.
#[derive(Clone)]
struct Tied(Weak<Engine>, FlowId, Turn);

impl Cancellable for Tied {
    fn withdraw(&self, _: &mut Wave) {
        if let Some(engine) = self.0.upgrade() {
            removal::refuse_waiter(&mut engine.lock(), self.1, self.2, TaskError::revoked());
        }
    }
}

pub(crate) enum Reservation {
    Granted(Grant),
    Waiting(Request),
}

impl Request {
    pub fn decided(&self) -> Arc<Event> {
        self.ticket.decided().clone()
    }

    /// Once it is decided: takes the room that was kept for it, or else asks again with the turn that it had.
    pub fn collect(self, engine: &Engine, options: &Options) -> Result<Reservation, TaskError> {
        let offer = match self.ticket.news() {
            Some(Answer::Refusal(error)) => return Err(error),
            Some(Answer::Offer(offer)) => Some(offer),
            None => None,
        };
        let mut state = engine.lock();
        match offer.and_then(|offer| state.offers.take(offer)) {
            Some(flow) if !options.is_cancelled() => return Ok(Reservation::Granted(Grant(flow))),
            Some(flow) => admission::give_back_permit(&mut state, flow),
            None => {}
        }
        ask(&mut state, options, Some(self.turn))
    }

    /// Gives up, and passes on any room that has been kept for it meanwhile.
    pub fn withdraw(self, engine: &Engine) {
        let mut state = engine.lock();
        state.lanes.remove_waiter(self.flow, self.turn);
        let news = self.ticket.news();
        if let Some(Answer::Offer(offer)) = &news {
            state
                .offers
                .take(*offer)
                .into_iter()
                .for_each(|flow| admission::give_back_permit(&mut state, flow));
        }
        // A refusal may hold a spawner's error.
        drop((state, news));
    }
}

fn take(state: &mut Locked<'_>, flow: FlowId, options: &Options) -> Result<Grant, ErrorKind> {
    let engine = state.engine();
    if !state.lifecycle.is_open_to_caller(engine.id) {
        return Err(ErrorKind::ShutDown);
    }
    if options.is_cancelled() {
        return Err(ErrorKind::Cancelled);
    }

    if admission::decide(state, flow, Applicant::New, Spawning::Allowed) == Admission::Full {
        return Err(ErrorKind::Saturated);
    }
    state.lanes.add_permit(flow);
    Ok(Grant(flow))
}

pub(crate) fn try_reserve(engine: &Engine, options: &Options) -> Result<Grant, TaskError> {
    let mut state = engine.lock();
    let flow = state.lanes.flow_for(options.route.as_ref());
    take(&mut state, flow, options).map_err(|kind| {
        if kind == ErrorKind::Saturated {
            admission::note_saturation(&mut state, flow);
            timer_thread::start_if_watching(engine, &mut state);
        }
        let error = match kind {
            ErrorKind::Saturated => room::refusal(&state.lanes, flow),
            ErrorKind::ShutDown => state.lifecycle.refusal(),
            kind => kind.into(),
        };
        admission::reject(&mut state, flow, error)
    })
}

pub(crate) fn reserve(engine: &Engine, options: &Options) -> Result<Reservation, TaskError> {
    ask(&mut engine.lock(), options, None)
}

fn ask(
    state: &mut Locked<'_>,
    options: &Options,
    turn: Option<Turn>,
) -> Result<Reservation, TaskError> {
    let (engine, flow) = (state.engine(), state.lanes.flow_for(options.route.as_ref()));
    match take(state, flow, options) {
        Ok(grant) => Ok(Reservation::Granted(grant)),
        Err(ErrorKind::Saturated) => {
            // It is the timer's thread that takes back room which is not collected.
            _ = timer_thread::start(engine, state);
            let turn = turn.unwrap_or_else(|| {
                admission::note_saturation(state, flow);
                state.lanes.new_turn(options.label.class.priority)
            });
            let ticket = Ticket::new();
            let waiter =
                Waiter::Permit(ticket.clone(), Origin::of_caller(engine.id), state.offers.lapses());
            state.lanes.add_waiter(flow, turn, waiter);
            let _ties = options.tokens().tie(Tied(engine.weak(), flow, turn));
            if options.is_cancelled() {
                removal::refuse_waiter(state, flow, turn, TaskError::revoked());
            }
            Ok(Reservation::Waiting(Request { flow, turn, ticket, _ties }))
        }
        Err(kind) => Err(admission::reject(state, flow, kind.into())),
    }
}

pub(crate) fn give_back(engine: &Engine, Grant(flow): Grant) {
    admission::give_back_permit(&mut engine.lock(), flow);
}
