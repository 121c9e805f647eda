//! A task's way in. Nearly every task is written straight into the queue.

use std::panic::Location;

use super::admit::{Submission, WhenFull};
use super::cancel;
use super::core::{Engine, Locked};
use crate::base::clock::{Now, Time};
use crate::base::flow::FlowId;
use crate::base::span::Span;
use crate::base::sync::Ordering;
use crate::base::trace;
use crate::state::pool::State;
use crate::state::stats::Count;
use crate::state::waiters::Refused;
use crate::task::label::{Kind, Label, Options};
use crate::task::record::{Storable, Task};
use crate::task::route::Route;
use crate::task::work::Tracking;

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
    !engine.setup.records_timings
        && !engine.sheds.load(Ordering::Relaxed)
        && !trace::is_on()
        && !engine.setup.runtime.holds_time()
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
    let outcome = match &options.route {
        _ if options.token.is_some() => submit_tied(engine, options, work, when_full),
        None => submit_labelled(engine, Some(&mut options.label), work, when_full),
        Some(route) => {
            let (state, label) = (engine.mutex().lock_hot(), Some(&mut options.label));
            submit_locked(engine, engine.locked(state), Some(route), label, work, when_full)
        }
    };
    engine.hold_paused_time();
    outcome
}

#[cold]
fn submit_tied<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    let route = options.route.as_ref();
    let mut state = engine.lock();
    let flow = find_flow(engine, &mut state, route, Some(&mut options.label));
    let task = Task::new(Some(&mut options.label), work);
    cancel::tie(engine, options, &task);
    Submission { engine, route, flow, when_full, token: options.token.as_ref() }.admit(state, task)
}

/// Submits to the pool's own lane.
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
    let mut state = engine.mutex().lock_hot();
    let now = Now::roughly(&engine.setup.clock, since);
    let is_routine =
        is_routine(&state, expiry, when_full) && !now.has_reached(state.next_lateness());
    if state.is_shared() || !(is_routine && state.has_place(priority)) {
        return submit_locked(engine, engine.locked(state), None, label, work, when_full);
    }
    state.count(FlowId::OWN, Count::Accepted);
    state.backlog.push(FlowId::OWN, label, work);
    state.reconcile_after_queueing(expiry);
    engine.unlock(state, || ());
    Ok(())
}

/// Whether a place in the queue is all that a task needs.
#[inline(always)]
fn is_routine(state: &State, expiry: Option<Time>, when_full: WhenFull) -> bool {
    (expiry.is_none() || state.alarm.is_alive()) && !matches!(when_full, WhenFull::UsePermit(_))
}

/// Submits with the whole state at hand, as every task must in a pool that has lanes.
#[inline(never)]
fn submit_locked<'a, W: Tracking>(
    engine: &'a Engine,
    mut state: Locked<'a>,
    route: Option<&Route>,
    mut label: Option<&mut Label>,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    let flow = find_flow(engine, &mut state, route, label.as_deref_mut());
    let (priority, expiry) = label.as_ref().map_or((0, None), |it| (it.class.priority, it.expiry));
    if state.is_shared()
        && is_routine(&state, expiry, when_full)
        && state.has_place_in(flow, priority)
    {
        state.count(flow, Count::Accepted);
        state.backlog.push(flow, label, work);
        // A reserve's thread starts at the unlock, and an earlier failure must not prevent that.
        state.workers.allow_retry();
        return Ok(());
    }
    Submission { engine, route, flow, when_full, token: None }.admit(state, Task::new(label, work))
}

/// Finds a new task's flow, sheds what is late in its lane, and makes it sheddable if the lane sheds.
fn find_flow(
    engine: &Engine,
    state: &mut State,
    route: Option<&Route>,
    label: Option<&mut Label>,
) -> FlowId {
    let (flow, now) = (state.backlog.lanes.flow_for(route), Now::exactly(&engine.setup.clock));
    if let Some(label) = label.filter(|label| route.is_some() && label.class.kind == Kind::Single) {
        label.class.may_be_shed = state.backlog.lanes.room(flow.lane).shed_delay.is_some();
        label.since = label.since.or_else(|| label.class.may_be_shed.then(|| now.get()));
    }
    _ = state.shed(flow.lane, &now);
    flow
}
