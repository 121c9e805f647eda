//! The timer's thread. It starts on first need, and sleeps until the next thing is due.
//!
//! It runs no user code, which may be slow: all of that goes to helpers.

use std::sync::Arc;
use std::time::Duration;

use super::core::{Engine, Performer};
use super::cpu_meter::CpuMeter;
use super::dump;
use super::report::WorkerDump;
use crate::bridges::trace::Notice;
use crate::context::system;
use crate::error::{SpawnError, TaskError};
use crate::policy::sizing::CpuUse;
use crate::state::moves::admission;
use crate::state::moves::removal::{self, Sweep};
use crate::state::pool::State;
use crate::state::sizing::Reading;
use crate::state::timers::Alarm;
use crate::sync::MODELLED;
use crate::sync::Parker;
use crate::sync::thread::Builder;
use crate::time::clock::{Clock, Time};

/// A rest between two batches of timers. The lock is not fair, and others would never get it.
const BREATH: Duration = Duration::from_micros(50);

/// Starts the thread under the lock. That happens once and runs no user code, and it means that
/// no timer is ever accepted without a thread to fire it.
#[inline]
pub(super) fn start(engine: &Engine, state: &mut State) -> Result<(), TaskError> {
    if matches!(state.alarm, Alarm::Unstarted) { spawn(engine, state) } else { Ok(()) }
}

/// Starts the thread for a pool that watches itself. If that fails, a later call tries again.
#[inline]
pub(super) fn start_if_watching(engine: &Engine, state: &mut State) {
    if (state.sizing.is_some() || state.stuck.is_some()) && !state.is_deserted() {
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
            removal::count_spawn_failure(state, &error);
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
        let state = &mut *locked;
        if state.is_deserted() {
            // Nobody depends on this thread any more, so it may run `on_terminated`.
            return state.alarm = Alarm::Gone;
        }
        let now = state.now.get();
        admission::fire_timers(state);
        admission::lapse_offers(state);
        removal::interrupt_overrun(state);
        let is_behind =
            removal::expire(state) == Sweep::Unfinished || state.timers.next_due() <= now;
        let files = resize(state, now, &mut cpu)
            .and_then(|pressed| meter.due(state.workers.times_files(), pressed, now.instant()));
        let stuck = find_stuck(engine, state, now);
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

/// Gives the controller a sample, if one is due. Returns whether the pool was pressed.
fn resize(state: &mut State, now: Time, cpu: &mut Option<CpuUse>) -> Option<bool> {
    state.sizing.as_ref().filter(|sizing| sizing.next_sample() <= now)?;
    let (stats, work_waits) = (state.stats(), state.work_waits());
    let (finished, busy) = (stats.completed + stats.panicked, state.workers.busy());
    let sizing = state.sizing.as_mut()?;
    let before = sizing.target();
    let pressed = sizing.sample(Reading { finished, busy, work_waits, cpu: cpu.take() }, now);
    let has_moved = sizing.target() != before;
    // Max may have been kept above the target for busy keys' tasks that have ended since.
    if has_moved || state.thresholds().max > before.saturating_add(state.lanes.set_apart()) {
        state.set_thresholds();
    }
    if has_moved {
        state.effects.emit(Notice::Retargeted { threads: state.thresholds().max });
    }
    Some(pressed)
}

/// The tasks that have become stuck since the last look, if a look is due. Each begins a callback.
fn find_stuck(engine: &Engine, state: &mut State, now: Time) -> Vec<WorkerDump> {
    let mut stuck = Vec::new();
    if let Some(watch) = state.stuck.as_mut().filter(|watch| watch.next_look() <= now) {
        watch.look(&mut state.running, now, |worker, task| {
            state.lifecycle.begin_callback();
            let thread = engine.thread_name(state.workers.get(worker).number());
            stuck.push(dump::stuck_worker(&state.lanes, thread, task, now));
        });
    }
    stuck
}
