//! Choosing a pool's settings.

use std::time::Duration;
use std::{fmt, io};

#[cfg(any(test, feature = "test-util"))]
use super::manual_clock::ManualClock;
use super::owner::ThreadPool;
use crate::engine::core::{Engine, Setup};
use crate::engine::hooks::{Panic, TaskInfo, TaskReport};
use crate::engine::report::WorkerDump;
use crate::engine::spawn;
use crate::settings::ConfigError;
use crate::settings::{Config, Growth, Overflow, WakeOrder};
use crate::sync::thread;
use crate::task::job::Job;

/// Settings for a new pool. Start from [`ThreadPool::builder`].
///
/// Hooks run outside the pool's locks, so they may call the pool. A panic in one costs no worker
/// and no task, and only the process's panic hook sees it. Setting a hook twice replaces it.
///
/// ```
/// let pool = shiftwork::ThreadPool::builder()
///     .name("db")
///     .core_threads(4)
///     .max_threads(16)
///     .queue_capacity(256)
///     .on_panic(|panic| eprintln!("{panic}"))
///     .build()?;
/// assert_eq!((pool.name(), pool.config().max_threads), ("db", 16));
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Default)]
#[must_use = "a builder does nothing until `build`"]
pub struct Builder {
    config: Config,
    core_threads: Option<usize>,
    max_threads: Option<usize>,
    pub(crate) setup: Setup,
    #[cfg(any(test, feature = "test-util"))]
    clock: Option<ManualClock>,
}

impl Builder {
    /// Makes the pool. It starts no thread until it has a task.
    ///
    /// In a program that forks without `exec`, build pools after the fork.
    ///
    /// # Errors
    ///
    /// If max is 0, core exceeds max, `core_timeout` has a zero keep-alive, or max could never be reached
    /// because the queue comes first and is unbounded. Change the setting that the message names.
    pub fn build(self) -> Result<ThreadPool, ConfigError> {
        let config = self.config.with_threads(self.core_threads, self.max_threads);
        config.validate()?;
        let engine = Engine::new(config, self.setup, spawn::spawn);
        #[cfg(any(test, feature = "test-util"))]
        self.clock.inspect(|clock| clock.enrol(engine.weak()));
        Ok(ThreadPool::new(engine))
    }

    /// Replaces every setting that [`Config`] holds. Later calls can adjust them.
    pub fn config(self, config: Config) -> Self {
        let (core_threads, max_threads) = (Some(config.core_threads), Some(config.max_threads));
        Self { config, core_threads, max_threads, ..self }
    }

    /// Sets both core and max. Default: the available parallelism.
    ///
    /// For work that only computes, keep the default. For work with a known limit, such as 8 connections,
    /// use that number.
    pub fn threads(self, count: usize) -> Self {
        self.core_threads(count).max_threads(count)
    }

    /// Threads that stay when there is no work. If max is not given, it is this, or 1 if this is 0.
    pub fn core_threads(mut self, count: usize) -> Self {
        self.core_threads = Some(count);
        self
    }

    /// The most threads at once. If core is not given, it is this under
    /// [`Growth::QueueFirst`], and otherwise 0.
    pub fn max_threads(mut self, count: usize) -> Self {
        self.max_threads = Some(count);
        self
    }

    /// How long a thread beyond the core waits for work before it exits. Default: 60 s.
    pub fn keep_alive(mut self, idle: Duration) -> Self {
        self.config.keep_alive = idle;
        self
    }

    /// Whether core threads also exit after the keep-alive. Default: `false`.
    pub fn core_timeout(mut self, enabled: bool) -> Self {
        self.config.core_timeout = enabled;
        self
    }

    /// The most tasks that may wait for a thread; 0 hands tasks straight to threads. Default: unbounded.
    ///
    /// It bounds each [lane](crate::PoolHandle::lane) separately, unless that has a capacity of its own.
    pub fn queue_capacity(mut self, tasks: usize) -> Self {
        self.config.queue_capacity = Some(tasks);
        self
    }

    /// When threads beyond the core start. Default: [`Growth::QueueFirst`].
    pub fn growth(mut self, growth: Growth) -> Self {
        self.config.growth = growth;
        self
    }

    /// What `execute` and `submit` do when the pool is saturated. Default: [`Overflow::Reject`].
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.config.overflow = overflow;
        self
    }

    /// Which idle thread takes the next task. Default: [`WakeOrder::Newest`].
    pub fn wake_order(mut self, order: WakeOrder) -> Self {
        self.config.wake_order = order;
        self
    }

    /// Under lasting overload, drops the tasks that wait longer than `target`, so that the rest are
    /// served in time. Default: nothing is shed.
    ///
    /// Shedding begins once the oldest task's wait has stayed above the target for 100 ms (or the
    /// target, if longer), and ends when none has outwaited it for as long. A shed task resolves
    /// as `Shed`. Timers, dependants and the tasks of scopes, maps, batches and pipelines are never shed.
    ///
    /// A shorter burst loses nothing, and a task that is served in time, as urgent ones are, is never shed.
    /// While every worker is blocked and nothing is submitted, nothing is shed. For a deadline on one task,
    /// use [`start_within`](crate::TaskBuilder::start_within).
    pub fn shed_delay(mut self, target: Duration) -> Self {
        self.config.shed_delay = Some(target);
        self
    }

    /// Names the pool, and its threads `name-1`, `name-2` and so on, with control characters
    /// escaped. Default: `pool-1` for the process's first pool, and so on.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.setup.name = Some(name.into());
        self
    }

    /// The size of each worker's stack, in bytes. Default: std's.
    ///
    /// A task that a worker runs in place gets a fresh stack if too little is left, and the worker keeps
    /// one for the next. Destructors and wakers that run on your own thread have only that thread's stack.
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.setup.stack_size = Some(bytes);
        self
    }

    /// Replaces the way that workers' threads start.
    ///
    /// The spawner gets a thread builder with the name and stack size set, and must run `work` on
    /// the thread that it returns. An error or a panic counts as a thread that could not start.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::builder()
    ///     .spawner(|builder, work| {
    ///         builder.spawn(move || {
    ///             // pin the thread, or set its priority
    ///             work()
    ///         })
    ///     })
    ///     .build()?;
    /// # Ok::<(), shiftwork::ConfigError>(())
    /// ```
    pub fn spawner<S>(mut self, spawner: S) -> Self
    where
        S: Fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>,
        S: Send + Sync + 'static,
    {
        self.setup.spawner = Some(Box::new(spawner));
        self
    }

    /// Makes the pool follow a clock that a test moves by hand.
    #[cfg(any(test, feature = "test-util"))]
    #[cfg_attr(docsrs, doc(cfg(feature = "test-util")))]
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        (self.setup.clock, self.clock) = (clock.clock(), Some(clock.clone()));
        self
    }

    /// Runs on the worker before each task. If it panics, the task still runs.
    pub fn before_task(mut self, hook: impl Fn(&TaskInfo<'_>) + Send + Sync + 'static) -> Self {
        self.setup.hooks.before_task = Some(Box::new(hook));
        self
    }

    /// Runs on the worker after each task, before the counters move and the handle resolves.
    ///
    /// The report has times only with [`record_timings`](Self::record_timings). Neither task hook
    /// runs for a task that its submitter runs, as under [`Overflow::CallerRuns`].
    pub fn after_task(mut self, hook: impl Fn(&TaskReport<'_>) + Send + Sync + 'static) -> Self {
        self.setup.hooks.after_task = Some(Box::new(hook));
        self
    }

    /// Runs on each worker before its first task.
    ///
    /// Set a nice value here if it matters. The cores that this hook or a [`spawner`](Self::spawner)
    /// chooses replace those that the worker inherits.
    pub fn on_thread_start(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.setup.hooks.on_thread_start = Some(Box::new(hook));
        self
    }

    /// Runs on each worker as it exits, once it no longer counts among the pool's threads.
    pub fn on_thread_stop(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.setup.hooks.on_thread_stop = Some(Box::new(hook));
        self
    }

    /// Receives each task's panic that no handle collects. It runs where the task ran, or where
    /// the handle is dropped if that comes later.
    pub fn on_panic(mut self, hook: impl Fn(&Panic<'_>) + Send + Sync + 'static) -> Self {
        self.setup.hooks.on_panic = Some(Box::new(hook));
        self
    }

    /// Receives, on the submitting thread, what [`Overflow::Discard`] and
    /// [`Overflow::DiscardOldest`] throw out. It may run, forward or drop the job, and the
    /// submitter sees `Ok`. Under [`Overflow::Reject`] the submitter gets the error instead.
    pub fn on_discard(mut self, hook: impl Fn(Job) + Send + Sync + 'static) -> Self {
        self.setup.hooks.on_discard = Some(Box::new(hook));
        self
    }

    /// Times every task, for [`timings`](crate::PoolHandle::timings), [`TaskReport`] and
    /// [`dump`](crate::PoolHandle::dump), and notes where each was submitted. Default: off.
    ///
    /// It costs a few clock reads for each task.
    pub fn record_timings(mut self) -> Self {
        self.setup.records_timings = true;
        self
    }

    /// Reports, once for each task, one that a worker has been running for `after`. The report
    /// lists that task alone. The hook runs on a thread of its own, and the task carries on.
    ///
    /// This turns [timings](Self::record_timings) on.
    ///
    /// ```
    /// let pool = shiftwork::ThreadPool::builder()
    ///     .on_stuck(std::time::Duration::from_secs(30), |worker| eprintln!("stuck: {worker}"))
    ///     .build()?;
    /// # Ok::<(), shiftwork::ConfigError>(())
    /// ```
    pub fn on_stuck(
        mut self,
        after: Duration,
        hook: impl Fn(&WorkerDump) + Send + Sync + 'static,
    ) -> Self {
        self.setup.hooks.on_stuck = Some((after, Box::new(hook)));
        self.record_timings()
    }

    /// Runs once, after the last worker's stop hook and before the pool counts as terminated.
    pub fn on_terminated(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.setup.hooks.on_terminated = Some(Box::new(hook));
        self
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.setup.name)
            .field("config", &self.config.clone().with_threads(self.core_threads, self.max_threads))
            .finish_non_exhaustive()
    }
}
