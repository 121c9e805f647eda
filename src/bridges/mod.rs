//! What the engine does for `tracing` and `tokio`. Without those features, nothing.

pub(crate) mod runtime;
pub(crate) mod span;
pub(crate) mod trace;
