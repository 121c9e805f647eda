//! Setting a timer.

use super::core::Engine;
use super::timer_thread;
use crate::base::clock::Time;
use crate::base::error::ErrorKind;
use crate::state::lifecycle::RunState;
use crate::state::timers::Alarm;
use crate::state::waiters::Refused;
use crate::task::label::{AtShutdown, Kind, Options};
use crate::task::record::{Storable, Task};
use crate::task::work::Tracking;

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
    options.label.class.kind = Kind::Scheduled;
    options.label.since = engine.setup.records_timings.then_some(due);
    let task = Task::new(Some(&mut options.label), work);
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
    let flow = state.backlog.lanes.flow_for(options.route.as_ref());
    let goes_on = setting == Setting::NextRun && task.class().at_shutdown == AtShutdown::Keep;
    let last_state = if goes_on { RunState::Shutdown } else { RunState::Running };
    let ready = if state.lifecycle.run_state() > last_state || matches!(state.alarm, Alarm::Gone) {
        Err(ErrorKind::ShutDown.into())
    } else {
        timer_thread::start(engine, &mut state)
    };
    match ready {
        Err(error) if setting == Setting::New => Err(state.refuse(flow, task, error)),
        Err(error) => Err(Refused { task, error }),
        Ok(()) => {
            state.set_timer(flow, due, task);
            Ok(())
        }
    }
}
