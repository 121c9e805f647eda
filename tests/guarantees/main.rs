//! The guarantees, through the public interface alone.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod cancelling;
mod closing;
mod interface;
mod overflow;
mod panics;
mod settings;
mod spawning;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use shiftwork::ErrorKind::*;
use shiftwork::*;
use support::*;
