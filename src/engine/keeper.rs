//! The timer's thread. It starts on first need, and sleeps until the next thing is due.
//!
//! It runs no user code, which may be slow: all of that goes to helpers.

use std::sync::Arc;

use super::Engine;
use super::cpu_meter::CpuMeter;
use super::locked::Aftermath;
use super::state::{Chore, State};
use super::stuck::StuckWatch;
use crate::base::clock::Deadline;
use crate::base::error::{ErrorKind, SpawnError, TaskError};
use crate::base::parker::Parker;
use crate::base::sync::thread::{Builder, JoinHandle};
use crate::base::system;
use crate::base::text::printable;
use crate::task::entry::Entry;

#[derive(Default)]
pub(super) struct Keeper {
    phase: Phase,
    pub thread: Option<JoinHandle<()>>,
    /// Counted, and waiting to be resolved. A worker that did that would be neither free nor working.
    pub expired: Vec<Entry>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Unstarted,
    /// It will look at the pool by this time, unprompted.
    Watching(Arc<Parker>, Deadline),
    /// It has seen the pool finish, and waits for its helpers.
    Leaving,
    Gone,
}

impl Keeper {
    pub fn is_alive(&self) -> bool {
        matches!(self.phase, Phase::Watching(..) | Phase::Leaving)
    }

    pub fn will_look_by(&self, time: Deadline) -> bool {
        matches!(self.phase, Phase::Watching(_, look) if look <= time)
    }

    pub fn has_left(&self) -> bool {
        matches!(self.phase, Phase::Leaving | Phase::Gone)
    }
}

impl State {
    fn next_look(&self) -> Deadline {
        let expiry = self.expiries.first().map_or(Deadline::Never, Deadline::At);
        let sample = self.sizing.as_ref().map_or(Deadline::Never, |sizing| sizing.next_sample);
        let stuck = self.stuck.as_ref().map_or(Deadline::Never, StuckWatch::next_look);
        self.next_due().min(expiry).min(sample).min(stuck)
    }

    /// Wakes the timer's thread if it would otherwise look too late.
    #[inline]
    pub fn alert_keeper(&mut self) {
        let Phase::Watching(parker, look) = &self.keeper.phase else { return };
        let next = self.next_look();
        if next < *look || !self.keeper.expired.is_empty() || self.has_wound_down() {
            self.chores.push(Chore::Unpark(parker.clone()));
            self.keeper.phase = Phase::Watching(parker.clone(), next);
        }
    }
}

impl Engine {
    /// Starts the thread under the lock. That happens once and runs no user code, and it means
    /// that no timer is ever accepted without a thread to fire it.
    pub(super) fn need_keeper(&self, state: &mut State) -> Result<(), TaskError> {
        if !matches!(state.keeper.phase, Phase::Unstarted) {
            return Ok(());
        }
        let (engine, parker) = (self.shared(), Arc::new(Parker::default()));
        let phase = Phase::Watching(parker.clone(), Deadline::Never);
        let builder = Builder::new().name(self.keeper_name());
        #[cfg(test)]
        let builder = self.setup.keeper_stack.into_iter().fold(builder, Builder::stack_size);
        let thread = self
            .cores
            .pass_on(|| builder.spawn(move || engine.keep_time(&parker)))
            .map_err(|error| {
                let error = SpawnError::new(error);
                state.count_spawn_failure(&error);
                TaskError::spawn_failed(error)
            })?;
        (state.keeper.phase, state.keeper.thread) = (phase, Some(thread));
        Ok(())
    }

    /// Starts the thread for a pool that watches itself. If that fails, the next call tries again.
    pub(super) fn start_watching(&self, state: &mut State) {
        if (state.sizing.is_some() || state.stuck.is_some()) && !state.has_wound_down() {
            _ = self.need_keeper(state);
        }
    }

    fn keeper_name(&self) -> String {
        format!("{}-timer", printable(&self.name))
    }

    fn keep_time(self: Arc<Self>, parker: &Arc<Parker>) {
        self.adopt_thread();
        system::show_name(&self.keeper_name());
        let (mut meter, mut cpu) = (CpuMeter::default(), None);
        loop {
            let mut state = self.lock();
            state.catch_up(&self.setup.clock);
            let pressed = state.resize(&self.setup.clock, &mut cpu);
            let files =
                pressed.and_then(|pressed| meter.due(&state.crew, pressed, self.setup.clock.now()));
            let stuck = self.find_stuck(&mut state);
            let expired = std::mem::take(&mut state.keeper.expired);
            let (finished, look) = (state.has_wound_down(), state.next_look());
            state.keeper.phase =
                if finished { Phase::Leaving } else { Phase::Watching(parker.clone(), look) };
            state
                .abandoned
                .extend(expired.into_iter().map(|entry| (entry, ErrorKind::Expired.into())));
            state.leave_to_helpers();
            let mut after = Aftermath::default();
            state.unlock(&mut after);
            for chore in after.chores {
                let is_harmless = matches!(chore, Chore::Unpark(_) | Chore::Delegate(..));
                let (engine, after) =
                    (self.clone(), Aftermath { chores: vec![chore], abandoned: Vec::new() });
                if is_harmless {
                    after.run(&self);
                } else {
                    self.state.lock().delegated += 1;
                    self.delegate(move || after.run(&engine));
                }
            }
            for worker in stuck {
                let engine = self.clone();
                self.state.lock().delegated += 1;
                self.delegate(move || engine.call_on_stuck(&worker));
            }
            if let Some(files) = files {
                cpu = meter.read(files, self.setup.clock.now());
            }
            if finished {
                break;
            }
            self.setup.clock.park(parker, look);
        }
        self.lock().keeper.phase = Phase::Gone;
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::engine::staged::{config, manual, wake_ups};
    use crate::engine::{RunState, Setting};
    use crate::support::{HOUR, MS};
    use crate::task::cell::{Interest, Task};
    use crate::task::header::{AtShutdown, Kind, Options};

    fn kept_timer(engine: &Engine) -> Arc<dyn Task> {
        let options = Options { at_shutdown: AtShutdown::Keep, ..Options::default() };
        engine.make_cell(Kind::Scheduled, Some(Box::new(options)), || (), Interest::Unwanted)
    }

    #[test]
    fn it_is_woken_only_for_what_comes_before_its_next_look() {
        let engine = Engine::new(config(1, 1), manual());
        let (state, clock) = (&mut *engine.state.lock(), &engine.setup.clock);
        state.keeper.phase = Phase::Watching(Arc::default(), clock.after(HOUR));
        let set = |delay| {
            let in_time = state.keeper.will_look_by(clock.after(delay));
            state.timers.push(clock.after(delay), kept_timer(&engine));
            state.alert_keeper();
            (in_time, wake_ups(state))
        };
        assert_eq!(
            [2 * HOUR, HOUR, MS, MS].map(set),
            [(true, 0), (true, 0), (false, 1), (true, 0)]
        );
    }

    #[test]
    fn while_it_leaves_the_pool_takes_no_timer_and_does_not_terminate() {
        let engine = Engine::new(config(1, 1), manual());
        engine.state.lock().keeper.phase = Phase::Leaving;
        engine.shutdown();
        assert!(engine.schedule(kept_timer(&engine), Deadline::Never, Setting::NextRun).is_err());
        assert_eq!(engine.run_state(), RunState::Shutdown);
        engine.lock().keeper.phase = Phase::Gone;
        assert_eq!(engine.run_state(), RunState::Terminated);
    }

    #[test]
    fn sampling_holds_credit_back_only_while_no_sample_is_coming() {
        let adaptive = crate::Config { growth: crate::Growth::Adaptive, ..config(1, 8) };
        let mut state = State::new(adaptive, &manual());
        state.keeper.phase = Phase::Watching(Arc::default(), Deadline::Never);
        let credit = |state: &mut State| (state.credit = 9, state.wake_sizer(), state.credit).2;
        assert_eq!(credit(&mut state), 0);
        state.note_overflow();
        assert_eq!(credit(&mut state), 9);
    }
}
