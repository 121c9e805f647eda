//! std's mutex, without poisoning and with manners under contention.

use std::cell::Cell;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use super::spin::pause;
use super::sync::{MODELLED, MutexGuard, RawMutex, per_thread};

/// Two collisions this close together mean that another thread is in a tight loop on the lock.
const CROWDED: Duration = Duration::from_micros(3);

per_thread! {
    static LAST_COLLISION: Cell<Option<Instant>> = Cell::new(None);
}

/// No user code runs under it, so no panic can tear its contents.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(RawMutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(RawMutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks a mutex that is held often but briefly, so that sleeping would cost more than waiting.
    #[inline]
    pub fn lock_brief(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.back_off())
    }

    /// [`lock_brief`](Self::lock_brief), for a caller that may be in a tight loop itself.
    ///
    /// Two such loops on one lock are slower than one, since they move its cache line on every
    /// round. So the loser offers its core to a thread with something better to do.
    #[inline]
    pub fn lock_looping(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.give_way())
    }

    #[inline]
    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        if MODELLED { Some(self.lock()) } else { self.0.try_lock().ok() }
    }

    #[cold]
    fn give_way(&self) -> MutexGuard<'_, T> {
        if LAST_COLLISION.with(Cell::get).is_some_and(|last| last.elapsed() < CROWDED) {
            std::thread::yield_now();
        }
        let guard = self.back_off();
        LAST_COLLISION.with(|last| last.set(Some(Instant::now())));
        guard
    }

    #[cold]
    fn back_off(&self) -> MutexGuard<'_, T> {
        let retry = |pauses| {
            pause(pauses);
            self.try_lock()
        };
        [2, 8, 32, 128, 256].into_iter().find_map(retry).unwrap_or_else(|| self.lock())
    }
}
