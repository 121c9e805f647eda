//! A task that has left its pool without starting.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::cell::AnyCell;
use super::home::Home;
use super::label::Name;
use super::record::Task;
use crate::error::ErrorKind;

/// An unstarted task, handed out by [`shutdown_now`](crate::PoolHandle::shutdown_now) or to
/// [`on_discard`](crate::Builder::on_discard).
///
/// Run it, here or on another pool, and its handle gets the result. Drop it, and its handle
/// resolves as `ShutDown` or `Discarded`. Until then the handle can still cancel it.
/// None of these runs a task hook or moves a counter.
///
/// ```
/// use shiftwork::{Job, ThreadPool};
///
/// let (old, new) = (ThreadPool::single(), ThreadPool::single());
/// let sum = old.submit(|| 2 + 2)?;
/// for job in old.shutdown_now() {
///     new.execute(|| job.run())?;
/// }
/// assert_eq!(sum.join()?, 4);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct Job {
    /// The mutex only makes the closure `Sync`.
    custody: Option<Mutex<Custody>>,
    name: Option<Name>,
    priority: i32,
    if_dropped: ErrorKind,
    home: Arc<dyn Home>,
}

/// Where a job's task is.
pub(crate) enum Custody {
    Here(Task),
    /// It has a handle, which can cancel it there.
    ByPool(Arc<dyn AnyCell>),
}

impl Job {
    pub(crate) fn new(
        custody: Custody,
        name: Option<Name>,
        priority: i32,
        if_dropped: ErrorKind,
        home: Arc<dyn Home>,
    ) -> Self {
        Self { custody: Some(Mutex::new(custody)), name, priority, if_dropped, home }
    }

    /// Runs the task on this thread, unless it has been cancelled.
    ///
    /// A panic goes to the task's handle or to `on_panic`, not to the caller.
    pub fn run(mut self) {
        if let Some(custody) = self.claim() {
            self.home.run_job(custody);
        }
    }

    /// The name that the task was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_ref().map(Name::as_str)
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    fn claim(&mut self) -> Option<Custody> {
        self.custody.take()?.into_inner().ok()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(custody) = self.claim() {
            self.home.drop_job(custody, self.if_dropped.into());
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("name", &self.name())
            .field("priority", &self.priority())
            .finish()
    }
}
