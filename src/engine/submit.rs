//! A task's way in: a new thread, an idle worker or the queue, or else the overflow policy.

use std::panic::Location;
use std::time::Duration;

use super::core::{Engine, Locked};
use super::run::{self, Runner};
use super::{cancel, spawn, timer_thread};
use crate::base::clock::{Now, Time};
use crate::base::config::Overflow;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::span::Span;
use crate::base::sync::Ordering;
use crate::base::{spin, stack, trace};
use crate::policy::admission::{Admission, Load};
use crate::state::lifecycle::RunState;
use crate::state::stats::Count;
use crate::state::waiters::{Refused, Ticket, Waiter};
use crate::state::workers::Purpose;
use crate::task::label::{Kind, Label, Options};
use crate::task::record::{Storable, Task};
use crate::task::work::Tracking;

/// Tasks that each run the next in place would hold a worker, and ever more stack, for good.
/// At this depth the next is queued, past the capacity.
const LONGEST_RELAY: usize = 1_024;

/// A queue that takes the workers some microseconds to drain, however small its tasks.
const LONG_QUEUE: usize = 256;
/// How long a submitter that finds such a queue full lets it drain before it looks again.
const STAND_ASIDE: Duration = Duration::from_micros(8);

/// What a call does when the pool has no room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    FollowPolicy,
    Fail,
    WaitUntil(Time),
    /// Leave the task to wait, and return. Its handle hears what becomes of it.
    LeaveWaiting,
    /// The caller holds a unit of room, and the call uses it up.
    UsePermit,
}

impl WhenFull {
    fn waits(self, policy: Overflow) -> bool {
        matches!(
            (self, policy),
            (Self::WaitUntil(_) | Self::LeaveWaiting, _) | (Self::FollowPolicy, Overflow::Block)
        )
    }
}

/// Notes where a submission comes from, if anybody will ask.
#[inline(always)]
#[track_caller]
pub(crate) fn note_origin(engine: &Engine, label: &mut Label) {
    if engine.setup.records_timings {
        label.location = Some(Location::caller());
    }
    if !label.span.as_ref().is_some_and(Span::is_chosen) {
        if let Some(span) = Span::current() {
            label.span = Some(span);
        }
    }
}

/// Gives a task its times as it is submitted. The clock is read only if one is needed.
#[inline(always)]
fn note_time(engine: &Engine, options: &mut Options) {
    let now = Now::roughly(&engine.setup.clock, None);
    options.start_expiry(|| now.get());
    let label = &mut options.label;
    label.class.may_be_shed =
        label.class.kind == Kind::Single && engine.sheds.load(Ordering::Relaxed);
    if label.class.may_be_shed || engine.setup.records_timings {
        label.since = Some(now.get());
    }
}

/// Whether a task with no options needs no label either.
#[inline(always)]
pub(crate) fn needs_no_label(engine: &Engine) -> bool {
    !engine.setup.records_timings && !engine.sheds.load(Ordering::Relaxed) && !trace::is_on()
}

/// Submits for a call that has no `Rejected` to return: a refusal goes to the handle.
#[inline(always)]
pub(crate) fn launch<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    when_full: WhenFull,
) {
    if let Err(Refused { task, error }) = submit(engine, options, work, when_full) {
        engine.drop_unrun(task, error);
    }
}

#[inline(always)]
pub(crate) fn submit<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    note_time(engine, options);
    submit_labelled(engine, Some(&mut options.label), work, when_full)
}

#[inline(always)]
pub(crate) fn submit_labelled<W: Tracking>(
    engine: &Engine,
    label: Option<&mut Label>,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    let (priority, since, expiry) = label
        .as_ref()
        .map_or((0, None, None), |label| (label.class.priority, label.since, label.expiry));
    let mut state = engine.mutex().try_lock().unwrap_or_else(|| engine.mutex().lock_in_turn());
    let now = Now::roughly(&engine.setup.clock, since);
    let is_watched = expiry.is_none() || state.alarm.is_alive();
    let is_routine =
        is_watched && when_full != WhenFull::UsePermit && !now.has_reached(state.next_lateness());
    if !(is_routine && state.has_place(priority)) {
        return admit(engine, engine.locked(state), Task::new(label, work), when_full);
    }
    state.counters.add(Count::Accepted);
    state.backlog.push(label, work);
    state.reconcile_after_queueing(expiry);
    engine.unlock(state, || ());
    Ok(())
}

#[inline(never)]
fn admit<'a>(
    engine: &'a Engine,
    mut state: Locked<'a>,
    task: Task,
    when_full: WhenFull,
) -> Result<(), Refused> {
    _ = state.shed(&Now::exactly(&engine.setup.clock));
    state.admit_waiters();
    timer_thread::start_if_watching(engine, &mut state);
    let has_permit = when_full == WhenFull::UsePermit;
    if has_permit {
        state.backlog.remove_permit();
    }
    let mut spawn_error = None;
    loop {
        if state.lifecycle.run_state() == RunState::Shutdown && must_not_wait(engine, &task) {
            return run_in_place(engine, state, task);
        }
        if !state.lifecycle.is_running() {
            return Err(state.refuse(task, ErrorKind::ShutDown.into()));
        }
        if let Some(Err(error)) = task.expiry().map(|_| timer_thread::start(engine, &mut state)) {
            return Err(state.refuse(task, error));
        }
        // A thread that is being started for others is no likelier to come than this call's was.
        let (limits, load) = match spawn_error {
            Some(_) => (state.limits().without_new_threads(), Load { coming: 0, ..state.load() }),
            None => (state.limits(), state.load()),
        };
        match limits.admit(load, if has_permit { 0 } else { state.claims() }) {
            Admission::Enqueue => return accept(state, task),
            Admission::Saturated => {
                let error = spawn_error.unwrap_or(ErrorKind::Saturated.into());
                return overflow(engine, state, task, when_full, error);
            }
            // Earlier waiters have found no thread. The next one to start is theirs.
            Admission::StartThread
                if state.backlog.waiting() > 0 && when_full.waits(state.config().overflow) =>
            {
                state.workers.allow_retry();
                return overflow(engine, state, task, when_full, ErrorKind::Saturated.into());
            }
            Admission::StartThread => {
                let id = state.workers.reserve(Purpose::FirstTask);
                drop(state);
                let spawned;
                (state, spawned) = spawn::try_spawn(engine, id);
                match spawned.map_err(TaskError::spawn_failed) {
                    Ok(()) => {
                        state.counters.add(Count::Accepted);
                        state.workers.assign(id, task);
                        return Ok(());
                    }
                    Err(error) if state.workers.threads() == 0 => {
                        return Err(state.refuse(task, error));
                    }
                    Err(error) => spawn_error = Some(error),
                }
            }
        }
    }
}

fn accept(mut state: Locked<'_>, task: Task) -> Result<(), Refused> {
    state.counters.add(Count::Accepted);
    state.enqueue(task);
    Ok(())
}

fn overflow(
    engine: &Engine,
    mut state: Locked<'_>,
    task: Task,
    when_full: WhenFull,
    error: TaskError,
) -> Result<(), Refused> {
    use WhenFull::{Fail, FollowPolicy, LeaveWaiting, UsePermit, WaitUntil};
    if when_full != UsePermit {
        state.note_saturation();
    }
    match (when_full, state.config().overflow) {
        (UsePermit, _) => accept(state, task),
        _ if must_not_wait(engine, &task) => run_in_place(engine, state, task),
        (LeaveWaiting, _) => {
            state.backlog.add_waiter(Waiter::Detached(task));
            Ok(())
        }
        (Fail, _) | (FollowPolicy, Overflow::Reject) => Err(state.refuse(task, error)),
        (WaitUntil(deadline), _) => wait_for_room(engine, state, task, deadline),
        (FollowPolicy, Overflow::Block) => wait_for_room(engine, state, task, Time::NEVER),
        (FollowPolicy, Overflow::CallerRuns) => run_in_place(engine, state, task),
        (FollowPolicy, Overflow::Discard) => discard(engine, state, task),
        (FollowPolicy, Overflow::DiscardOldest) => {
            state.hand_off();
            let Some(victim) = state.backlog.evict(task.class().priority) else {
                return discard(engine, state, task);
            };
            state.enqueue(task);
            discard(engine, state, victim)
        }
    }
}

fn wait_for_room(
    engine: &Engine,
    mut state: Locked<'_>,
    task: Task,
    deadline: Time,
) -> Result<(), Refused> {
    if deadline == Time::NEVER && engine.id.tasks_depend_on_caller() {
        return run_in_place(engine, state, task);
    }
    let ticket = Ticket::new();
    let turn = state.backlog.add_waiter(Waiter::Caller(task, ticket.clone()));
    let is_long = state.backlog.len() >= LONG_QUEUE;
    drop(state);
    if is_long && deadline == Time::NEVER {
        // Coming back for each place as it frees would keep the head from being lent.
        spin::pause_for(STAND_ASIDE);
    }
    if !ticket.decided().wait_until(&engine.setup.clock, deadline) {
        // Whether the timeout or a decision came first is settled under the lock.
        let mut state = engine.lock();
        if let Some(Waiter::Caller(task, _)) = state.backlog.remove_waiter(turn) {
            return Err(state.refuse(task, ErrorKind::Saturated.into()));
        }
    }
    ticket.verdict()
}

/// A worker that is inside a scope, map or batch must be able to finish it without help.
fn must_not_wait(engine: &Engine, task: &Task) -> bool {
    task.class().kind == Kind::Structured && engine.id.tasks_depend_on_caller()
}

fn run_in_place(engine: &Engine, state: Locked<'_>, task: Task) -> Result<(), Refused> {
    let is_relay = stack::depth() >= LONGEST_RELAY && task.class().kind == Kind::Single;
    if is_relay && engine.id.own_worker().is_some() && state.limits().has_overdraft(state.load()) {
        return accept(state, task);
    }
    run::nested(engine, state, task, Runner::Submitter);
    Ok(())
}

/// Accepts one task and throws one out, which may be the same.
fn discard(engine: &Engine, mut state: Locked<'_>, victim: Task) -> Result<(), Refused> {
    state.counters.add(Count::Accepted);
    let job = cancel::into_job(engine, &mut state, victim, ErrorKind::Discarded);
    drop(state);
    engine.setup.hooks.discarded(engine.id, job);
    Ok(())
}
