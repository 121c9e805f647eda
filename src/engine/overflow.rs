//! What a call does when there is no room: fail, wait, discard a task, or run its own in place.

use std::sync::Arc;

use super::core::{Engine, Locked};
use super::permits::Grant;
use super::{cancel, run};
use crate::context::stack;
use crate::error::{ErrorKind, TaskError};
use crate::settings::Overflow;
use crate::state::effects::Dropper;
use crate::state::lanes::line::{Origin, Refused, Ticket, Waiter};
use crate::state::lanes::room;
use crate::state::lanes::slot::{Leave, Lent};
use crate::state::moves::{admission, dispatch, removal};
use crate::state::pool::State;
use crate::state::running::Executant;
use crate::state::stats::Count;
use crate::task::cell::Header;
use crate::task::frame::Interrupt;
use crate::task::joiner;
use crate::task::label::Kind;
use crate::task::record::Task;
use crate::task::route::FlowId;
use crate::time::clock::Time;

/// Tasks that each run the next in place would hold a worker, and ever more stack, for good.
/// At this depth the next is queued, past the capacity.
const LONGEST_RELAY: usize = 1_024;

/// What a call asks for, should there be no room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    FollowPolicy,
    Fail,
    WaitUntil(Time),
    /// Leave the task to wait, and return. Its handle hears what becomes of it.
    LeaveWaiting,
    /// As `LeaveWaiting`, but not even a worker runs it in place.
    JoinLine,
    /// The caller has a unit of room, and the call uses it up.
    UsePermit(Grant),
}

impl WhenFull {
    pub(super) fn grant(self) -> Option<Grant> {
        if let Self::UsePermit(grant) = self { Some(grant) } else { None }
    }

    pub(super) fn waits(self, state: &State, flow: FlowId) -> bool {
        match self {
            Self::WaitUntil(_) | Self::LeaveWaiting | Self::JoinLine => true,
            Self::FollowPolicy => policy(state, flow) == Overflow::Block,
            Self::Fail | Self::UsePermit(_) => false,
        }
    }

    /// A worker that is inside a scope, map or batch must be able to finish it without help.
    pub(super) fn must_not_wait(self, engine: &Engine, kind: Kind) -> bool {
        kind == Kind::Structured && self != Self::JoinLine && engine.id.tasks_depend_on_caller()
    }
}

/// A caller must not run a task that its lane may hold back.
fn policy(state: &State, flow: FlowId) -> Overflow {
    let rules = state.lanes.lane(flow.lane).rules();
    match rules.overflow {
        Overflow::CallerRuns if rules.is_paused || state.lanes.limit(flow) != usize::MAX => {
            Overflow::Block
        }
        policy => policy,
    }
}

pub(super) fn handle(
    mut state: Locked<'_>,
    flow: FlowId,
    task: Task,
    when_full: WhenFull,
    error: TaskError,
) -> Result<(), Refused> {
    use WhenFull::{Fail, FollowPolicy, JoinLine, LeaveWaiting, UsePermit, WaitUntil};
    let engine = state.engine();
    admission::note_saturation(&mut state, flow);
    match (when_full, policy(&state, flow)) {
        _ if when_full.must_not_wait(engine, task.class().kind) => {
            run_part(state, flow, task, when_full)
        }
        (LeaveWaiting | JoinLine, _) => {
            admission::line_up(
                &mut state,
                flow,
                Waiter::Detached(task, Origin::of_caller(engine.id)),
            );
        }
        (Fail | UsePermit(_), _) | (FollowPolicy, Overflow::Reject) => {
            return Err(admission::refuse(&mut state, flow, task, error));
        }
        (WaitUntil(deadline), _) => return wait_for_room(state, flow, task, deadline),
        (FollowPolicy, Overflow::Block) => return wait_for_room(state, flow, task, Time::NEVER),
        (FollowPolicy, Overflow::CallerRuns) => run_in_place(state, flow, task),
        (FollowPolicy, Overflow::Discard) => discard(state, flow, (flow, task)),
        (FollowPolicy, Overflow::DiscardOldest) => {
            dispatch::hand_off(&mut state);
            match state.lanes.evict(flow, task.class().priority) {
                Some(victim) => {
                    admission::enqueue(&mut state, flow, task);
                    discard(state, flow, victim);
                }
                None => discard(state, flow, (flow, task)),
            }
        }
    }
    Ok(())
}

fn wait_for_room(
    mut state: Locked<'_>,
    flow: FlowId,
    task: Task,
    deadline: Time,
) -> Result<(), Refused> {
    let engine = state.engine();
    if deadline == Time::NEVER && engine.id.tasks_depend_on_caller() {
        let leave = state.lanes.leave_to_run(flow, Lent::Nothing, None);
        if leave != Leave::Granted || would_overtake(&state, flow, leave, None) {
            let error = room::refusal(&state.lanes, flow);
            return Err(admission::refuse(&mut state, flow, task, error));
        }
        run_in_place(state, flow, task);
        return Ok(());
    }
    let ticket = Ticket::new();
    let waiter = Waiter::Caller(task, ticket.clone(), Origin::of_caller(engine.id));
    let turn = admission::line_up(&mut state, flow, waiter);
    drop(state);
    if !ticket.decided().wait_until(deadline) {
        // Whether the timeout or a decision came first is settled under the lock.
        let mut state = engine.lock();
        if let Some(Waiter::Caller(task, ..)) = state.lanes.remove_waiter(flow, turn) {
            let error = room::refusal(&state.lanes, flow);
            return Err(admission::refuse(&mut state, flow, task, error));
        }
    }
    ticket.news().map_or(Ok(()), Err)
}

/// Whether a task that ran now would go before others in its sequence.
fn would_overtake(
    state: &State,
    flow: FlowId,
    leave: Leave,
    whole: Option<&Arc<Interrupt>>,
) -> bool {
    let lanes = &state.lanes;
    lanes.limit(flow) == 1
        && match whole.filter(|_| leave == Leave::Ahead) {
            Some(whole) => lanes.first_part(flow, whole).is_some(),
            None => lanes.queued(flow) + lanes.line(flow).len() > 0,
        }
}

/// Runs a task that `must_not_wait`, as soon as its lane allows.
pub(super) fn run_part(mut state: Locked<'_>, flow: FlowId, task: Task, when_full: WhenFull) {
    let engine = state.engine();
    let whole = task.header().and_then(Header::whole);
    match state.leave_to_run(engine.id, flow, whole) {
        leave @ (Leave::Granted | Leave::Ahead) if !would_overtake(&state, flow, leave, whole) => {
            run_in_place(state, flow, task)
        }
        Leave::Never => {
            state.count(flow, Count::Accepted);
            removal::abandon(
                &mut state,
                flow,
                task,
                ErrorKind::WouldDeadlock.into(),
                Dropper::Caller,
            );
        }
        _ => {
            // A map or a batch with a timeout limits what it submits, and joins it later.
            let cell = task.cell().filter(|_| when_full == WhenFull::WaitUntil(Time::NEVER));
            state.count(flow, Count::Accepted);
            admission::line_up(&mut state, flow, Waiter::Due(task));
            drop(state);
            if let Some(cell) = cell {
                joiner::join(cell.header(), engine);
            }
        }
    }
}

fn run_in_place(mut state: Locked<'_>, flow: FlowId, task: Task) {
    let is_relay = stack::depth() >= LONGEST_RELAY
        && task.class().kind == Kind::Single
        && state.engine().id.own_worker().is_some();
    if is_relay
        && room::has_overdraft(&state.lanes, flow, state.workers.threads() + state.workers.free())
    {
        state.count(flow, Count::Accepted);
        admission::enqueue(&mut state, flow, task);
    } else {
        state.count(flow, Count::CallerRan);
        run::in_place(state, Some(flow), task, Executant::Submitter);
    }
}

/// Accepts a task for `flow` and throws one out, which may be the same.
fn discard(mut state: Locked<'_>, flow: FlowId, (from, victim): (FlowId, Task)) {
    let engine = state.engine();
    state.count(flow, Count::Accepted);
    if let Some(job) = cancel::into_job(&mut state, from, victim, ErrorKind::Discarded) {
        drop(state);
        engine.setup.hooks.discarded(engine.id, job);
    }
}
