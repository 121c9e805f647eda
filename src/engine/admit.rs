//! The way in for a task that does not simply join the queue: a new thread, or the overflow policy.

use std::time::Duration;

use super::core::{Engine, Locked};
use super::run::{self, Runner};
use super::{cancel, spawn, timer_thread};
use crate::base::clock::Time;
use crate::base::config::Overflow;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::flow::{self, FlowId, Holding};
use crate::base::token::CancelToken;
use crate::base::{spin, stack, yielding};
use crate::policy::admission::Admission;
use crate::policy::dispatch::Leave;
use crate::queue::LONG_QUEUE;
use crate::state::effects::Dropper;
use crate::state::lanes::Claims;
use crate::state::lifecycle::RunState;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::waiters::{Origin, Refused, Ticket, Waiter};
use crate::state::workers::Purpose;
use crate::task::joiner;
use crate::task::label::Kind;
use crate::task::record::Task;
use crate::task::route::Route;

/// Tasks that each run the next in place would hold a worker, and ever more stack, for good.
/// At this depth the next is queued, past the capacity.
const LONGEST_RELAY: usize = 1_024;

/// How long a submitter that finds the queue full lets it drain, for each task in it and at most.
const DRAIN_EACH: Duration = Duration::from_nanos(128);
const STAND_ASIDE: Duration = Duration::from_micros(8);

/// What a call does when the pool has no room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    FollowPolicy,
    Fail,
    WaitUntil(Time),
    /// Leave the task to wait, and return. Its handle hears what becomes of it.
    LeaveWaiting,
    /// As `LeaveWaiting`, but not even a worker runs it in place.
    JoinLine,
    /// The caller holds a unit of room, and the call uses it up.
    UsePermit(Grant),
}

/// A unit of room in one flow. It must be used, or given back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Grant(pub(super) FlowId);

impl WhenFull {
    fn waits(self, policy: Overflow) -> bool {
        matches!(
            (self, policy),
            (Self::WaitUntil(_) | Self::LeaveWaiting | Self::JoinLine, _)
                | (Self::FollowPolicy, Overflow::Block)
        )
    }
}

/// A call whose task does not simply join the queue.
pub(super) struct Submission<'a> {
    pub engine: &'a Engine,
    pub route: Option<&'a Route>,
    /// Good only until the lock is let go.
    pub flow: FlowId,
    pub when_full: WhenFull,
    pub token: Option<&'a CancelToken>,
}

impl<'a> Submission<'a> {
    pub fn admit(mut self, mut state: Locked<'a>, mut task: Task) -> Result<(), Refused> {
        let engine = self.engine;
        state.admit_waiters();
        timer_thread::start_if_watching(engine, &mut state);
        let mut claims = Claims::Respected;
        if let WhenFull::UsePermit(Grant(flow)) = self.when_full {
            state.backlog.remove_permit(flow);
            claims = Claims::Ignored;
        }
        let mut spawn_error = None;
        loop {
            let flow = self.flow;
            task.header().inspect(|header| header.set_flow(flow));
            let is_open = state.lifecycle.is_open_to_caller(engine.id);
            let is_member =
                state.lifecycle.run_state() == RunState::Shutdown && self.must_not_wait(&task);
            if !is_open && !is_member {
                return Err(state.refuse(flow, task, ErrorKind::ShutDown.into()));
            }
            if self.is_cancelled() {
                state.accept_cancelled(flow, task);
                return Ok(());
            }
            if !is_open {
                return self.run_member(state, task);
            }
            if let Some(Err(error)) = task.expiry().map(|_| timer_thread::start(engine, &mut state))
            {
                return Err(state.refuse(flow, task, error));
            }
            let limits = state.limits();
            let limits = if spawn_error.is_some() { limits.without_new_threads() } else { limits };
            let waits = self.when_full.waits(state.backlog.lanes.room(flow.lane).overflow);
            let admission = state.admission(flow, limits, claims);
            // A task that its lane holds back or refuses starts no thread, but others may lack one.
            if admission != Admission::StartThread && state.is_shared() && spawn_error.is_none() {
                state.workers.allow_retry();
            }
            match admission {
                Admission::Enqueue => {
                    state.accept(flow, task);
                    return Ok(());
                }
                // Earlier waiters have found no thread. The next one to start is theirs.
                Admission::StartThread if waits && state.backlog.waiters(flow).len() > 0 => {
                    state.workers.allow_retry();
                    return self.overflow(state, task, ErrorKind::Saturated.into());
                }
                Admission::Saturated => {
                    let error = spawn_error.unwrap_or(ErrorKind::Saturated.into());
                    return self.overflow(state, task, error);
                }
                Admission::StartThread => {}
            }
            let id = state.workers.reserve(Purpose::FirstTask);
            drop(state);
            let spawned;
            (state, spawned) = spawn::try_spawn(engine, id);
            self.flow = state.backlog.lanes.flow_for(self.route);
            task.header().inspect(|header| header.set_flow(self.flow));
            match spawned.map_err(TaskError::spawn_failed) {
                Ok(()) if self.is_cancelled() => {}
                Ok(()) => match state.accept_on(id, self.flow, task) {
                    Some(left) => task = left,
                    None => return Ok(()),
                },
                Err(error) if state.workers.threads() == 0 => {
                    return Err(state.refuse(self.flow, task, error));
                }
                Err(error) => spawn_error = Some(error),
            }
        }
    }

    fn is_cancelled(&self) -> bool {
        self.token.is_some_and(CancelToken::is_cancelled)
    }

    fn overflow(self, mut state: Locked<'a>, task: Task, error: TaskError) -> Result<(), Refused> {
        use WhenFull::{Fail, FollowPolicy, JoinLine, LeaveWaiting, UsePermit, WaitUntil};
        let Self { flow, when_full, .. } = self;
        if !matches!(when_full, UsePermit(_)) {
            state.note_saturation(flow);
        }
        let lanes = &state.backlog.lanes;
        let policy = match lanes.room(flow.lane).overflow {
            Overflow::CallerRuns if lanes.rules(flow.lane).can_hold_back() => Overflow::Block,
            policy => policy,
        };
        match (when_full, policy) {
            // A wind-down keeps no room for permits, since most holders can no longer use theirs.
            (UsePermit(_), _) if state.lifecycle.is_winding_down() => {
                state.count(flow, Count::Accepted);
                state.backlog.add_waiter(flow, Waiter::Due(task));
            }
            (UsePermit(_), _) => state.accept(flow, task),
            _ if self.must_not_wait(&task) => return self.run_member(state, task),
            (LeaveWaiting | JoinLine, _) => {
                let waiter = Waiter::Detached(task, Origin::of_caller(self.engine.id));
                state.backlog.add_waiter(flow, waiter);
            }
            (Fail, _) | (FollowPolicy, Overflow::Reject) => {
                return Err(state.refuse(flow, task, error));
            }
            (WaitUntil(deadline), _) => return self.wait_for_room(state, task, deadline),
            (FollowPolicy, Overflow::Block) => return self.wait_for_room(state, task, Time::NEVER),
            (FollowPolicy, Overflow::CallerRuns) => self.run_in_place(state, task),
            (FollowPolicy, Overflow::Discard) => self.discard(state, flow, task),
            (FollowPolicy, Overflow::DiscardOldest) => {
                state.hand_off();
                match state.backlog.evict(flow, task.class().priority) {
                    Some((from, victim)) => {
                        state.enqueue(flow, task);
                        self.discard(state, from, victim);
                    }
                    None => self.discard(state, flow, task),
                }
            }
        }
        Ok(())
    }

    fn wait_for_room(
        self,
        mut state: Locked<'a>,
        task: Task,
        deadline: Time,
    ) -> Result<(), Refused> {
        let Self { engine, flow, .. } = self;
        if deadline == Time::NEVER && engine.id.tasks_depend_on_caller() {
            if self.leave_to_run(&state, Holding::Nothing) != Some(Leave::Granted) {
                return Err(state.refuse(flow, task, ErrorKind::Saturated.into()));
            }
            self.run_in_place(state, task);
            return Ok(());
        }
        let ticket = Ticket::new();
        let waiter = Waiter::Caller(task, ticket.clone(), Origin::of_caller(engine.id));
        let turn = state.backlog.add_waiter(flow, waiter);
        let queued = state.backlog.len_of(flow);
        drop(state);
        if deadline == Time::NEVER {
            let_queue_drain(queued);
        }
        if !ticket.decided().wait_until(deadline) {
            // Whether the timeout or a decision came first is settled under the lock.
            let mut state = engine.lock();
            if let Some(Waiter::Caller(task, ..)) = state.backlog.remove_waiter(flow, turn) {
                return Err(state.refuse(flow, task, ErrorKind::Saturated.into()));
            }
        }
        ticket.verdict()
    }

    /// A worker that is inside a scope, map or batch must be able to finish it without help.
    fn must_not_wait(&self, task: &Task) -> bool {
        task.class().kind == Kind::Structured
            && self.when_full != WhenFull::JoinLine
            && self.engine.id.tasks_depend_on_caller()
    }

    /// `None` if the task would go before others in its sequence.
    fn leave_to_run(&self, state: &State, holding: Holding) -> Option<Leave> {
        let (backlog, flow) = (&state.backlog, self.flow);
        let is_behind = backlog.lanes.rules(flow.lane).is_sequence()
            && backlog.len_of(flow) + backlog.waiters(flow).len() > 0;
        Some(backlog.lanes.leave_to_run(flow, holding))
            .filter(|&leave| !is_behind || leave == Leave::Never)
    }

    /// Runs a task that `must_not_wait`, as soon as its lane allows.
    fn run_member(self, mut state: Locked<'a>, task: Task) -> Result<(), Refused> {
        let Self { engine, flow, .. } = self;
        match self.leave_to_run(&state, flow::holding(engine.id, flow)) {
            Some(Leave::Granted) => self.run_in_place(state, task),
            Some(Leave::Never) => {
                state.count(flow, Count::Accepted);
                state.abandon(flow, task, ErrorKind::WouldDeadlock.into(), Dropper::Caller);
            }
            _ => {
                // A map or a batch with a timeout limits what it submits, and joins it later.
                let blocks = self.when_full == WhenFull::WaitUntil(Time::NEVER);
                let cell = task.cell().filter(|_| blocks);
                state.count(flow, Count::Accepted);
                state.backlog.add_waiter(flow, Waiter::Due(task));
                drop(state);
                cell.inspect(|cell| joiner::join(cell.header(), engine));
            }
        }
        Ok(())
    }

    fn run_in_place(self, mut state: Locked<'a>, task: Task) {
        let is_relay = stack::depth() >= LONGEST_RELAY && task.class().kind == Kind::Single;
        if is_relay && self.engine.id.own_worker().is_some() && state.has_overdraft(self.flow) {
            return state.accept(self.flow, task);
        }
        run::nested(self.engine, state, self.flow, task, Runner::Submitter);
    }

    /// Accepts one task and throws one out, which may be the same.
    fn discard(self, mut state: Locked<'a>, from: FlowId, victim: Task) {
        state.count(self.flow, Count::Accepted);
        let job = cancel::into_job(self.engine, &mut state, from, victim, ErrorKind::Discarded);
        drop(state);
        self.engine.setup.hooks.discarded(self.engine.id, job);
    }
}

/// Stays away for about as long as tiny tasks would take to leave a full queue.
///
/// Coming back for each place as it frees would keep the head from being lent.
fn let_queue_drain(queued: usize) {
    let time = DRAIN_EACH.saturating_mul(queued.try_into().unwrap_or(u32::MAX)).min(STAND_ASIDE);
    if queued >= LONG_QUEUE {
        spin::stand_aside(time);
    } else if queued > 0 {
        // On crowded cores, spinning for so few would cost more than it saves.
        yielding::try_for(time);
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn a_call_waits_if_it_asks_to_or_follows_a_policy_that_blocks() {
        let waits = |call: WhenFull| [Overflow::Block, Overflow::Reject].map(|it| call.waits(it));
        let calls = [WhenFull::JoinLine, WhenFull::FollowPolicy, WhenFull::Fail];
        assert_eq!(calls.map(waits), [[true, true], [true, false], [false, false]]);
    }
}
