#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod adapters;
mod base;
mod engine;
mod policy;
mod pool;
mod queue;
mod structured;
mod task;
mod timed;

#[cfg(test)]
extern crate self as shiftwork;
#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
#[path = "../tests/support/mod.rs"]
mod support;
#[cfg(test)]
mod tests;

#[cfg(feature = "tower")]
pub use adapters::tower::{BlockingService, ResponseFuture};
pub use base::config::{Config, ConfigError, Growth, Overflow, WakeOrder};
pub use base::error::{ErrorKind, Rejected, TaskError};
pub use engine::RunState;
pub use engine::dump::{Activity, Dump, TaskDump, WorkerDump};
pub use engine::hooks::{Panic, TaskInfo, TaskReport};
pub use engine::stats::Stats;
pub use engine::timings::{Durations, Timings};
pub use policy::cadence::MissedRuns;
pub use pool::{
    Builder, CloseTimeout, Permit, PoolHandle, Reserve, Run, TaskBuilder, Terminated, ThreadPool,
};
pub use structured::{
    Failure, InvokeError, Map, Scope, ScopedHandle, ScopedTaskBuilder, TaskSet, WorkerLocal,
};
pub use task::handle::{Cancel, Canceller, TaskHandle};
pub use task::interrupt;
pub use task::job::Job;
pub use timed::{AfterPanic, Periodic, PeriodicHandle, SeriesEnd};
