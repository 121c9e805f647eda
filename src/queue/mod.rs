//! Containers for waiting tasks. They know nothing of threads or tasks.

mod chunk;
mod fifo;
mod ranked;

pub(crate) use chunk::Chunk;
pub(crate) use ranked::{Position, RankedQueue};
