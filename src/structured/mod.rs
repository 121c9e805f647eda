//! Groups of tasks, and per-thread state. All of it rests on the pool's own admission and handles.

mod batch;
mod in_order;
mod map;
mod pipeline;
mod scope;
mod task_set;
mod worker_local;

pub use batch::{InvokeAnyError, InvokeFailure};
pub use map::Map;
pub use pipeline::{Pipeline, Stages};
pub use scope::{Scope, ScopedHandle, ScopedTaskBuilder};
pub use task_set::TaskSet;
pub use worker_local::WorkerLocal;
