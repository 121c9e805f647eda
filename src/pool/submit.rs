//! The blocking calls that submit a task, with and without options.

use std::sync::Arc;
use std::time::Duration;

use super::PoolHandle;
use crate::base::error::{ErrorKind, Rejected, TaskError};
use crate::engine::{Refused, WhenFull};
use crate::task::Home;
use crate::task::cell::{Cell, Interest, Task};
use crate::task::entry::Entry;
use crate::task::handle::TaskHandle;
use crate::task::header::{Expiry, Kind, Options};
use crate::task::inline::Fitted;

impl PoolHandle {
    /// Runs `task` on the pool, with no handle. A panic goes to [`on_panic`](crate::Builder::on_panic).
    ///
    /// When the pool is saturated, this follows its [`Overflow`](crate::Overflow) policy.
    /// A closure of up to three words needs no allocation.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[inline]
    #[track_caller]
    pub fn execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        if self.engine.tracks_every_task() {
            return self.task().execute(task);
        }
        let task = Fitted::new(task);
        self.engine.admit_ordinary(|| Entry::Plain(task.erase()), WhenFull::FollowPolicy).map_err(
            |refused| {
                let Entry::Plain(closure) = refused.entry else {
                    unreachable!("the same entry comes back")
                };
                Rejected::new(closure.into_inner(), refused.error)
            },
        )
    }

    /// Runs `task` on the pool, and returns a handle to its result.
    ///
    /// When the pool is saturated, this follows its [`Overflow`](crate::Overflow) policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit(task)
    }

    /// [`submit`](Self::submit), but fails at once when the pool is saturated, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[track_caller]
    pub fn try_submit<F, T>(&self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().try_submit(task)
    }

    /// [`submit`](Self::submit), but waits up to `timeout` for room, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated` after the timeout, `ShutDown` or `SpawnFailed`, with the closure.
    #[track_caller]
    pub fn submit_timeout<F, T>(
        &self,
        task: F,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.task().submit_timeout(task, timeout)
    }

    /// Starts a submission with options.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> TaskBuilder<'_> {
        let mut options = None;
        self.engine.note_origin(&mut options);
        TaskBuilder { pool: self, options }
    }
}

/// One submission's options. Start from [`PoolHandle::task`].
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let flush = pool.task().name("flush").priority(10).submit(|| "done")?;
/// assert_eq!(flush.join()?, "done");
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "options do nothing until a task is submitted with them"]
pub struct TaskBuilder<'pool> {
    pub(crate) pool: &'pool PoolHandle,
    pub(crate) options: Option<Box<Options>>,
}

impl TaskBuilder<'_> {
    /// Names the task, for hooks and for messages.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.get_or_insert_default().name = Some(name.into());
        self
    }

    /// Queued tasks start highest priority first, and in order within one. Default: 0.
    /// A running task is never preempted.
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.get_or_insert_default().priority = priority;
        self
    }

    /// If the task has not started within `allowed`, it resolves as `Expired` and frees its place,
    /// even while every worker is blocked.
    ///
    /// The time runs from the call that submits, any wait for room included; for a timer, from
    /// when it is due. It needs the timer's thread, so the call can fail as `SpawnFailed`.
    pub fn start_within(mut self, allowed: Duration) -> Self {
        self.options.get_or_insert_default().expiry = Some(Expiry::Within(allowed));
        self
    }

    /// Runs the task inside `span`, and not inside the submitter's. [`tracing::Span::none`] chooses none.
    ///
    /// A task keeps its span open, so a series that is started for a request should choose its own.
    #[cfg(feature = "tracing")]
    #[cfg_attr(docsrs, doc(cfg(feature = "tracing")))]
    pub fn span(mut self, span: tracing::Span) -> Self {
        self.options.get_or_insert_default().span =
            Some(Box::new(crate::base::span::Span::chosen(span)));
        self
    }

    /// As [`PoolHandle::execute`].
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[inline(never)]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.offer(task, Interest::Unwanted, WhenFull::FollowPolicy).map(drop)
    }

    /// As [`PoolHandle::submit`].
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_or(task, WhenFull::FollowPolicy)
    }

    /// As [`PoolHandle::try_submit`].
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    pub fn try_submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_or(task, WhenFull::Fail)
    }

    /// As [`PoolHandle::submit_timeout`].
    ///
    /// # Errors
    ///
    /// `Saturated` after the timeout, `ShutDown` or `SpawnFailed`, with the closure.
    pub fn submit_timeout<F, T>(
        self,
        task: F,
        timeout: Duration,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let deadline = self.pool.engine.clock().after(timeout);
        self.submit_or(task, WhenFull::Wait(deadline))
    }

    #[inline]
    fn submit_or<F, T>(self, task: F, when_full: WhenFull) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let home = self.pool.engine.clone();
        Ok(TaskHandle::new(self.offer(task, Interest::Wanted, when_full)?, home))
    }

    /// A refusal goes to the handle.
    pub(crate) fn launch<F, T>(self, kind: Kind, task: F, when_full: WhenFull) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let cell = self.pool.engine.make_cell(kind, self.options, task, Interest::Wanted);
        self.pool.engine.clone().launch_cell(cell.clone(), cell, when_full)
    }

    /// The handle of a task that is given up before it is submitted.
    pub(crate) fn cancelled<F, T>(self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let home = self.pool.engine.clone();
        let cell = home.make_cell(Kind::Single, self.options, task, Interest::Wanted);
        cell.abandon(TaskError::from(ErrorKind::Cancelled));
        TaskHandle::new(cell, home)
    }

    #[inline]
    fn offer<F, T>(
        self,
        task: F,
        interest: Interest,
        when_full: WhenFull,
    ) -> Result<Arc<Cell<F, T>>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let cell = self.pool.engine.make_cell(Kind::Single, self.options, task, interest);
        match self.pool.engine.admit(Entry::Tracked(cell.clone()), when_full) {
            Ok(()) => Ok(cell),
            Err(Refused { error, .. }) => Err(Rejected::new(cell.take_closure(), error)),
        }
    }
}
