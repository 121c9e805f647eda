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
use crate::task::work::{Call, Plain, Tracked};
use crate::time::clock;

impl PoolHandle {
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
    /// and resolves as `Cancelled`. A later call replaces the token, though never an
    /// [executor](Self::executor)'s. A wait for a permit under it fails as `Cancelled`.
    pub fn cancel_with(mut self, token: &CancelToken) -> Self {
        self.options.links_mut().tokens.set_own(token);
        self
    }

    /// Raises the task's [interrupt](crate::interrupt) once it has run for `limit`, even while every
    /// worker is blocked. The handle still gives what the task returns, and it counts in [`overran`](crate::Stats::overran).
    ///
    /// It applies to each run of a series, and to each task of a scope, map or batch. A pipeline's counts
    /// once, from `run`. It needs the timer's thread, so the call can fail as `SpawnFailed`.
    ///
    /// To limit a whole scope, map or batch, put the limit on the task that calls it.
    ///
    /// ```
    /// use shiftwork::{ThreadPool, interrupt};
    /// use std::time::Duration;
    ///
    /// let pool = ThreadPool::single();
    /// let search = pool.task().time_limit(Duration::from_millis(5)).submit(|| interrupt::sleep(Duration::MAX))?;
    /// assert!(search.join()?.is_err());
    /// assert_eq!(pool.stats().overran, 1);
    /// # Ok::<(), shiftwork::TaskError>(())
    /// ```
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.options.links_mut().time_limit = Some(limit);
        self
    }

    /// This builder, so that it has every call that an [`Executor`](crate::Executor) has.
    pub fn task(self) -> Self {
        self
    }

    /// Runs the task inside `span`, and not inside the submitter's. [`tracing::Span::none`] chooses none.
    ///
    /// A task keeps its span open, so a series that is started for a request should choose its own.
    /// By default a task reports to its submitter's subscriber too. The root span that breaks a long chain of
    /// submissions is named `task`.
    #[cfg(feature = "tracing")]
    #[cfg_attr(docsrs, doc(cfg(feature = "tracing")))]
    pub fn span(mut self, span: tracing::Span) -> Self {
        self.options.label.span = Some(crate::bridges::span::Span::chosen(span));
        self
    }

    /// Runs `task` on the pool, with no handle. A panic goes to [`on_panic`](crate::Builder::on_panic).
    ///
    /// When the pool is saturated, this follows its [`Overflow`](crate::Overflow) policy.
    /// A closure of up to 80 words (640 bytes on a 64-bit target) is held in the queue itself,
    /// with or without options. One that is larger, or more aligned than a word, is boxed.
    /// A handle or a token costs one allocation.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure. If it is saturated, try again later or
    /// choose [`Overflow::Block`](crate::Overflow::Block). [`ErrorKind`] has the cure for each.
    #[inline]
    pub fn execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_or(task, WhenFull::FollowPolicy)
    }

    /// [`execute`](Self::execute), but fails at once when the pool is saturated, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure. If it is saturated, try again later or
    /// refuse the request. [`ErrorKind`] has the cure for each.
    pub fn try_execute<F>(self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.execute_or(task, WhenFull::Fail)
    }

    #[inline(always)]
    pub(super) fn execute_or<F>(mut self, task: F, when_full: WhenFull) -> Result<(), Rejected<F>>
    where
        F: Call<()> + 'static,
    {
        if self.options.links.is_some() {
            return self.execute_linked(task, when_full);
        }
        submit::submit(&self.pool.engine, &mut self.options, Storable::new(Plain(task)), when_full)
            .map_err(|refused| refused.into_rejected(|Plain(task)| task))
    }

    /// Links reach a task through its cell.
    #[cold]
    fn execute_linked<F>(mut self, task: F, when_full: WhenFull) -> Result<(), Rejected<F>>
    where
        F: Call<()> + 'static,
    {
        let work = Storable::new(Tracked::new(task, &self.options, Interest::Unwanted));
        submit::submit(&self.pool.engine, &mut self.options, work, when_full)
            .map_err(|refused| refused.into_rejected(|work: Tracked<F, ()>| work.closure))
    }

    /// Runs `task` on the pool, and returns a handle to its result.
    ///
    /// When the pool is saturated, this follows its [`Overflow`](crate::Overflow) policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure. If it is saturated, try again later or
    /// wait with [`submit_timeout`](Self::submit_timeout). [`ErrorKind`] has the cure for each.
    #[inline]
    pub fn submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_or(task, WhenFull::FollowPolicy)
    }

    /// [`submit`](Self::submit), but fails at once when the pool is saturated, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown` or `SpawnFailed`, with the closure. If it is saturated, try again later or
    /// refuse the request. [`ErrorKind`] has the cure for each.
    pub fn try_submit<F, T>(self, task: F) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_or(task, WhenFull::Fail)
    }

    /// [`submit`](Self::submit), but waits up to `timeout` for room, whatever the policy.
    ///
    /// # Errors
    ///
    /// `Saturated` after the timeout, `ShutDown` or `SpawnFailed`, with the closure. If it is saturated,
    /// allow more time or refuse the request. [`ErrorKind`] has the cure for each.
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
    pub(super) fn submit_or<F, T>(
        mut self,
        task: F,
        when_full: WhenFull,
    ) -> Result<TaskHandle<T>, Rejected<F>>
    where
        F: Call<T> + 'static,
        T: Send + 'static,
    {
        let (engine, work) =
            (&self.pool.engine, Tracked::new(task, &self.options, Interest::Wanted));
        let cell = work.promise.cell().clone();
        match submit::submit(engine, &mut self.options, Storable::new(work), when_full) {
            Ok(()) => Ok(TaskHandle::new(cell, engine.clone()).routed(self.options.route)),
            Err(refused) => Err(refused.into_rejected(|work: Tracked<F, T>| work.closure)),
        }
    }

    /// A refusal goes to the handle.
    pub(crate) fn launch<F, T>(mut self, kind: Kind, task: F, when_full: WhenFull) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if kind == Kind::Structured {
            self.options.make_part();
        }
        launch(self.pool.engine.clone(), &mut self.options, task, when_full, None)
            .routed(self.options.route)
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
        handle.routed(self.options.route)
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
