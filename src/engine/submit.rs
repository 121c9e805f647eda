//! A task's way in. Nearly every task is written straight into the queue.

use std::panic::Location;

use super::admit::{Submission, WhenFull};
use super::cancel;
use super::core::{Engine, Locked};
use crate::base::clock::{Now, Time};
use crate::base::flow::FlowId;
use crate::base::span::Span;
use crate::base::sync::{MutexGuard, Ordering};
use crate::base::{lock, tempo, trace};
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
        Some(route) => submit_to_lane(engine, route, &mut options.label, work, when_full),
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

/// Submits to any lane but the pool's own.
#[inline(never)]
pub(crate) fn submit_to_lane<W: Tracking>(
    engine: &Engine,
    route: &Route,
    label: &mut Label,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    tempo::timed(&engine.setup.clock, |flooded| {
        let mut state = engine.mutex().lock_hot();
        flooded.inspect(|&time| state.flooded = time);
        submit_shared(engine, state, Some(route), Some(label), work, when_full)
    })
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
    let state = engine.mutex().lock_hot();
    if state.is_shared() {
        return submit_shared(engine, state, None, label, work, when_full);
    }
    let now = Now::roughly(&engine.setup.clock, since);
    let is_late = now.has_reached(state.next_lateness(FlowId::OWN.lane));
    if is_late || !is_routine(&state, expiry, when_full) || !state.has_place(priority) {
        return submit_locked(engine, engine.locked(state), None, label, work, when_full);
    }
    queue_in_own_lane(engine, state, label, work);
    Ok(())
}

/// Accepts a task for which `State::has_place`, and unlocks.
#[inline(always)]
pub(super) fn queue_in_own_lane<W: Tracking>(
    engine: &Engine,
    mut state: MutexGuard<'_, State>,
    label: Option<&mut Label>,
    work: Storable<W>,
) {
    let expiry = label.as_ref().and_then(|label| label.expiry);
    state.count(FlowId::OWN, Count::Accepted);
    state.backlog.push_filed(FlowId::OWN, label, work);
    state.reconcile_after_queueing(1, expiry);
    engine.unlock(state, || ());
}

/// Whether a place in the queue is all that a task needs.
#[inline(always)]
fn is_routine(state: &State, expiry: Option<Time>, when_full: WhenFull) -> bool {
    (expiry.is_none() || state.alarm.is_alive()) && !matches!(when_full, WhenFull::UsePermit(_))
}

/// Submits to a pool that has lanes. A task that only lengthens a queue leaves the head lent.
#[inline(never)]
fn submit_shared<'a, W: Tracking>(
    engine: &'a Engine,
    mut state: MutexGuard<'a, State>,
    route: Option<&Route>,
    mut label: Option<&mut Label>,
    work: Storable<W>,
    when_full: WhenFull,
) -> Result<(), Refused> {
    let (priority, since, expiry) =
        label.as_ref().map_or((0, None, None), |it| (it.class.priority, it.since, it.expiry));
    let now = Now::roughly(&engine.setup.clock, since);
    let flow =
        state.backlog.lanes.find_flow(route).filter(|_| is_routine(&state, expiry, when_full));
    let Some(flow) = flow.filter(|&flow| state.lengthen(flow, priority, &now)) else {
        // Its flow may well be empty. Then the workers are ahead, and it should not give way to them.
        lock::forget_collisions();
        return submit_locked(engine, engine.locked(state), route, label, work, when_full);
    };
    note_shedding(&state, flow, label.as_deref_mut(), &now);
    state.backlog.push_filed(flow, label, work);
    let ready = state.ready();
    state.reconcile_after_queueing(ready, expiry);
    engine.unlock(state, || ());
    Ok(())
}

/// Submits with the whole state at hand.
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

/// Finds or makes a new task's flow, and sheds what is late in its lane.
fn find_flow(
    engine: &Engine,
    state: &mut State,
    route: Option<&Route>,
    label: Option<&mut Label>,
) -> FlowId {
    let (flow, now) = (state.backlog.lanes.flow_for(route), Now::exactly(&engine.setup.clock));
    note_shedding(state, flow, label, &now);
    _ = state.shed(flow.lane, &now);
    flow
}

/// Makes a task sheddable if its lane sheds. One of the pool's own lane knows that already.
#[inline(always)]
fn note_shedding(state: &State, flow: FlowId, label: Option<&mut Label>, now: &Now) {
    if let Some(label) = label.filter(|label| !flow.is_own() && label.class.kind == Kind::Single) {
        label.class.may_be_shed = state.backlog.lanes.room(flow.lane).shed_delay.is_some();
        label.since = label.since.or_else(|| label.class.may_be_shed.then(|| now.get()));
    }
}
