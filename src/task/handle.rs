//! The submitter's side of a task: wait for it, or cancel it.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::cell::{AnyCell, Header, Interest, Place, Yields};
use super::home::{self, Cancel, Home, TaskRef};
use super::joiner::{self, Member};
use super::route::Route;
use super::wave::Wave;
use crate::error::TaskError;

pub(crate) const TAKEN: &str = "the task's result has already been taken";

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
    /// Where a follow-up goes. It does not keep the lane.
    route: Option<Box<Route>>,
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
        Self { cell, home, route: None, on_drop: OnDrop::Detach }
    }

    /// Blocks until the task has ended, and gives its result. By then its captures are dropped.
    ///
    /// On a worker of the same pool, a task that is still queued runs here and now (a timer, once
    /// due), so parents that wait for their children cannot deadlock the pool. So do the tasks ahead
    /// of it in a sequence, and a [dependant](crate::PoolHandle::after)'s inputs. No other task is ever run.
    ///
    /// A worker helps only its own pool, so let joins between pools go one way only. A dependant waits for
    /// another pool without a worker.
    ///
    /// # Errors
    ///
    /// If the task panicked or never started. [`TaskError::kind`] tells which, and
    /// [`ErrorKind`](crate::ErrorKind) has the cure for each.
    ///
    /// # Panics
    ///
    /// If awaiting the handle has already given the result.
    pub fn join(mut self) -> Result<T, TaskError> {
        if !self.is_finished() {
            joiner::join(self.header(), &*self.home);
        }
        self.take()
    }

    /// The result, if the task has ended. It neither waits nor runs the task.
    ///
    /// # Errors
    ///
    /// The handle itself, if the task has not ended. Try again later, or wait with [`join`](Self::join).
    ///
    /// # Panics
    ///
    /// As [`join`](Self::join).
    pub fn try_join(self) -> Result<Result<T, TaskError>, Self> {
        if self.is_finished() { Ok(self.join()) } else { Err(self) }
    }

    /// Waits up to `timeout` for the task to end, and returns whether it has.
    /// A timeout leaves the task alone, and unlike `join` this never runs it.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.is_finished() || self.header().ended().wait_for(timeout)
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.header().is_done()
    }

    /// Keeps the task from starting or, if it is running, raises its [interrupt](crate::interrupt).
    pub fn cancel(&self) -> Cancel {
        home::cancel(self.header(), &*self.home)
    }

    /// Keeps the task from starting, and returns whether it did. A running task is left alone.
    pub fn cancel_if_queued(&self) -> bool {
        home::prevent(self.header(), &*self.home)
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
        Canceller { task: TaskRef { cell: self.any_cell(), home: self.home.clone() } }
    }

    #[inline]
    pub(crate) fn routed(mut self, route: Option<Route>) -> Self {
        self.route = route.map(|route| Box::new(Route { link: None, ..route }));
        self
    }

    pub(crate) fn route(&self) -> Option<&Route> {
        self.route.as_deref()
    }

    pub(crate) fn on_drop(mut self, on_drop: OnDrop) -> Self {
        self.on_drop = on_drop;
        self
    }

    pub(crate) fn member(&self, number: u64) -> Member<'_> {
        Member { number, task: self.header(), home: &*self.home }
    }

    pub(crate) fn home(&self) -> &dyn Home {
        &*self.home
    }

    pub(crate) fn cell(&self) -> &dyn Yields<T> {
        &*self.cell
    }

    pub(crate) fn any_cell(&self) -> Arc<dyn AnyCell>
    where
        T: 'static,
    {
        self.cell.clone().into_any()
    }

    /// As `Future::poll`, but leaves the outcome where it is.
    pub(crate) fn poll_finished(&mut self, waker: &Waker) -> Poll<()> {
        self.header().poll(waker)
    }

    pub(crate) fn header(&self) -> &Header {
        self.cell.header()
    }

    fn take(&mut self) -> Result<T, TaskError> {
        self.on_drop = OnDrop::Nothing;
        self.cell.take().expect(TAKEN).inspect_err(TaskError::collect)
    }
}

/// Stops the queued tasks first, so that a worker freed by an interrupt does not start one.
/// Their closures go last, since a destructor may wait for a task that is running.
pub(crate) fn cancel_all<'a, T: 'a>(
    handles: impl DoubleEndedIterator<Item = &'a TaskHandle<T>> + Clone,
) {
    let unfinished = handles.rev().filter(|it| !it.is_finished());
    let has_started = |it: &&TaskHandle<T>| it.header().place() == Place::Started;
    Wave::from_tasks(|wave| {
        let unstarted = unfinished.clone().filter(|it| !has_started(it));
        unstarted.for_each(|it| it.home.prevent_in(it.header(), wave));
        unfinished.filter(has_started).for_each(|it| it.home.interrupt_in(it.header(), wave));
    });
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
        if self.on_drop == OnDrop::Nothing {
            return;
        }
        self.header().forget_waker();
        if self.on_drop == OnDrop::Cancel {
            self.cancel();
        }
        match self.on_drop {
            OnDrop::LeaveFailure => drop(self.cell.relinquish(Interest::FailureOnly)),
            _ => home::release(&*self.cell, &*self.home),
        }
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("TaskHandle", self.header(), f)
    }
}

/// Cancels one task from anywhere. Made by [`TaskHandle::canceller`].
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let reminder = pool.schedule(std::time::Duration::from_secs(3600), || ())?;
/// let canceller = reminder.canceller();
/// std::thread::spawn(move || canceller.cancel());
/// assert_eq!(reminder.join().unwrap_err().kind(), shiftwork::ErrorKind::Cancelled);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone)]
pub struct Canceller {
    task: TaskRef,
}

impl Canceller {
    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        home::cancel(self.task.cell.header(), &*self.task.home)
    }

    /// As [`TaskHandle::cancel_if_queued`].
    pub fn cancel_if_queued(&self) -> bool {
        home::prevent(self.task.cell.header(), &*self.task.home)
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        describe("Canceller", self.task.cell.header(), f)
    }
}

fn describe(type_name: &str, task: &Header, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.debug_struct(type_name).field("finished", &task.is_done()).finish()
}
