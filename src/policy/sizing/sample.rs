//! What the controller is told.

use std::time::Instant;

use super::ceiling::CpuUse;

/// What the pool looks like at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub at: Instant,
    /// Tasks that have ever ended.
    pub finished: u64,
    pub busy: usize,
    /// Whether work is waiting for a thread, or has just been turned away.
    pub pressed: bool,
    pub cpu: Option<CpuUse>,
}
