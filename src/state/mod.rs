//! Everything behind a pool's lock: parts that each own their state, and the [`moves`] between them.
//!
//! Nothing here starts a thread, blocks, or runs user code. What has to happen outside the lock is
//! listed as [`effects`].

pub(crate) mod dependants;
pub(crate) mod effects;
pub(crate) mod invariants;
pub(crate) mod lanes;
pub(crate) mod lifecycle;
pub(crate) mod moves;
pub(crate) mod offers;
pub(crate) mod pool;
pub(crate) mod running;
mod set_aside;
pub(crate) mod sizing;
pub(crate) mod stats;
pub(crate) mod stuck;
pub(crate) mod timers;
pub(crate) mod timings;
pub(crate) mod workers;
