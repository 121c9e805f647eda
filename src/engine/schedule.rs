//! Setting a timer, and moving one.

use std::time::Duration;

use super::core::Engine;
use super::{cancel, timer_thread};

use crate::state::lanes::line::Refused;
use crate::state::lifecycle::RunState;
use crate::state::moves::admission;
use crate::state::stats::Count;
use crate::state::timers::Alarm;
use crate::task::cell::{Header, Place};
use crate::task::label::{AtShutdown, Kind, Options};
use crate::task::record::{Storable, Task};
use crate::task::work::Tracking;
use crate::time::clock::Time;

/// Why a timer is being set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Setting {
    New,
    /// A periodic series goes on. Nobody is told of a refusal, and a kept series may outlast `shutdown`.
    NextRun,
}

#[inline]
pub(crate) fn schedule<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    due: Time,
    setting: Setting,
) -> Result<(), Refused> {
    options.start_expiry(|| due);
    options.label.class.kind = Kind::Timer;
    options.label.since = engine.setup.records_timings.then_some(due);
    cancel::link(engine, options, &work);
    let task = Task::new(&mut options.label, work);
    set_timer(engine, options, task, due, setting)
}

fn set_timer(
    engine: &Engine,
    options: &Options,
    task: Task,
    due: Time,
    setting: Setting,
) -> Result<(), Refused> {
    let mut state = engine.lock();
    let flow = state.lanes.flow_for(options.route.as_ref());
    let goes_on = setting == Setting::NextRun && task.class().at_shutdown == AtShutdown::Keep;
    let last_state = if goes_on { RunState::Shutdown } else { RunState::Running };
    let ready = if state.lifecycle.run_state() > last_state || matches!(state.alarm, Alarm::Gone) {
        Err(state.lifecycle.refusal())
    } else {
        timer_thread::start(engine, &mut state)
    };
    match ready {
        Err(error) if setting == Setting::New => {
            Err(admission::refuse(&mut state, flow, task, error))
        }
        Err(error) => Err(Refused { task, error }),
        Ok(()) if options.is_cancelled() => {
            cancel::accept_cancelled(&mut state, flow, task);
            Ok(())
        }
        Ok(()) => {
            state.count(flow, Count::Accepted);
            state.lanes.pin(flow, &task);
            state.timers.push(due, task);
            Ok(())
        }
    }
}

/// Gives a timer that has not fired a new time. `due` is asked under the lock, so the latest answer stands.
pub(crate) fn move_timer(
    engine: &Engine,
    timer: &Header,
    start_within: Option<Duration>,
    due: impl FnOnce() -> Time,
) {
    let mut state = engine.lock();
    if timer.place() == Place::Timer {
        let (mut task, due) = (state.timers.remove(timer), due());
        task.set_due(|| due, start_within);
        state.timers.push(due, task);
        admission::fire_timers(&mut state);
    }
}
