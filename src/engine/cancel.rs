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
use crate::task::frame::{FrameId, Interrupt, Urgency};
use crate::task::job::{Custody, Job};
use crate::task::label::Options;
use crate::task::links::Links;
use crate::task::record::{Storable, Task};
use crate::task::route::FlowId;
use crate::task::wave::{Cancellable, Wave};

/// Cancels the task if it has not started, and returns whether it did.
pub(super) fn prevent(engine: &Engine, task: &Header) -> bool {
    let Some(task) = take_unstarted(engine, task) else { return false };
    engine.drop_unrun(task, ErrorKind::Cancelled.into());
    true
}

/// Takes the task out of the pool as cancelled, if it has not started. The caller must resolve it.
pub(super) fn take_unstarted(engine: &Engine, task: &Header) -> Option<Task> {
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
    }?;
    state.dependants.let_go(task);
    Some(removed)
}

/// The task's interrupt if it is running, and whether this has raised it.
pub(super) fn raise(engine: &Engine, task: &Header) -> Option<(Arc<Interrupt>, bool)> {
    let state = engine.lock();
    let is_running = task.place() == Place::Started && !task.is_done();
    let interrupt = state.running.get(task.index() as FrameId).filter(|_| is_running)?.interrupt();
    task.note_interrupt();
    Some((interrupt.clone(), interrupt.raise(Urgency::Cancelled)))
}

/// Raises the task's interrupt if it is running, and returns whether it is.
pub(super) fn interrupt(engine: &Engine, task: &Header) -> bool {
    let Some((interrupt, is_new)) = raise(engine, task) else { return false };
    if is_new {
        Wave::from_interrupt(interrupt);
    }
    true
}

/// A task, as its token knows it.
#[derive(Clone)]
struct Tied(Weak<Engine>, Weak<dyn AnyCell>);

impl Tied {
    fn unfinished(&self) -> Option<(Arc<Engine>, Arc<dyn AnyCell>)> {
        self.0.upgrade().zip(self.1.upgrade().filter(|cell| !cell.header().is_done()))
    }
}

impl Cancellable for Tied {
    /// A task that waits for room is accepted, so that its caller is not refused.
    fn withdraw(&self, wave: &mut Wave) {
        let Some((engine, cell)) = self.unfinished() else { return };
        let (mut state, header) = (engine.lock(), cell.header());
        let task = if header.place() == Place::Job {
            state.jobs.remove(header)
        } else {
            let Some(task) = removal::withdraw(&mut state, header) else { return };
            state.count(header.flow(), Count::Unrun(ErrorKind::Cancelled));
            task
        };
        state.dependants.let_go(header);
        drop(state);
        wave.at_end(move || engine.drop_unrun(task, TaskError::revoked()));
    }

    fn interrupt(&self, wave: &mut Wave) {
        let started = self.unfinished().filter(|(_, cell)| cell.header().place() == Place::Started);
        if let Some((interrupt, true)) =
            started.and_then(|(engine, cell)| raise(&engine, cell.header()))
        {
            wave.add(interrupt);
        }
    }
}

/// Gives new work its links, if it has any. A token cannot reach a task that is still in hand, so
/// whoever puts it anywhere must first ask, in the same hold of the lock, whether it is cancelled.
#[inline]
pub(super) fn link<W>(engine: &Engine, options: &Options, work: &Storable<W>) {
    if let Some(links) = &options.links {
        link_cell(engine, links, work.cell().expect("a task with links has a cell"));
    }
}

fn link_cell(engine: &Engine, links: &Arc<Links>, cell: Arc<dyn AnyCell>) {
    let tied = (!links.tokens.is_empty()).then(|| Tied(engine.weak(), Arc::downgrade(&cell)));
    cell.header().keep_links(links.clone(), tied.map_or(Vec::new(), |tied| links.tokens.tie(tied)));
}

/// Accepts and resolves a new task whose token is cancelled.
pub(super) fn accept_cancelled(state: &mut State, flow: FlowId, task: Task) {
    state.count(flow, Count::Accepted);
    removal::abandon(state, flow, task, TaskError::revoked(), Dropper::Caller);
}

/// Counts an accepted task as not run for `reason`, and makes it the caller's. One that may need a resource is dropped instead.
pub(super) fn into_job(
    state: &mut Locked<'_>,
    flow: FlowId,
    task: Task,
    reason: ErrorKind,
) -> Option<Job> {
    if state.lanes.lane(flow.lane).owns_resources() {
        removal::abandon(state, flow, task, reason.into(), Dropper::Caller);
        return None;
    }
    state.count(flow, Count::Unrun(reason));
    let (name, priority) = (task.name().cloned(), task.class().priority);
    let custody = match task.cell() {
        Some(cell) => {
            state.jobs.insert(Place::Job, task);
            Custody::ByPool(cell)
        }
        None => Custody::Here(task),
    };
    Some(Job::new(custody, name, priority, reason, state.engine().shared()))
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
