//! A value for each thread that uses it.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use crate::context::locals::{self, Owner};

/// One value for each thread, such as a connection or a buffer. `T` need not be `Send`.
/// `E` is the error of an initialiser that [can fail](Self::try_new).
///
/// A value is made on its thread at first use, and dropped on that thread: on a worker, after
/// `on_thread_stop` and before the pool terminates. Clones share their values. Once every clone is
/// gone, a worker drops its value before its next task. Another thread does when it exits, or next makes a value.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let buffer = shiftwork::WorkerLocal::new(|| String::with_capacity(4096));
/// let lengths = pool.map(["a", "bc"], move |word| buffer.with(|buffer| {
///     buffer.replace_range(.., word);
///     buffer.len()
/// }));
/// assert_eq!(lengths.sum::<Result<usize, _>>()?, 3);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct WorkerLocal<T, E = Infallible> {
    init: Arc<dyn Fn() -> Result<T, E> + Send + Sync>,
    owner: Arc<Owner>,
}

impl<T: 'static> WorkerLocal<T> {
    /// `init` makes each thread's value. If that can fail, use [`try_new`](Self::try_new).
    pub fn new(init: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self::try_new(move || Ok(init()))
    }

    /// Lends this thread's value to `action`.
    ///
    /// If `action` panics, the value is dropped, and the next use makes a new one. A use nested in
    /// another on the same thread gets a value of its own. A second connection may wait for the first
    /// one's locks, so pass the value down.
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let Ok(result) = self.try_with(action);
        result
    }
}

impl<T: 'static, E> WorkerLocal<T, E> {
    /// [`new`](WorkerLocal::new), for an `init` that can fail.
    ///
    /// ```
    /// let manifest = shiftwork::WorkerLocal::try_new(|| std::fs::File::open("Cargo.toml"));
    /// assert!(manifest.try_with(|file| file.metadata())??.is_file());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn try_new(init: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Self {
        Self { init: Arc::new(init), owner: Arc::new(Owner::new()) }
    }

    /// [`with`](WorkerLocal::with), for an `init` that can fail.
    ///
    /// # Errors
    ///
    /// What `init` returned. That is not kept, so to try again, call again.
    pub fn try_with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Result<R, E> {
        let (kept, generation) = locals::take(&self.owner);
        let mut value = match kept {
            Some(value) => value,
            None => {
                locals::sweep();
                Box::new((self.init)()?)
            }
        };
        let result = action(value.downcast_mut().expect("an owner stores one type"));
        locals::put(&self.owner, value, generation);
        Ok(result)
    }

    /// Drops this thread's value, such as a broken connection, so that the next use makes a new one.
    /// A value that is lent to an action is dropped when that returns.
    pub fn discard(&self) {
        locals::discard(&self.owner);
    }
}

impl<T, E> Clone for WorkerLocal<T, E> {
    fn clone(&self) -> Self {
        Self { init: self.init.clone(), owner: self.owner.clone() }
    }
}

impl<T, E> fmt::Debug for WorkerLocal<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
