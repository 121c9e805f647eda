//! std's mutex without poisoning, and a spin lock for one that is hardly ever contended.

use std::sync::PoisonError;

use super::{MODELLED, MutexGuard, RawMutex};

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
    pub fn lock_briefly(&self) -> MutexGuard<'_, T> {
        if MODELLED {
            return self.lock();
        }
        let attempt = || self.0.try_lock().ok();
        attempt().or_else(|| with_back_off(attempt)).unwrap_or_else(|| self.lock())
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
                    None => std::thread::yield_now(),
                }
            }
        })
    }
}

/// Tries for some microseconds, ever less often.
#[cold]
fn with_back_off<T>(attempt: impl Fn() -> Option<T>) -> Option<T> {
    [1, 2, 4, 8, 16, 32, 64, 128].into_iter().find_map(|pauses| {
        (0..pauses).for_each(|_| std::hint::spin_loop());
        attempt()
    })
}
