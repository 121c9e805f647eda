//! A thread pool for blocking work, with exact bounds, fair shares, cancellation and a clean shutdown.
//!
//! Most programs need only these:
//!
//! - [`ThreadPool`] owns the threads. It derefs to [`PoolHandle`], which has most of the calls.
//! - [`KeyedLane`] gives each tenant its own queue and a fair share, or keeps order for each key.
//! - [`ResourceLane`] owns connections, and gives each running task one to itself.
//! - [`TaskHandle`] gives a task's result, or a [`TaskError`] that says why there is none.
//! - [`Executor`] is what a library takes. It can submit work, and cannot stop the pool.
//!
//! ```
//! #[tokio::main] // or any other runtime, or none
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let pool = shiftwork::ThreadPool::builder().threads(4).queue_capacity(256).build()?;
//!     let tenants = pool.lane("tenants").build_keyed::<String>()?;
//!
//!     // A tenant that floods the pool is refused, and the others are still served.
//!     let metadata = tenants.key("acme".to_owned()).try_run(|| std::fs::metadata(".")).await??;
//!     assert!(metadata.is_dir());
//!     Ok(()) // dropping the pool finishes accepted work
//! }
//! ```
//!
//! The first `?` after the `await` is the pool's error, and the second is the task's own.
//! From a plain thread, write `try_submit(f)?.join()` in place of `try_run(f).await`.
//!
//! | To | Use |
//! |---|---|
//! | Make a pool | [`ThreadPool::fixed`], [`ThreadPool::elastic`], [`Builder`] |
//! | Run a task | [`execute`](PoolHandle::execute), or [`submit`](PoolHandle::submit) for a [`TaskHandle`] |
//! | Run one from async code | [`run`](PoolHandle::run), [`try_run`](PoolHandle::try_run), [`reserve`](PoolHandle::reserve) |
//! | Give it a name, priority or deadline | [`task`](PoolHandle::task) |
//! | Run many | [`map`](PoolHandle::map), [`invoke_all`](PoolHandle::invoke_all), [`invoke_any`](PoolHandle::invoke_any), [`TaskSet`] |
//! | Read, transform and write in order | [`pipeline`](PoolHandle::pipeline) |
//! | Borrow from the stack | [`scope`](PoolHandle::scope) |
//! | Run later, or repeatedly | [`schedule`](PoolHandle::schedule), [`fixed_rate`](PoolHandle::fixed_rate), [`fixed_delay`](PoolHandle::fixed_delay), [`repeat`](PoolHandle::repeat) |
//! | Run a task after others | [`after`](PoolHandle::after), [`then_submit`](TaskHandle::then_submit), [`shared`](TaskHandle::shared) |
//! | Share a pool fairly, or keep order for each key | [`lane`](PoolHandle::lane), [`Lane`], [`KeyedLane`] |
//! | Give each task a connection, or other state | [`build_with`](LaneBuilder::build_with), [`ResourceLane`] |
//! | Let a library run tasks | [`Executor`] |
//! | Keep a value on each thread | [`WorkerLocal`] |
//! | Cancel | [`TaskHandle::cancel`], [`CancelToken`], [`interrupt`] |
//! | Survive overload | [`Overflow`], [`Builder::shed_delay`], [`Growth::Adaptive`] |
//! | Look inside, or retune | [`stats`](PoolHandle::stats), [`dump`](PoolHandle::dump), [`reconfigure`](PoolHandle::reconfigure) |
//! | Stop | [`close`](ThreadPool::close), [`close_within`](ThreadPool::close_within), [`wind_down`](PoolHandle::wind_down), [`shutdown`](PoolHandle::shutdown), [`shutdown_now`](PoolHandle::shutdown_now) |
//!
//! # Features
//!
//! All are off by default.
//!
//! - `tokio`: `Builder::tokio_context` and `Builder::hold_paused_time`. `run`, `try_run`, `reserve` and a [`TaskSet`] spend tokio's cooperative budget
//!   in every pool, so a loop of calls that never have to wait still yields.
//! - `futures`: `TaskSet::into_stream`.
//! - `test-util`: `testing::ManualClock`, a clock that tests move by hand. To turn it on for tests alone, name the crate
//!   again under `[dev-dependencies]`.
//! - `tracing`: a task runs inside its submitter's span, and rejections, panics, failed spawns and resizes are events.
//! - `metrics`: `PoolHandle::publish_metrics` and `Builder::publish_timings`.
//! - `tower`: `PoolHandle::service`, a blocking function as a service with the pool's back-pressure.
//! - `serde`: [`Config`] and [`LaneConfig`] read and write as TOML, JSON or YAML.
//!
//! The events of `tracing` have the target `shiftwork` and the field `pool`:
//!
//! | Level | Messages |
//! |---|---|
//! | error | `task panicked` |
//! | warn | `task rejected`, `thread failed to start`, `a setting has no effect` |
//! | info | `pool reconfigured` |
//! | debug | `pool resized itself` |
//!
//! # The manual
//!
//! The manual is in the `docs` folder of the source, and starts with `guide.md`.

#![cfg_attr(docsrs, feature(doc_cfg))]

mod bridges;
mod calls;
mod context;
mod engine;
mod error;
mod event;
mod follow_up;
#[cfg(doctest)]
mod manual;
mod policy;
mod pool;
mod queue;
mod roster;
mod settings;
mod state;
mod structured;
mod sync;
mod table;
mod task;
mod text;
mod time;
mod timed;

/// Tools for testing programs that use a pool.
#[cfg(any(test, feature = "test-util"))]
#[cfg_attr(docsrs, doc(cfg(feature = "test-util")))]
pub mod testing {
    pub use crate::pool::manual_clock::ManualClock;
}

// Last, so that the docs list their methods last.
mod adapters;

#[cfg(test)]
extern crate self as shiftwork;
#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
#[path = "../tests/support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;

#[cfg(feature = "futures")]
pub use adapters::futures::TaskStream;
#[cfg(feature = "tower")]
pub use adapters::tower::{BlockingService, ResponseFuture};
pub use engine::hooks::{Panic, TaskInfo, TaskReport};
pub use engine::report::{Activity, Dump, LaneDump, TaskDump, WorkerDump};
pub use error::{ErrorKind, Rejected, TaskError};
pub use follow_up::{After, Inputs, SharedHandle};
pub use policy::cadence::MissedRuns;
pub use pool::{
    Builder, CloseTimeout, Executor, Idle, KeyedLane, Lane, LaneBuilder, Permit, PoolHandle,
    Reserve, ResourceLane, ResourceTaskBuilder, Run, TaskBuilder, Terminated, ThreadPool,
    WeakPoolHandle,
};
pub use settings::{
    Config, ConfigError, ConfigErrorKind, ConfigWarning, Growth, KeyConfig, LaneConfig, Overflow,
    WakeOrder,
};
pub use state::lifecycle::RunState;
pub use state::stats::{KeyStats, LaneStats, Stats};
pub use state::timings::{Durations, Timings};
pub use structured::{
    InvokeAnyError, InvokeFailure, Map, Pipeline, Scope, ScopedHandle, ScopedTaskBuilder, Stages,
    TaskSet, WorkerLocal,
};
pub use task::handle::{Canceller, TaskHandle};
pub use task::home::Cancel;
pub use task::interrupt;
pub use task::job::Job;
pub use task::token::CancelToken;
pub use timed::{AfterPanic, Periodic, PeriodicHandle, SeriesEnd};
