//! Taking an unstarted task out of the pool, to cancel it or to hand it over.

use std::sync::{Arc, Weak};

use super::core::Engine;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::flow::FlowId;
use crate::base::token::Cancellable;
use crate::state::effects::Dropper;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::waiters::{Turn, Waiter};
use crate::task::cell::{AnyCell, Header, Place};
use crate::task::home;
use crate::task::job::{Held, Job};
use crate::task::label::Options;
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
    state.dependants.let_go(task);
    drop(state);
    engine.drop_unrun(removed, ErrorKind::Cancelled.into());
    true
}

/// `prevent`, for a token. A task that waits for room is accepted, so that its caller is not refused.
fn revoke(engine: &Engine, task: &Header) {
    let mut state = engine.lock();
    if task.place() == Place::Job {
        let job = state.jobs.remove(task);
        state.resolve(job, TaskError::revoked(), Dropper::Caller);
    } else if let Some(removed) = state.withdraw(task) {
        state.abandon(task.flow(), removed, TaskError::revoked(), Dropper::Caller);
    }
}

/// A task, as its token knows it.
struct Tied(Weak<Engine>, Weak<dyn AnyCell>);

impl Tied {
    fn if_unfinished(&self, action: impl FnOnce(&Engine, &Header)) {
        let cell = self.1.upgrade().filter(|cell| !cell.header().done.is_set());
        if let Some((engine, cell)) = self.0.upgrade().zip(cell) {
            action(&engine, cell.header());
        }
    }
}

impl Cancellable for Tied {
    fn prevent(&self) {
        self.if_unfinished(revoke);
    }

    fn interrupt(&self) {
        self.if_unfinished(|engine, task| _ = home::interrupt(task, engine));
    }
}

/// Ties a new task to its token, if it has one. A token cannot reach a task that is still in hand,
/// so whoever puts it anywhere must first ask, in the same hold of the lock, whether it is cancelled.
#[inline]
pub(super) fn tie(engine: &Engine, options: &Options, task: &Task) {
    let Some(token) = &options.token else { return };
    let cell = task.cell().expect("a task with a token has a cell");
    if let Some(tie) = token.tie(Tied(engine.weak(), Arc::downgrade(&cell))) {
        cell.header().keep_tie(tie);
    }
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
    if place == Place::InHand {
        state.dependants.let_go(task)
    } else {
        task.move_to(place)
    }
    Some(claimed)
}
