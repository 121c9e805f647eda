//! How far a pool has come towards its end, and who waits for it to come to rest.

use std::sync::Arc;

use super::effects::{Effect, Effects};
use crate::context::role::PoolId;
use crate::error::{ErrorKind, TaskError};
use crate::event::Event;
use crate::time::clock::Time;

/// How far a pool has come towards its end. The state only advances.
///
/// ```
/// use shiftwork::{RunState, ThreadPool};
///
/// let pool = ThreadPool::single();
/// assert_eq!(pool.state(), RunState::Running);
/// pool.shutdown();
/// assert!(pool.state() >= RunState::Shutdown);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RunState {
    /// It accepts tasks.
    Running,
    /// It refuses new tasks, and finishes those that it accepted. After
    /// [`wind_down`](crate::PoolHandle::wind_down), its own tasks may still submit.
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
    /// It is shut down, but not yet to its own workers.
    is_winding_down: bool,
    /// It was shut down by the drop of its owner.
    has_lost_owner: bool,
    /// What `wait_idle` callers wait on, and the time of the latest call. Timers due by then count.
    at_rest: Option<(Arc<Event>, Time)>,
    /// Callbacks that helpers have yet to finish. Termination waits for them.
    callbacks: usize,
    /// Those that are in `wait_idle`, which must not wait for what called them.
    waiting_callbacks: usize,
}

impl Lifecycle {
    pub fn new() -> Self {
        Self {
            run_state: RunState::Running,
            is_winding_down: false,
            has_lost_owner: false,
            at_rest: None,
            callbacks: 0,
            waiting_callbacks: 0,
        }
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
        self.is_winding_down &= self.run_state == RunState::Shutdown;
    }

    /// Whether it accepts tasks from anybody.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.is_running() || self.is_winding_down
    }

    /// Whether it accepts tasks from this thread.
    pub fn is_open_to_caller(&self, pool: PoolId) -> bool {
        self.is_running() || self.is_winding_down && pool.own_worker().is_some()
    }

    /// To be followed by the shutdown itself.
    pub fn note_lost_owner(&mut self) {
        self.has_lost_owner |= self.is_running();
    }

    /// Why it accepts no task.
    pub fn refusal(&self) -> TaskError {
        if self.has_lost_owner { TaskError::owner_dropped() } else { ErrorKind::ShutDown.into() }
    }

    pub fn is_winding_down(&self) -> bool {
        self.is_winding_down
    }

    /// To be followed by the shutdown itself. After an earlier one it does nothing.
    pub fn begin_winding_down(&mut self) {
        self.is_winding_down |= self.is_running();
    }

    pub fn end_winding_down(&mut self) {
        self.is_winding_down = false;
    }

    pub fn is_awaited_by_callback(&self) -> bool {
        self.waiting_callbacks > 0
    }

    pub fn begin_wait_in_callback(&mut self) {
        self.waiting_callbacks += 1;
    }

    pub fn end_wait_in_callback(&mut self) {
        self.waiting_callbacks -= 1;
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
        effects.signal(&mut self.at_rest.take().map(|(event, _)| event));
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn a_pool_is_awaited_by_callbacks_until_the_last_stops_waiting() {
        let mut lifecycle = Lifecycle::new();
        let (begin, end) = (Lifecycle::begin_wait_in_callback, Lifecycle::end_wait_in_callback);
        let steps: [fn(&mut Lifecycle); 4] = [begin, begin, end, end];
        let awaited = steps.map(|step| {
            step(&mut lifecycle);
            lifecycle.is_awaited_by_callback()
        });
        assert_eq!(awaited, [true, true, true, false]);
    }
}
