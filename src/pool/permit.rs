//! Taking room first, and making the task afterwards.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use super::handle::PoolHandle;
use super::submit::TaskBuilder;
use crate::bridges::runtime::Budget;
use crate::engine::overflow::WhenFull;
use crate::engine::permits::{self, Grant, Request, Reservation};
use crate::engine::submit;
use crate::error::{Rejected, TaskError};
use crate::event::Listener;
use crate::task::handle::TaskHandle;
use crate::task::label::{Kind, Options};

impl TaskBuilder<'_> {
    /// Waits, by priority and then in arrival order, for one unit of room. Use it to take a message
    /// from a socket or broker only when the pool can have it.
    ///
    /// The future begins to wait on its first poll, and dropping it passes its place on.
    /// It resolves as `ShutDown` after a shutdown. When its turn comes, the room is kept for it for
    /// 100 ms. If it is polled later than that, others may have had the room, but it keeps its turn.
    ///
    /// The options apply to the task that the permit submits.
    ///
    /// ```
    /// # futures::executor::block_on(async {
    /// # let next_message = || async { "hello" };
    /// let pool = shiftwork::ThreadPool::builder().threads(2).queue_capacity(0).build()?;
    /// let permit = pool.reserve().await?;
    /// let message = next_message().await;
    /// assert_eq!(permit.submit(move || message.len()).await?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn reserve(self) -> Reserve {
        let (pool, budget) = (self.pool.clone(), Budget::default());
        Reserve { pool, options: self.options, waiting: None, budget, decided: None }
    }

    /// Takes one unit of room if there is any.
    ///
    /// The options apply to the task that the permit submits.
    ///
    /// # Errors
    ///
    /// `Saturated`, `ShutDown`, or `Cancelled` if its token is. If it is saturated, wait with
    /// [`reserve`](Self::reserve). The other two last, so stop taking work.
    pub fn try_reserve(self) -> Result<Permit, TaskError> {
        let grant = permits::try_reserve(&self.pool.engine, &self.options)?;
        Ok(Permit { pool: Some(self.pool.clone()), grant, options: self.options })
    }
}

/// One unit of a pool's room: an idle worker, a thread that may start, or a place in the queue.
///
/// It is honoured even if the limits are lowered, another lane takes its thread, or a thread fails to
/// start beside others: its task then queues past the capacity. It does not delay termination.
/// Dropping it passes the room on.
///
/// ```
/// let pool = shiftwork::ThreadPool::builder().threads(1).queue_capacity(0).build()?;
/// let permit = pool.try_reserve()?;
/// assert!(pool.try_reserve().is_err()); // the permit has the only room
/// assert_eq!(permit.submit(|| 2 + 2).join()?, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a permit gives its room back"]
pub struct Permit {
    /// `None` once used.
    pool: Option<PoolHandle>,
    grant: Grant,
    options: Options,
}

impl Permit {
    /// Submits `task` into the room held, without waiting.
    ///
    /// The handle resolves as `ShutDown` if the pool has been shut down, and as `SpawnFailed` if
    /// it has no thread and cannot start one.
    #[track_caller]
    pub fn submit<F, T>(mut self, task: F) -> TaskHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let pool = self.pool.take().expect("a permit is used once");
        submit::note_origin(&pool.engine, &mut self.options.label);
        TaskBuilder { pool: &pool, options: mem::take(&mut self.options) }.launch(
            Kind::Single,
            task,
            WhenFull::UsePermit(self.grant),
        )
    }

    /// [`submit`](Self::submit), with no handle.
    ///
    /// # Errors
    ///
    /// `ShutDown` or `SpawnFailed`, with the closure. Run it here, or give its message back to where that
    /// came from.
    #[track_caller]
    pub fn execute<F>(mut self, task: F) -> Result<(), Rejected<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let pool = self.pool.take().expect("a permit is used once");
        submit::note_origin(&pool.engine, &mut self.options.label);
        TaskBuilder { pool: &pool, options: mem::take(&mut self.options) }
            .execute_or(task, WhenFull::UsePermit(self.grant))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            permits::give_back(&pool.engine, self.grant);
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("pool", &self.pool.as_ref().map(PoolHandle::name)).finish()
    }
}

/// The future of [`PoolHandle::reserve`].
///
/// Its waker runs on whichever thread makes the room, so it should not block.
///
/// ```
/// # futures::executor::block_on(async {
/// let pool = shiftwork::ThreadPool::builder().threads(1).queue_capacity(0).build()?;
/// let first = pool.reserve().await?;
/// let second = pool.reserve();
/// drop(first); // passes the room on
/// assert_eq!(second.await?.submit(|| 2 + 2).await?, 4);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[must_use = "futures do nothing unless awaited"]
pub struct Reserve {
    pool: PoolHandle,
    options: Options,
    waiting: Option<(Listener, Request)>,
    budget: Budget,
    /// The outcome, while it yields.
    decided: Option<Box<Result<Permit, TaskError>>>,
}

impl Reserve {
    /// As `poll`, but pending only for want of room.
    pub(crate) fn poll_room(&mut self, context: &Context<'_>) -> Poll<Result<Permit, TaskError>> {
        let grant = loop {
            if let Some((decided, _)) = &mut self.waiting {
                ready!(decided.poll(context));
            }
            let (engine, options) = (&self.pool.engine, &self.options);
            let reservation = match self.waiting.take() {
                Some((_, request)) => request.collect(engine, options)?,
                None => permits::reserve(engine, options)?,
            };
            match reservation {
                Reservation::Granted(grant) => break grant,
                Reservation::Waiting(request) => {
                    self.waiting = Some((Listener::new(request.decided()), request))
                }
            }
        };
        let (pool, options) = (Some(self.pool.clone()), mem::take(&mut self.options));
        Poll::Ready(Ok(Permit { pool, grant, options }))
    }
}

impl Future for Reserve {
    type Output = Result<Permit, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        // It takes its room, or its place in the line, before it yields.
        let outcome = match self.decided.take() {
            Some(outcome) => *outcome,
            None => ready!(self.poll_room(context)),
        };
        if self.budget.spend(context).is_ready() {
            return Poll::Ready(outcome);
        }
        self.decided = Some(Box::new(outcome));
        Poll::Pending
    }
}

// The outcome is only ever moved out whole.
impl UnwindSafe for Reserve {}
impl RefUnwindSafe for Reserve {}

impl Drop for Reserve {
    fn drop(&mut self) {
        if let Some((_, request)) = self.waiting.take() {
            request.withdraw(&self.pool.engine);
        }
    }
}

impl fmt::Debug for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserve").field("pool", &self.pool.name()).finish_non_exhaustive()
    }
}
