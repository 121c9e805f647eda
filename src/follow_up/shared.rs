//! One task's result, for any number of holders.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::context::contain::Contained;
use crate::error::TaskError;
use crate::event::Watch;
use crate::sync::Mutex;
use crate::task::handle::{TAKEN, TaskHandle};
use crate::task::home::Cancel;
use crate::task::joiner;

impl<T: Sync> TaskHandle<T> {
    /// Makes the result one that many can join, await or [depend on](crate::PoolHandle::after).
    pub fn shared(self) -> SharedHandle<T> {
        let sharing = Sharing { handle: self, value: Mutex::new(None) };
        SharedHandle { sharing: Arc::new(sharing), watch: Watch::default() }
    }
}

/// A cloneable right to a task's result. From [`TaskHandle::shared`].
///
/// Each clone gets the same value, or an error of the same kind and text. The last to be dropped
/// does what dropping the [`TaskHandle`] would have done.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let schema = pool.submit(|| vec!["id", "name"])?.shared();
/// let columns = pool.after(schema.clone()).submit(|schema| schema.len());
/// assert_eq!(columns.join()?, schema.join()?.len());
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct SharedHandle<T> {
    sharing: Arc<Sharing<T>>,
    watch: Watch,
}

/// An error stays in the task's cell, where dependants find it. A value moves here on first use.
struct Sharing<T> {
    handle: TaskHandle<T>,
    value: Mutex<Option<Contained<Arc<T>>>>,
}

impl<T> SharedHandle<T> {
    /// As [`TaskHandle::join`], but it can be called again.
    ///
    /// # Errors
    ///
    /// If the task panicked or never started. [`ErrorKind`](crate::ErrorKind) has the cure for each reason.
    pub fn join(&self) -> Result<Arc<T>, TaskError> {
        let Sharing { handle, value } = &*self.sharing;
        if !handle.is_finished() {
            joiner::join(handle.header(), handle.home());
        }
        if let Some(error) = handle.header().share_error() {
            error.collect();
            return Err(error);
        }
        let take =
            || Contained::new(Arc::new(handle.cell().take().and_then(Result::ok).expect(TAKEN)));
        Ok(value.lock().get_or_insert_with(take).get().clone())
    }

    /// As [`TaskHandle::wait_timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.handle().wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.handle().is_finished()
    }

    /// As [`TaskHandle::cancel`], for every clone.
    pub fn cancel(&self) -> Cancel {
        self.handle().cancel()
    }

    pub(super) fn handle(&self) -> &TaskHandle<T> {
        &self.sharing.handle
    }
}

impl<T> Clone for SharedHandle<T> {
    fn clone(&self) -> Self {
        Self { sharing: self.sharing.clone(), watch: Watch::default() }
    }
}

/// Awaiting only waits: unlike `join`, it never runs the task.
impl<T> Future for SharedHandle<T> {
    type Output = Result<Arc<T>, TaskError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if !this.is_finished() {
            ready!(this.sharing.handle.header().ended().poll(&mut this.watch, context.waker()));
        }
        Poll::Ready(this.join())
    }
}

impl<T> Drop for SharedHandle<T> {
    fn drop(&mut self) {
        self.sharing.handle.header().unwatch(&mut self.watch);
    }
}

// As `Arc<T>` is.
impl<T: RefUnwindSafe> UnwindSafe for SharedHandle<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for SharedHandle<T> {}

impl<T> fmt::Debug for SharedHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedHandle").field("finished", &self.is_finished()).finish()
    }
}
