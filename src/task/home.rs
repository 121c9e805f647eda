//! The pool, as a task and its handle see it.

use std::any::Any;
use std::sync::Arc;

use super::cell::{AnyCell, Header, Interest, Place};
use super::job::Custody;
use super::wave::Wave;
use crate::context::contain::Payload;
use crate::context::role::PoolId;
use crate::error::TaskError;
use crate::event::Event;
use crate::time::clock::{Clock, Time};

/// What a cancellation achieved.
///
/// ```
/// use shiftwork::{Cancel, ThreadPool};
///
/// let pool = ThreadPool::single();
/// let reminder = pool.schedule(std::time::Duration::from_secs(3600), || ())?;
/// assert_eq!(reminder.cancel(), Cancel::Prevented);
/// assert_eq!(reminder.cancel(), Cancel::TooLate);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cancel {
    /// The task will never start. Its closure is dropped and its place is free.
    Prevented,
    /// The task is running, and its [interrupt](crate::interrupt) is raised.
    /// The handle will still give what it returns.
    Requested,
    /// The task had already ended, or been cancelled.
    TooLate,
}

/// What came of [`Home::help`].
pub(crate) enum Help {
    Ran,
    /// It ran a task that was ahead in the same sequence. Offer again.
    RanAnother,
    /// The task is some other thread's to run.
    NotNeeded,
    /// The task cannot start until this thread has stopped waiting.
    Impossible,
    /// The task is a timer. Offer again at this time.
    NotBefore(Time),
    /// Offer again when the event is set.
    Obstructed(Obstacle, Arc<Event>),
    /// The task is a dependant. Offer to its unfinished inputs, and to it again when the event is set.
    Blocked(Vec<TaskRef>, Arc<Event>),
}

/// What becomes of a task that could never start while this thread waits for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnDeadlock {
    /// It resolves as `WouldDeadlock`.
    Resolve,
    /// Nothing, since another task may end the wait.
    Report,
}

/// What keeps a joiner from running a task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Obstacle {
    Lane,
    Key,
    Inputs,
}

/// What a handle or a `Job` needs from the pool that accepted its task.
pub(crate) trait Home: Send + Sync {
    fn id(&self) -> PoolId;

    fn clock(&self) -> &Clock;

    fn to_arc(&self) -> Arc<dyn Home>;

    /// For the layers above, which know what it is.
    fn as_any(&self) -> &dyn Any;

    /// Cancels the task if it has not started, and returns whether it did.
    fn prevent(&self, task: &Header) -> bool;

    /// Raises the task's interrupt if it is running, and returns whether it is.
    fn interrupt(&self, task: &Header) -> bool;

    /// `prevent`, but the closure is left for `wave` to drop.
    fn prevent_in(&self, task: &Header, wave: &mut Wave);

    /// `interrupt`, but it is left for `wave` to pass on.
    fn interrupt_in(&self, task: &Header, wave: &mut Wave);

    /// Runs the task here and now, if this thread is one of the pool's workers and the task is waiting for one.
    fn help(&self, task: &Header, on_deadlock: OnDeadlock) -> Help;

    /// Runs a `Job`'s task and resolves its handle, unless it has been cancelled.
    fn run_job(&self, job: Custody);

    /// Drops a `Job`'s task and resolves its handle with `error`, unless it has been cancelled.
    fn drop_job(&self, job: Custody, error: TaskError);

    /// Takes a panic that no handle will collect.
    fn report_panic(&self, name: Option<&str>, payload: Payload);
}

/// One task, and the pool to ask about it.
#[derive(Clone)]
pub(crate) struct TaskRef {
    pub cell: Arc<dyn AnyCell>,
    pub home: Arc<dyn Home>,
}

pub(crate) fn prevent(task: &Header, home: &dyn Home) -> bool {
    task.place() != Place::Started && home.prevent(task)
}

pub(crate) fn cancel(task: &Header, home: &dyn Home) -> Cancel {
    if prevent(task, home) { Cancel::Prevented } else { interrupt(task, home) }
}

/// Raises the task's interrupt, if it is running.
pub(crate) fn interrupt(task: &Header, home: &dyn Home) -> Cancel {
    if !task.is_done() && home.interrupt(task) { Cancel::Requested } else { Cancel::TooLate }
}

/// Gives up a task's outcome, now or when it comes. A panic goes to `home`.
pub(crate) fn release(cell: &(impl AnyCell + ?Sized), home: &dyn Home) {
    if let Some(error) = cell.relinquish(Interest::Unwanted) {
        error.give_up(|| {
            let (home, name) = (home.to_arc(), cell.header().kept_name().map(str::to_owned));
            move |payload| home.report_panic(name.as_deref(), payload)
        });
    }
}
