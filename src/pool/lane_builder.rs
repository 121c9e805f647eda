//! Choosing a lane's settings.

use std::hash::Hash;
use std::time::Duration;

use super::handle::PoolHandle;
use super::lane::{KeyedLane, Lane, Share};
use super::resource_lane::ResourceLane;
use crate::engine::lanes;
use crate::settings::ConfigError;
use crate::settings::Overflow;
use crate::settings::{LaneConfig, LaneKind};
use crate::task::resources::Shelf;

impl PoolHandle {
    /// Sets up a *lane*: a share of this pool, with a queue and limits of its own, and no threads.
    ///
    /// Each `build` makes a new lane, whatever its name. Tasks that name no lane are in the pool's own, of weight 1.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::fixed(8);
    /// let compaction = pool.lane("compaction").max_active(2).build()?;
    /// let accounts = pool.lane("accounts").max_active_per_key(1).build_keyed::<u64>()?;
    ///
    /// compaction.execute(|| println!("never more than two at once"))?;
    /// accounts.key(42).execute(|| println!("one at a time and in order, for each account"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lane(&self, name: impl Into<String>) -> LaneBuilder<'_> {
        LaneBuilder { pool: self, name: name.into(), config: LaneConfig::default() }
    }
}

/// Settings for a new lane. Start from [`PoolHandle::lane`].
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(8);
/// let reports = pool.lane("reports").weight(2).max_active(4).queue_capacity(100).build()?;
/// assert_eq!((reports.name(), reports.config().max_active), ("reports", Some(4)));
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until `build`"]
pub struct LaneBuilder<'pool> {
    pool: &'pool PoolHandle,
    name: String,
    config: LaneConfig,
}

impl LaneBuilder<'_> {
    /// Makes a lane without keys.
    ///
    /// # Errors
    ///
    /// If a weight or a limit is 0, the reserve exceeds `max_active`, the lanes' reserves together leave
    /// other tasks no thread, or a setting is for keys. Change the setting that the message names.
    pub fn build(self) -> Result<Lane, ConfigError> {
        Share::new(self.pool, self.name, LaneKind::Plain, self.config).map(Lane::new)
    }

    /// Makes a lane in which each key has its own queue, and an equal share of the lane's time.
    ///
    /// A key's `Eq` runs under the pool's lock, and must not call the pool.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build), except that settings for keys are allowed; or if `spare_threads` is not
    /// below `max_active` and the pool's max. Change the setting that the message names.
    pub fn build_keyed<K>(self) -> Result<KeyedLane<K>, ConfigError>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
    {
        Share::new(self.pool, self.name, LaneKind::Keyed, self.config).map(KeyedLane::new)
    }

    /// Makes a lane that owns `resources`, such as connections, and gives each running task one to itself.
    /// Its `max_active` is their number, unless it is set lower.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build); or if there are no resources, or fewer than `max_active`. Give it more
    /// resources, or change the setting that the message names.
    pub fn build_with<R: Send + 'static>(
        mut self,
        resources: impl IntoIterator<Item = R>,
    ) -> Result<ResourceLane<R>, ConfigError> {
        let resources = Vec::from_iter(resources);
        self.config.max_active.get_or_insert(resources.len());
        let share =
            Share::new(self.pool, self.name, LaneKind::Owning(resources.len()), self.config)?;
        let shelf = Shelf::new(resources);
        lanes::keep_shelf(&self.pool.engine, share.route.lane, &shelf);
        Ok(ResourceLane::new(share, shelf))
    }

    /// Replaces every setting. Later calls can adjust them.
    pub fn config(self, config: LaneConfig) -> Self {
        Self { config, ..self }
    }

    /// Lanes that have tasks ready share the workers' time in proportion to their weights,
    /// however long their tasks are. A share that is not used goes to the others. Default: 1.
    pub fn weight(mut self, weight: u32) -> Self {
        self.config.weight = weight;
        self
    }

    /// The most of the lane's tasks that run at once. The others take no thread. Default: no limit.
    ///
    /// A limit of 1 makes a *sequence*: tasks of one priority run in order, and each sees all that
    /// the last did. If one waits for a later one, that fails as [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock).
    pub fn max_active(mut self, tasks: usize) -> Self {
        self.config.max_active = Some(tasks);
        self
    }

    /// Keeps so many of the pool's threads from other lanes, so that this one's tasks start at once
    /// however busy the rest are. Default: 0.
    ///
    /// No other lane may use them, even while they are idle. A priority is no substitute, since it cannot
    /// help once long tasks hold every thread.
    pub fn reserved_threads(mut self, threads: usize) -> Self {
        self.config.reserved_threads = threads;
        self
    }

    /// The most of the lane's tasks that may be queued, those held back included; `usize::MAX` for
    /// no limit. Default: the pool's capacity, which bounds each lane separately, or twice that with keys.
    ///
    /// A key may take a place only while it holds fewer than are free, so a key that is alone gets half.
    /// Setting [`queue_capacity_per_key`](Self::queue_capacity_per_key) as well replaces that rule.
    ///
    /// A pool with no max, such as [`cached`](crate::ThreadPool::cached), passes no capacity of 0 on: there the default is no limit.
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.config.queue_capacity = Some(tasks);
        self
    }

    /// What `execute` and `submit` do when the lane or the key is full. Default: the pool's policy.
    ///
    /// In a lane that has a limit or is paused, [`Overflow::CallerRuns`] acts as [`Overflow::Block`].
    /// A worker may not wait, so it runs the task itself if the lane could start it, and otherwise gets `Saturated`.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = Some(overflow);
        self
    }

    /// As [`Builder::shed_delay`](crate::Builder::shed_delay), judged for this lane alone. Time held
    /// back counts as waiting, but not time in which busier keys keep the threads from a quiet one.
    /// `Duration::MAX` sheds nothing. Default: the pool's target.
    pub fn shed_delay(mut self, target: Duration) -> Self {
        self.config.shed_delay = Some(target);
        self
    }

    /// As [`max_active`](Self::max_active), for each key. So 1 makes a sequence of each. Default: no limit.
    pub fn max_active_per_key(mut self, tasks: usize) -> Self {
        self.config.max_active_per_key = Some(tasks);
        self
    }

    /// The most tasks of one key that may be queued. A full key refuses and blocks only its own. Default: no limit.
    ///
    /// Unless the lane also sets [`queue_capacity`](Self::queue_capacity), places are still kept for other
    /// keys, so a lone key gets no more than the pool's capacity.
    pub fn queue_capacity_per_key(mut self, tasks: usize) -> Self {
        self.config.queue_capacity_per_key = Some(tasks);
        self
    }

    /// Keeps so many of the lane's threads from keys that are not *quiet*, so that a quiet key's task
    /// starts at once even when the others' tasks are long. Default: 0.
    ///
    /// A key is quiet while it asks for much less than an equal share: about one task at a time, and
    /// lately no more than a quarter of a share of the time. The others may always have one thread.
    ///
    /// The price is that busy keys cannot use these threads even while they are idle. A key that is held
    /// back from one waits for a busy key's thread. The numbers that make a key quiet may change.
    pub fn spare_threads(mut self, threads: usize) -> Self {
        self.config.spare_threads = threads;
        self
    }
}
