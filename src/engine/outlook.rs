//! What a task that could run for long asks, to know when to make way.

use super::core::Engine;
use crate::task::route::Route;

pub(crate) struct Outlook {
    pub max_threads: usize,
    pub is_shut_down: bool,
    /// The pool has a thread too many, or the task's lane is paused.
    pub wants_worker_back: bool,
    /// The tasks that are queued or waiting for room.
    pub waiting: usize,
}

impl Outlook {
    /// Whether there is nothing to act on, for one that knows of this max.
    pub fn is_calm(&self, max_threads: usize) -> bool {
        !self.is_shut_down
            && !self.wants_worker_back
            && self.waiting == 0
            && self.max_threads == max_threads
    }
}

pub(crate) fn outlook(engine: &Engine, route: Option<&Route>) -> Outlook {
    engine.read(|state| {
        let is_paused = route.is_some_and(|it| state.backlog.lanes.rules(it.lane.id).is_paused);
        Outlook {
            max_threads: state.config().max_threads,
            is_shut_down: !state.lifecycle.is_running(),
            wants_worker_back: is_paused || state.workers.threads() > state.limits().max,
            waiting: state.backlog.len() + state.backlog.waiting(),
        }
    })
}
