//! The async calls. They need no runtime, and none of them blocks the thread that polls.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::handle::PoolHandle;
use super::submit::{TaskBuilder, launch};
use crate::bridges::runtime::Budget;
use crate::engine::core::Engine;
use crate::engine::overflow::WhenFull;
use crate::engine::{lanes, submit};
use crate::error::TaskError;
use crate::event::Listener;
use crate::task::handle::TaskHandle;
use crate::task::label::Options;
use crate::task::route::Route;

impl PoolHandle {
    /// [`wait_idle`](Self::wait_idle) for async code. The wait begins on the first poll.
    ///
    /// One of the pool's own tasks that blocks on it waits for itself, for ever.
    pub fn idle(&self) -> Idle {
        Idle::new(self.engine.clone(), None)
    }

    /// Resolves when the pool has terminated. It does not start a shutdown.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = shiftwork::ThreadPool::fixed(2);
    /// pool.shutdown();
    /// pool.terminated().await;
    /// # });
    /// ```
    pub fn terminated(&self) -> Terminated {
        Terminated(Listener::new(self.engine.terminated.clone()))
    }
}

impl TaskBuilder<'_> {
    /// Runs `task` on the pool, waiting its turn for room, whatever the policy.
    ///
    /// The task is submitted on the first poll. Dropping the future [cancels](TaskHandle::cancel)
    /// it; a task that is already running keeps its thread until it ends, so the limits hold.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// let pool = shiftwork::ThreadPool::builder().threads(4).queue_capacity(16).build()?;
    /// let manifest = pool.run(|| std::fs::read("Cargo.toml")).await??;
    /// assert!(!manifest.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the task panicked or never started, as after a shutdown. [`TaskError::kind`] tells which, and
    /// [`ErrorKind`](crate::ErrorKind) has the cure for each.
    #[inline]
    pub fn run<F, T>(self, task: F) -> Run<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(self, task, WhenFull::LeaveWaiting)
    }

    /// [`run`](Self::run), but resolves as `Saturated` at once when there is no room.
    #[inline]
    pub fn try_run<F, T>(self, task: F) -> Run<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Run::new(self, task, WhenFull::Fail)
    }
}

/// The future of [`PoolHandle::run`] and [`PoolHandle::try_run`]. Dropping it cancels the task.
///
/// ```
/// # futures::executor::block_on(async {
/// let pool = shiftwork::ThreadPool::single();
/// let sum = pool.run(|| 2 + 2);
/// assert_eq!(pool.stats().accepted, 0); // until it is polled
/// assert_eq!(sum.await?, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "the task is submitted only when this future is polled"]
pub struct Run<F, T> {
    /// Until the first poll.
    unsent: Option<(Arc<Engine>, F)>,
    options: Options,
    when_full: WhenFull,
    handle: Option<TaskHandle<T>>,
    budget: Budget,
}

impl<F, T> Run<F, T> {
    #[inline]
    fn new(
        TaskBuilder { pool, mut options }: TaskBuilder<'_>,
        task: F,
        when_full: WhenFull,
    ) -> Self {
        options.start_expiry(|| pool.engine.setup.clock.now());
        let unsent = Some((pool.engine.clone(), task));
        Self { unsent, options, when_full, handle: None, budget: Budget::default() }
    }
}

/// The closure is only ever moved, never pinned.
impl<F, T> Unpin for Run<F, T> {}

impl<F, T> Future for Run<F, T>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some((engine, task)) = self.unsent.take() {
            // An `instrument` around the future shows only now.
            submit::note_span(&mut self.options.label);
            let (when_full, waker) = (self.when_full, Some(context.waker().clone()));
            let handle = launch(engine, &mut self.options, task, when_full, waker);
            // A future that is kept must not keep its lane, key or token.
            (self.options.route, self.options.links) = (None, None);
            if !self.handle.insert(handle.cancel_on_drop()).is_finished() {
                return Poll::Pending;
            }
        }
        ready!(self.budget.spend(context));
        Pin::new(self.handle.as_mut().expect("submitted above")).poll(context)
    }
}

impl<F, T> fmt::Debug for Run<F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("task", &self.handle).finish_non_exhaustive()
    }
}

/// The future of [`PoolHandle::terminated`].
///
/// ```
/// # futures::executor::block_on(async {
/// let pool = shiftwork::ThreadPool::single();
/// pool.execute(|| println!("a last write"))?;
/// pool.shutdown();
/// pool.terminated().await;
/// assert_eq!(pool.state(), shiftwork::RunState::Terminated);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "futures do nothing unless awaited"]
pub struct Terminated(Listener);

impl Future for Terminated {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll(context)
    }
}

impl fmt::Debug for Terminated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Terminated").finish_non_exhaustive()
    }
}

/// The future of [`PoolHandle::idle`] and [`Lane::idle`](crate::Lane::idle).
///
/// ```
/// # futures::executor::block_on(async {
/// let pool = shiftwork::ThreadPool::single();
/// pool.execute(|| println!("fire and forget"))?;
/// pool.idle().await;
/// assert_eq!(pool.stats().completed, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "futures do nothing unless awaited"]
pub struct Idle {
    engine: Arc<Engine>,
    /// `None` for the whole pool.
    lane: Option<Route>,
    at_rest: Option<Listener>,
}

impl Idle {
    pub(super) fn new(engine: Arc<Engine>, lane: Option<Route>) -> Self {
        Self { engine, lane, at_rest: None }
    }
}

impl Future for Idle {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { engine, lane, at_rest } = self.get_mut();
        let watch = || match &*lane {
            Some(route) => lanes::watch_for_rest(engine, route.lane),
            None => engine.watch_for_rest(),
        };
        at_rest.get_or_insert_with(|| Listener::new(watch())).poll(context)
    }
}

impl fmt::Debug for Idle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Idle").finish_non_exhaustive()
    }
}
