//! What a pool reports of itself and its workers.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use crate::settings::Config;
use crate::settings::LaneConfig;
use crate::state::lifecycle::RunState;
use crate::state::stats::{LaneStats, Stats};
use crate::text::printable;

/// What a pool was doing at one moment. From [`PoolHandle::dump`](crate::PoolHandle::dump).
///
/// Its `Display` is for people, has one line for each item whatever the names hold, and may change.
///
/// ```
/// let pool = shiftwork::ThreadPool::builder().name("db").build()?;
/// pool.schedule(std::time::Duration::from_secs(3600), || ())?;
/// let dump = pool.dump();
/// println!("{dump}");
/// assert_eq!((dump.name.as_str(), dump.timers), ("db", 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The pool's name.
    pub name: String,
    /// How far it had come towards its end.
    pub state: RunState,
    /// Its settings.
    pub config: Config,
    /// Its gauges and counters.
    pub stats: Stats,
    /// Every worker.
    pub workers: Vec<WorkerDump>,
    /// Every lane but the pool's own.
    pub lanes: Vec<LaneDump>,
    /// The first few queued tasks, in the order of service within each lane and key.
    pub next_queued: Vec<TaskDump>,
    /// As [`Stats::waiting`].
    pub waiting: usize,
    /// Permits held.
    pub permits: usize,
    /// Dependants whose inputs have not all ended.
    pub dependants: usize,
    /// Timers not yet due.
    pub timers: usize,
    /// The time until the first of them, unless that is never.
    pub next_timer: Option<Duration>,
}

/// One lane in a [`Dump`]. Its keys are not shown.
///
/// ```
/// let pool = shiftwork::ThreadPool::fixed(2);
/// let reports = pool.lane("reports").build()?;
/// reports.pause();
/// let lane = &pool.dump().lanes[0];
/// assert_eq!((lane.name.as_str(), lane.paused), ("reports", true));
/// # Ok::<(), shiftwork::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaneDump {
    /// The lane's name.
    pub name: String,
    /// Whether it was paused.
    pub paused: bool,
    /// Its settings.
    pub config: LaneConfig,
    /// Its gauges and counters.
    pub stats: LaneStats,
}

/// One worker in a [`Dump`].
///
/// With timings on, it displays as `db-1: task "vacuum" for 42.0s (from src/jobs.rs:17:10)`.
///
/// ```
/// let pool = shiftwork::ThreadPool::builder().name("db").threads(1).build()?;
/// let handle = pool.handle();
/// let dump = pool.task().name("vacuum").submit(move || handle.dump())?.join()?;
/// assert_eq!(dump.workers[0].thread, "db-1");
/// assert_eq!(dump.workers[0].tasks[0].name.as_deref(), Some("vacuum"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerDump {
    /// Its thread's name.
    pub thread: String,
    /// What it was doing.
    pub activity: Activity,
    /// The task that it was running, followed by any that it was running from inside that one.
    /// Without timings, a task that has no options may be left out.
    pub tasks: Vec<TaskDump>,
}

/// What a worker is doing.
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let handle = pool.handle();
/// let dump = pool.submit(move || handle.dump())?.join()?;
/// assert_eq!(dump.workers[0].activity, shiftwork::Activity::Busy);
/// # Ok::<(), shiftwork::TaskError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// Starting, or on its way to a task.
    Starting,
    /// Waiting for a task.
    Idle,
    /// Running a task.
    Busy,
    /// Exiting.
    Stopping,
}

/// One task in a [`Dump`], or as [`on_stuck`](crate::Builder::on_stuck) sees it.
///
/// ```
/// let pool = shiftwork::ThreadPool::single();
/// let reports = pool.lane("reports").build()?;
/// reports.pause(); // stands in for busy workers
/// reports.task().name("monthly").execute(|| ())?;
/// let task = &pool.dump().next_queued[0];
/// assert_eq!((task.name.as_deref(), task.lane.as_deref()), (Some("monthly"), Some("reports")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskDump {
    /// The name that it was given.
    pub name: Option<String>,
    /// The priority that it was given.
    pub priority: i32,
    /// The name of its lane, unless that is the pool's own.
    pub lane: Option<String>,
    /// With timings on: how long it had been running or, if queued, waiting.
    pub age: Option<Duration>,
    /// With timings on: the call that submitted it.
    pub location: Option<&'static Location<'static>>,
}

impl fmt::Display for TaskDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "task {name:?}")?,
            None => f.write_str("an unnamed task")?,
        }
        self.lane.iter().try_for_each(|lane| write!(f, " in lane {lane:?}"))?;
        if self.priority != 0 {
            write!(f, " at priority {}", self.priority)?;
        }
        self.age.map_or(Ok(()), |age| write!(f, " for {age:.1?}"))?;
        self.location.map_or(Ok(()), |location| write!(f, " (from {location})"))
    }
}

impl fmt::Display for LaneDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LaneStats { active, queued, waiting, keys, busy_time, .. } = self.stats;
        write!(f, "lane {:?}{}: {active}", self.name, if self.paused { " (paused)" } else { "" })?;
        self.config.max_active.iter().try_for_each(|limit| write!(f, " of {limit}"))?;
        write!(f, " active, {queued} queued, {waiting} waiting for room, {keys} keys, ")?;
        let LaneConfig { weight, reserved_threads, .. } = self.config;
        write!(f, "weight {weight}, {reserved_threads} reserved, busy for {busy_time:.1?}")?;
        if self.config.spare_threads > 0 {
            write!(f, ", {} spare", self.config.spare_threads)?;
        }
        let mut counters = self.stats.counters().into_iter().filter(|(_, count)| *count > 0);
        counters.try_for_each(|(name, count)| write!(f, ", {count} {}", name.replace('_', " ")))
    }
}

impl fmt::Display for WorkerDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tasks: Vec<_> = self.tasks.iter().map(TaskDump::to_string).collect();
        let what = match self.activity {
            _ if !tasks.is_empty() => &tasks.join(", inside it "),
            Activity::Starting => "starting",
            Activity::Idle => "idle",
            Activity::Busy => "an unnamed task",
            Activity::Stopping => "stopping",
        };
        write!(f, "{}: {what}", printable(&self.thread))
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { config, stats, .. } = self;
        writeln!(f, "pool {:?}: {:?}", self.name, self.state)?;
        writeln!(
            f,
            "settings: core {}, max {}, keep-alive {:?}{}, {:?}, overflow {:?}, wakes {:?}{}",
            config.core_threads,
            config.max_threads,
            config.keep_alive,
            if config.core_timeout { " (core too)" } else { "" },
            config.growth,
            config.overflow,
            config.wake_order,
            config.shed_delay.map(|delay| format!(", sheds after {delay:?}")).unwrap_or_default(),
        )?;
        let counters =
            stats.counters().map(|(name, count)| format!("{count} {}", name.replace('_', " ")));
        writeln!(f, "tasks: {}", counters.join(", "))?;
        let Stats { threads, target_threads, largest_threads, active, .. } = stats;
        writeln!(
            f,
            "threads: {threads} of {target_threads} (largest {largest_threads}), {active} tasks active"
        )?;
        self.workers.iter().try_for_each(|worker| writeln!(f, "  {worker}"))?;
        let capacity =
            config.queue_capacity.map_or("unbounded".to_owned(), |capacity| capacity.to_string());
        writeln!(
            f,
            "queue: {} of {capacity}, {} waiting for room, {} permits",
            stats.queued, self.waiting, self.permits
        )?;
        self.next_queued.iter().try_for_each(|task| writeln!(f, "  {task}"))?;
        self.lanes.iter().try_for_each(|lane| writeln!(f, "{lane}"))?;
        if self.dependants > 0 {
            writeln!(f, "dependants waiting for inputs: {}", self.dependants)?;
        }
        write!(f, "timers: {}", self.timers)?;
        self.next_timer.map_or(Ok(()), |delay| write!(f, ", the next in {delay:.1?}"))
    }
}
