//! Why the settings of a pool or a lane were refused.

use std::error::Error;
use std::fmt;

/// A pool's or a lane's settings were refused. The message names the fields and the cure.
///
/// ```
/// let builder = shiftwork::ThreadPool::builder().core_threads(8).max_threads(4);
/// let error = builder.build().unwrap_err();
/// assert!(error.to_string().ends_with("lower core_threads or raise max_threads"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(Fault);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NoThreads,
    CoreAboveMax { core: usize, max: usize },
    InstantCoreTimeout,
    UnreachableMax { core: usize, max: usize },
    NoWeight,
    NoSlots { field: &'static str },
    NoKeys { field: &'static str },
    ReserveAboveLimit { reserved: usize, limit: usize },
    AllReserved { reserved: usize, max: usize },
    AllSpare { spare: usize, field: &'static str, limit: usize },
    NoResources,
    LimitAboveResources { limit: usize, resources: usize },
}

/// Which rule the settings broke.
///
/// ```
/// use shiftwork::{ConfigErrorKind, ThreadPool};
///
/// let builder = || ThreadPool::builder().core_threads(2).max_threads(64);
/// assert_eq!(builder().build().unwrap_err().kind(), ConfigErrorKind::UnreachableMax);
/// assert!(builder().queue_capacity(256).build().is_ok());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConfigErrorKind {
    /// `max_threads` is 0. Set it to at least 1.
    NoThreads,
    /// `core_threads` exceeds `max_threads`. Lower the first, or raise the second.
    CoreAboveMax,
    /// `core_timeout` is on with a `keep_alive` of zero. Raise the keep-alive, or turn the timeout off.
    InstantCoreTimeout,
    /// With `QueueFirst` and an unbounded queue, no thread beyond the core would ever start. Set a
    /// `queue_capacity`, choose `ThreadsFirst`, or make core equal max.
    UnreachableMax,
    /// A lane's or a key's `weight` is 0. Set it to at least 1.
    NoWeight,
    /// A `max_active` or `max_active_per_key` is 0. Set it to at least 1, or [`pause`](crate::Lane::pause)
    /// the lane.
    NoSlots,
    /// A lane without keys has a setting for each key. Leave that out, or use
    /// [`build_keyed`](crate::LaneBuilder::build_keyed).
    NoKeys,
    /// A lane's `reserved_threads` exceeds its `max_active`. Lower the first, or raise the second.
    ReserveAboveLimit,
    /// The lanes' reserves leave no thread for other tasks. Lower them, or raise `max_threads` above their
    /// sum.
    AllReserved,
    /// A lane's `spare_threads` is not below its `max_active` and the pool's `max_threads`. Lower it, or
    /// raise the limit that the message names.
    AllSpare,
    /// `build_with` was given no resources. Give it at least one.
    NoResources,
    /// A lane's `max_active` exceeds the number of its resources. Lower it, or leave it out.
    LimitAboveResources,
}

impl ConfigError {
    /// Which rule was broken.
    pub fn kind(&self) -> ConfigErrorKind {
        match self.0 {
            Fault::NoThreads => ConfigErrorKind::NoThreads,
            Fault::CoreAboveMax { .. } => ConfigErrorKind::CoreAboveMax,
            Fault::InstantCoreTimeout => ConfigErrorKind::InstantCoreTimeout,
            Fault::UnreachableMax { .. } => ConfigErrorKind::UnreachableMax,
            Fault::NoWeight => ConfigErrorKind::NoWeight,
            Fault::NoSlots { .. } => ConfigErrorKind::NoSlots,
            Fault::NoKeys { .. } => ConfigErrorKind::NoKeys,
            Fault::ReserveAboveLimit { .. } => ConfigErrorKind::ReserveAboveLimit,
            Fault::AllReserved { .. } => ConfigErrorKind::AllReserved,
            Fault::AllSpare { .. } => ConfigErrorKind::AllSpare,
            Fault::NoResources => ConfigErrorKind::NoResources,
            Fault::LimitAboveResources { .. } => ConfigErrorKind::LimitAboveResources,
        }
    }
}

impl From<Fault> for ConfigError {
    fn from(fault: Fault) -> Self {
        Self(fault)
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Fault::NoThreads => {
                f.write_str("max_threads is 0, so no task could run: set max_threads to at least 1")
            }
            Fault::CoreAboveMax { core, max } => write!(
                f,
                "core_threads ({core}) exceeds max_threads ({max}): \
                 lower core_threads or raise max_threads"
            ),
            Fault::InstantCoreTimeout => f.write_str(
                "core_timeout with a keep_alive of zero would end every thread after each task: \
                 set a keep_alive above zero or turn core_timeout off",
            ),
            Fault::UnreachableMax { core, max } => write!(
                f,
                "max_threads ({max}) can never be reached from core_threads ({core}), because \
                 growth is QueueFirst and an unbounded queue never fills: set a queue_capacity, \
                 set growth to ThreadsFirst, or make core_threads equal max_threads"
            ),
            Fault::NoWeight => {
                f.write_str("weight is 0, so its tasks would get no time: set weight to at least 1")
            }
            Fault::NoSlots { field } => write!(
                f,
                "{field} is 0, so no task could run: set {field} to at least 1, or pause the lane"
            ),
            Fault::NoKeys { field } => write!(
                f,
                "{field} is set on a lane without keys: make the lane with build_keyed, \
                 or leave {field} out"
            ),
            Fault::ReserveAboveLimit { reserved, limit } => write!(
                f,
                "reserved_threads ({reserved}) exceeds max_active ({limit}): \
                 lower reserved_threads or raise max_active"
            ),
            Fault::AllSpare { spare, field, limit } => write!(
                f,
                "spare_threads ({spare}) leaves busy keys none of {field} ({limit}): \
                 lower spare_threads or raise {field}"
            ),
            Fault::NoResources => f.write_str(
                "the lane has no resources, so no task could run: give build_with at least one",
            ),
            Fault::LimitAboveResources { limit, resources } => write!(
                f,
                "max_active ({limit}) exceeds the lane's resources ({resources}), and each running \
                 task needs one: lower max_active or leave it out"
            ),
            Fault::AllReserved { reserved, max } => write!(
                f,
                "the lanes' reserved_threads ({reserved} in all) leave other tasks none of \
                 max_threads ({max}): lower reserved_threads or raise max_threads"
            ),
        }
    }
}

impl Error for ConfigError {}

impl From<ConfigError> for std::io::Error {
    fn from(error: ConfigError) -> Self {
        Self::new(std::io::ErrorKind::InvalidInput, error)
    }
}
