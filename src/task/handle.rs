//! The submitter's side of a task: wait for it, or cancel it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::cell::{Interest, Task, Yields};
use super::header::{Header, Kind, Place};
use super::{Help, Home, callback};
use crate::base::clock::{Clock, Deadline};
use crate::base::error::{ErrorKind, TaskError};
use crate::base::event::Watch;

/// What a cancellation achieved.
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

/// The right to a task's result. [`join`](Self::join) it, or `.await` it on any runtime.
///
/// Dropping the handle lets the task carry on, unless [`cancel_on_drop`](Self::cancel_on_drop) was called.
///
/// ```
/// use shiftwork::ThreadPool;
///
/// let pool = ThreadPool::fixed(2);
/// let (left, right) = (pool.submit(|| 20)?, pool.submit(|| 22)?);
/// assert_eq!(left.join()? + futures::executor::block_on(right)?, 42);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct TaskHandle<T> {
    cell: Arc<dyn Yields<T>>,
    home: Arc<dyn Home>,
    watch: Watch,
    on_drop: OnDrop,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnDrop {
    Detach,
    Cancel,
    /// Detach, but leave a failure for the task's scope to find.
    LeaveFailure,
    /// The outcome has been taken.
    Nothing,
}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(cell: Arc<dyn Yields<T>>, home: Arc<dyn Home>) -> Self {
        Self { cell, home, watch: Watch::default(), on_drop: OnDrop::Detach }
    }

    /// Blocks until the task has ended, and gives its result. By then its captures are dropped.
    ///
    /// On a worker of the same pool, a task that is still queued runs here and now (a timer, once due), so parents
    /// that wait for their children cannot deadlock the pool. No other task is ever run.
    ///
    /// # Errors
    ///
    /// If the task panicked or never started. [`TaskError::kind`] tells which.
    pub fn join(mut self) -> Result<T, TaskError> {
        wait(self.header(), &*self.home);
        self.take()
    }

    /// Waits up to `timeout` for the task to end, and returns whether it has.
    /// A timeout leaves the task alone, and unlike `join` this never runs it.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        let clock = self.clock();
        self.header().done.wait_until(clock, clock.after(timeout))
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.header().done.is_set()
    }

    /// Keeps the task from starting or, if it is running, raises its [interrupt](crate::interrupt).
    pub fn cancel(&self) -> Cancel {
        cancel(&*self.cell, &*self.home)
    }

    /// Keeps the task from starting, and returns whether it did. A running task is left alone.
    pub fn cancel_if_queued(&self) -> bool {
        prevent(&*self.cell, &*self.home)
    }

    /// Makes dropping this handle [`cancel`](Self::cancel) the task.
    #[must_use = "dropping the handle now cancels the task"]
    pub fn cancel_on_drop(self) -> Self {
        self.on_drop(OnDrop::Cancel)
    }

    /// A way to cancel the task while another thread joins it.
    pub fn canceller(&self) -> Canceller
    where
        T: 'static,
    {
        Canceller { task: self.cell.clone().into_task(), home: self.home.clone() }
    }

    pub(crate) fn on_drop(mut self, on_drop: OnDrop) -> Self {
        self.on_drop = on_drop;
        self
    }

    pub(crate) fn help(&self) -> Help {
        if self.is_finished() { Help::NotNeeded } else { self.home.help(self.header()) }
    }

    pub(crate) fn clock(&self) -> &Clock {
        self.home.clock()
    }

    /// As `Future::poll`, but leaves the outcome where it is.
    pub(crate) fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        self.cell.header().done.poll(&mut self.watch, waker)
    }

    pub(crate) fn header(&self) -> &Header {
        self.cell.header()
    }

    fn take(&mut self) -> Result<T, TaskError> {
        self.on_drop = OnDrop::Nothing;
        self.cell.take().expect("the task's result has already been taken")
    }
}

/// Blocks until the task has ended, and runs it if that falls to this thread.
#[inline]
pub(crate) fn wait(task: &Header, home: &dyn Home) {
    while !task.done.is_set() {
        let next_offer = match home.help(task) {
            Help::NotBefore(due) => due,
            Help::Ran | Help::NotNeeded => Deadline::Never,
        };
        task.done.wait_until(home.clock(), next_offer);
    }
}

fn prevent(task: &(impl Task + ?Sized), home: &dyn Home) -> bool {
    let header = task.header();
    if header.place() == Place::Started {
        return false;
    }
    // In this order, because a task can move from the pool to a `Job` but never back.
    if home.withdraw(header) {
        return true;
    }
    let claimed = header.claim_job(Place::InHand);
    if claimed {
        callback(home, || task.abandon(TaskError::from(ErrorKind::Cancelled)));
    }
    claimed
}

pub(crate) fn cancel(task: &(impl Task + ?Sized), home: &dyn Home) -> Cancel {
    let header = task.header();
    if prevent(task, home) {
        Cancel::Prevented
    } else if header.place() == Place::Started && !header.done.is_set() {
        callback(home, || header.interrupt.set());
        Cancel::Requested
    } else {
        Cancel::TooLate
    }
}

/// Awaiting only waits: unlike `join`, it never runs the task. Polling after the result panics.
impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        ready!(this.poll_finished(context.waker()));
        Poll::Ready(this.take())
    }
}

// The result is only ever moved out whole.
impl<T> UnwindSafe for TaskHandle<T> {}
impl<T> RefUnwindSafe for TaskHandle<T> {}

impl<T> Drop for TaskHandle<T> {
    fn drop(&mut self) {
        let task = self.header();
        // A task that never ran leaves no value or panic, and only a scope would look for its error.
        let left_nothing = || {
            task.done.is_set() && task.place() != Place::Started && task.kind != Kind::Structured
        };
        if self.on_drop == OnDrop::Nothing || left_nothing() {
            return;
        }
        self.cell.header().done.unwatch(&mut self.watch);
        if self.on_drop == OnDrop::Cancel {
            self.cancel();
        }
        match self.on_drop {
            OnDrop::LeaveFailure => drop(self.cell.relinquish(Interest::FailureOnly)),
            _ => self.cell.release(&*self.home),
        }
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("TaskHandle", self.header(), f)
    }
}

/// Cancels one task from anywhere. Made by [`TaskHandle::canceller`].
#[derive(Clone)]
pub struct Canceller {
    task: Arc<dyn Task>,
    home: Arc<dyn Home>,
}

impl Canceller {
    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        cancel(&*self.task, &*self.home)
    }

    /// As [`TaskHandle::cancel_if_queued`].
    pub fn cancel_if_queued(&self) -> bool {
        prevent(&*self.task, &*self.home)
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("Canceller", self.task.header(), f)
    }
}

fn describe(type_name: &str, task: &Header, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.debug_struct(type_name)
        .field("name", &task.name())
        .field("finished", &task.done.is_set())
        .finish()
}
