//! What a pool reports of itself and its workers.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use crate::base::config::Config;
use crate::base::text::printable;
use crate::state::lifecycle::RunState;
use crate::state::stats::Stats;

/// What a pool was doing at one moment. From [`PoolHandle::dump`](crate::PoolHandle::dump).
///
/// Its `Display` is for people, has one line for each item whatever the names hold, and may change.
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
    /// The first few queued tasks, in the order of service.
    pub next_queued: Vec<TaskDump>,
    /// Submitters, and timers that are due, waiting for room.
    pub waiting: usize,
    /// Permits held.
    pub permits: usize,
    /// Timers not yet due.
    pub timers: usize,
    /// The time until the first of them, unless that is never.
    pub next_timer: Option<Duration>,
}

/// One worker in a [`Dump`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerDump {
    /// Its thread's name.
    pub thread: String,
    /// What it was doing.
    pub activity: Activity,
    /// The task that it was running, followed by any that it was running from inside that one.
    /// Without timings, a task that has no options is not listed.
    pub tasks: Vec<TaskDump>,
}

/// What a worker is doing.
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
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskDump {
    /// The name that it was given.
    pub name: Option<String>,
    /// The priority that it was given.
    pub priority: i32,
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
        if self.priority != 0 {
            write!(f, " at priority {}", self.priority)?;
        }
        self.age.map_or(Ok(()), |age| write!(f, " for {age:.1?}"))?;
        self.location.map_or(Ok(()), |location| write!(f, " (from {location})"))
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
        write!(f, "timers: {}", self.timers)?;
        self.next_timer.map_or(Ok(()), |delay| write!(f, ", the next in {delay:.1?}"))
    }
}
