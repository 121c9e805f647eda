//! Taking an unstarted task out of the pool, to cancel it or to hand it over.

use super::core::Engine;
use crate::base::error::ErrorKind;
use crate::base::flow::FlowId;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::waiters::{Turn, Waiter};
use crate::task::cell::{Header, Place};
use crate::task::job::{Held, Job};
use crate::task::record::Task;

/// Cancels the task if it has not started, and returns whether it did.
pub(super) fn prevent(engine: &Engine, task: &Header) -> bool {
    let mut state = engine.lock();
    let (flow, turn) = (task.flow(), Turn::of(task));
    let is_unaccepted =
        |state: &State| !matches!(state.backlog.waiters(flow).get(turn), Some(Waiter::Due(_)));
    let removed = match task.place() {
        // Neither of these is counted: one has been already, and one was never accepted.
        Place::Job => Some(state.jobs.remove(task)),
        Place::Waiter if is_unaccepted(&state) => {
            state.backlog.remove_waiter(flow, turn).and_then(Waiter::into_detached)
        }
        _ => {
            state.withdraw(task).inspect(|_| state.count(flow, Count::Unrun(ErrorKind::Cancelled)))
        }
    };
    let Some(removed) = removed else { return false };
    task.move_to(Place::InHand);
    drop(state);
    engine.drop_unrun(removed, ErrorKind::Cancelled.into());
    true
}

/// Counts an accepted task as not run for `reason`, and makes it the caller's.
pub(super) fn into_job(
    engine: &Engine,
    state: &mut State,
    flow: FlowId,
    task: Task,
    reason: ErrorKind,
) -> Job {
    state.count(flow, Count::Unrun(reason));
    let (name, priority) = (task.name().cloned(), task.class().priority);
    let held = match task.cell() {
        Some(cell) => {
            state.jobs.insert(Place::Job, task);
            Held::ByPool(cell)
        }
        None => Held::Here(task),
    };
    Job::new(held, name, priority, reason, engine.shared())
}

pub(super) fn claim_job(engine: &Engine, task: &Header, place: Place) -> Option<Task> {
    let mut state = engine.lock();
    let claimed = (task.place() == Place::Job).then(|| state.jobs.remove(task))?;
    task.move_to(place);
    Some(claimed)
}
