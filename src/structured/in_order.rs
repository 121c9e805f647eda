//! Many handles, yielded in the order of their submission.

use std::collections::VecDeque;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::context::role;
use crate::error::TaskError;
use crate::event::{self, Watch};
use crate::sync::MODELLED;
use crate::task::handle::{TaskHandle, cancel_all};
use crate::task::joiner::{Group, Joiner, Member};
use crate::time::clock::{Clock, Time};

/// The longest that a result is held back in order to be taken together with later ones.
const GATHER: Duration = Duration::from_millis(2);

/// Dropping it cancels the tasks that are left.
pub(super) struct InOrder<T> {
    pub handles: VecDeque<TaskHandle<T>>,
    /// The number of the first.
    popped: u64,
    joiner: Joiner,
}

/// A wait for the first of the handles.
struct First<'a, T> {
    handles: &'a VecDeque<TaskHandle<T>>,
    number: u64,
    watch: Watch,
}

impl<T> Group for First<'_, T> {
    fn poll(&mut self, waker: &Waker) -> Poll<()> {
        self.handles[0].header().ended().poll_parker(&mut self.watch, waker)
    }

    fn member_from(&self, number: u64) -> Option<Member<'_>> {
        let number = number.max(self.number);
        Some(self.handles.get(usize::try_from(number - self.number).ok()?)?.member(number))
    }
}

impl<T> InOrder<T> {
    pub fn new() -> Self {
        Self { handles: VecDeque::new(), popped: 0, joiner: Joiner::default() }
    }

    pub fn next(&mut self) -> Option<Result<T, TaskError>> {
        self.wait_for_first(Time::NEVER);
        self.pop().map(TaskHandle::join)
    }

    pub fn pop(&mut self) -> Option<TaskHandle<T>> {
        self.handles.pop_front().inspect(|_| self.popped += 1)
    }

    /// Returns whether there is a first task and it has ended. It never spins, since the workers
    /// may need every core.
    pub fn wait_for_first(&mut self, deadline: Time) -> bool {
        let Some(first) = self.handles.front() else { return false };
        let only_waits = !role::any_tasks_depend_on_caller() && !MODELLED;
        if !first.is_finished() && deadline == Time::NEVER && only_waits {
            // A wake-up for each short task would cost more than the task.
            let (middle, clock) = (&self.handles[self.handles.len() / 2], Clock::default());
            event::wait_for_any(&[middle.header().ended()], &clock, clock.after(GATHER));
        }
        let mut wait =
            First { handles: &self.handles, number: self.popped, watch: Watch::default() };
        let has_ended = first.is_finished() || self.joiner.wait(&mut wait, deadline);
        first.header().unwatch(&mut wait.watch);
        has_ended
    }
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        cancel_all(self.handles.iter());
    }
}
