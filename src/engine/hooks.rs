//! The user's hooks, and what they are told.

use std::any::Any;
use std::fmt;
use std::time::Duration;

use super::Engine;
use super::context::Callee;
use super::dump::WorkerDump;
use super::timings::Times;
use crate::base::contain::{self, Payload, contain, dispose};
use crate::task::cell::Ending;
use crate::task::header::Header;
use crate::task::job::Job;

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

impl Hooks {
    #[inline]
    pub fn any_per_task(&self) -> bool {
        self.before_task.is_some() || self.after_task.is_some()
    }
}

/// A task that is about to run, as [`before_task`](crate::Builder::before_task) sees it.
#[derive(Clone, Copy, Debug)]
pub struct TaskInfo<'a> {
    name: Option<&'a str>,
    priority: i32,
}

impl<'a> TaskInfo<'a> {
    fn of(task: Option<&'a Header>) -> Self {
        Self { name: task.and_then(Header::name), priority: task.map_or(0, Header::priority) }
    }

    /// The name that the task was given.
    pub fn name(&self) -> Option<&'a str> {
        self.name
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.priority
    }
}

/// A task that has just run, as [`after_task`](crate::Builder::after_task) sees it.
#[derive(Clone, Copy, Debug)]
pub struct TaskReport<'a> {
    info: TaskInfo<'a>,
    ending: Ending,
    times: Option<Times>,
}

impl<'a> TaskReport<'a> {
    /// The name that the task was given.
    pub fn name(&self) -> Option<&'a str> {
        self.info.name
    }

    /// The priority that the task was given.
    pub fn priority(&self) -> i32 {
        self.info.priority
    }

    /// With [timings](crate::Builder::record_timings) on: from submission, or a timer's due time, to the start.
    pub fn queue_wait(&self) -> Option<Duration> {
        Some(self.times?.queue_wait)
    }

    /// With [timings](crate::Builder::record_timings) on: from the start to the end, with `before_task`.
    pub fn run_time(&self) -> Option<Duration> {
        Some(self.times?.run_time)
    }

    /// Whether the task panicked.
    pub fn panicked(&self) -> bool {
        self.ending == Ending::Panicked
    }
}

/// A task's panic that no handle collected, as [`on_panic`](crate::Builder::on_panic) sees it.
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

impl Engine {
    pub(super) fn call_on_stuck(&self, worker: &WorkerDump) {
        if let Some((_, hook)) = &self.setup.hooks.on_stuck {
            hook(worker);
        }
    }

    #[inline]
    pub(super) fn call_before_task(&self, task: Option<&Header>) {
        if let Some(hook) = &self.setup.hooks.before_task {
            contain(|| hook(&TaskInfo::of(task)));
        }
    }

    #[inline]
    pub(super) fn call_after_task(
        &self,
        task: Option<&Header>,
        ending: Ending,
        times: Option<Times>,
    ) {
        if let Some(hook) = &self.setup.hooks.after_task {
            contain(|| hook(&TaskReport { info: TaskInfo::of(task), ending, times }));
        }
    }

    pub(super) fn call_on_thread_start(&self) {
        self.call_plain(&self.setup.hooks.on_thread_start);
    }

    pub(super) fn call_on_thread_stop(&self) {
        self.call_plain(&self.setup.hooks.on_thread_stop);
    }

    pub(super) fn call_on_terminated(&self) {
        self.call_plain(&self.setup.hooks.on_terminated);
    }

    pub(super) fn call_on_panic(&self, task_name: Option<&str>, payload: Payload) {
        if let Some(hook) = &self.setup.hooks.on_panic {
            self.call(Callee::Hook, || hook(&Panic { task_name, payload: &*payload }));
        }
        dispose(payload);
    }

    pub(super) fn call_on_discard(&self, job: Job) {
        match &self.setup.hooks.on_discard {
            Some(hook) => self.call(Callee::Hook, || hook(job)),
            None => drop(job),
        }
    }

    fn call_plain(&self, hook: &Option<Hook>) {
        if let Some(hook) = hook {
            self.call(Callee::Hook, hook);
        }
    }
}
