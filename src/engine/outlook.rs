//! What a task that could run for long asks, to know when to make way.

use super::core::Engine;
use crate::task::route::Route;

pub(crate) struct Outlook {
    pub max_threads: usize,
    pub is_shut_down: bool,
    /// A limit, a reserve or a pause would not let the task start now.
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
        let lanes = &state.lanes;
        let is_in_the_way = |flow| {
            lanes.is_over_limit(flow)
                || state.vacant() < lanes.strain().unused_reserve && !lanes.is_within_reserve(flow)
        };
        Outlook {
            max_threads: state.config().max_threads,
            is_shut_down: !state.lifecycle.is_running(),
            wants_worker_back: lanes.find_flow(route).is_some_and(is_in_the_way)
                || state.workers.threads() > state.thresholds().max,
            waiting: lanes.load().queued + lanes.strain().waiting,
        }
    })
}
