//! A call's way in: it is judged under the lock, and then its task is put where the verdict says.

use std::panic::Location;

use super::core::{Engine, Locked};
use super::overflow::{self, WhenFull};
use super::{cancel, spawn, timer_thread};
use crate::bridges::span::Span;
use crate::context::role::WorkerId;
use crate::error::TaskError;
use crate::state::lanes::line::Refused;
use crate::state::lanes::room;
use crate::state::lifecycle::RunState;
use crate::state::moves::admission::{self, Admission, Applicant, Spawning};
use crate::state::moves::dispatch::{self, FirstTask};
use crate::state::moves::removal;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::workers::Purpose;
use crate::task::label::{Kind, Label, Options};
use crate::task::record::{Storable, Task};
use crate::task::route::FlowId;
use crate::task::work::Tracking;

/// What is to become of a call's task.
enum Verdict {
    /// It is counted, and has a place.
    Queue,
    /// It has no place, and passes through its queue to a free worker.
    Worker,
    FirstTaskOf(WorkerId),
    Cancelled,
    Refused(TaskError),
    /// There is no room, for this reason.
    Full(TaskError),
    /// The pool is shut down, but its worker has a scope, map or batch to finish.
    InPlace,
}

/// Notes where a submission comes from, if anybody will ask.
#[inline(always)]
#[track_caller]
pub(crate) fn note_origin(engine: &Engine, label: &mut Label) {
    if engine.setup.records_timings {
        label.location = Some(Location::caller());
    }
    note_span(label);
}

/// Gives a task the span that is current, unless one was chosen for it.
#[inline(always)]
pub(crate) fn note_span(label: &mut Label) {
    if !label.span.as_ref().is_some_and(Span::is_chosen) {
        if let Some(span) = Span::current().filter(|it| label.span.is_none() || !it.is_blank()) {
            label.span = Some(span);
        }
    }
}

/// Submits for a call that has no `Rejected` to return: a refusal goes to the handle.
#[inline]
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

#[inline]
pub(crate) fn submit<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    cancel::link(engine, options, &work);
    let mut state = engine.lock();
    match judge(&mut state, options, when_full) {
        // The closure is written straight into the queue, so it needs no allocation.
        (flow, Verdict::Queue) => {
            state.lanes.push(flow, &mut options.label, work);
            drop(state);
            Ok(())
        }
        (flow, verdict) => {
            carry_out(state, flow, Task::new(&mut options.label, work), verdict, when_full)
        }
    }
}

/// It lets go of the lock while it starts a thread, and then judges again.
fn judge(state: &mut Locked<'_>, options: &mut Options, when_full: WhenFull) -> (FlowId, Verdict) {
    let (engine, mut spawn_error) = (state.engine(), None);
    let mut flow = state.lanes.flow_for(options.route.as_ref());
    note_times(state, flow, options);
    if removal::shed(state, flow.lane).is_some() {
        admission::admit_waiters(state);
    }

    let mut permit = when_full.grant();
    let applicant = if permit.is_some() { Applicant::Holder } else { Applicant::New };
    let verdict = loop {
        let spawning = if spawn_error.is_some() { Spawning::Failed } else { Spawning::Allowed };
        let admission = bar(state, options, when_full)
            .map(|()| admission::decide(state, flow, applicant, spawning));
        // Only now, or a waiter could have had the room.
        if let Some(grant) = permit.take() {
            state.lanes.remove_permit(grant.flow());
        }
        let admission = match admission {
            Ok(admission) => admission,
            Err(verdict) => break verdict,
        };
        match admission {
            Admission::Queue => {
                admission::make_way(state, flow, options.label.class.priority);
                state.count(flow, Count::Accepted);
                break Verdict::Queue;
            }
            Admission::Worker => break Verdict::Worker,
            Admission::Full => {
                break Verdict::Full(
                    spawn_error
                        .clone()
                        .map_or_else(|| room::refusal(&state.lanes, flow), TaskError::spawn_failed),
                );
            }
            // Earlier waiters have found no thread. The next one to start is theirs.
            Admission::NewThread
                if state.lanes.line(flow).len() > 0 && when_full.waits(state, flow) =>
            {
                break Verdict::Full(room::refusal(&state.lanes, flow));
            }
            Admission::NewThread => {}
        }
        let id = state.workers.reserve(Purpose::FirstTask);
        let spawned = state.unlocked(|| spawn::try_spawn(engine, id));
        flow = state.lanes.flow_for(options.route.as_ref());
        match spawned {
            Ok(()) if options.is_cancelled() => {}
            Ok(()) => match dispatch::choose_first_task(state, id, flow) {
                FirstTask::Newcomer => break Verdict::FirstTaskOf(id),
                FirstTask::Other => {}
            },
            Err(error) if state.workers.threads() == 0 => {
                break Verdict::Refused(TaskError::spawn_failed(error));
            }
            Err(error) => spawn_error = Some(error),
        }
    };
    if spawn_error.is_none() {
        // This call has not failed to start a thread, and tasks that are here already may lack one.
        state.workers.allow_retry();
    }
    (flow, verdict)
}

/// Gives a task its times as it is submitted. The clock is read only if one is needed.
#[inline]
fn note_times(state: &mut State, flow: FlowId, options: &mut Options) {
    options.start_expiry(|| state.now.get());
    let (label, sheds) =
        (&mut options.label, state.lanes.lane(flow.lane).rules().shed_delay.is_some());
    label.class.may_be_shed = sheds && label.class.kind == Kind::Single;
    if label.class.may_be_shed || state.timings.is_some() {
        label.since = Some(state.now.get());
    }
}

/// The verdict on a call that is not to ask for room.
#[inline]
fn bar(state: &mut Locked<'_>, options: &Options, when_full: WhenFull) -> Result<(), Verdict> {
    let engine = state.engine();
    let is_open = state.lifecycle.is_open_to_caller(engine.id);
    let is_finishing = || {
        state.lifecycle.run_state() == RunState::Shutdown
            && when_full.must_not_wait(engine, options.label.class.kind)
    };
    if !is_open && !is_finishing() {
        Err(Verdict::Refused(state.lifecycle.refusal()))
    } else if options.is_cancelled() {
        Err(Verdict::Cancelled)
    } else if !is_open {
        Err(Verdict::InPlace)
    } else {
        timer_thread::start_if_watching(engine, state);
        if options.is_timed() {
            timer_thread::start(engine, state).map_err(Verdict::Refused)
        } else {
            Ok(())
        }
    }
}

fn carry_out(
    mut state: Locked<'_>,
    flow: FlowId,
    task: Task,
    verdict: Verdict,
    when_full: WhenFull,
) -> Result<(), Refused> {
    match verdict {
        Verdict::Queue | Verdict::Worker => {
            state.count(flow, Count::Accepted);
            admission::enqueue(&mut state, flow, task);
            dispatch::hand_off(&mut state);
        }
        Verdict::FirstTaskOf(worker) => {
            state.count(flow, Count::Accepted);
            dispatch::assign(&mut state, worker, flow, task);
        }
        Verdict::Cancelled => cancel::accept_cancelled(&mut state, flow, task),
        Verdict::Refused(error) => return Err(admission::refuse(&mut state, flow, task, error)),
        Verdict::Full(error) => return overflow::handle(state, flow, task, when_full, error),
        Verdict::InPlace => overflow::run_part(state, flow, task, when_full),
    }
    Ok(())
}
