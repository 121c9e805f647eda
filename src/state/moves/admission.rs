//! The way in: for calls, waiters, permits, timers and dependants alike.

use super::dispatch;
use crate::bridges::trace::Notice;
use crate::error::TaskError;
use crate::state::lanes::line::{Answer, Refused, Turn, Waiter};
use crate::state::lanes::{Lack, room};
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::task::cell::Place;
use crate::task::record::Task;
use crate::task::route::FlowId;

/// The most timers that fire under one hold of the lock.
const TIMER_BATCH: usize = 1_024;

/// Where a new task goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Admission {
    /// To a place in its queue, from which an idle worker may take it at once.
    Queue,
    /// Through its queue, which has no place for it, to a free worker.
    Worker,
    NewThread,
    Full,
}

/// Who asks for room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Applicant {
    New,
    /// It has a permit, so it is never told `Full`.
    Holder,
}

/// Whether a call may start a thread.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spawning {
    Allowed,
    /// It has just tried.
    Failed,
}

/// The one decision on a newcomer to a flow.
#[inline]
pub(crate) fn decide(
    state: &mut State,
    flow: FlowId,
    applicant: Applicant,
    spawning: Spawning,
) -> Admission {
    let has_place = room::has_place(&state.lanes, flow);
    if has_place && state.workers.threads() >= state.thresholds().eager {
        return Admission::Queue;
    }
    weigh(state, flow, applicant, spawning)
}

#[inline(never)]
fn weigh(state: &mut State, flow: FlowId, applicant: Applicant, spawning: Spawning) -> Admission {
    if !room::has_place(&state.lanes, flow) {
        // It will count on a worker, so those that are spoken for must be out of the way.
        dispatch::hand_off(state);
        admit_waiters(state);
    }
    let has_place = room::has_place(&state.lanes, flow);
    let (lanes, threads, mut supply) = (&state.lanes, state.workers.threads(), state.supply());
    if spawning == Spawning::Failed {
        // A thread that is being started for others is no likelier to come than this call's was.
        (supply.free, supply.startable) = (state.workers.free(), 0);
    }
    if !has_place && applicant != Applicant::Holder && !room::has_thread(lanes, flow, supply) {
        return Admission::Full;
    }
    let (free, is_ready) = (state.workers.free(), room::would_be_ready(lanes, flow, supply.vacant));
    let is_behind = applicant != Applicant::Holder && lanes.line(flow).len() > 0;
    let wants_thread = threads < state.thresholds().core
        || threads < state.thresholds().eager && lanes.ready(supply.vacant) >= free;
    let can_use_thread = is_ready || lanes.ready_in(flow.lane, supply.vacant) > 0;
    let needs_thread = is_behind || !room::fits_queue(lanes, flow, supply.vacant, free);
    if supply.startable > 0 && (is_ready && wants_thread || can_use_thread && needs_thread) {
        Admission::NewThread
    } else if is_behind {
        Admission::Full
    } else if has_place {
        Admission::Queue
    } else {
        Admission::Worker
    }
}

/// To be called before a task joins its queue: it must not overtake one that a free worker is about to take,
/// nor make its key too loud for that.
#[inline]
pub(crate) fn make_way(state: &mut State, flow: FlowId, priority: i32) {
    if state.lanes.would_overtake(flow, priority) || state.lanes.is_quiet_with_ready(flow) {
        dispatch::hand_off(state);
    }
}

/// Queues a task that is counted as accepted.
pub(crate) fn enqueue(state: &mut State, flow: FlowId, task: Task) {
    make_way(state, flow, task.class().priority);
    state.lanes.push_task(flow, task);
}

/// Counts an error that goes to a submitter.
pub(crate) fn reject(state: &mut State, flow: FlowId, error: TaskError) -> TaskError {
    state.count(flow, Count::Rejected);
    state.effects.emit(Notice::Rejected(error.kind()));
    error
}

pub(crate) fn refuse(state: &mut State, flow: FlowId, task: Task, error: TaskError) -> Refused {
    task.move_to(Place::InHand);
    Refused { task, error: reject(state, flow, error) }
}

/// Counts a call that has found no room, and tells the controller if a thread would have helped.
pub(crate) fn note_saturation(state: &mut State, flow: FlowId) {
    state.count(flow, Count::Saturated);
    let vacant = state.config().max_threads.saturating_sub(state.workers.occupied());
    if let Some(sizing) = &mut state.sizing {
        if room::would_be_ready(&state.lanes, flow, vacant)
            || state.lanes.ready_in(flow.lane, vacant) > 0
        {
            sizing.note_saturation();
        }
    }
}

// Waiting for room

/// Puts a task at the back of its flow's line.
pub(crate) fn line_up(state: &mut State, flow: FlowId, waiter: Waiter) -> Turn {
    let turn = state.lanes.new_turn(waiter.task().map_or(0, |task| task.class().priority));
    state.lanes.add_waiter(flow, turn, waiter);
    turn
}

/// Takes in a timer or a dependant that has become due. It waits for room whatever the policy.
pub(crate) fn take_in_due(state: &mut State, flow: FlowId, task: Task) {
    state.workers.allow_retry();
    if room::has_place(&state.lanes, flow) {
        enqueue(state, flow, task);
    } else {
        line_up(state, flow, Waiter::Due(task));
    }
}

/// Takes in a batch of the timers that are due.
#[inline(always)]
pub(crate) fn fire_timers(state: &mut State) {
    if state.now.has_reached(state.timers.next_due()) {
        fire_batch(state);
    }
}

#[cold]
fn fire_batch(state: &mut State) {
    for _ in 0..TIMER_BATCH {
        if !state.now.has_reached(state.timers.next_due()) {
            return;
        }
        let task = state.timers.pop();
        let flow = state.lanes.unpin(&task);
        // Those that fire together go by priority, so none takes a place before all have lined up.
        line_up(state, flow, Waiter::Due(task));
        state.workers.allow_retry();
    }
}

pub(crate) fn fire_all_timers(state: &mut State) {
    while state.now.has_reached(state.timers.next_due()) {
        fire_timers(state);
    }
}

/// Admits the waiters that have room, but for those that must compete for a worker.
pub(crate) fn admit_waiters(state: &mut State) {
    while let Some((lack, flow)) = state.lanes.next_to_admit() {
        if lack == Lack::Thread && !room::has_unclaimed_thread(&state.lanes, flow, state.vacant()) {
            return;
        }
        if let Some(task) = admit_first(state, flow) {
            enqueue(state, flow, task);
        }
    }
}

/// Admits a flow's first waiter, and gives its task or else offers it its permit.
pub(crate) fn admit_first(state: &mut State, flow: FlowId) -> Option<Task> {
    let waiter = state.lanes.remove_first_waiter(flow)?;
    accept_waiter(state, flow, waiter)
}

/// Tells a waiter that has left its line that it is admitted, and counts its task as accepted.
pub(crate) fn accept_waiter(state: &mut State, flow: FlowId, waiter: Waiter) -> Option<Task> {
    let task = match waiter {
        Waiter::Caller(task, ticket, _) => {
            ticket.decide(None, &mut state.effects);
            task
        }
        Waiter::Detached(task, _) => task,
        Waiter::Due(task) => return Some(task),
        Waiter::Permit(ticket, _, lapses) => {
            let answer = (lapses == state.offers.lapses()).then(|| {
                state.lanes.add_permit(flow);
                Answer::Offer(state.offers.make(flow, state.now.get()))
            });
            ticket.decide(answer, &mut state.effects);
            return None;
        }
    };
    state.count(flow, Count::Accepted);
    Some(task)
}

// Permits

pub(crate) fn give_back_permit(state: &mut State, flow: FlowId) {
    state.lanes.remove_permit(flow);
    state.workers.allow_retry();
}

/// Takes back the room that futures have not come for.
pub(crate) fn lapse_offers(state: &mut State) {
    while state.now.has_reached(state.offers.next_lapse()) {
        let flow = state.offers.pop_lapsed(state.now.get()).expect("its time has come");
        give_back_permit(state, flow);
    }
}
