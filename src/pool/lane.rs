//! The handles of a lane, with keys and without.

use std::borrow::Borrow;
use std::fmt;

use std::hash::{BuildHasher, Hash, RandomState};
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::handle::PoolHandle;
use super::submit::TaskBuilder;

use crate::settings::ConfigError;
use crate::settings::{LaneConfig, LaneKind};

use crate::engine::core::Engine;
use crate::engine::keys::{self, Sought};
use crate::engine::lanes;
use crate::settings::KeyConfig;
use crate::state::stats::KeyStats;

use crate::task::route::{Key, Route};

/// What the clones of a lane have in common.
pub(super) struct Share {
    pub pool: PoolHandle,
    /// With no key.
    pub route: Route,
    pub name: String,
}

impl Share {
    pub fn new(
        pool: &PoolHandle,
        name: String,
        kind: LaneKind,
        config: LaneConfig,
    ) -> Result<Arc<Self>, ConfigError> {
        let route = lanes::add(&pool.engine, &name, kind, config)?;
        Ok(Arc::new(Self { pool: pool.clone(), route, name }))
    }

    #[inline]
    #[track_caller]
    pub fn task(&self, key: Option<Key>) -> TaskBuilder<'_> {
        let mut builder = self.pool.task();
        builder.options.route = Some(Route { key, ..self.route.clone() });
        builder
    }

    pub fn describe(&self, type_name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(type_name)
            .field("name", &self.name)
            .field("pool", &self.pool.name())
            .finish()
    }
}

// As for `PoolHandle`.
impl UnwindSafe for Share {}
impl RefUnwindSafe for Share {}

impl Drop for Share {
    fn drop(&mut self) {
        // Nobody is left to do it.
        lanes::resume(&self.pool.engine, self.route.lane);
    }
}

/// A share of one pool, with a queue and limits of its own. From [`PoolHandle::lane`].
///
/// Clones are the same lane, which lasts until its last clone and its last task are gone. Each
/// counts as a handle of a [detached](crate::ThreadPool::detach) pool.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(4);
/// let flush = pool.lane("flush").reserved_threads(1).build()?;
/// let flushed = flush.submit(|| "flushed")?; // starts at once, however busy the rest
/// assert_eq!(flushed.join()?, "flushed");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Lane {
    share: Arc<Share>,
}

impl Lane {
    pub(super) fn new(share: Arc<Share>) -> Self {
        Self { share }
    }

    /// Starts a submission to this lane, with options.
    #[inline]
    #[track_caller]
    pub fn task(&self) -> TaskBuilder<'_> {
        self.share.task(None)
    }
}

/// A [`Lane`] in which each key has its own queue and limits, and an equal share of the time.
/// From [`build_keyed`](crate::LaneBuilder::build_keyed).
///
/// With no settings, no key can fill the lane, take more than its share of the time, or get a quiet
/// key's tasks shed. Keys are compared exactly, and never tied to threads. One that nothing uses is dropped.
///
/// A key that is alone gets every thread, and the whole of the pool's capacity. Order holds within a key,
/// and not across keys.
///
/// ```
/// # futures::executor::block_on(async {
/// let pool = shiftwork::ThreadPool::fixed(4);
/// let tenants = pool.lane("tenants").build_keyed::<String>()?;
/// let rows = tenants.key("acme".to_owned()).try_run(|| vec![1, 2, 3]).await?;
/// assert_eq!(rows.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
pub struct KeyedLane<K> {
    share: Arc<Share>,
    /// Keys may come from anybody, so nobody must be able to make them collide.
    hasher: RandomState,
    keys: PhantomData<fn(K)>,
}

impl<K: Hash + Eq + Clone + Send + Sync + 'static> KeyedLane<K> {
    pub(super) fn new(share: Arc<Share>) -> Self {
        Self { share, hasher: RandomState::new(), keys: PhantomData }
    }

    /// Starts a submission for `key`.
    #[inline]
    #[track_caller]
    pub fn key(&self, key: K) -> TaskBuilder<'_> {
        self.share.task(Some(self.erase(key)))
    }

    /// Changes one key's weight and limits, in one step as [`reconfigure`](Self::reconfigure) does.
    ///
    /// They replace the limits that the lane sets for each key, and last while the key is not in use.
    /// A key whose settings are the default takes no memory.
    ///
    /// # Errors
    ///
    /// If the weight or `max_active` is 0. Nothing changes then. Set it to at least 1.
    pub fn configure_key(
        &self,
        key: K,
        edit: impl FnMut(&mut KeyConfig),
    ) -> Result<(), ConfigError> {
        keys::configure(&self.share.pool.engine, self.share.route.lane, &self.erase(key), edit)
    }

    /// One key's gauges. They are zero for a key that is not in use.
    pub fn key_stats<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> KeyStats
    where
        K: Borrow<Q>,
    {
        self.seek(key, keys::stats)
    }

    /// Up to `count` of the keys in use: those with the most tasks active, queued and waiting, the busiest first.
    ///
    /// It looks at every key in use, so it is for an operator's page and not for each request.
    pub fn busiest_keys(&self, count: usize) -> Vec<(K, KeyStats)> {
        let busiest = keys::busiest(&self.share.pool.engine, self.share.route.lane, count);
        busiest.into_iter().map(|(key, stats)| (key.show(K::clone), stats)).collect()
    }

    /// [`cancel_all`](Self::cancel_all), for one key. The key can still submit.
    pub fn cancel_key<Q: Hash + Eq + ?Sized>(&self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.seek(key, keys::cancel);
    }

    #[inline]
    fn erase(&self, key: K) -> Key {
        Key::new(self.hasher.hash_one(&key), key)
    }

    fn seek<Q: Hash + Eq + ?Sized, R>(&self, key: &Q, action: fn(&Engine, Sought<'_>) -> R) -> R
    where
        K: Borrow<Q>,
    {
        let is_it = &|other: &Key| other.show(|other: &K| other.borrow() == key);
        let (lane, hash) = (self.share.route.lane, self.hasher.hash_one(key));
        action(&self.share.pool.engine, Sought { lane, hash, is_it })
    }
}

/// The calls that operate a lane of any kind.
macro_rules! operations {
    () => {
        /// The lane's name.
        pub fn name(&self) -> &str {
            &self.share.name
        }

        /// The lane's gauges and counters.
        pub fn stats(&self) -> $crate::LaneStats {
            self.share.pool.engine.read(|state| state.lane_stats(self.share.route.lane))
        }

        /// The current settings.
        pub fn config(&self) -> $crate::LaneConfig {
            let lane = self.share.route.lane;
            self.share.pool.engine.read(|state| state.lanes.lane(lane).config().clone())
        }

        /// Changes any number of settings in one step, as [`PoolHandle::reconfigure`](crate::PoolHandle::reconfigure) does.
        /// No task is dropped or interrupted, so a lower limit holds once enough tasks have ended.
        ///
        /// # Errors
        ///
        /// As the [`LaneBuilder`](crate::LaneBuilder) call that made the lane. Nothing changes then.
        /// Change the setting that the message names, and call again.
        pub fn reconfigure(
            &self,
            edit: impl FnMut(&mut $crate::LaneConfig),
        ) -> Result<(), $crate::ConfigError> {
            $crate::engine::lanes::reconfigure(&self.share.pool.engine, self.share.route.lane, edit)
        }

        /// Keeps the lane's queued tasks from starting. It still accepts tasks, and those that
        /// workers have taken go on: [`wait_idle`](Self::wait_idle) waits for them.
        ///
        /// Pauses do not nest. A shutdown, or dropping the last clone, resumes the lane for good.
        pub fn pause(&self) {
            $crate::engine::lanes::pause(&self.share.pool.engine, self.share.route.lane);
        }

        /// Ends a [`pause`](Self::pause).
        pub fn resume(&self) {
            $crate::engine::lanes::resume(&self.share.pool.engine, self.share.route.lane);
        }

        /// [Cancels](crate::TaskHandle::cancel) the lane's queued and running tasks and its dependants, with or without handles.
        /// The lane stays open, and keeps its waiters, permits and `on_result` calls, and its timers that are not yet due.
        pub fn cancel_all(&self) {
            $crate::engine::lanes::cancel_all(&self.share.pool.engine, self.share.route.lane);
        }

        /// Blocks until none of the lane's tasks is running or, unless it is paused, queued.
        ///
        /// # Panics
        ///
        /// As [`PoolHandle::wait_idle`](crate::PoolHandle::wait_idle).
        #[track_caller]
        pub fn wait_idle(&self) {
            $crate::engine::shutdown::refuse_own_worker(&self.share.pool.engine);
            self.wait_idle_timeout(Duration::MAX);
        }

        /// [`wait_idle`](Self::wait_idle) for up to `timeout`. Returns whether the lane came to rest.
        ///
        /// # Panics
        ///
        /// Inside one of the lane's own tasks, which would wait for itself.
        #[track_caller]
        pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
            let (engine, id) = (&self.share.pool.engine, self.share.route.lane);
            assert!(
                !$crate::engine::lanes::is_inside(engine, id),
                "wait_idle was called inside one of the lane's own tasks, and would wait for itself"
            );
            $crate::engine::shutdown::wait_idle(engine, timeout, || {
                $crate::engine::lanes::watch_for_rest(engine, id)
            })
        }

        /// [`wait_idle`](Self::wait_idle) for async code. The wait begins on the first poll.
        pub fn idle(&self) -> $crate::Idle {
            $crate::Idle::new(self.share.pool.engine.clone(), Some(self.share.route.clone()))
        }
    };
}

pub(super) use operations;

impl Lane {
    operations!();
}

impl<K> KeyedLane<K> {
    operations!();
}

impl<K> Clone for KeyedLane<K> {
    fn clone(&self) -> Self {
        Self { share: self.share.clone(), hasher: self.hasher.clone(), keys: PhantomData }
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.describe("Lane", f)
    }
}

impl<K> fmt::Debug for KeyedLane<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.describe("KeyedLane", f)
    }
}
