//! A value for each thread that uses it.

use std::fmt;
use std::sync::Arc;

use crate::base::locals::{self, Owner};

/// One value for each thread, such as a connection or a buffer. `T` need not be `Send`.
///
/// A value is made on its thread at first use, and dropped on that thread: on a worker, after
/// `on_thread_stop` and before the pool terminates. Clones share their values. Once every clone is
/// gone, a thread drops its value when it exits or next makes one for another `WorkerLocal`.
///
/// ```
/// use shiftwork::{ThreadPool, WorkerLocal};
///
/// let pool = ThreadPool::fixed(2);
/// let buffer = WorkerLocal::new(|| String::with_capacity(4096));
/// let lengths = pool.map(["a", "bc"], move |word| {
///     buffer.with(|buffer| {
///         buffer.replace_range(.., word);
///         buffer.len()
///     })
/// });
/// assert_eq!(lengths.sum::<Result<usize, _>>()?, 3);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
pub struct WorkerLocal<T> {
    init: Arc<dyn Fn() -> T + Send + Sync>,
    owner: Arc<Owner>,
}

impl<T: 'static> WorkerLocal<T> {
    /// `init` makes each thread's value. If that can fail, start from `None` and fill it in `with`.
    pub fn new(init: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self { init: Arc::new(init), owner: Arc::new(Owner::new()) }
    }

    /// Lends this thread's value to `action`.
    ///
    /// If `action` panics, the value is dropped, and the next use makes a new one. A use nested in
    /// another on the same thread gets a value of its own.
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let mut value = locals::take(&self.owner).unwrap_or_else(|| {
            locals::sweep();
            Box::new((self.init)())
        });
        let result = action(value.downcast_mut().expect("an owner stores one type"));
        locals::put(&self.owner, value);
        result
    }
}

impl<T> Clone for WorkerLocal<T> {
    fn clone(&self) -> Self {
        Self { init: self.init.clone(), owner: self.owner.clone() }
    }
}

impl<T> fmt::Debug for WorkerLocal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
