//! A lane's settings, and the rules that they must obey.

use std::time::Duration;

use super::Overflow;
use super::error::{ConfigError, Fault};

/// A lane's limits and policies.
///
/// Read them with [`config`](crate::Lane::config), change them with
/// [`reconfigure`](crate::Lane::reconfigure), or make a lane from them with
/// [`LaneBuilder::config`](crate::LaneBuilder::config).
///
/// ```
/// use shiftwork::{LaneConfig, ThreadPool};
///
/// let mut config = LaneConfig::default();
/// config.max_active = Some(2);
/// let pool = ThreadPool::fixed(8);
/// let compaction = pool.lane("compaction").config(config.clone()).build()?;
/// assert_eq!(compaction.config(), config);
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneConfig {
    /// The lane's part of the workers' time, while others want it too. Default: 1, as the pool's own lane has.
    pub weight: u32,
    /// The most of its tasks that run at once. Default: `None`, no limit.
    pub max_active: Option<usize>,
    /// Threads that other lanes must leave for it. Default: 0.
    pub reserved_threads: usize,
    /// The most of its tasks that may be queued; `usize::MAX` for no limit. Default: `None`, the pool's, or twice that with keys.
    pub queue_capacity: Option<usize>,
    /// What `execute` and `submit` do when it is full. Default: `None`, the pool's.
    pub overflow: Option<Overflow>,
    /// As [`Builder::shed_delay`](crate::Builder::shed_delay); `Duration::MAX` sheds nothing. Default: `None`, the pool's.
    pub shed_delay: Option<Duration>,
    /// The most tasks of one key that run at once. Default: `None`, no limit.
    pub max_active_per_key: Option<usize>,
    /// The most tasks of one key that may be queued. Default: `None`, no limit.
    pub queue_capacity_per_key: Option<usize>,
    /// Threads that keys which are not quiet must leave for those that are. Default: 0.
    pub spare_threads: usize,
}

impl Default for LaneConfig {
    fn default() -> Self {
        Self {
            weight: 1,
            max_active: None,
            reserved_threads: 0,
            queue_capacity: None,
            overflow: None,
            shed_delay: None,
            max_active_per_key: None,
            queue_capacity_per_key: None,
            spare_threads: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LaneKind {
    Plain,
    Keyed,
    /// It owns so many resources.
    Owning(usize),
}

impl LaneKind {
    /// The most slots that such a lane can have.
    pub fn most_slots(self) -> usize {
        if let Self::Owning(resources) = self { resources } else { usize::MAX }
    }
}

impl LaneConfig {
    /// `others` is what the pool's other lanes reserve of its `max` threads.
    pub(crate) fn validate(
        &self,
        kind: LaneKind,
        others: usize,
        max: usize,
    ) -> Result<(), ConfigError> {
        let (reserved, total) =
            (self.reserved_threads, self.reserved_threads.saturating_add(others));
        let per_key = [
            self.max_active_per_key.map(|_| "max_active_per_key"),
            self.queue_capacity_per_key.map(|_| "queue_capacity_per_key"),
            (self.spare_threads > 0).then_some("spare_threads"),
        ];
        let needs_keys = per_key.into_iter().flatten().find(|_| kind != LaneKind::Keyed);
        let spare = self.spare_threads;
        let all_spare =
            |field, limit| (spare >= limit).then_some(Fault::AllSpare { spare, field, limit });
        let resources = kind.most_slots();
        let faults = [
            (resources == 0).then_some(Fault::NoResources),
            (self.max_active.filter(|&limit| limit > resources))
                .map(|limit| Fault::LimitAboveResources { limit, resources }),
            (self.weight == 0).then_some(Fault::NoWeight),
            (self.max_active == Some(0)).then_some(Fault::NoSlots { field: "max_active" }),
            needs_keys.map(|field| Fault::NoKeys { field }),
            (self.max_active_per_key == Some(0))
                .then_some(Fault::NoSlots { field: "max_active_per_key" }),
            Some(self.max_active.unwrap_or(resources))
                .filter(|&limit| reserved > limit)
                .map(|limit| Fault::ReserveAboveLimit { reserved, limit }),
            (total >= max).then_some(Fault::AllReserved { reserved: total, max }),
            self.max_active.and_then(|limit| all_spare("max_active", limit)),
            all_spare("max_threads", max),
        ];
        faults.into_iter().flatten().next().map_or(Ok(()), |fault| Err(fault.into()))
    }
}
