//! A worker's life.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::mem;
use std::sync::Arc;

use super::Engine;
use super::crew::{Phase, Seat};
use super::locked::Outlet;
use super::state::State;
use crate::base::clock::{Clock, Deadline};
use crate::base::contain::dispose;
use crate::base::sync::MODELLED;
use crate::base::{locals, spin};
use crate::policy::retirement;
use crate::task::entry::{Entry, Finished, run_plain};
use crate::task::header::Place;
use crate::task::surroundings;

/// So many tasks from one loan make the trip to the state lock cheap for each.
const FULL_BATCH: u64 = 128;

/// Tasks run since the worker last found nothing to do.
#[derive(Clone, Copy, Default)]
struct Streak(u64);

impl Streak {
    fn is_burst(self) -> bool {
        self.0 >= if MODELLED { 2 } else { 8 }
    }
}

#[must_use]
enum Step {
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
        let (mut finished, mut streak) = (None, Streak::default());
        while let Some(first) = self.next_task(seat, finished.take(), &mut streak) {
            let (last, ran) = self.run_from_outlet(seat, first);
            finished = Some(last);
            streak.0 += ran;
            if streak.is_burst() && ran < FULL_BATCH {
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

    #[inline]
    pub(super) fn run_task(&self, seat: Option<&Seat>, entry: Entry) -> Finished {
        let listed_on = match &entry {
            Entry::Tracked(task) if task.header().options().is_some() => {
                seat.inspect(|seat| seat.running.lock().push(task.clone()))
            }
            _ => None,
        };
        self.call_before_task(entry.header());
        let finished = entry.run(self, |task, ending| self.call_after_task(task, ending));
        if let Some(seat) = listed_on {
            let _dropped_unlocked = seat.running.lock().pop();
        }
        finished
    }

    /// Runs `first`, and then tasks from the outlet until it is empty. Returns the last, and how many ran.
    #[inline(never)]
    fn run_from_outlet(&self, seat: &Seat, first: Entry) -> (Finished, u64) {
        let mut finished = self.run_task(Some(seat), first);
        let mut ran = 1;
        let unhooked = !self.setup.hooks.any_per_task();
        loop {
            let mut outlet = self.outlet.lock_looping();
            let Outlet { loan, endings } = &mut *outlet;
            let Some(slot) = loan.pop_slot() else { return (finished, ran) };
            endings.count(finished.ending);
            ran += 1;
            let mut next = slot.take();
            if let Some(Entry::Tracked(task)) = &next {
                task.header().move_to(Place::Started);
            }
            let published = finished.publish();
            drop(outlet);
            published.wake();
            finished = match &mut next {
                Some(Entry::Plain(closure)) if unhooked => {
                    let finished = run_plain(closure, self, |_, _| {});
                    // It is spent, and dropping it would cost a call.
                    mem::forget(next);
                    finished
                }
                _ => self.run_task(Some(seat), next.expect("a popped slot is full")),
            };
        }
    }

    /// Sleeps until there is a task, or returns `None` when the worker must leave.
    #[inline(never)]
    fn next_task(
        &self,
        seat: &Seat,
        mut finished: Option<Finished>,
        streak: &mut Streak,
    ) -> Option<Entry> {
        let clock = &self.setup.clock;
        loop {
            let mut state = self.lock();
            state.catch_up(clock);
            if !state.abandoned.is_empty() {
                // Destructors may be slow, so the worker runs them while it is neither free nor holding a task.
                state.crew.occupy(seat.id);
                continue;
            }
            let step = state.next_step(seat.id, clock, *streak);
            let published = finished.take().map(|finished| {
                state.stats.count_ending(finished.ending);
                finished.publish()
            });
            drop(state);
            let just_worked = published.map(|published| published.wake()).is_some();
            match step {
                Step::Run(entry) => return Some(entry),
                Step::Leave => return None,
                Step::Linger => {
                    *streak = Streak::default();
                    std::thread::yield_now();
                }
                Step::Sleep(deadline) => {
                    *streak = Streak::default();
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
    fn next_step(&mut self, id: usize, clock: &Clock, streak: Streak) -> Step {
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
            if let Some(deadline) = self.sleep_until(id, clock) {
                return self.sleep(id, deadline, clock);
            }
        }
        if let Some(entry) = self.queue.pop() {
            self.crew.enter(id, Phase::Busy);
            return Step::Run(self.release(entry, Place::Started));
        }
        let Some(deadline) = self.sleep_until(id, clock) else {
            self.crew.enter(id, Phase::Leaving);
            return Step::Leave;
        };
        if streak.is_burst() && !self.crew.has_searcher() {
            self.crew.enter(id, Phase::Searching);
            return Step::Linger;
        }
        self.crew.enter(id, Phase::Idle);
        self.sleep(id, deadline, clock)
    }

    /// The worker that would get the next timer wakes for it by itself, which halves its lateness.
    fn sleep(&self, id: usize, retirement: Deadline, clock: &Clock) -> Step {
        let is_next = self.crew.next_idle(self.config.wake_order) == Some(id);
        Step::Sleep(if is_next {
            retirement.min(clock.aim_at(self.next_due()))
        } else {
            retirement
        })
    }

    /// When a worker with nothing to do retires, or `None` if that is now.
    fn sleep_until(&mut self, id: usize, clock: &Clock) -> Option<Deadline> {
        let now = clock.now();
        let since = self.crew.idle_since(id, now);
        Some(retirement::deadline(&self.config, self.crew.threads(), since))
            .filter(|&deadline| deadline > Deadline::At(now))
    }
}
