//! Everything behind a pool's lock, in parts that each own their state.
//!
//! Nothing here starts a thread, blocks, or runs user code. What has to happen outside the lock is
//! listed as [`effects`].

pub(crate) mod backlog;
pub(crate) mod dependants;
pub(crate) mod effects;
mod flow;
pub(crate) mod head;
#[cfg(debug_assertions)]
pub(crate) mod invariants;
pub(crate) mod lane;
pub(crate) mod lanes;
pub(crate) mod lending;
pub(crate) mod lifecycle;
pub(crate) mod pool;
pub(crate) mod release;
pub(crate) mod set_aside;
pub(crate) mod sizing;
#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
pub(crate) mod staged;
pub(crate) mod stats;
pub(crate) mod stuck;
#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests;
pub(crate) mod timers;
pub(crate) mod timings;
pub(crate) mod waiters;
pub(crate) mod workers;
