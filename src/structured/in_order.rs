//! Many handles, yielded in the order of their submission.

use std::collections::VecDeque;
use std::time::Duration;

use super::task_set::cancel_all;
use crate::base::clock::{Clock, Deadline};
use crate::base::error::TaskError;
use crate::base::event;
use crate::base::sync::MODELLED;
use crate::task::handle::TaskHandle;

/// The longest that a result is held back in order to be taken together with later ones.
const GATHER: Duration = Duration::from_millis(2);

/// Dropping it cancels the tasks that are left.
pub(super) struct InOrder<T> {
    pub handles: VecDeque<TaskHandle<T>>,
    /// How many from the front have been offered this thread's help.
    offered: usize,
}

impl<T> InOrder<T> {
    pub fn new() -> Self {
        Self { handles: VecDeque::new(), offered: 0 }
    }

    pub fn next(&mut self) -> Option<Result<T, TaskError>> {
        self.wait_for_first(Deadline::Never);
        self.pop().map(TaskHandle::join)
    }

    pub fn pop(&mut self) -> Option<TaskHandle<T>> {
        self.offered = self.offered.saturating_sub(1);
        self.handles.pop_front()
    }

    /// Returns whether there is a first task and it has ended.
    pub fn wait_for_first(&mut self, deadline: Deadline) -> bool {
        let Some(first) = self.handles.front() else { return false };
        let waiting = || !first.is_finished() && !first.clock().has_passed(deadline);
        // The iterator may have changed threads, so the first is always offered help.
        for index in [0].into_iter().chain(self.offered.max(1)..self.handles.len()) {
            if waiting() {
                self.handles[index].help();
                self.offered = self.offered.max(index + 1);
            } else {
                break;
            }
        }
        // Neither wait spins, since the workers may need every core.
        if waiting() && deadline == Deadline::Never && !MODELLED {
            // A wake-up for each short task would cost more than the task.
            let (middle, clock) = (&self.handles[self.handles.len() / 2], Clock::default());
            event::wait_for_any(&[&middle.header().done], &clock, clock.after(GATHER));
        }
        first.is_finished() || event::wait_for_any(&[&first.header().done], first.clock(), deadline)
    }
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        cancel_all(self.handles.iter());
    }
}
