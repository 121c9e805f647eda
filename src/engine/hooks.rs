//! The user's hooks, and what they are told.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use super::report::WorkerDump;
use crate::context::contain::{self, Payload, contain};
use crate::context::role::PoolId;
use crate::state::timings::Times;
use crate::task::job::Job;
use crate::task::label::Name;
use crate::task::record::StoredLabel;
use crate::task::work::Ending;

type Hook = Box<dyn Fn() + Send + Sync>;
type InfoHook = Box<dyn Fn(&TaskInfo<'_>) + Send + Sync>;
type ReportHook = Box<dyn Fn(&TaskReport<'_>) + Send + Sync>;
type StuckHook = Box<dyn Fn(&WorkerDump) + Send + Sync>;
type TimesHook = Box<dyn Fn(&str, Times) + Send + Sync>;
type PanicHook = Box<dyn Fn(&Panic<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub before_task: Option<InfoHook>,
    pub after_task: Option<ReportHook>,
    pub on_thread_start: Option<Hook>,
    pub on_thread_stop: Option<Hook>,
    pub on_panic: Option<PanicHook>,
    pub on_discard: Option<Box<dyn Fn(Job) + Send + Sync>>,
    pub on_terminated: Option<Hook>,
    pub on_stuck: Option<(Duration, StuckHook)>,
    /// For the `metrics` feature: is told the pool's name and each task's times.
    pub on_times: Option<TimesHook>,
}

/// A task that is about to run, as [`before_task`](crate::Builder::before_task) sees it.
///
/// ```
/// let (log, started) = std::sync::mpsc::channel();
/// let pool = shiftwork::ThreadPool::builder()
///     .before_task(move |task| log.send(task.name().map(str::to_owned)).unwrap())
///     .build()?;
/// pool.task().name("flush").execute(|| ())?;
/// assert_eq!(started.recv()?.as_deref(), Some("flush"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TaskInfo<'a> {
    name: Option<&'a Name>,
    priority: i32,
}

impl<'a> TaskInfo<'a> {
    #[inline(always)]
    fn of(label: Option<StoredLabel<'a>>) -> Self {
        Self {
            name: label.and_then(StoredLabel::name),
            priority: label.map_or(0, |label| label.class().priority),
        }
    }

    /// The name that the task was given.
    pub fn name(&self) -> Option<&'a str> {
        self.name.map(Name::as_str)
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.priority
    }
}

/// A task that has just run, as [`after_task`](crate::Builder::after_task) sees it.
///
/// ```
/// let (log, ended) = std::sync::mpsc::channel();
/// let pool = shiftwork::ThreadPool::builder()
///     .record_timings()
///     .after_task(move |task| log.send((task.panicked(), task.run_time())).unwrap())
///     .build()?;
/// pool.execute(|| ())?;
/// assert!(matches!(ended.recv()?, (false, Some(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TaskReport<'a> {
    info: TaskInfo<'a>,
    ending: Ending,
    times: Option<Times>,
}

impl<'a> TaskReport<'a> {
    /// The name that the task was given.
    pub fn name(&self) -> Option<&'a str> {
        self.info.name()
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.info.priority
    }

    /// With [timings](crate::Builder::record_timings) on: from submission, or a timer's due time, to the start.
    pub fn queue_wait(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.times?.queue_wait))
    }

    /// With [timings](crate::Builder::record_timings) on: from the start to the end, with `before_task`.
    pub fn run_time(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.times?.run_time))
    }

    /// Whether the task panicked.
    pub fn panicked(&self) -> bool {
        self.ending == Ending::Panicked
    }
}

/// A task's panic that no handle collected, as [`on_panic`](crate::Builder::on_panic) sees it.
///
/// ```
/// let (log, panics) = std::sync::mpsc::channel();
/// let pool = shiftwork::ThreadPool::builder()
///     .on_panic(move |panic| log.send(panic.to_string()).unwrap())
///     .build()?;
/// pool.task().name("flush").execute(|| panic!("disk on fire"))?;
/// assert_eq!(panics.recv()?, r#"task "flush" panicked: disk on fire"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Panic<'a> {
    task_name: Option<&'a str>,
    payload: &'a (dyn Any + Send),
}

impl<'a> Panic<'a> {
    /// The name that the task was given.
    pub fn task_name(&self) -> Option<&'a str> {
        self.task_name
    }

    /// The panic's message, unless its payload is not text.
    pub fn message(&self) -> Option<&'a str> {
        contain::message(self.payload)
    }

    /// What the task panicked with.
    pub fn payload(&self) -> &'a (dyn Any + Send) {
        self.payload
    }
}

impl fmt::Display for Panic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task_name {
            Some(name) => write!(f, "task {name:?} panicked")?,
            None => f.write_str("a task panicked")?,
        }
        self.message().map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for Panic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Panic")
            .field("task_name", &self.task_name)
            .field("message", &self.message())
            .finish()
    }
}

/// Each of these calls one hook, if it is set, and contains its panic.
impl Hooks {
    #[inline(always)]
    pub(super) fn watch_tasks(&self) -> bool {
        self.before_task.is_some() | self.after_task.is_some() | self.on_times.is_some()
    }

    #[inline(always)]
    pub(super) fn before(&self, label: Option<StoredLabel<'_>>) {
        if let Some(hook) = &self.before_task {
            contain(|| hook(&TaskInfo::of(label)));
        }
    }

    #[inline(always)]
    pub(super) fn after(
        &self,
        pool: &str,
        label: Option<StoredLabel<'_>>,
        ending: Ending,
        times: Option<Times>,
    ) {
        if let (Some(times), Some(hook)) = (times, &self.on_times) {
            contain(|| hook(pool, times));
        }
        if let Some(hook) = &self.after_task {
            contain(|| hook(&TaskReport { info: TaskInfo::of(label), ending, times }));
        }
    }

    pub(super) fn thread_started(&self, pool: PoolId) {
        self.on_thread_start.iter().for_each(|hook| pool.call_back(hook));
    }

    pub(super) fn thread_stopping(&self, pool: PoolId) {
        self.on_thread_stop.iter().for_each(|hook| pool.call_back(hook));
    }

    pub(super) fn terminated(&self, pool: PoolId) {
        self.on_terminated.iter().for_each(|hook| pool.call_back(hook));
    }

    pub(super) fn panicked(&self, pool: PoolId, task_name: Option<&str>, payload: Payload) {
        if let Some(hook) = &self.on_panic {
            pool.call_back(|| hook(&Panic { task_name, payload: &*payload }));
        }
        pool.call_back(|| drop(payload));
    }

    pub(super) fn discarded(&self, pool: PoolId, job: Job) {
        match &self.on_discard {
            Some(hook) => pool.call_back(|| hook(job)),
            None => drop(job),
        }
    }

    pub(super) fn stuck_after(&self) -> Option<Duration> {
        self.on_stuck.as_ref().map(|(after, _)| *after)
    }

    pub(super) fn stuck(&self, worker: &WorkerDump) {
        self.on_stuck.iter().for_each(|(_, hook)| contain(|| hook(worker)));
    }
}
