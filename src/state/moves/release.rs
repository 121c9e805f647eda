//! A dependant's way from its acceptance to the queue, or to its failure.

use std::task::{Poll, Waker};

use super::{admission, removal};
use crate::state::dependants::{Dependant, DependantId, EdgeId, Input, Needs};
use crate::state::effects::Dropper;
use crate::state::pool::State;
use crate::task::cell::Header;
use crate::task::route::FlowId;

/// Makes an accepted task wait for its inputs.
pub(crate) fn block(
    state: &mut State,
    flow: FlowId,
    dependant: Dependant,
    inputs: Vec<Input>,
    messenger: impl Fn(EdgeId) -> Waker,
) {
    state.lanes.pin(flow, &dependant.task);
    let id = state.dependants.insert(flow, dependant);
    for input in inputs {
        if let Poll::Ready(ended) = state.dependants.add_edge(id, input, &messenger) {
            if fail_with(state, id, ended.header(), Dropper::Cascade) {
                return;
            }
        }
    }
    queue_if_ready(state, id);
}

/// Takes out a dependant, whether or not its inputs have ended.
#[inline]
pub(crate) fn unblock(state: &mut State, id: DependantId) -> (FlowId, Dependant) {
    let dependant = state.dependants.remove(id, &mut state.effects);
    (state.lanes.unpin(&dependant.task), dependant)
}

/// To be called in the same hold of the lock that marks a followed task as done.
/// `dropper` is for the dependants that fail.
pub(crate) fn input_ended(state: &mut State, input: &Header, dropper: Dropper) {
    state.dependants.settle(input);
    while let Some(edge) = input.first_edge() {
        edge_ended(state, edge, dropper);
    }
}

pub(crate) fn edge_ended(state: &mut State, edge: EdgeId, dropper: Dropper) {
    if let Some((id, input)) = state.dependants.end_edge(edge) {
        if !fail_with(state, id, input.header(), dropper) {
            queue_if_ready(state, id);
        }
    }
}

/// Fails the dependant if it needed a value that `input` has not given, and returns whether it did.
fn fail_with(state: &mut State, id: DependantId, input: &Header, dropper: Dropper) -> bool {
    let needs_value = !input.has_returned() && state.dependants.needs(id) == Needs::Values;
    let Some(error) = needs_value.then(|| input.share_error()).flatten() else { return false };
    let (flow, Dependant { task, .. }) = unblock(state, id);
    // So that the pool is not at rest until the handle has resolved.
    _ = task.header().map(Header::follow);
    removal::abandon(state, flow, task, error.passed_on(), dropper);
    true
}

fn queue_if_ready(state: &mut State, id: DependantId) {
    if state.dependants.has_all_inputs(id) {
        let (flow, Dependant { mut task, start_within, .. }) = unblock(state, id);
        task.set_due(|| state.now.get(), start_within);
        admission::take_in_due(state, flow, task);
    }
}
