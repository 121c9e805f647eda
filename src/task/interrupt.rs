//! Lets a running task notice that it should stop.
//!
//! Rust cannot stop a thread from outside. Cancelling a running task, its
//! [time limit](crate::TaskBuilder::time_limit) or [`shutdown_now`](crate::PoolHandle::shutdown_now)
//! raises the task's *interrupt*, and the task decides what to do. An interrupt stays raised for the
//! rest of its task, and reaches the tasks of its scopes, maps, batches and pipelines, to any depth.
//! It never reaches the next task. Outside a task there is none.
//!
//! So cleaning up in a scope is interrupted too. Work that must outlast an interrupt should ignore it,
//! or go in a plain `submit` to the pool.
//!
//! ```
//! use shiftwork::{ThreadPool, interrupt};
//! use std::time::Duration;
//!
//! let pool = ThreadPool::single();
//! let poller = pool.submit(|| {
//!     while interrupt::sleep(Duration::from_secs(60)).is_ok() {
//!         // poll something
//!     }
//! })?;
//! poller.cancel();
//! pool.close(); // returns at once
//! # Ok::<(), shiftwork::TaskError>(())
//! ```

use std::error::Error;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{fmt, io, mem};

use super::frame::{self, Interrupt};
use crate::context::contain::{contain, dispose};
use crate::event::{self, Event, Watch};
use crate::sync::Mutex;
use crate::sync::thread;
use crate::time::clock::Clock;

/// Whether the current task has been asked to stop.
///
/// ```
/// use shiftwork::{ThreadPool, interrupt};
///
/// let pool = ThreadPool::single();
/// let limited = pool.task().time_limit(std::time::Duration::from_millis(1));
/// let search = limited.submit(|| (0_u64..).take_while(|_| !interrupt::requested()).last())?;
/// assert!(search.join().is_ok()); // it gives what it has found so far
/// assert!(!interrupt::requested()); // this thread is in no task
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[inline]
pub fn requested() -> bool {
    frame::is_interrupted()
}

/// [`requested`], for use with `?`.
///
/// ```
/// use shiftwork::{ThreadPool, interrupt};
///
/// fn compact() -> std::io::Result<()> {
///     loop { interrupt::check()? } // between steps
/// }
/// let pool = ThreadPool::single();
/// let compaction = pool.task().time_limit(std::time::Duration::from_millis(1)).submit(compact)?;
/// assert!(compaction.join()?.is_err());
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
///
/// # Errors
///
/// [`Interrupted`] if the current task has been asked to stop. Clean up and return.
pub fn check() -> Result<(), Interrupted> {
    if requested() { Err(Interrupted) } else { Ok(()) }
}

/// Sleeps for `duration`, or until the current task is asked to stop.
///
/// ```
/// use shiftwork::{ThreadPool, interrupt};
/// use std::time::Duration;
///
/// let pool = ThreadPool::single();
/// let limited = pool.task().time_limit(Duration::from_millis(1));
/// let back_off = limited.submit(|| interrupt::sleep(Duration::from_secs(3600)))?;
/// assert!(back_off.join()?.is_err());
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
///
/// # Errors
///
/// [`Interrupted`] if the request came before or during the sleep. Clean up and return, since every later
/// sleep of this task fails at once.
pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let (interrupt, never, clock) =
        (frame::current_interrupt(), Event::default(), Clock::of_thread());
    event::wait_for_any(
        &[interrupt.as_deref().map_or(&never, Interrupt::event)],
        &clock,
        clock.after(duration),
    );
    check()
}

/// Calls `callback` once if the current task is asked to stop while the guard lives.
///
/// Use it to break a blocking call that knows nothing of interrupts: shut a socket down, or abort
/// a query. The callback runs on the canceller's thread, or here and now if the request has
/// already come. A panic in it goes no further.
///
/// ```
/// use shiftwork::{ThreadPool, interrupt};
///
/// let (pool, (sender, receiver)) = (ThreadPool::single(), std::sync::mpsc::channel());
/// let reader = pool.task().time_limit(std::time::Duration::from_millis(1)).submit(move || {
///     let _guard = interrupt::on_request(move || sender.send("stop").unwrap());
///     receiver.recv() // knows nothing of interrupts
/// })?;
/// assert_eq!(reader.join()?, Ok("stop"));
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub fn on_request(callback: impl FnOnce() + Send + 'static) -> Guard {
    let state = Mutex::new(State::Armed(Box::new(callback)));
    let callback = Arc::new(Callback { state, returned: Event::default() });
    let waker = Waker::from(callback.clone());
    let (interrupt, mut watch) = (frame::current_interrupt(), Watch::default());
    if interrupt
        .as_ref()
        .is_some_and(|it| it.is_raised() || it.event().poll(&mut watch, &waker).is_ready())
    {
        waker.wake();
    }
    Guard { callback, interrupt, watch }
}

/// Keeps an [`on_request`] callback armed.
///
/// Dropping it waits for a callback in progress, so none runs afterwards.
///
/// ```
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let guard = shiftwork::interrupt::on_request(move || sender.send("stop").unwrap());
/// // The blocking call goes here.
/// drop(guard);
/// assert!(receiver.recv().is_err()); // the callback is dropped, and never ran
/// ```
#[must_use = "dropping the guard disarms the callback"]
pub struct Guard {
    callback: Arc<Callback>,
    interrupt: Option<Arc<Interrupt>>,
    watch: Watch,
}

struct Callback {
    state: Mutex<State>,
    returned: Event,
}

enum State {
    Armed(Box<dyn FnOnce() + Send>),
    CalledOn(thread::ThreadId),
    Disarmed,
}

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        match mem::replace(&mut *state, State::CalledOn(thread::current().id())) {
            State::Armed(callback) => {
                drop(state);
                contain(callback);
                self.returned.set();
            }
            spent => *state = spent,
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(interrupt) = &self.interrupt {
            interrupt.event().unwatch(&mut self.watch);
        }
        let state = mem::replace(&mut *self.callback.state.lock(), State::Disarmed);
        match state {
            State::CalledOn(caller) if caller != thread::current().id() => {
                self.callback.returned.wait()
            }
            other => dispose(other),
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

/// The current task has been asked to stop. Clean up and return, or pass it up with `?`.
///
/// ```
/// use shiftwork::{ThreadPool, interrupt};
/// use std::time::Duration;
///
/// let pool = ThreadPool::single();
/// let limited = pool.task().time_limit(Duration::from_millis(1));
/// let interrupted = limited.submit(|| interrupt::sleep(Duration::MAX))?.join()?.unwrap_err();
/// assert_eq!(std::io::Error::from(interrupted).kind(), std::io::ErrorKind::Other);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the task was interrupted")
    }
}

impl Error for Interrupted {}

/// The kind is `Other`, because std's I/O loops would retry `ErrorKind::Interrupted` for ever.
impl From<Interrupted> for io::Error {
    fn from(interrupted: Interrupted) -> Self {
        Self::other(interrupted)
    }
}
