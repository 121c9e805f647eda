//! How far a pool has come towards its end, and who waits for it to come to rest.

use std::sync::Arc;

use super::effects::{Effect, Effects};
use crate::base::clock::Time;
use crate::base::event::Event;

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

pub(crate) struct Lifecycle {
    run_state: RunState,
    /// What `wait_idle` callers wait on, and the time of the latest call. Timers due by then count.
    at_rest: Option<(Arc<Event>, Time)>,
    /// Callbacks that helpers have yet to finish. Termination waits for them.
    callbacks: usize,
}

impl Lifecycle {
    pub fn new() -> Self {
        Self { run_state: RunState::Running, at_rest: None, callbacks: 0 }
    }

    #[inline(always)]
    pub fn run_state(&self) -> RunState {
        self.run_state
    }

    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.run_state == RunState::Running
    }

    pub fn advance(&mut self, to: RunState) {
        self.run_state = self.run_state.max(to);
    }

    pub fn begin_callback(&mut self) {
        self.callbacks += 1;
    }

    pub fn end_callback(&mut self) {
        self.callbacks -= 1;
    }

    /// For a pool that has no task and no thread left.
    pub fn try_terminate(&mut self, effects: &mut Effects) {
        if self.run_state < RunState::Tidying && self.callbacks == 0 {
            self.run_state = RunState::Tidying;
            effects.push(Effect::Terminate);
        }
    }

    pub fn watch_for_rest(&mut self, now: Time) -> Arc<Event> {
        let event = self.at_rest.take().unwrap_or_else(|| (Arc::default(), now)).0;
        self.at_rest.insert((event, now)).0.clone()
    }

    /// When `wait_idle` was called, if it is waiting.
    #[inline(always)]
    pub fn rest_awaited_since(&self) -> Option<Time> {
        self.at_rest.as_ref().map(|(_, since)| *since)
    }

    pub fn announce_rest(&mut self, effects: &mut Effects) {
        self.at_rest.take().inspect(|(event, _)| effects.set(event));
    }
}
