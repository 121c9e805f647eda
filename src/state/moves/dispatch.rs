//! The way from the queue to a worker.

use super::admission;
use super::removal::{self, Sweep};
use crate::context::role::WorkerId;
use crate::state::lanes::room;
use crate::state::lanes::slot::{Slot, Start};
use crate::state::pool::State;
use crate::state::workers::{Assignment, Phase};
use crate::task::record::Task;
use crate::task::route::FlowId;

pub(crate) enum Taken {
    Task(Slot),
    Nothing,
    /// A batch of tasks has been shed, and the lock must be let go before the next.
    NotYet,
}

/// The one way to take a task: moves the one whose turn it is into the blank `task`.
/// It is for a free worker, in `phase`.
#[inline(always)]
pub(crate) fn take(state: &mut State, phase: Phase, task: &mut Task) -> Taken {
    let is_returning = phase == Phase::Returning;
    let vacant =
        state.vacant().saturating_sub(state.workers.returning() - usize::from(is_returning));
    loop {
        let Some(flow) = state.lanes.next(vacant) else { return Taken::Nothing };
        if state.lanes.is_loud(flow) && state.lanes.judge_again(state.running.flows()) {
            continue;
        }
        // Any other task has had this worker free for it all along.
        let has_waited = is_returning || state.lanes.limit(flow) != usize::MAX;
        let slot = match has_waited.then(|| removal::shed(state, flow.lane)).flatten() {
            Some(Sweep::Unfinished) => return Taken::NotYet,
            Some(Sweep::Done) => continue,
            None if state.lanes.queued(flow) > 0 => state.lanes.start_next(flow, task),
            // A permit keeps a thread idle for itself, but not one that would go to another task anyway.
            None if room::has_unclaimed_thread(&state.lanes, flow, state.vacant())
                || state.lanes.ready(vacant) > 0 =>
            {
                take_knocker(state, flow, task)
            }
            None => return Taken::Nothing,
        };
        if !task.is_revoked() {
            return Taken::Task(slot);
        }
        let (flow, task) =
            removal::free_slot(state, Assignment { task: std::mem::take(task), slot });
        removal::leave_to_canceller(state, flow, task);
    }
}

/// Admits a waiter that has no queue ahead of it, straight to a worker.
#[cold]
fn take_knocker(state: &mut State, flow: FlowId, task: &mut Task) -> Slot {
    let slot = state.lanes.start(flow, Start::OnWorker);
    *task = admission::admit_first(state, flow).expect("only a task knocks");
    slot
}

/// Gives the free workers the tasks that they were about to take.
///
/// Those normally stay in the queue for whoever comes first, which is much faster. They must leave
/// it before anything overtakes, evicts or drains what is queued, counts on a worker, or dismisses one.
pub(crate) fn hand_off(state: &mut State) {
    while let Some(id) = state.workers.next_free(state.config().wake_order) {
        if state.ready() + state.lanes.strain().knocking == 0 {
            return;
        }
        let mut task = Task::default();
        let Taken::Task(slot) = take(state, Phase::Idle, &mut task) else { return };
        state.workers.assign(id, Assignment { task, slot });
        state.workers.unpark(id, &mut state.effects);
    }
}

/// What a thread that has been started for a new task does first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FirstTask {
    /// The new one, which the caller must `assign`.
    Newcomer,
    /// One that was ahead of it, or none. The new one must be admitted afresh.
    Other,
}

/// In the pool's own lane a new thread starts with the task that called for it, as in Java. Other
/// lanes keep their order, so there it takes what is ready of the same flow, or else of the same lane.
pub(crate) fn choose_first_task(state: &mut State, worker: WorkerId, flow: FlowId) -> FirstTask {
    let vacant = state.dependable();
    let is_ready = room::would_be_ready(&state.lanes, flow, vacant);
    let has_ready = state.lanes.ready_in(flow.lane, vacant) > 0;
    let ahead = match (is_ready, has_ready) {
        _ if flow == FlowId::OWN && state.lanes.unreserved(vacant) > 0 => {
            return FirstTask::Newcomer;
        }
        (_, true) if state.lanes.has_ready(flow) => Some(flow),
        (true, _) if state.lanes.line(flow).len() == 0 => return FirstTask::Newcomer,
        (_, true) => state.lanes.next_in(flow.lane).filter(|&flow| state.lanes.queued(flow) > 0),
        (_, false) => None,
    };
    if let Some(flow) = ahead {
        let mut task = Task::default();
        let slot = state.lanes.start_next(flow, &mut task);
        state.workers.assign(worker, Assignment { task, slot });
    }
    FirstTask::Other
}

/// Gives a worker a task that has never been queued.
pub(crate) fn assign(state: &mut State, worker: WorkerId, flow: FlowId, task: Task) {
    task.set_flow(flow);
    let slot = state.lanes.start(flow, Start::OnWorker);
    state.workers.assign(worker, Assignment { task, slot });
}
