//! The workers' end of the pool: the next tasks, and what has become of those taken.
//!
//! While there is a backlog, this part is *lent*: it moves behind a lock of its own, so that
//! workers and submitters stay out of each other's way. It is common to all workers, so none can
//! hoard tasks. Whoever needs the whole state takes it back first.

use std::panic::Location;

use super::stats::{Count, Counters};
use super::timings::{Times, Timings};
use crate::base::clock::{Now, Time};
use crate::base::context::WorkerId;
use crate::base::flow::LaneId;
use crate::queue::Loan;
use crate::task::label::Name;
use crate::task::record::Task;
use crate::task::work::Ending;

/// A task that a worker is inside, for dumps and `on_stuck`.
pub(crate) struct Running {
    pub name: Option<Name>,
    pub priority: i32,
    pub lane: LaneId,
    pub location: Option<&'static Location<'static>>,
    /// With timings on.
    pub started: Option<Time>,
    /// Whether `on_stuck` has heard of it.
    pub is_reported: bool,
}

/// In this order, so that a task with no label touches few cache lines.
#[repr(C)]
pub(crate) struct Head {
    loan: Option<Loan>,
    /// From then on a task may be due to expire or be shed, and the loan is not to be used.
    valid_until: Time,
    counters: Counters,
    /// For each worker: those of its tasks that there is anything to say of, outermost first.
    running: Vec<Vec<Running>>,
    timings: Option<Box<Timings>>,
}

impl Head {
    pub fn new(timings: Option<Box<Timings>>) -> Self {
        let (counters, running) = Default::default();
        Self { loan: None, valid_until: Time::NEVER, counters, running, timings }
    }

    pub fn hold(&mut self, loan: Loan, valid_until: Time) {
        (self.loan, self.valid_until) = (Some(loan), valid_until);
    }

    pub fn give_back(&mut self) -> Option<Loan> {
        self.loan.take()
    }

    #[inline(always)]
    pub fn has_task(&self, now: &Now) -> bool {
        self.loan.as_ref().is_some_and(|loan| !loan.is_empty())
            && !now.has_reached(self.valid_until)
    }

    /// Moves the next task into the blank `task`, after `has_task`.
    #[inline(always)]
    pub fn pop_into(&mut self, task: &mut Task) {
        self.loan.as_mut().expect("it has a task").pop_into(task);
    }

    #[inline(always)]
    pub fn count(&mut self, ending: Ending) {
        self.counters.add(Count::Ended(ending));
    }

    pub fn counters(&self) -> &Counters {
        &self.counters
    }

    #[inline(always)]
    pub fn timings(&self) -> Option<&Timings> {
        self.timings.as_deref()
    }

    #[inline(always)]
    pub fn record(&mut self, times: Times) {
        self.timings.iter_mut().for_each(|timings| timings.record(times));
    }

    #[inline(always)]
    pub fn list(&mut self, worker: WorkerId, task: impl FnOnce() -> Running) {
        if self.running.len() <= worker {
            self.running.resize_with(worker + 1, Vec::new);
        }
        // Unlike `push`, this builds it where it will lie.
        self.running[worker].extend(std::iter::once_with(task));
    }

    #[inline(always)]
    pub fn unlist(&mut self, worker: WorkerId) {
        let running = &mut self.running[worker];
        running.truncate(running.len() - 1);
    }

    pub fn running(&self, worker: WorkerId) -> &[Running] {
        self.running.get(worker).map_or(&[], Vec::as_slice)
    }

    pub fn running_mut(&mut self) -> impl Iterator<Item = (WorkerId, &mut Running)> {
        let workers = self.running.iter_mut().enumerate();
        workers.flat_map(|(worker, tasks)| tasks.iter_mut().map(move |task| (worker, task)))
    }
}
