//! Which interrupts reach the code now running on this thread.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use super::cell::AnyCell;
use crate::base::event::Event;
use crate::base::sync::per_thread;

#[derive(Clone, Default)]
pub(super) struct Surroundings {
    /// Set by `shutdown_now`. Plain tasks have no other interrupt, so they need no set-up each.
    stop: Option<Arc<Event>>,
    /// Set by the lane's `cancel_all`.
    lane: Option<Arc<Event>>,
    task: Option<Arc<dyn AnyCell>>,
}

per_thread! {
    static CURRENT: RefCell<Surroundings> = RefCell::new(Surroundings { stop: None, lane: None, task: None });
}

impl Surroundings {
    pub fn current() -> Self {
        edit(|current| current.clone())
    }

    /// Whether the same interrupts reach both.
    pub fn is_same(&self, other: &Self) -> bool {
        let addresses = |of: &Self| of.sources().map(|source| source.map(std::ptr::from_ref));
        addresses(self) == addresses(other)
    }

    /// The events that interrupt this code.
    pub fn sources(&self) -> [Option<&Event>; 3] {
        [
            self.stop.as_deref(),
            self.lane.as_deref(),
            self.task.as_ref().map(|task| task.header().interrupt()),
        ]
    }
}

#[inline]
pub(super) fn interrupted() -> bool {
    edit(|Surroundings { stop, lane, task }| {
        [stop, lane].into_iter().flatten().any(|event| event.is_set())
            || task.as_ref().is_some_and(|task| task.header().is_interrupted())
    })
}

/// A thread that is running its thread-local destructors may have lost `CURRENT`, and has no interrupts.
#[inline(always)]
fn edit<R: Default>(change: impl FnOnce(&mut Surroundings) -> R) -> R {
    CURRENT.try_with(|current| change(&mut current.borrow_mut())).unwrap_or_default()
}

/// Runs `code`, which must not unwind, out of reach of any interrupt but `stop`.
pub(crate) fn afresh<R>(stop: Option<Arc<Event>>, code: impl FnOnce() -> R) -> R {
    let outer =
        edit(|current| mem::replace(current, Surroundings { stop, lane: None, task: None }));
    let result = code();
    edit(|current| mem::replace(current, outer));
    result
}

/// Puts this thread within reach of a task's interrupt. It must be in no other task, or else inside `afresh`.
#[inline(always)]
pub(crate) fn enter_task(task: Arc<dyn AnyCell>) {
    edit(|current| current.task = Some(task));
}

/// Gives back what `enter_task` was given.
#[inline(always)]
pub(crate) fn leave_task() -> Option<Arc<dyn AnyCell>> {
    edit(|current| current.task.take())
}

/// Puts this thread within reach of a lane's interrupt, or out of it again.
#[inline]
pub(crate) fn swap_lane(interrupt: &mut Option<Arc<Event>>) {
    edit(|current| mem::swap(&mut current.lane, interrupt));
}
