//! Ties to other crates, each behind a feature of its name. `tracing` and `tokio` reach deeper, and are also in `base`.

#[cfg(feature = "futures")]
pub(crate) mod futures;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "tokio")]
mod tokio;
#[cfg(feature = "tower")]
pub(crate) mod tower;
