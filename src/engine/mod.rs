//! The lock and the threads.
//!
//! All of a pool's state is behind one lock, in [`core`]. Letting go of it restores every
//! invariant, and then does what the change called for, user code included. Each other file is one
//! thing that a thread does with that lock.

pub(crate) mod cancel;
pub(crate) mod core;
mod cpu_meter;
pub(crate) mod current;
pub(crate) mod dependants;
pub(crate) mod dump;
mod helpers;
mod home;
pub(crate) mod hooks;
pub(crate) mod join;
pub(crate) mod keys;
pub(crate) mod lanes;
pub(crate) mod outlook;
pub(crate) mod overflow;
pub(crate) mod permits;
mod reaper;
pub(crate) mod report;

mod run;
pub(crate) mod schedule;
pub(crate) mod settings;
pub(crate) mod shutdown;
pub(crate) mod spawn;
pub(crate) mod submit;

mod timer_thread;
pub(crate) mod whole;
mod worker;
