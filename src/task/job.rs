//! A task that has left its pool without starting.

use std::fmt;
use std::sync::Arc;

use super::entry::Entry;
use super::header::{Header, Place};
use super::{Home, callback};
use crate::base::error::{ErrorKind, TaskError};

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
    entry: Option<Entry>,
    if_dropped: ErrorKind,
    home: Arc<dyn Home>,
}

impl Job {
    pub(crate) fn new(entry: Entry, if_dropped: ErrorKind, home: Arc<dyn Home>) -> Self {
        Self { entry: Some(entry), if_dropped, home }
    }

    /// Runs the task on this thread, unless it has been cancelled.
    ///
    /// A panic goes to the task's handle or to `on_panic`, not to the caller.
    pub fn run(mut self) {
        if let Some(entry) = self.claim(Place::Started) {
            entry.run_here(&*self.home, None);
        }
    }

    /// The name that the task was given.
    pub fn name(&self) -> Option<&str> {
        self.header()?.name()
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.header().map_or(0, Header::priority)
    }

    fn header(&self) -> Option<&Header> {
        self.entry.as_ref()?.header()
    }

    fn claim(&mut self, to: Place) -> Option<Entry> {
        self.entry.take().filter(|entry| entry.header().is_none_or(|header| header.claim_job(to)))
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(entry) = self.claim(Place::InHand) {
            callback(&*self.home, || entry.abandon(TaskError::from(self.if_dropped)));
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
