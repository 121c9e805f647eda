//! The ways to get a pool.

use super::builder::Builder;
use super::owner::ThreadPool;
use crate::settings::Growth;

impl ThreadPool {
    /// Starts from the defaults: a thread for each core, and an unbounded queue.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// `threads` threads that never retire, and an unbounded queue.
    ///
    /// # Panics
    ///
    /// If `threads` is 0.
    #[track_caller]
    pub fn fixed(threads: usize) -> Self {
        Self::preset(Self::builder().threads(threads))
    }

    /// One thread and an unbounded queue, so tasks of one priority start in the order of submission.
    ///
    /// The exception is a task that waits for another on this pool, as `join` does: it runs that one
    /// inside itself, ahead of the queue. If A submits B and C and joins C, then C runs before B,
    /// and before A ends.
    pub fn single() -> Self {
        Self::fixed(1)
    }

    /// No queue and no limit: a new thread whenever none is idle. Each retires after 60 idle seconds.
    pub fn cached() -> Self {
        Self::preset(Self::builder().core_threads(0).max_threads(usize::MAX).queue_capacity(0))
    }

    /// A new thread whenever none is idle, up to `max`, and then an unbounded queue.
    /// Each thread retires after 60 idle seconds.
    ///
    /// # Panics
    ///
    /// If `max` is 0.
    #[track_caller]
    pub fn elastic(max: usize) -> Self {
        Self::preset(Self::builder().growth(Growth::ThreadsFirst).max_threads(max))
    }

    #[track_caller]
    fn preset(builder: Builder) -> Self {
        match builder.build() {
            Ok(pool) => pool,
            Err(error) => panic!("{error}"),
        }
    }
}
