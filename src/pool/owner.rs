//! The pool's one owner: presets, and the ways to close.

use std::error::Error;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::handle::PoolHandle;
use crate::engine::core::Engine;
use crate::engine::report::WorkerDump;
use crate::engine::shutdown;
use crate::sync::{Ordering, thread};
use crate::time::clock::Clock;

/// Even threads with nothing to drop take a moment to exit, and a pool that has terminated is given it.
const LEAST_JOIN_TIME: Duration = Duration::from_millis(50);

/// A pool of threads for blocking work.
///
/// This is the pool's one owner. It derefs to [`PoolHandle`], which has the calls that submit and
/// operate. Dropping it is [`close`](Self::close), so accepted work is not lost when `main`
/// returns; but a drop does not wait after `shutdown_now` or while panicking. With `tokio_context`, a drop
/// in async code on a runtime's only thread leaves the wait to that runtime, whose own drop ends it.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(4);
/// pool.execute(|| println!("fire and forget"))?;
/// assert_eq!(pool.submit(|| 2 + 2)?.join()?, 4);
/// pool.close();
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[must_use = "dropping the pool closes it"]
pub struct ThreadPool {
    handle: PoolHandle,
    on_drop: OnDrop,
}

#[derive(PartialEq)]
enum OnDrop {
    Close,
    Nothing,
}

impl ThreadPool {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        Self { handle: PoolHandle::new(engine), on_drop: OnDrop::Close }
    }

    /// Shuts down, waits for accepted tasks, and joins every thread that the pool ever started.
    ///
    /// Running tasks can submit no more from then on, so if tasks submit tasks, call
    /// [`wind_down`](PoolHandle::wind_down) first.
    ///
    /// On the pool's own threads and in its hooks, it shuts down without waiting.
    ///
    /// When some tasks must finish and others may be cut short, call [`shutdown`](PoolHandle::shutdown),
    /// cancel the others, and then close.
    pub fn close(self) {
        self.shutdown();
        self.join_within(Duration::MAX);
    }

    /// [`close`](Self::close) with a time limit.
    ///
    /// It gives accepted tasks `drain` to finish. Then it drops those still queued, interrupts
    /// those running, and gives them `grace`. The limit covers tasks, hooks and `thread_local!`
    /// destructors.
    ///
    /// `Ok` means that the pool has stopped, not that every task ran. A [handle](PoolHandle::handle)
    /// taken beforehand shows how many were dropped, in [`drained`](crate::Stats::drained).
    ///
    /// # Errors
    ///
    /// If `grace` runs out too. The error names the tasks still running, and their threads carry on. Allow
    /// more time, or have those tasks look at their [interrupt](crate::interrupt).
    pub fn close_within(self, drain: Duration, grace: Duration) -> Result<(), CloseTimeout> {
        self.shutdown();
        if self.engine.id.termination_depends_on_caller() || self.join_within(drain) {
            return Ok(());
        }
        drop(self.shutdown_now());
        if self.join_within(grace) {
            return Ok(());
        }
        Err(CloseTimeout { pool: self.name().to_owned(), workers: self.dump().workers })
    }

    /// Gives up ownership. The pool then shuts down, without waiting, when its last handle goes.
    #[must_use = "dropping the last handle shuts the pool down"]
    pub fn detach(mut self) -> PoolHandle {
        self.on_drop = OnDrop::Nothing;
        self.handle()
    }

    fn join_within(&self, timeout: Duration) -> bool {
        let clock = Clock::of_thread();
        let start = clock.now();
        let left = || timeout.saturating_sub(clock.now() - start).max(LEAST_JOIN_TIME);
        !self.engine.id.termination_depends_on_caller()
            && self.await_termination(timeout)
            && shutdown::join_threads(&self.engine, left())
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        if self.on_drop == OnDrop::Close {
            shutdown::owner_dropped(&self.engine);
            let may_wait = !thread::panicking() && !self.engine.id.termination_depends_on_caller();
            if may_wait && !self.engine.is_stopped.load(Ordering::Acquire) {
                let engine = self.engine.clone();
                self.engine.setup.runtime.wait_aside(move || {
                    shutdown::await_termination(&engine, Duration::MAX);
                    shutdown::join_threads(&engine, Duration::MAX);
                });
            }
        }
    }
}

impl Deref for ThreadPool {
    type Target = PoolHandle;

    fn deref(&self) -> &PoolHandle {
        &self.handle
    }
}

impl fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ThreadPool").field(&self.handle).finish()
    }
}

/// [`ThreadPool::close_within`] ran out of time. The message names what was still running.
///
/// Allow more time, or have those tasks look at their [interrupt](crate::interrupt).
///
/// ```
/// # use std::{sync::Barrier, time::Duration};
/// static GATE: Barrier = Barrier::new(2);
/// let pool = shiftwork::ThreadPool::single();
/// pool.task().name("vacuum").execute(|| _ = (GATE.wait(), GATE.wait()))?;
/// GATE.wait(); // it has started, and ignores its interrupt
/// let timeout = pool.close_within(Duration::ZERO, Duration::ZERO).unwrap_err();
/// assert!(timeout.to_string().contains("vacuum"));
/// # GATE.wait();
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Debug)]
pub struct CloseTimeout {
    pool: String,
    workers: Vec<WorkerDump>,
}

impl CloseTimeout {
    /// The workers that had not exited, with their tasks.
    pub fn workers(&self) -> &[WorkerDump] {
        &self.workers
    }
}

impl fmt::Display for CloseTimeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?} did not close in time", self.pool)?;
        if self.workers.is_empty() {
            f.write_str("; a hook or destructor, perhaps a thread-local's, is still running")?;
        }
        self.workers.iter().try_for_each(|worker| write!(f, "; {worker}"))
    }
}

impl Error for CloseTimeout {}

impl From<CloseTimeout> for std::io::Error {
    fn from(timeout: CloseTimeout) -> Self {
        Self::new(std::io::ErrorKind::TimedOut, timeout)
    }
}
