//! The settings that can change while a pool runs, and the rules that they must obey.

use std::fmt;
use std::time::Duration;

use super::error::{ConfigError, Fault};
use crate::sync;

/// A pool's limits and policies.
///
/// Read them with [`config`](crate::PoolHandle::config), change them with
/// [`reconfigure`](crate::PoolHandle::reconfigure), or start a pool from them with
/// [`Builder::config`](crate::Builder::config).
///
/// ```
/// use shiftwork::{Config, ThreadPool};
///
/// let mut config = Config::default();
/// config.queue_capacity = Some(100);
/// let pool = ThreadPool::builder().config(config.clone()).build()?;
/// assert_eq!(pool.config(), config);
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Threads that stay when there is no work. They start as tasks arrive.
    /// Default: the available parallelism.
    pub core_threads: usize,
    /// The most threads at once. Default: the available parallelism.
    pub max_threads: usize,
    /// How long a thread beyond the core waits for work before it exits. Default: 60 s.
    pub keep_alive: Duration,
    /// Whether core threads also exit after `keep_alive`. Default: `false`.
    pub core_timeout: bool,
    /// The most tasks that may wait for a thread. `Some(0)` hands tasks straight to threads.
    /// Default: `None`, unbounded.
    pub queue_capacity: Option<usize>,
    /// When threads beyond the core start.
    pub growth: Growth,
    /// What `execute` and `submit` do when threads and queue are full.
    pub overflow: Overflow,
    /// Which idle thread takes the next task.
    pub wake_order: WakeOrder,
    /// The longest wait in the queue that is tolerated under lasting overload.
    /// Default: `None`, nothing is shed. See [`Builder::shed_delay`](crate::Builder::shed_delay).
    pub shed_delay: Option<Duration>,
}

/// When a pool starts threads beyond its core.
///
/// ```
/// use shiftwork::{Growth, ThreadPool};
///
/// let pool = ThreadPool::builder().growth(Growth::Adaptive).core_threads(1).max_threads(256).build()?;
/// assert_eq!(pool.stats().target_threads, 1); // until work waits
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Growth {
    /// Only when the queue is full, as in Java.
    #[default]
    QueueFirst,
    /// Whenever no thread is idle. Tasks queue only at `max_threads`.
    ThreadsFirst,
    /// As far as that raises throughput. The pool measures itself while work waits, and settles
    /// within a few seconds near the fewest threads that do best. It treats that
    /// [target](crate::Stats::target_threads) as its max, and lowers it when the load goes.
    ///
    /// The target doubles at first, and later steps by a quarter. It also doubles when nothing finishes,
    /// which frees tasks that wait for others queued behind them. Noise can take it past one and a half
    /// times the best size for a moment. It falls whatever the keep-alive, and an idle pool stops sampling.
    ///
    /// Threads that started before the pool became adaptive give no CPU times, so their long computing
    /// tasks look like a stall.
    Adaptive,
}

/// What `execute` and `submit` do with a task when the pool is saturated.
///
/// ```
/// use shiftwork::{ErrorKind, Overflow, ThreadPool};
///
/// let pool = ThreadPool::single();
/// let frames = pool.lane("frames").queue_capacity(1).overflow(Overflow::DiscardOldest).build()?;
/// frames.pause(); // stands in for busy workers
/// let (stale, _fresh) = (frames.submit(|| 1)?, frames.submit(|| 2)?);
/// assert_eq!(stale.join().unwrap_err().kind(), ErrorKind::Discarded);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Fail, and give the closure back.
    #[default]
    Reject,
    /// Run the task on the submitting thread, which slows the submitter down.
    CallerRuns,
    /// Throw the new task out. Its handle resolves as `Discarded`.
    Discard,
    /// Throw out the oldest queued task of the lowest priority, or the new one if it ranks lower still.
    /// Timers, dependants and the tasks of scopes, maps, batches and pipelines are never thrown out.
    DiscardOldest,
    /// Wait for room, by priority and then in arrival order. The pool's own workers run the task instead.
    Block,
}

/// Which idle thread takes the next task.
///
/// ```
/// use shiftwork::{ThreadPool, WakeOrder};
///
/// let pool = ThreadPool::elastic(8);
/// pool.reconfigure(|config| config.wake_order = WakeOrder::Oldest)?;
/// assert_eq!(pool.config().wake_order, WakeOrder::Oldest);
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WakeOrder {
    /// The one that worked last. Its cache is warm, and the others get to retire.
    #[default]
    Newest,
    /// The one that has waited longest. Light traffic keeps every thread alive.
    Oldest,
}

const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);

impl Default for Config {
    fn default() -> Self {
        let cores = sync::cores();
        Self {
            core_threads: cores,
            max_threads: cores,
            keep_alive: DEFAULT_KEEP_ALIVE,
            core_timeout: false,
            queue_capacity: None,
            growth: Growth::default(),
            overflow: Overflow::default(),
            wake_order: WakeOrder::default(),
            shed_delay: None,
        }
    }
}

impl Config {
    /// Whether every task gets a thread at once, as in `cached`. Its capacity of 0 then says nothing about lanes.
    pub(crate) fn never_queues(&self) -> bool {
        self.max_threads == usize::MAX && self.queue_capacity == Some(0)
    }

    /// The settings that differ from their defaults but have no effect, given the others.
    ///
    /// They are valid, since a later [`reconfigure`](crate::PoolHandle::reconfigure) may give them one.
    ///
    /// | Setting | Has no effect when |
    /// |---|---|
    /// | `growth` | Core equals max, as it does when neither is given. `Adaptive` also needs a max above 1 |
    /// | `keep_alive` | Core equals max, and `core_timeout` is off |
    /// | `core_timeout` | Core is 0 |
    /// | `overflow` | The queue is unbounded |
    /// | `wake_order` | Max is 1 |
    ///
    /// ```
    /// use shiftwork::{Growth, ThreadPool};
    ///
    /// let pool = ThreadPool::builder().threads(4).growth(Growth::Adaptive).build()?;
    /// assert!(pool.config().warnings()[0].to_string().contains("raise max_threads"));
    /// # Ok::<(), shiftwork::ConfigError>(())
    /// ```
    pub fn warnings(&self) -> Vec<ConfigWarning> {
        let (core, max, growth) = (self.core_threads, self.max_threads, self.growth);
        let growth_is_moot = match growth {
            Growth::QueueFirst => false,
            Growth::ThreadsFirst => core == max,
            // Its target is never below one thread.
            Growth::Adaptive => core.max(1) == max,
        };
        let none_retires = core == max && !self.core_timeout;
        let never_full = self.queue_capacity.is_none();
        [
            growth_is_moot.then_some(Moot::Growth { growth, core, max }),
            (none_retires && self.keep_alive != DEFAULT_KEEP_ALIVE).then_some(Moot::KeepAlive),
            (core == 0 && self.core_timeout).then_some(Moot::CoreTimeout),
            (never_full && self.overflow != Overflow::default()).then_some(Moot::Overflow),
            (max == 1 && self.wake_order != WakeOrder::default()).then_some(Moot::WakeOrder),
        ]
        .into_iter()
        .flatten()
        .map(ConfigWarning)
        .collect()
    }

    /// Sets the thread counts from those that the user gave, deriving one that is missing.
    pub(crate) fn with_threads(mut self, core: Option<usize>, max: Option<usize>) -> Self {
        (self.core_threads, self.max_threads) = match (core, max) {
            (Some(core), Some(max)) => (core, max),
            (Some(core), None) => (core, core.max(1)),
            (None, Some(max)) if self.growth == Growth::QueueFirst => (max, max),
            (None, Some(max)) => (0, max),
            (None, None) => return self,
        };
        self
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let (core, max) = (self.core_threads, self.max_threads);
        let never_full = self.growth == Growth::QueueFirst && self.queue_capacity.is_none();
        Err(ConfigError::from(if max == 0 {
            Fault::NoThreads
        } else if core > max {
            Fault::CoreAboveMax { core, max }
        } else if self.core_timeout && self.keep_alive.is_zero() {
            Fault::InstantCoreTimeout
        } else if never_full && max > core.max(1) {
            Fault::UnreachableMax { core, max }
        } else {
            return Ok(());
        }))
    }
}

/// A valid setting that has no effect, from [`Config::warnings`]. The message names the fields and the cure.
///
/// ```
/// let mut config = shiftwork::Config::default();
/// config.overflow = shiftwork::Overflow::Block; // but the queue is unbounded
/// assert!(config.warnings()[0].to_string().contains("set a queue_capacity"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigWarning(Moot);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Moot {
    Growth { growth: Growth, core: usize, max: usize },
    KeepAlive,
    CoreTimeout,
    Overflow,
    WakeOrder,
}

impl fmt::Display for ConfigWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Moot::Growth { growth, core, max } => write!(
                f,
                "growth ({growth:?}) has no effect, because max_threads ({max}) leaves no room to \
                 grow from core_threads ({core}): raise max_threads or leave growth out"
            ),
            Moot::KeepAlive => f.write_str(
                "keep_alive has no effect, because core_threads equals max_threads and core \
                 threads stay: turn core_timeout on, lower core_threads, or leave keep_alive out",
            ),
            Moot::CoreTimeout => f.write_str(
                "core_timeout has no effect, because core_threads is 0 and every thread retires \
                 already: leave core_timeout out",
            ),
            Moot::Overflow => f.write_str(
                "overflow has no effect, because an unbounded queue never fills: \
                 set a queue_capacity or leave overflow out",
            ),
            Moot::WakeOrder => f.write_str(
                "wake_order has no effect, because max_threads is 1: \
                 raise max_threads or leave wake_order out",
            ),
        }
    }
}
