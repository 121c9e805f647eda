//! Decisions, as pure functions: no threads, no locks and no clock reads.

pub(crate) mod admission;
pub(crate) mod cadence;
pub(crate) mod dispatch;
pub(crate) mod flood;
pub(crate) mod plan;
pub(crate) mod retirement;
mod shares;
pub(crate) mod shedding;
pub(crate) mod sizing;
pub(crate) mod window;
