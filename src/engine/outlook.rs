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

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn any_one_change_ends_the_calm() {
        let calm = || Outlook {
            max_threads: 2,
            is_shut_down: false,
            wants_worker_back: false,
            waiting: 0,
        };
        let changed = [
            Outlook { max_threads: 3, ..calm() },
            Outlook { is_shut_down: true, ..calm() },
            Outlook { wants_worker_back: true, ..calm() },
            Outlook { waiting: 1, ..calm() },
        ];
        assert_eq!((calm().is_calm(2), changed.map(|it| it.is_calm(2))), (true, [false; 4]));
    }
}
