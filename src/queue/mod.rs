//! Containers for waiting tasks. They know nothing of threads or pools.

mod fifo;
mod heap;
mod ranked;
mod spares;
mod watchlist;

pub(crate) use fifo::{Limit, Segment};
pub(crate) use heap::{Heap, Indexed};
pub(crate) use ranked::{Position, RankedQueue};
pub(crate) use spares::Spares;
pub(crate) use watchlist::Watchlist;
