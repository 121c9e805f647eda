//! The optional features.

#[path = "../support/mod.rs"]
mod support;

mod async_code;
mod config_files;
mod lane_files;
mod publishing;
mod runtimes;
mod service;
#[cfg(feature = "test-util")]
mod shed_clones;
mod spans;

use std::time::Duration;

use shiftwork::*;
use support::*;

/// A name that tries to end its line, its quotes and the terminal's patience.
const HOSTILE: &str = "a\0b\"\\\nforged 1\x1b[2J";
