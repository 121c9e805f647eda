//! Ties to other crates, each behind a feature of its name. `tracing` reaches deeper, and is in `base`.

#[cfg(feature = "metrics")]
mod metrics;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "tower")]
pub(crate) mod tower;
