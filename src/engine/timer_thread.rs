//! The timer's thread. It starts on first need, and sleeps until the next thing is due.
//!
//! It runs no user code, which may be slow: all of that goes to helpers.

use std::sync::Arc;
use std::time::Duration;

use super::core::{Engine, Performer};
use super::cpu_meter::CpuMeter;
use super::dump;
use crate::base::clock::{Clock, Now, Time};
use crate::base::error::{SpawnError, TaskError};
use crate::base::parker::Parker;
use crate::base::sync::MODELLED;
use crate::base::sync::thread::Builder;
use crate::base::system;
use crate::state::pool::{State, Sweep};
use crate::state::timers::Alarm;

/// A rest between two batches of timers. The lock is not fair, and others would never get it.
const BREATH: Duration = Duration::from_micros(50);

/// Starts the thread under the lock. That happens once and runs no user code, and it means that
/// no timer is ever accepted without a thread to fire it.
#[inline]
pub(super) fn start(engine: &Engine, state: &mut State) -> Result<(), TaskError> {
    if matches!(state.alarm, Alarm::Unstarted) { spawn(engine, state) } else { Ok(()) }
}

/// Starts the thread for a pool that watches itself. If that fails, a later call tries again.
pub(super) fn start_if_watching(engine: &Engine, state: &mut State) {
    if (state.is_adaptive() || state.stuck.is_some()) && !state.is_deserted() {
        _ = start(engine, state);
    }
}

fn spawn(engine: &Engine, state: &mut State) -> Result<(), TaskError> {
    let (shared, parker) = (engine.shared(), Arc::new(Parker::default()));
    let alarm = Alarm::Set(parker.clone(), Time::NEVER);
    let builder = Builder::new().name(engine.thread_name("timer"));
    #[cfg(test)]
    let builder = engine.setup.timer_stack.into_iter().fold(builder, Builder::stack_size);
    let shift = engine.setup.clock.shift();
    let work = move || {
        shift.begin();
        keep_time(&shared, &parker);
    };
    match engine.cores.pass_on(|| builder.spawn(work)) {
        Ok(thread) => engine.reaper.keep_until_close(thread),
        Err(error) => {
            let error = SpawnError::new(error);
            state.count_spawn_failure(&error);
            return Err(TaskError::spawn_failed(error));
        }
    }
    state.alarm = alarm;
    Ok(())
}

fn keep_time(engine: &Engine, parker: &Arc<Parker>) {
    engine.id.adopt_thread();
    system::show_name(&engine.thread_name("timer"));
    let (clock, mut meter, mut cpu) = (&engine.setup.clock, CpuMeter::default(), None);
    loop {
        let mut locked = engine.lock();
        let (state, now) = (&mut *locked, Now::exactly(clock));
        if state.is_deserted() {
            // Nobody depends on this thread any more, so it may run `on_terminated`.
            return state.alarm = Alarm::Gone;
        }
        state.fire_timers(&now);
        let is_behind =
            state.expire(&now) == Sweep::Unfinished || now.has_reached(state.timers.next_due());
        let pressed = state.resize(&now, &mut cpu);
        let files = pressed.and_then(|pressed| {
            meter.due(state.workers.times_files(), pressed, now.get().instant())
        });
        let mut stuck = Vec::new();
        state.find_stuck(&now, |lanes, worker, task| {
            stuck.push(dump::stuck_worker(
                lanes,
                engine.thread_name(worker.number()),
                task,
                now.get(),
            ));
        });
        let look = state.next_alarm();
        state.alarm = Alarm::Set(parker.clone(), look);
        engine.perform(locked.unlock(), Performer::TimerThread);
        for worker in stuck {
            engine.delegate(move |engine| engine.setup.hooks.stuck(&worker));
        }
        if let Some(files) = files {
            cpu = meter.read(files, clock.now().instant());
        }
        if is_behind && !MODELLED {
            let real = Clock::default();
            real.park(parker, real.after(BREATH));
        } else {
            clock.park(parker, look);
        }
    }
}
