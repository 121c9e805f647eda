//! The ways out, other than running: cancelling, expiry, shedding, a lost thread and a shutdown.

use super::{admission, release};
use crate::bridges::trace::Notice;
use crate::error::{ErrorKind, SpawnError, TaskError};
use crate::state::dependants::DependantId;
use crate::state::effects::{Dropper, Effect};
use crate::state::lanes::line::{Answer, Origin, Turn, Waiter};
use crate::state::lanes::overdue::{self, Overdue, Watched};
use crate::state::lifecycle::RunState;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::workers::{Assignment, Phase};
use crate::task::cell::{Header, Place};
use crate::task::label::{AtShutdown, Kind};
use crate::task::record::Task;
use crate::task::route::{FlowId, LaneId};
use crate::time::clock::Time;

/// Whether there are more tasks to expire or shed than one hold of the lock should take on.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sweep {
    Done,
    Unfinished,
}

/// Removes a task from whatever holds it in the pool. The result counts as accepted.
pub(crate) fn withdraw(state: &mut State, task: &Header) -> Option<Task> {
    match task.place() {
        Place::Timer => {
            let timer = state.timers.remove(task);
            state.lanes.unpin(&timer);
            Some(timer)
        }
        Place::Blocked => Some(release::unblock(state, task.index() as DependantId).1.task),
        Place::Waiter => withdraw_waiter(state, task.flow(), Turn::of(task)),
        Place::Queue => state.lanes.remove_task(task),
        Place::Assigned => {
            // The worker is on its way already, so it will look at the queue unprompted.
            let assignment = state.workers.unassign(task.index() as usize, Phase::Arriving)?;
            Some(free_slot(state, assignment).1)
        }
        Place::InHand | Place::Leaving | Place::Job | Place::Started => None,
    }
}

fn withdraw_waiter(state: &mut State, flow: FlowId, turn: Turn) -> Option<Task> {
    let waiter = state.lanes.remove_waiter(flow, turn)?;
    admission::accept_waiter(state, flow, waiter)
}

/// Takes out the next task of a flow, whether it is queued or waits for room.
pub(crate) fn withdraw_first(state: &mut State, flow: FlowId) -> Option<Task> {
    state.lanes.pop(flow).or_else(|| {
        let (turn, _) = state.lanes.line(flow).iter().find(|it| it.1.task().is_some())?;
        withdraw_waiter(state, flow, turn)
    })
}

/// Undoes an assignment that has been taken from its worker.
pub(crate) fn free_slot(
    state: &mut State,
    Assignment { task, slot }: Assignment,
) -> (FlowId, Task) {
    let flow = slot.flow;
    state.lanes.finish(&slot, &mut state.effects);
    (flow, task)
}

/// Resolves an accepted task that will not run, and counts it.
pub(crate) fn abandon(
    state: &mut State,
    flow: FlowId,
    task: Task,
    error: TaskError,
    dropper: Dropper,
) {
    state.count(flow, Count::Unrun(error.kind()));
    resolve(state, task, error, dropper);
}

/// Resolves a task that will not run, and that is counted or need not be.
pub(crate) fn resolve(state: &mut State, task: Task, error: TaskError, mut dropper: Dropper) {
    if let Some(header) = task.header() {
        // An `on_result` that this releases may find no thread either, and so on down a chain.
        if dropper == Dropper::Caller
            && error.kind() == ErrorKind::SpawnFailed
            && header.is_followed()
        {
            dropper = Dropper::Cascade;
        }
        state.dependants.let_go(header);
    }
    if dropper == Dropper::Helper {
        state.lifecycle.begin_callback();
    }
    state.effects.push(Effect::Abandon(task, error, dropper));
}

/// Refuses a flow's waiters, except those that are kept.
fn refuse_waiters(
    state: &mut State,
    flow: FlowId,
    is_kept: impl Fn(&Waiter) -> bool,
    error: impl Fn() -> TaskError,
) {
    let waiters = state.lanes.line(flow).iter().filter(|(_, waiter)| !is_kept(waiter));
    for turn in Vec::from_iter(waiters.map(|(turn, _)| turn)) {
        refuse_waiter(state, flow, turn, error());
    }
}

/// It may have left the line already. Then `error` is dropped, so it must not be a user's.
pub(crate) fn refuse_waiter(state: &mut State, flow: FlowId, turn: Turn, error: TaskError) {
    match state.lanes.remove_waiter(flow, turn) {
        Some(Waiter::Caller(task, ticket, _)) => {
            let refused = admission::refuse(state, flow, task, error);
            ticket.decide(Some(refused), &mut state.effects);
        }
        Some(Waiter::Detached(task, _)) => {
            let error = admission::reject(state, flow, error);
            resolve(state, task, error, Dropper::Caller);
        }
        Some(Waiter::Due(task)) => abandon(state, flow, task, error, Dropper::Caller),
        Some(Waiter::Permit(ticket, ..)) => {
            let error = admission::reject(state, flow, error);
            ticket.decide(Some(Answer::Refusal(error)), &mut state.effects);
        }
        None => {}
    }
}

fn abandon_queue(state: &mut State, flow: FlowId, error: impl Fn() -> TaskError) {
    while let Some(task) = state.lanes.pop(flow) {
        abandon(state, flow, task, error(), Dropper::Caller);
    }
}

/// Cancels the queued tasks and the dependants of a lane, or of one of its keys, and interrupts the running ones.
pub(crate) fn cancel_all(state: &mut State, lane: LaneId, key: Option<u32>) {
    let is_meant = |flow: FlowId, kind| {
        flow.lane == lane && key.is_none_or(|key| key == flow.key) && kind != Kind::Epilogue
    };
    let revoke = |state: &mut State, flow, task| {
        abandon(state, flow, task, TaskError::revoked(), Dropper::Caller)
    };
    // First, since a closure's destructor may wait for one of them.
    state.running.interrupt_if(is_meant, &mut state.effects);
    for assignment in state.workers.unassign_if(|it| is_meant(it.slot.flow, it.task.class().kind)) {
        let (flow, task) = free_slot(state, assignment);
        revoke(state, flow, task);
    }
    let flows =
        key.map_or_else(|| state.lanes.flows_of(lane).collect(), |key| vec![FlowId { lane, key }]);
    for flow in flows {
        for task in Vec::from_iter(std::iter::from_fn(|| state.lanes.pop(flow))) {
            if is_meant(flow, task.class().kind) {
                revoke(state, flow, task)
            } else {
                state.lanes.push_task(flow, task)
            }
        }
        let is_dependant =
            |waiter: &Waiter| waiter.task().is_some_and(|it| it.class().kind == Kind::Dependant);
        for turn in Vec::from_iter(
            state.lanes.line(flow).iter().filter(|it| is_dependant(it.1)).map(|it| it.0),
        ) {
            let task = withdraw_waiter(state, flow, turn).expect("just listed");
            revoke(state, flow, task);
        }
        let blocked = state.dependants.of_flow(flow).filter(|it| is_meant(flow, it.1.class().kind));
        for id in Vec::from_iter(blocked.map(|it| it.0)) {
            let task = release::unblock(state, id).1.task;
            revoke(state, flow, task);
        }
    }
}

/// Counts a task as cancelled, and leaves it for whoever is cancelling its token, who has yet to come to it.
pub(crate) fn leave_to_canceller(state: &mut State, flow: FlowId, task: Task) {
    state.count(flow, Count::Unrun(ErrorKind::Cancelled));
    state.jobs.insert(Place::Job, task);
}

/// Interrupts the running tasks whose time limits have run out.
pub(crate) fn interrupt_overrun(state: &mut State) {
    if state.now.has_reached(state.running.next_deadline()) {
        for flow in state.running.interrupt_overrun(state.now.get(), &mut state.effects) {
            state.count(flow, Count::Overran);
        }
    }
}

/// Resolves the tasks whose `start_within` has run out.
#[inline]
pub(crate) fn expire(state: &mut State) -> Sweep {
    if state.now.has_reached(state.next_expiry()) { expire_now(state) } else { Sweep::Done }
}

#[cold]
fn expire_now(state: &mut State) -> Sweep {
    let now = state.now.get();
    if state.workers.earliest_expiry() <= now {
        let is_late = |it: &Assignment| it.task.expiry().is_some_and(|expiry| expiry <= now);
        for assignment in state.workers.unassign_if(is_late) {
            let (flow, task) = free_slot(state, assignment);
            abandon(state, flow, task, ErrorKind::Expired.into(), Dropper::Helper);
        }
    }
    sweep(state, Watched::Expiries, now, ErrorKind::Expired)
}

/// Sheds a lane's tasks that have outwaited the target. `None` unless it is overloaded, and has some.
#[inline]
pub(crate) fn shed(state: &mut State, lane: LaneId) -> Option<Sweep> {
    let cutoff = overdue::shedding_cutoff(&mut state.lanes, lane, &state.running, &mut state.now)?;
    Some(sweep(state, Watched::Ages(lane), cutoff, ErrorKind::Shed))
}

#[cold]
fn sweep(state: &mut State, watched: Watched, cutoff: Time, reason: ErrorKind) -> Sweep {
    for (flow, overdue) in overdue::take(&mut state.lanes, watched, cutoff) {
        let task = match overdue {
            Overdue::Queued(task) => task,
            Overdue::Waiting(waiter) => {
                admission::accept_waiter(state, flow, waiter).expect("a permit has no time")
            }
        };
        abandon(state, flow, task, reason.into(), Dropper::Helper);
    }
    if watched.earliest(&state.lanes) <= cutoff { Sweep::Unfinished } else { Sweep::Done }
}

pub(crate) fn count_spawn_failure(state: &mut State, error: &SpawnError) {
    state.count(FlowId::OWN, Count::SpawnFailure);
    state.effects.emit(Notice::SpawnFailed(error.clone()));
    state.effects.push(Effect::DropError(error.clone()));
}

/// A worker's thread could not start. If that leaves none, nothing that waits can run.
pub(crate) fn lose_thread(state: &mut State, error: &SpawnError) {
    count_spawn_failure(state, error);
    state.workers.note_failure();
    if state.workers.threads() == 0 {
        let (error, lanes) = (|| TaskError::spawn_failed(error.clone()), &state.lanes);
        for flow in
            Vec::from_iter(lanes.flows().filter(|it| !lanes.lane(it.lane).rules().is_paused))
        {
            abandon_queue(state, flow, error);
            refuse_waiters(state, flow, |_| false, error);
        }
    }
}

/// Moves on to `Shutdown` or `Stop`, and resolves the waiters and timers that do not outlast that.
pub(crate) fn shut_down(state: &mut State, to: RunState) {
    if to <= state.lifecycle.run_state() {
        return;
    }
    admission::fire_all_timers(state);
    while expire(state) == Sweep::Unfinished {}
    admission::admit_waiters(state);
    state.lifecycle.advance(to);
    let (is_graceful, is_winding_down) =
        (to == RunState::Shutdown, state.lifecycle.is_winding_down());
    let waits_on = |waiter: &Waiter| match waiter.origin() {
        None => is_graceful,
        Some(origin) => is_winding_down && origin == Origin::OwnWorker,
    };

    for flow in Vec::from_iter(state.lanes.flows()) {
        refuse_waiters(state, flow, waits_on, || ErrorKind::ShutDown.into());
    }
    state.lanes.close(&state.config().clone(), &mut state.effects);
    let is_kept = |timer: &Task| is_graceful && timer.class().at_shutdown == AtShutdown::Keep;
    for timer in state.timers.remove_unless(is_kept) {
        let flow = state.lanes.unpin(&timer);
        abandon(state, flow, timer, ErrorKind::ShutDown.into(), Dropper::Caller);
    }
    if !is_graceful {
        for id in state.dependants.ids() {
            let (flow, dependant) = release::unblock(state, id);
            abandon(state, flow, dependant.task, ErrorKind::ShutDown.into(), Dropper::Caller);
        }
    }
}
