//! A dependant's way from its acceptance to the queue, or to its failure.

use std::task::{Poll, Waker};

use super::dependants::{Dependant, DependantId, EdgeId, Input, Needs};
use super::effects::Dropper;
use super::pool::State;
use super::stats::Count;
use super::waiters::Waiter;
use crate::base::clock::Now;
use crate::base::flow::FlowId;
use crate::task::cell::AnyCell;

pub(crate) fn accept(
    state: &mut State,
    flow: FlowId,
    dependant: Dependant,
    inputs: Vec<Input>,
    messenger: impl Fn(EdgeId) -> Waker,
    now: &Now,
) {
    state.count(flow, Count::Accepted);
    state.pin(flow, &dependant.task);
    let id = state.dependants.insert(dependant);
    for input in inputs {
        if let Poll::Ready(ended) = state.dependants.add_edge(id, input, &messenger) {
            if fail_with(state, id, &*ended) {
                return;
            }
        }
    }
    queue_if_ready(state, id, now);
}

/// To be called in the same hold of the lock that resolves a followed task.
#[inline(never)]
pub(crate) fn input_ended(state: &mut State, input: &dyn AnyCell, now: &Now) {
    state.dependants.settle(input.header());
    while let Some(edge) = input.header().first_edge() {
        edge_ended(state, edge, now);
    }
    // The worker that ran the input is about to look for its next task.
    if state.backlog.waiting() > 0 {
        state.admit_waiters();
    }
}

pub(crate) fn edge_ended(state: &mut State, edge: EdgeId, now: &Now) {
    if let Some((id, input)) = state.dependants.end_edge(edge) {
        if !fail_with(state, id, &*input) {
            queue_if_ready(state, id, now);
        }
    }
}

/// Fails the dependant if it needed a value that `input` has not given, and returns whether it did.
fn fail_with(state: &mut State, id: DependantId, input: &dyn AnyCell) -> bool {
    let needs_value = !input.header().has_returned() && state.dependants.needs(id) == Needs::Values;
    let Some(error) = needs_value.then(|| input.share_error()).flatten() else { return false };
    let (flow, Dependant { task, .. }) = state.unblock(id);
    // So that the pool is not at rest until the handle has resolved.
    task.header().inspect(|header| _ = header.done.follow());
    state.abandon(flow, task, error.passed_on(), Dropper::Cascade);
    true
}

fn queue_if_ready(state: &mut State, id: DependantId, now: &Now) {
    if !state.dependants.has_all_inputs(id) {
        return;
    }
    let (flow, Dependant { mut task, start_within, .. }) = state.unblock(id);
    task.set_due(|| now.get(), start_within);
    let priority = task.class().priority;
    let has_place = match state.is_shared() {
        true => state.has_place_in(flow, priority),
        false => state.has_place(priority),
    };
    if has_place {
        state.backlog.push_task(flow, task);
    } else {
        state.backlog.add_waiter(flow, Waiter::Due(task));
    }
    state.workers.allow_retry();
}
