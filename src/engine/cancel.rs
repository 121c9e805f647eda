//! Cancelling a task, or taking an unstarted one out of the pool to hand it over.

use std::sync::{Arc, Weak};

use super::core::{Engine, Locked};
use crate::error::{ErrorKind, TaskError};
use crate::state::effects::Dropper;
use crate::state::lanes::line::{Turn, Waiter};
use crate::state::moves::removal;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::task::cell::{AnyCell, Header, Place};
use crate::task::frame::FrameId;
use crate::task::job::{Custody, Job};
use crate::task::label::Options;
use crate::task::record::{Storable, Task};
use crate::task::route::FlowId;
use crate::task::token::{CancelToken, Cancellable};

/// Cancels the task if it has not started, and returns whether it did.
pub(super) fn prevent(engine: &Engine, task: &Header) -> bool {
    let mut state = engine.lock();
    let (flow, turn) = (task.flow(), Turn::of(task));
    let removed = match task.place() {
        // Neither of these is counted: one has been already, and one was never accepted.
        Place::Job => Some(state.jobs.remove(task)),
        Place::Waiter if !matches!(state.lanes.waiter(flow, turn), Some(Waiter::Due(_))) => {
            state.lanes.remove_waiter(flow, turn).and_then(Waiter::into_detached)
        }
        _ => removal::withdraw(&mut state, task)
            .inspect(|_| state.count(flow, Count::Unrun(ErrorKind::Cancelled))),
    };
    let Some(removed) = removed else { return false };
    state.dependants.let_go(task);
    drop(state);
    engine.drop_unrun(removed, ErrorKind::Cancelled.into());
    true
}

/// Raises the task's interrupt if it is running, and returns whether it is.
pub(super) fn interrupt(engine: &Engine, task: &Header) -> bool {
    let state = &mut *engine.lock();
    let is_running = task.place() == Place::Started && !task.is_done();
    if is_running {
        task.note_interrupt();
        state.running.interrupt(task.index() as FrameId, &mut state.effects);
    }
    is_running
}

/// `prevent`, for a token. A task that waits for room is accepted, so that its caller is not refused.
fn revoke(engine: &Engine, task: &Header) {
    let mut state = engine.lock();
    if task.place() == Place::Job {
        let job = state.jobs.remove(task);
        removal::resolve(&mut state, job, TaskError::revoked(), Dropper::Caller);
    } else if let Some(removed) = removal::withdraw(&mut state, task) {
        removal::abandon(&mut state, task.flow(), removed, TaskError::revoked(), Dropper::Caller);
    }
}

/// A task, as its token knows it.
struct Tied(Weak<Engine>, Weak<dyn AnyCell>);

impl Tied {
    fn if_unfinished(&self, action: impl FnOnce(&Engine, &Header)) {
        let cell = self.1.upgrade().filter(|cell| !cell.header().is_done());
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
        self.if_unfinished(|engine, task| _ = interrupt(engine, task));
    }
}

/// Ties new work to its token, if it has one. A token cannot reach a task that is still in hand,
/// so whoever puts it anywhere must first ask, in the same hold of the lock, whether it is cancelled.
#[inline]
pub(super) fn tie<W>(engine: &Engine, options: &Options, work: &Storable<W>) {
    if let Some(token) = &options.token {
        tie_cell(engine, token, work.cell().expect("a task with a token has a cell"));
    }
}

fn tie_cell(engine: &Engine, token: &CancelToken, cell: Arc<dyn AnyCell>) {
    if let Some(tie) = token.tie(Tied(engine.weak(), Arc::downgrade(&cell))) {
        cell.header().keep_tie(tie);
    }
}

/// Accepts and resolves a new task whose token is cancelled.
pub(super) fn accept_cancelled(state: &mut State, flow: FlowId, task: Task) {
    state.count(flow, Count::Accepted);
    removal::abandon(state, flow, task, TaskError::revoked(), Dropper::Caller);
}

/// Counts an accepted task as not run for `reason`, and makes it the caller's.
pub(super) fn into_job(state: &mut Locked<'_>, flow: FlowId, task: Task, reason: ErrorKind) -> Job {
    state.count(flow, Count::Unrun(reason));
    let (name, priority) = (task.name().cloned(), task.class().priority);
    let custody = match task.cell() {
        Some(cell) => {
            state.jobs.insert(Place::Job, task);
            Custody::ByPool(cell)
        }
        None => Custody::Here(task),
    };
    Job::new(custody, name, priority, reason, state.engine().shared())
}

/// A `Job`'s task, unless it has been cancelled.
pub(super) fn claim_job(state: &mut State, job: &mut Option<Custody>) -> Option<Task> {
    match job.take()? {
        Custody::Here(task) => Some(task),
        Custody::ByPool(cell) => {
            let task =
                (cell.header().place() == Place::Job).then(|| state.jobs.remove(cell.header()));
            // This may be the cell's last reference, so it goes back to be dropped unlocked.
            *job = Some(Custody::ByPool(cell));
            task
        }
    }
}
