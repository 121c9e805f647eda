//! Tasks that borrow from the caller's stack.

#[allow(unsafe_code)]
mod erase;
mod members;
#[cfg(doctest)]
mod misuse;

use std::fmt;
use std::marker::PhantomData;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

pub use erase::Scope;
pub(super) use erase::enter;

use super::map::Map;
use crate::engine::overflow::WhenFull;
use crate::engine::submit;
use crate::error::TaskError;
use crate::pool::TaskBuilder;
use crate::task::handle::{OnDrop, TaskHandle};
use crate::task::home::Cancel;
use crate::task::token::CancelToken;
use crate::time::clock::Time;

impl TaskBuilder<'_> {
    /// Calls `body` with a [`Scope`], whose tasks may borrow from the caller.
    ///
    /// It does not return until those tasks, their captures and their unclaimed results are gone.
    /// Scoped tasks wait for room whatever the policy, and are never evicted or shed. On the
    /// pool's own worker they run in place when there is no room, so scopes nest freely.
    ///
    /// The options apply to each of the scope's tasks.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let mut numbers = [1, 2, 3, 4];
    /// pool.scope(|scope| {
    ///     for half in numbers.chunks_mut(2) {
    ///         scope.submit(|| half.reverse());
    ///     }
    /// })?;
    /// assert_eq!(numbers, [2, 1, 4, 3]);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a task did not complete, and was neither joined nor cancelled by its handle: the error of
    /// the first submitted. To handle each task's failure by itself, join its handle.
    /// An `Err` that a task returns is a result like any other, and is dropped unless joined.
    ///
    /// # Panics
    ///
    /// If `body` panics, once the tasks have ended.
    pub fn scope<'env, F, R>(self, body: F) -> Result<R, TaskError>
    where
        F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    {
        let Self { pool, mut options } = self;
        options.make_part();
        erase::enter(pool, options, body)
    }
}

impl<'scope, 'env> Scope<'scope, 'env> {
    /// Runs `task` on the pool, waiting for room if need be. After a shutdown, the handle says so.
    #[track_caller]
    pub fn submit<F, T>(&'scope self, task: F) -> ScopedHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        self.task().submit(task)
    }

    /// Starts a submission with options.
    #[track_caller]
    pub fn task(&'scope self) -> ScopedTaskBuilder<'scope, 'env> {
        let mut options = self.options.clone();
        submit::note_origin(&self.pool.engine, &mut options.label);
        ScopedTaskBuilder { scope: self, inner: TaskBuilder { pool: &self.pool, options } }
    }

    /// As [`TaskBuilder::map`], but the items, the function and the results may borrow.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// let text = String::from("one two three");
    /// let lengths: Result<Vec<_>, _> = pool.scope(|scope| scope.map(text.split(' '), str::len).collect())?;
    /// assert_eq!(lengths?, [3, 3, 5]);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    #[track_caller]
    pub fn map<I, F, T>(&'scope self, input: I, function: F) -> Map<'scope, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'scope>,
        F: Fn(I::Item) -> T + Send + Sync + 'scope,
        T: Send + 'scope,
    {
        let (function, options) = (Arc::new(function), self.task().inner.options);
        Map::new(&self.pool, options.tokens().clone(), input.into_iter(), move |item| {
            let (function, mut options) = (function.clone(), options.clone());
            options.make_part();
            self.launch(options, move || function(item), WhenFull::LeaveWaiting)
        })
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Submits a task that the caller answers for, so that the scope does not report it.
    pub(super) fn launch_detached(
        &'scope self,
        task: impl FnOnce() + Send + 'scope,
        when_full: WhenFull,
    ) -> TaskHandle<()> {
        self.launch(self.options.clone(), task, when_full).on_drop(OnDrop::Detach)
    }
}

// As `std::thread::Scope` is. Its options never change, and no panic leaves its list half changed.
impl RefUnwindSafe for Scope<'_, '_> {}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.pool.name()).finish_non_exhaustive()
    }
}

/// One scoped submission's options. Start from [`Scope::task`].
///
/// ```
/// let (pool, mut total) = (shiftwork::ThreadPool::fixed(2), 0);
/// pool.scope(|scope| {
///     scope.task().name("sum").priority(10).submit(|| total = 2 + 2);
/// })?;
/// assert_eq!(total, 4);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Debug)]
#[must_use = "options do nothing until a task is submitted with them"]
pub struct ScopedTaskBuilder<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    inner: TaskBuilder<'scope>,
}

impl<'scope> ScopedTaskBuilder<'scope, '_> {
    /// As [`TaskBuilder::name`].
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { inner: self.inner.name(name), ..self }
    }

    /// As [`TaskBuilder::priority`].
    pub fn priority(self, priority: i32) -> Self {
        Self { inner: self.inner.priority(priority), ..self }
    }

    /// As [`TaskBuilder::start_within`].
    pub fn start_within(self, allowed: Duration) -> Self {
        Self { inner: self.inner.start_within(allowed), ..self }
    }

    /// As [`TaskBuilder::cancel_with`].
    pub fn cancel_with(self, token: &CancelToken) -> Self {
        Self { inner: self.inner.cancel_with(token), ..self }
    }

    /// As [`TaskBuilder::time_limit`].
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { inner: self.inner.time_limit(limit), ..self }
    }

    /// As [`TaskBuilder::span`].
    #[cfg(feature = "tracing")]
    #[cfg_attr(docsrs, doc(cfg(feature = "tracing")))]
    pub fn span(self, span: tracing::Span) -> Self {
        Self { inner: self.inner.span(span), ..self }
    }

    /// As [`Scope::submit`].
    pub fn submit<F, T>(self, task: F) -> ScopedHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        let handle = self.scope.launch(self.inner.options, task, WhenFull::WaitUntil(Time::NEVER));
        ScopedHandle { handle, scope: PhantomData }
    }
}

/// The right to a scoped task's result. If it is dropped, the scope reports a panic or a failure to start.
///
/// ```
/// let (pool, text) = (shiftwork::ThreadPool::fixed(2), String::from("one two three"));
/// let first = pool.scope(|scope| scope.submit(|| text.split(' ').next()).join())??;
/// assert_eq!(first, Some("one"));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct ScopedHandle<'scope, T> {
    handle: TaskHandle<T>,
    scope: PhantomData<&'scope ()>,
}

impl<T> ScopedHandle<'_, T> {
    /// As [`TaskHandle::join`].
    ///
    /// # Errors
    ///
    /// If the task panicked or never started. [`ErrorKind`](crate::ErrorKind) has the cure for each reason.
    pub fn join(self) -> Result<T, TaskError> {
        self.handle.join()
    }

    /// As [`TaskHandle::try_join`].
    ///
    /// # Errors
    ///
    /// The handle itself, if the task has not ended. Try again later, or wait with [`join`](Self::join).
    pub fn try_join(self) -> Result<Result<T, TaskError>, Self> {
        if self.is_finished() { Ok(self.join()) } else { Err(self) }
    }

    /// As [`TaskHandle::wait_timeout`].
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.handle.wait_timeout(timeout)
    }

    /// As [`TaskHandle::is_finished`].
    pub fn is_finished(&self) -> bool {
        self.handle.is_finished()
    }

    /// As [`TaskHandle::cancel`].
    pub fn cancel(&self) -> Cancel {
        self.handle.cancel()
    }

    /// As [`TaskHandle::cancel_if_queued`].
    pub fn cancel_if_queued(&self) -> bool {
        self.handle.cancel_if_queued()
    }
}

impl<T> fmt::Debug for ScopedHandle<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ScopedHandle").field(&self.handle).finish()
    }
}
