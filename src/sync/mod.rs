//! The one source of locks, atomics and threads, so that a model checker can stand in for std.

mod lock;
mod parker;
pub(crate) mod spin;

#[cfg(all(test, shiftwork_loom))]
use loom as provider;
#[cfg(all(test, shiftwork_shuttle))]
use shuttle as provider;
#[cfg(not(all(test, any(shiftwork_loom, shiftwork_shuttle))))]
use std as provider;

pub(crate) use provider::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize, Ordering,
};
pub(crate) use provider::sync::{Condvar, Mutex as RawMutex, MutexGuard};
pub(crate) use provider::{thread, thread_local as provided_thread_local};

pub(crate) use lock::{Mutex, OwnersMutex};
pub(crate) use parker::Parker;

#[cfg(all(test, shiftwork_loom))]
pub(crate) use loom::cell::UnsafeCell;

/// std's, with the interface of loom's, which checks each access.
#[cfg(not(all(test, shiftwork_loom)))]
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(all(test, shiftwork_loom)))]
impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Whether a model checker schedules the threads. Spinning would only multiply its search.
pub(crate) const MODELLED: bool = cfg!(all(test, any(shiftwork_loom, shiftwork_shuttle)));

/// How many threads can run at once. Asking the system would dominate a model's running time.
pub(crate) fn cores() -> usize {
    if MODELLED { 2 } else { std::thread::available_parallelism().map_or(1, usize::from) }
}

/// `thread_local!` with a constant initialiser, which loom's macro cannot parse.
macro_rules! per_thread {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $init:expr;)*) => {$(
        #[cfg(all(test, shiftwork_loom))]
        $crate::sync::provided_thread_local!($(#[$doc])* static $name: $type = $init);
        #[cfg(not(all(test, shiftwork_loom)))]
        $crate::sync::provided_thread_local!($(#[$doc])* static $name: $type = const { $init });
    )*};
}
pub(crate) use per_thread;
