//! The workers' end of the pool: the next tasks, and what has become of those taken.
//!
//! While there is a backlog, this part is *lent*: it moves behind a lock of its own, so that
//! workers and submitters stay out of each other's way. It is common to all workers, so none can
//! hoard tasks. Whoever needs the whole state takes it back first.
//!
//! In a pool that has lanes the tasks are of one flow, and are for workers that hold its slots.

use std::panic::Location;

use super::stats::{Count, Counters};
use super::timings::{Times, Timings};
use crate::base::clock::{Now, Time};
use crate::base::context::WorkerId;
use crate::base::flow::{FlowId, LaneId};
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

/// Who may take the lent tasks, and for how long.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// Whose slot a worker must hold. `None` in a pool that is not shared.
    pub flow: Option<FlowId>,
    /// From then on a task may be due to expire or be shed, or another flow to have its turn.
    pub until: Time,
}

/// What is left of a loan.
pub(crate) struct Returned {
    pub loan: Loan,
    pub flow: FlowId,
    /// The tasks that have ended since it was made.
    pub endings: [u64; 2],
}

/// In this order, so that a task with no label touches few cache lines.
#[repr(C)]
pub(crate) struct Head {
    terms: Terms,
    loan: Option<Loan>,
    counters: Counters,
    /// For each worker: those of its tasks that there is anything to say of, outermost first.
    running: Vec<Vec<Running>>,
    timings: Option<Box<Timings>>,
    endings_before_loan: [u64; 2],
}

impl Head {
    pub fn new(timings: Option<Box<Timings>>) -> Self {
        let (counters, running, endings_before_loan) = Default::default();
        let terms = Terms { flow: None, until: Time::NEVER };
        Self { terms, loan: None, counters, running, timings, endings_before_loan }
    }

    pub fn hold(&mut self, loan: Loan, terms: Terms) {
        (self.loan, self.terms) = (Some(loan), terms);
        self.endings_before_loan = self.counters.endings();
    }

    pub fn give_back(&mut self) -> Option<Returned> {
        let (before, after) = (self.endings_before_loan, self.counters.endings());
        let (loan, flow) = (self.loan.take()?, self.terms.flow.unwrap_or(FlowId::OWN));
        Some(Returned { loan, flow, endings: [0, 1].map(|kind| after[kind] - before[kind]) })
    }

    /// For a worker that holds a slot of `flow`, or none.
    #[inline(always)]
    pub fn has_task(&self, flow: Option<FlowId>, now: &Now) -> bool {
        self.loan.as_ref().is_some_and(|loan| !loan.is_empty())
            && self.terms.flow == flow
            && !now.has_reached(self.terms.until)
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
        // With the room made first, it is built where it will lie.
        let running = &mut self.running[worker];
        running.reserve(1);
        if running.len() < running.capacity() {
            running.push(task());
        }
    }

    #[inline(always)]
    pub fn unlist(&mut self, worker: WorkerId) {
        let running = &mut self.running[worker];
        running.truncate(running.len() - 1);
    }

    /// Gives back what deep nesting has left of a worker's list.
    pub fn trim(&mut self, worker: WorkerId) {
        let is_sparse = |list: &&mut Vec<Running>| list.capacity() > 4 * list.len().max(4);
        if let Some(list) = self.running.get_mut(worker).filter(is_sparse) {
            list.shrink_to(2 * list.len());
        }
    }

    pub fn running(&self, worker: WorkerId) -> &[Running] {
        self.running.get(worker).map_or(&[], Vec::as_slice)
    }

    pub fn running_mut(&mut self) -> impl Iterator<Item = (WorkerId, &mut Running)> {
        let workers = self.running.iter_mut().enumerate();
        workers.flat_map(|(worker, tasks)| tasks.iter_mut().map(move |task| (worker, task)))
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::shrinkings;

    #[test]
    fn a_workers_list_shrinks_as_deep_nesting_unwinds() {
        let mut head = Head::new(None);
        let task = || Running {
            name: None,
            priority: 0,
            lane: 0,
            location: None,
            started: None,
            is_reported: false,
        };
        (0..128).for_each(|_| head.list(0, task));
        let sizes = (0..128).map(|_| {
            head.unlist(0);
            head.trim(0);
            (head.running(0).len(), head.running[0].capacity())
        });
        assert_eq!(shrinkings(sizes, |left| 4 * left.max(4)), [(31, 62), (15, 30), (7, 14)]);
    }
}
