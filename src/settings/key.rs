//! One key's settings.

use super::error::{ConfigError, Fault};

/// One key's weight and limits. Change them with [`configure_key`](crate::KeyedLane::configure_key).
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(8);
/// let tenants = pool.lane("tenants").build_keyed::<String>()?;
/// tenants.configure_key("acme".into(), |key| key.weight = 4)?;
/// assert!(tenants.configure_key("acme".into(), |key| key.weight = 0).is_err());
/// tenants.configure_key("acme".into(), |key| *key = shiftwork::KeyConfig::default())?;
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyConfig {
    /// The key's part of its lane's time, while other keys want it too. Default: 1.
    pub weight: u32,
    /// The most of its tasks that run at once; 1 makes a sequence. Default: `None`, the lane's `max_active_per_key`.
    pub max_active: Option<usize>,
    /// The most of its tasks that may be queued. Default: `None`, the lane's `queue_capacity_per_key`.
    pub queue_capacity: Option<usize>,
}

impl Default for KeyConfig {
    fn default() -> Self {
        Self { weight: 1, max_active: None, queue_capacity: None }
    }
}

impl KeyConfig {
    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        match self {
            Self { weight: 0, .. } => Err(Fault::NoWeight.into()),
            Self { max_active: Some(0), .. } => Err(Fault::NoSlots { field: "max_active" }.into()),
            _ => Ok(()),
        }
    }
}
