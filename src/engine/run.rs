//! Running tasks on a worker: one between its hooks, or many in a row from the outlet.

use std::mem;
use std::time::Instant;

use super::Engine;
use super::crew::{Running, Seat};
use super::timings::Times;
use crate::base::contain::contain;
use crate::task::entry::{Entry, Finished, Published, run_plain};
use crate::task::header::{Header, Place};
use crate::task::inline::InlineFn;

/// What the pool has yet to be told about a worker's last task.
pub(super) enum Previous {
    Finished(Finished),
    /// The worker has called the handle's wakers, and still counts in `waking`.
    Waking,
    Settled,
}

impl Engine {
    /// Runs a task between its hooks, and lists it on the worker's seat if there is anything to say of it.
    #[inline]
    pub(super) fn run_task(&self, seat: Option<&Seat>, entry: Entry) -> Finished {
        let started = self.timings.as_ref().map(|_| self.setup.clock.now());
        let listed_on = match &entry {
            Entry::Tracked(task) if task.header().options().is_some() => seat.inspect(|seat| {
                seat.running.lock().push(Running { task: task.clone(), started, reported: false })
            }),
            _ => None,
        };
        self.call_before_task(entry.header());
        let finished = entry.run(self, |task, ending| {
            self.call_after_task(
                task,
                ending,
                started.and_then(|started| self.record_times(task, started)),
            )
        });
        if let Some(seat) = listed_on {
            let _dropped_unlocked = seat.running.lock().pop();
        }
        finished
    }

    fn record_times(&self, task: Option<&Header>, started: Instant) -> Option<Times> {
        let times = Times {
            queue_wait: started - task?.ready_since()?,
            run_time: self.setup.clock.now() - started,
        };
        self.timings.as_ref()?.lock().record(times);
        if let Some(hook) = &self.setup.hooks.on_times {
            contain(|| hook(&self.name, times));
        }
        Some(times)
    }

    /// Runs `first`, and then tasks from the outlet until it is empty. Also returns how many ran.
    #[inline(never)]
    pub(super) fn run_from_outlet(&self, seat: &Seat, first: Entry) -> (Previous, u64) {
        let unhooked = !self.setup.hooks.any_per_task();
        let (mut previous, mut ran) = (Previous::Finished(self.run_task(Some(seat), first)), 1);
        loop {
            let mut outlet = self.outlet.lock_looping();
            if outlet.loan.is_empty() {
                return (previous, ran);
            }
            let published = match previous {
                Previous::Finished(finished) => {
                    outlet.endings.count(finished.ending);
                    finished.publish()
                }
                _ => {
                    outlet.waking -= 1;
                    Published::NOTHING
                }
            };
            if published.has_wakers() {
                outlet.waking += 1;
                drop(outlet);
                published.wake();
                previous = Previous::Waking;
                continue;
            }
            let mut next = outlet.loan.pop_if(|_| true);
            if let Some(Entry::Tracked(task)) = &next {
                task.header().move_to(Place::Started);
            }
            drop(outlet);
            published.wake();
            ran += 1;
            previous = Previous::Finished(match &mut next {
                Some(Entry::Plain(closure)) if unhooked => self.run_plain_tasks(closure, &mut ran),
                _ => self.run_task(Some(seat), next.expect("the loan was not empty")),
            });
        }
    }

    /// The same loop, cut down for tasks with no handle, options or hooks. It stops at any other.
    #[inline(never)]
    fn run_plain_tasks(&self, first: &mut InlineFn, ran: &mut u64) -> Finished {
        let mut ending = run_plain(first, self, |_| {});
        loop {
            let mut outlet = self.outlet.lock_looping();
            let mut next = outlet.loan.pop_if(|entry| matches!(entry, Entry::Plain(_)));
            let Some(Entry::Plain(closure)) = &mut next else { return Finished::plain(ending) };
            outlet.endings.count(ending);
            drop(outlet);
            *ran += 1;
            ending = run_plain(closure, self, |_| {});
            // It is spent, and dropping it would cost a call.
            mem::forget(next);
        }
    }
}
