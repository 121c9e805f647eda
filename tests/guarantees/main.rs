//! The guarantees, through the public interface alone.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod asynchronous;
mod batches;
mod cancelling;
mod closing;
mod conveniences;
mod follow_up;
mod interface;
mod lanes;
mod mapping;
mod nesting;
mod overflow;
mod panics;
mod pipelines;
mod scopes;
mod settings;
mod slow_callbacks;
mod spawning;
mod worker_local;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use shiftwork::ErrorKind::*;
use shiftwork::*;
use support::*;
