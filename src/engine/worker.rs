//! A worker's life.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::Engine;
use super::crew::{Phase, Seat};
use super::locked::Aftermath;
use super::state::State;
use crate::base::clock::Deadline;
use crate::base::contain::dispose;
use crate::base::sync::MODELLED;
use crate::base::{locals, spin};
use crate::policy::retirement;
use crate::task::entry::{Entry, Finished, Published, run_plain};
use crate::task::header::Place;
use crate::task::inline::InlineFn;
use crate::task::surroundings;

/// So many tasks from one loan make the trip to the state lock cheap for each.
const FULL_BATCH: usize = 128;

/// A worker's recent history.
#[derive(Clone, Copy, Default)]
struct Streak {
    /// Tasks run since it last found nothing to do.
    tasks: u64,
    /// The length of the queue at its last look.
    backlog: usize,
}

impl Streak {
    fn is_burst(self) -> bool {
        self.tasks >= if MODELLED { 2 } else { 8 }
    }
}

/// What the pool has yet to be told about a worker's last task.
enum Previous {
    Finished(Finished),
    /// The worker has called the handle's wakers, and still counts in `waking`.
    Waking,
    Settled,
}

#[must_use]
enum Step {
    LookAgain,
    Run(Entry),
    Sleep(Deadline),
    Leave,
    /// Stay the searcher and look once more. In a burst, that spares the submitter a wake-up.
    Linger,
}

impl Engine {
    pub(super) fn work(&self, seat: &Arc<Seat>) {
        self.adopt_thread();
        self.as_worker(seat, || {
            self.call_on_thread_start();
            surroundings::afresh(Some(self.stop.clone()), || self.serve(seat));
            self.call_on_thread_stop();
            locals::clear();
        });
        self.leave(seat);
    }

    fn serve(&self, seat: &Seat) {
        let (mut previous, mut streak) = (Previous::Settled, Streak::default());
        while let Some(first) = self.next_task(seat, previous, &mut streak) {
            let ran;
            (previous, ran) = self.run_from_outlet(seat, first);
            streak.tasks += ran;
            let has_no_handle =
                matches!(&previous, Previous::Finished(finished) if finished.is_plain());
            if has_no_handle && streak.is_burst() && streak.backlog < FULL_BATCH && spin::pays() {
                // Coming straight back would stall the submitters again for a handful of tasks.
                spin::pause(50);
            }
        }
    }

    /// The last thing that a worker's thread does for the pool.
    pub(super) fn leave(&self, seat: &Seat) {
        let predecessor = self.lock().crew.remove(seat.id);
        if let Some(thread) = predecessor {
            // Only a custom spawner's own code can have panicked, and that has been reported.
            dispose(thread.join());
        }
    }

    /// Runs `first`, and then tasks from the outlet until it is empty. Also returns how many ran.
    #[inline(never)]
    fn run_from_outlet(&self, seat: &Seat, first: Entry) -> (Previous, u64) {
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

    /// Sleeps until there is a task, or returns `None` when the worker must leave.
    #[inline(never)]
    fn next_task(&self, seat: &Seat, mut previous: Previous, streak: &mut Streak) -> Option<Entry> {
        let clock = &self.setup.clock;
        loop {
            let mut state = self.lock();
            state.catch_up(clock);
            // A free worker's task has not had to wait, and shedding would make the worker unfree.
            if !state.ages.is_empty() && matches!(state.crew.phase(seat.id), Phase::Busy) {
                state.shed(clock);
            }
            streak.backlog = state.queue.len();
            let now = (streak.backlog == 0).then(|| clock.now());
            let published = match mem::replace(&mut previous, Previous::Settled) {
                Previous::Finished(finished) => {
                    state.stats.count_ending(finished.ending);
                    finished.publish()
                }
                other => {
                    state.waking -= usize::from(matches!(other, Previous::Waking));
                    Published::NOTHING
                }
            };
            // Wakers and destructors may be slow, so they run while no task depends on this worker.
            let step = if published.has_wakers() {
                state.waking += 1;
                previous = Previous::Waking;
                Step::LookAgain
            } else if !state.abandoned.is_empty() {
                Step::LookAgain
            } else {
                state.next_step(seat.id, || now.unwrap_or_else(|| clock.now()), *streak)
            };
            let mut after = Aftermath::default();
            state.unlock(&mut after);
            published.wake();
            after.run(self);
            match step {
                Step::Run(entry) => return Some(entry),
                Step::Leave => return None,
                Step::LookAgain => {}
                Step::Linger => {
                    streak.tasks = 1;
                    spin::stand_aside();
                }
                Step::Sleep(deadline) => {
                    let just_worked = mem::take(streak).tasks > 0;
                    if just_worked && spin::briefly(|| seat.parker.is_notified()) {
                        seat.parker.park(None);
                    } else {
                        clock.park(&seat.parker, deadline);
                    }
                }
            }
        }
    }
}

impl State {
    fn next_step(&mut self, id: usize, now: impl Fn() -> Instant, streak: Streak) -> Step {
        if let Some(entry) = self.crew.take_mail(id, Phase::Busy) {
            return Step::Run(self.release(entry, Place::Started));
        }
        let dismissed = matches!(self.crew.phase(id), Phase::Leaving);
        if dismissed || self.crew.threads() > self.thread_limit() {
            self.crew.enter(id, Phase::Leaving);
            return Step::Leave;
        }
        // A sleeper that nobody roused leaves the queue to the searcher, and so keeps its idle time.
        if matches!(self.crew.phase(id), Phase::Idle) {
            if let Some(deadline) = self.sleep_until(id, now()) {
                return self.sleep(id, deadline, now());
            }
        }
        if let Some(entry) = self.queue.pop() {
            self.crew.enter(id, Phase::Busy);
            return Step::Run(self.release(entry, Place::Started));
        }
        let Some(deadline) = self.sleep_until(id, now()) else {
            self.crew.enter(id, Phase::Leaving);
            return Step::Leave;
        };
        if streak.is_burst() && !self.crew.has_searcher() {
            self.crew.enter(id, Phase::Searching);
            return Step::Linger;
        }
        self.crew.enter(id, Phase::Idle);
        self.sleep(id, deadline, now())
    }

    /// The worker that would get the next timer wakes for it by itself, which halves its lateness.
    fn sleep(&self, id: usize, retirement: Deadline, now: Instant) -> Step {
        let is_next = self.crew.next_idle(self.config.wake_order) == Some(id);
        Step::Sleep(if is_next {
            retirement.min(self.next_due().less_slack(now))
        } else {
            retirement
        })
    }

    /// When a worker with nothing to do retires, or `None` if that is now.
    fn sleep_until(&mut self, id: usize, now: Instant) -> Option<Deadline> {
        let since = self.crew.idle_since(id, now);
        Some(retirement::deadline(&self.config, self.crew.threads(), since))
            .filter(|&deadline| deadline > Deadline::At(now))
    }
}
