//! std's mutex, without poisoning and with manners under contention.

use std::cell::Cell;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use super::sync::{MODELLED, MutexGuard, RawMutex, per_thread};
use super::{spin, yielding};

/// Two collisions this close together mean that another thread is in a tight loop on the lock.
const CROWDED: Duration = Duration::from_micros(3);

/// So many of those in a row, and the loser stays away.
const LOSSES: u32 = 2;
/// For how long. It sleeps, so that a winner which has lost its core gets this one.
const TURN: Duration = Duration::from_micros(20);

per_thread! {
    static COLLISIONS: Cell<(Option<Instant>, u32)> = Cell::new((None, 0));
}

/// To be called when this thread waits for another. It is then in no tight loop, however soon it is back.
#[inline]
pub(crate) fn forget_collisions() {
    _ = COLLISIONS.try_with(Cell::take);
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

    #[inline(always)]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        if MODELLED { Some(self.lock()) } else { self.0.try_lock().ok() }
    }

    /// Locks a mutex that is held often but briefly, so that sleeping would cost more than waiting.
    #[inline]
    pub fn lock_briefly(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.retry())
    }

    /// Locks for a caller that may be in a tight loop.
    #[inline(always)]
    pub fn lock_hot(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_in_turn())
    }

    /// Locks after a failed try, for a caller that may be in a tight loop.
    ///
    /// Two such loops on one lock are several times slower than one, since they move its cache
    /// lines on every round. So they take turns: the loser stays away while the winner does many.
    #[cold]
    pub fn lock_in_turn(&self) -> MutexGuard<'_, T> {
        self.lock_after_turn(|| std::thread::sleep(TURN))
    }

    /// `lock_hot` for a task graph, whose threads need each other sooner than a sleep would end.
    pub fn lock_hot_awake(&self) -> MutexGuard<'_, T> {
        self.try_lock().unwrap_or_else(|| {
            self.lock_after_turn(|| {
                if !yielding::try_for(TURN) {
                    std::thread::sleep(TURN);
                }
            })
        })
    }

    fn lock_after_turn(&self, stay_away: fn()) -> MutexGuard<'_, T> {
        let (last, run) = COLLISIONS.with(Cell::get);
        let run = if last.is_some_and(|last| last.elapsed() < CROWDED) { run + 1 } else { 0 };
        if run >= LOSSES {
            stay_away();
        }
        let guard = self.retry();
        COLLISIONS.with(|last| last.set((Some(Instant::now()), run)));
        guard
    }

    #[cold]
    fn retry(&self) -> MutexGuard<'_, T> {
        with_back_off(|| self.try_lock()).unwrap_or_else(|| self.lock())
    }
}

/// A mutex that one thread takes for every item, and others seldom. Since nobody sleeps on it,
/// letting go is a plain store, which halves its cost.
#[cfg(not(all(test, any(shiftwork_loom, shiftwork_shuttle))))]
pub(crate) struct OwnersMutex<T>(::spin::mutex::SpinMutex<T>);

#[cfg(all(test, any(shiftwork_loom, shiftwork_shuttle)))]
pub(crate) type OwnersMutex<T> = Mutex<T>;

#[cfg(not(all(test, any(shiftwork_loom, shiftwork_shuttle))))]
impl<T> OwnersMutex<T> {
    pub fn new(value: T) -> Self {
        Self(::spin::mutex::SpinMutex::new(value))
    }

    #[inline(always)]
    pub fn lock(&self) -> impl std::ops::DerefMut<Target = T> {
        self.0.try_lock().unwrap_or_else(|| {
            loop {
                match with_back_off(|| self.0.try_lock()) {
                    Some(guard) => return guard,
                    // The holder has lost its core, perhaps to this thread.
                    None => std::thread::sleep(TURN),
                }
            }
        })
    }
}

/// Tries for some microseconds, ever less often.
#[cold]
fn with_back_off<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    [1, 2, 4, 8, 16, 32, 64, 128].into_iter().find_map(|pauses| {
        spin::pause(pauses);
        attempt()
    })
}
