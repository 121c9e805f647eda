//! The tokio runtimes that async callers run on.

use tokio::runtime::{Builder, Runtime};

/// Where tokio's async tasks run.
#[derive(Clone, Copy)]
pub enum Scheduler {
    CurrentThread,
    MultiThread { threads: usize },
}

impl Scheduler {
    /// `workers` is the most threads that `spawn_blocking` may use.
    pub fn runtime(self, workers: usize) -> Runtime {
        match self {
            Self::CurrentThread => {
                Builder::new_current_thread().max_blocking_threads(workers).build()
            }
            Self::MultiThread { threads } => Builder::new_multi_thread()
                .worker_threads(threads)
                .max_blocking_threads(workers)
                .build(),
        }
        .unwrap()
    }
}
