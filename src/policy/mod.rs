//! Decisions, as pure functions: no threads, no locks and no clock reads.

pub(crate) mod cadence;

pub(crate) mod growth;
pub(crate) mod ledger;
pub(crate) mod plan;
pub(crate) mod quiet;

pub(crate) mod shares;
pub(crate) mod shedding;
pub(crate) mod sizing;
pub(crate) mod window;
