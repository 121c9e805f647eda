//! Shutting down, and waiting for rest or for the end.

use std::sync::Arc;
use std::time::Duration;

use super::cancel;
use super::core::Engine;
use crate::error::ErrorKind;
use crate::event::Event;
use crate::state::effects::Dropper;
use crate::state::lifecycle::RunState;
use crate::state::moves::{dispatch, removal};
use crate::sync::Ordering;
use crate::task::job::Job;
use crate::task::label::Kind;
use crate::time::clock;

pub(crate) fn shutdown(engine: &Engine) {
    removal::shut_down(&mut engine.lock(), RunState::Shutdown);
    hold_paused_time(engine);
}

pub(crate) fn owner_dropped(engine: &Engine) {
    engine.lock().lifecycle.note_lost_owner();
    shutdown(engine);
}

/// Every change holds it until the pool is at rest. This goes on to the end, unless that must wait for a timer or for another pool.
fn hold_paused_time(engine: &Engine) {
    let runtime = &engine.setup.runtime;
    if runtime.holds_time_here()
        && engine.read(|state| state.timers.len() + state.dependants.len() == 0)
    {
        runtime.hold_time_until(engine.terminated.clone());
    }
}

pub(crate) fn wind_down(engine: &Engine) {
    let mut state = engine.lock();
    state.lifecycle.begin_winding_down();
    removal::shut_down(&mut state, RunState::Shutdown);
    drop(state);
    hold_paused_time(engine);
}

pub(crate) fn shutdown_now(engine: &Engine) -> Vec<Job> {
    let mut locked = engine.lock();
    let state = &mut *locked;
    engine.is_stopped.store(true, Ordering::Release);
    removal::shut_down(state, RunState::Stop);
    state.running.interrupt_if(|_, _| true, &mut state.effects);
    dispatch::hand_off(state);
    let mut jobs = Vec::with_capacity(state.lanes.load().queued);
    for flow in Vec::from_iter(state.lanes.flows()) {
        while let Some(task) = locked.lanes.pop(flow) {
            if task.class().kind == Kind::Structured {
                removal::abandon(
                    &mut locked,
                    flow,
                    task,
                    ErrorKind::ShutDown.into(),
                    Dropper::Caller,
                );
            } else {
                jobs.extend(cancel::into_job(&mut locked, flow, task, ErrorKind::ShutDown));
            }
        }
    }
    drop(locked);
    hold_paused_time(engine);
    jobs
}

pub(crate) fn await_termination(engine: &Engine, timeout: Duration) -> bool {
    if engine.id.termination_depends_on_caller() {
        return engine.terminated.is_set();
    }
    engine.terminated.wait_for(timeout)
}

/// Joins every thread that the pool started, unless that takes `timeout`. It must have terminated.
pub(crate) fn join_threads(engine: &Engine, timeout: Duration) -> bool {
    engine.reaper.join_by(clock::deadline(timeout))
}

#[track_caller]
pub(crate) fn refuse_own_worker(engine: &Engine) {
    assert!(
        !engine.id.tasks_depend_on_caller(),
        "wait_idle was called on one of the pool's own workers, and would wait for itself"
    );
}

/// Waits for the event that `watch` gives, and returns whether it came in time.
pub(crate) fn wait_idle(
    engine: &Engine,
    timeout: Duration,
    watch: impl FnOnce() -> Arc<Event>,
) -> bool {
    let (deadline, is_in_callback) = (clock::deadline(timeout), engine.id.is_in_callback());
    if is_in_callback {
        engine.lock().lifecycle.begin_wait_in_callback();
    }
    let is_idle = watch().wait_until(deadline);
    if is_in_callback {
        engine.lock().lifecycle.end_wait_in_callback();
    }
    is_idle
}
