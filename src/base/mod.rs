//! What every other layer stands on: settings, errors, time and ways to wait.

pub(crate) mod cascade;
pub(crate) mod clock;
pub(crate) mod config;
pub(crate) mod config_error;
pub(crate) mod contain;
pub(crate) mod context;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod cycles;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod flow;
#[cfg(any(test, feature = "test-util"))]
pub(crate) mod hands;
pub(crate) mod lane_config;
pub(crate) mod lateness;
pub(crate) mod locals;
pub(crate) mod lock;
pub(crate) mod parker;
pub(crate) mod runtime;
pub(crate) mod span;
pub(crate) mod spin;
pub(crate) mod stack;
pub(crate) mod sync;
pub(crate) mod system;
pub(crate) mod table;
pub(crate) mod tempo;
pub(crate) mod text;
mod time;
pub(crate) mod token;
pub(crate) mod trace;
pub(crate) mod yielding;
