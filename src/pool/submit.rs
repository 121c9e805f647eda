//! The blocking calls that submit a task, with and without options.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::handle::PoolHandle;
use crate::engine::core::Engine;
use crate::engine::overflow::WhenFull;
use crate::engine::submit;
use crate::error::{ErrorKind, Rejected};
use crate::task::cell::{Interest, Promise};
use crate::task::handle::TaskHandle;
use crate::task::label::{Kind, Label, Options};
use crate::task::record::{Storable, Task};
use crate::task::token::CancelToken;
use crate::task::work::{Plain, Tracked};
use crate::time::clock;

impl PoolHandle {
    /// Runs `task` on the pool, with no handle. A panic goes to [`on_panic`](crate::Builder::on_panic).
    ///
    /// When the pool is saturated, this follows its [`Overflow`](crate::Overflow) policy.
    /// A closure of up to 80 words (640 bytes on a 64-bit target) is held in the queue itself,
    /// with or without options. One that is larger, or more aligned than a word, is boxed.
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
        self.task().execute(task)
    }

    /// [`execute`](Self::execute), but fails at once when the pool is saturated, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[track_caller]
    pub fn try_execute<F>(&self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.task().try_execute(task)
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
        let mut options = Options::default();
        submit::note_origin(&self.engine, &mut options.label);
        TaskBuilder { pool: self, options }
    }
}

/// The options of one task, or of each task of a scope, map, batch, pipeline, series or service.
/// Start from [`PoolHandle::task`], [`Lane::task`](crate::Lane::task) or [`KeyedLane::key`](crate::KeyedLane::key).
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
    pub(crate) options: Options,
}

impl TaskBuilder<'_> {
    /// Names the task, for hooks, dumps and messages.
    #[inline]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.label.name = Some(name.into());
        self
    }

    /// Queued tasks start highest priority first, and in order within one. Default: 0.
    /// A priority counts only within a lane or key, and a running task is never preempted.
    #[inline]
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.label.class.priority = priority;
        self
    }

    /// If the task has not started within `allowed`, it resolves as `Expired` and frees its place,
    /// even while every worker is blocked.
    ///
    /// The time runs from the call that submits, any wait for room included; for a timer or a
    /// dependant, from when it is due. It needs the timer's thread, so the call can fail as `SpawnFailed`.
    #[inline]
    pub fn start_within(mut self, allowed: Duration) -> Self {
        self.options.start_within = Some(allowed);
        self
    }

    /// Ties the task, timer or series to `token`, whose cancellation then [cancels](TaskHandle::cancel) it.
    ///
    /// If the token is cancelled before the call, or while that waits for room, the task is accepted
    /// and resolves as `Cancelled`. A task has one token: a later call replaces it.
    pub fn cancel_with(mut self, token: &CancelToken) -> Self {
        self.options.token = Some(token.clone());
        self
    }

    /// Runs the task inside `span`, and not inside the submitter's. [`tracing::Span::none`] chooses none.
    ///
    /// A task keeps its span open, so a series that is started for a request should choose its own.
    #[cfg(feature = "tracing")]
    #[cfg_attr(docsrs, doc(cfg(feature = "tracing")))]
    pub fn span(mut self, span: tracing::Span) -> Self {
        self.options.label.span = Some(crate::bridges::span::Span::chosen(span));
        self
    }

    /// As [`PoolHandle::execute`].
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_or(task, WhenFull::FollowPolicy)
    }

    /// As [`PoolHandle::try_execute`].
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure.
    pub fn try_execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_or(task, WhenFull::Fail)
    }

    #[inline(always)]
    fn execute_or<F>(mut self, task: F, when_full: WhenFull) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        if self.options.token.is_some() {
            return self.execute_tied(task, when_full);
        }
        submit::submit(&self.pool.engine, &mut self.options, Storable::new(Plain(task)), when_full)
            .map_err(|refused| refused.into_rejected(|Plain(task)| task))
    }

    /// A token reaches a task through its cell.
    #[cold]
    fn execute_tied<F>(mut self, task: F, when_full: WhenFull) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let work = Storable::new(Tracked::new(task, &self.options, Interest::Unwanted));
        submit::submit(&self.pool.engine, &mut self.options, work, when_full)
            .map_err(|refused| refused.into_rejected(|work: Tracked<F, ()>| work.closure))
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
        self.submit_or(task, WhenFull::WaitUntil(clock::deadline(timeout)))
    }

    #[inline]
    fn submit_or<F, T>(mut self, task: F, when_full: WhenFull) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (engine, work) =
            (&self.pool.engine, Tracked::new(task, &self.options, Interest::Wanted));
        let cell = work.promise.cell().clone();
        match submit::submit(engine, &mut self.options, Storable::new(work), when_full) {
            Ok(()) => Ok(TaskHandle::new(cell, engine.clone())),
            Err(refused) => Err(refused.into_rejected(|work: Tracked<F, T>| work.closure)),
        }
    }

    /// A refusal goes to the handle.
    pub(crate) fn launch<F, T>(mut self, kind: Kind, task: F, when_full: WhenFull) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.options.label.class.kind = kind;
        launch(self.pool.engine.clone(), &mut self.options, task, when_full, None)
    }

    /// The handle of a task that is given up before it is submitted.
    pub(crate) fn cancelled<F, T>(self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (engine, work) =
            (&self.pool.engine, Tracked::new(task, &self.options, Interest::Wanted));
        let handle = TaskHandle::new(work.promise.cell().clone(), engine.clone());
        let task = Task::new(&mut Label::default(), Storable::new(work));
        engine.drop_unrun(task, ErrorKind::Cancelled.into());
        handle
    }
}

/// Submits `task`. A refusal goes to the handle, which is being awaited already if there is a `waker`.
#[inline]
pub(super) fn launch<F, T>(
    engine: Arc<Engine>,
    options: &mut Options,
    task: F,
    when_full: WhenFull,
    waker: Option<Waker>,
) -> TaskHandle<T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let promise = Promise::new(options.label.class.priority, Interest::Wanted, waker);
    let work = Tracked { closure: task, promise };
    let cell = work.promise.cell().clone();
    submit::launch(&engine, options, Storable::new(work), when_full);
    TaskHandle::new(cell, engine)
}
