//! Shutting down, and waiting for rest or for the end.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::context::Callee;
use super::state::{Chore, State};
use crate::base::clock::Clock;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::Event;
use crate::base::sync::Ordering;
use crate::task::header::{AtShutdown, Kind};
use crate::task::job::Job;

/// How far a pool has come towards its end. The state only advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RunState {
    /// It accepts tasks.
    Running,
    /// It refuses new tasks, and finishes those that it accepted.
    Shutdown,
    /// It has given up its queue and interrupted its running tasks.
    Stop,
    /// Its workers are gone, and `on_terminated` is running.
    Tidying,
    /// It is finished.
    Terminated,
}

impl State {
    fn advance(&mut self, to: RunState, clock: &Clock) {
        if to <= self.run_state {
            return;
        }
        self.catch_up(clock);
        self.admit_waiters();
        self.run_state = to;
        let due_timers =
            if to == RunState::Shutdown { AtShutdown::Keep } else { AtShutdown::Resolve };
        self.refuse_waiters(due_timers, || TaskError::from(ErrorKind::ShutDown));
        self.drop_timers();
    }
}

impl Engine {
    pub fn run_state(&self) -> RunState {
        self.state.lock().run_state
    }

    pub fn was_stopped(&self) -> bool {
        self.stop.is_set()
    }

    pub fn add_user(&self) {
        self.users.fetch_add(1, Ordering::Relaxed);
    }

    /// Shuts down when the last user goes, since nobody is left to do it.
    pub fn remove_user(&self) {
        if self.users.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.shutdown();
        }
    }

    pub fn shutdown(&self) {
        self.lock().advance(RunState::Shutdown, &self.setup.clock);
    }

    pub fn shutdown_now(&self) -> Vec<Job> {
        let mut state = self.lock();
        // Marked first, so that a task handed off below starts with its interrupt raised.
        let _woken_below = self.stop.mark();
        state.chores.push(Chore::Set(self.stop.clone()));
        state.advance(RunState::Stop, &self.setup.clock);
        state.hand_off();
        let mut jobs = Vec::with_capacity(state.queue.len());
        while let Some(entry) = state.queue.pop() {
            if entry.kind() == Kind::Structured {
                state.abandon(entry, TaskError::from(ErrorKind::ShutDown));
            } else {
                jobs.push(self.give_up(&mut state, entry, ErrorKind::ShutDown));
            }
        }
        drop(state);
        jobs
    }

    pub(super) fn terminate(&self) {
        self.helpers.close();
        self.call_on_terminated();
        let mut state = self.lock();
        state.run_state = RunState::Terminated;
        // Marked under the lock, so that `state` and `await_termination` always agree.
        let _woken_below = self.terminated.mark();
        drop(state);
        self.call(Callee::Hook, || self.terminated.wake());
    }

    pub fn terminated(&self) -> Arc<Event> {
        self.terminated.clone()
    }

    pub fn await_termination(&self, timeout: Duration) -> bool {
        if self.termination_depends_on_caller() {
            return self.terminated.is_set();
        }
        let clock = &self.setup.clock;
        self.terminated.wait_until(clock, clock.after(timeout))
    }

    /// Joins every thread that the pool started, unless that takes `timeout`. It must have terminated.
    pub fn join_threads(&self, timeout: Duration) -> bool {
        self.reaper.keep(self.state.lock().keeper.thread.take());
        self.reaper.join_by(&self.setup.clock, self.setup.clock.after(timeout))
    }

    pub fn wait_idle(&self) {
        assert!(
            !self.tasks_depend_on_caller(),
            "wait_idle was called on one of the pool's own workers, and would wait for itself"
        );
        let mut state = self.lock();
        state.catch_up(&self.setup.clock);
        let at_rest = state.at_rest.get_or_insert_default().clone();
        drop(state);
        at_rest.wait();
    }
}
