//! The settings of pools and lanes, and the rules that they must obey.

mod error;
mod key;
mod lane;
mod pool;

pub(crate) use error::Fault;
pub use error::{ConfigError, ConfigErrorKind};
pub use key::KeyConfig;
pub use lane::LaneConfig;
pub(crate) use lane::LaneKind;
pub use pool::{Config, ConfigWarning, Growth, Overflow, WakeOrder};
