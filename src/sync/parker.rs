//! Puts one thread to sleep until another wakes it.
//!
//! `std::thread::park` would share its token with users' tasks, and loom cannot model it beside locks.

use std::sync::{Arc, PoisonError};
use std::task::Wake;
use std::time::Duration;

use super::{AtomicU8, Condvar, Ordering, RawMutex};

const EMPTY: u8 = 0;
const PARKED: u8 = 1;
const NOTIFIED: u8 = 2;

/// A one-slot wake-up token. Only one thread parks on it.
#[derive(Debug, Default)]
pub(crate) struct Parker {
    state: AtomicU8,
    lock: RawMutex<()>,
    wakeup: Condvar,
}

impl Parker {
    pub fn is_notified(&self) -> bool {
        self.state.load(Ordering::Relaxed) == NOTIFIED
    }

    /// Sleeps until notified or timed out, and takes the token. May return early.
    pub fn park(&self, timeout: Option<Duration>) {
        self.await_token(timeout);
        self.take_token();
    }

    /// The first half of `park`.
    #[inline]
    pub fn await_token(&self, timeout: Option<Duration>) {
        if self.is_notified() {
            return;
        }
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        if self.state.compare_exchange(EMPTY, PARKED, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            match timeout {
                Some(timeout) => drop(self.wakeup.wait_timeout(guard, timeout)),
                None => drop(self.wakeup.wait(guard).unwrap_or_else(PoisonError::into_inner)),
            }
        }
    }

    #[inline]
    pub fn take_token(&self) {
        self.state.swap(EMPTY, Ordering::AcqRel);
    }

    /// Leaves the token. Makes a system call only if the thread really sleeps.
    pub fn unpark(&self) {
        if self.state.swap(NOTIFIED, Ordering::AcqRel) == PARKED {
            // The sleeper holds the lock from `PARKED` until it waits, so this cannot notify too early.
            drop(self.lock.lock());
            self.wakeup.notify_one();
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}
