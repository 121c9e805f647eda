//! Containers for waiting tasks. They know nothing of threads or tasks.

mod chunk;
mod fifo;
mod heap;
mod ranked;

pub(crate) use chunk::Chunk;
pub(crate) use heap::{Heap, Indexed};
pub(crate) use ranked::{Position, RankedQueue};
