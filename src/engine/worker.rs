//! A worker's life.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::mem;
use std::sync::Arc;

use super::Engine;
use super::crew::{Phase, Seat};
use super::locked::Aftermath;
use super::run::Previous;
use super::step::{Step, Streak};
use crate::base::spin::{self, Core};
use crate::base::{locals, stack, system};
use crate::task::entry::{Entry, Published};
use crate::task::surroundings;

/// So many tasks from one loan make the trip to the state lock cheap for each.
const FULL_BATCH: usize = 128;

impl Engine {
    pub(super) fn work(&self, seat: &Arc<Seat>) {
        self.adopt_thread();
        stack::mark_top(self.setup.stack_size);
        system::show_name(&self.thread_name(seat));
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
            streak.was_plain =
                matches!(&previous, Previous::Finished(finished) if finished.is_plain());
            if streak.was_plain && streak.is_burst() && streak.backlog < FULL_BATCH && spin::pays()
            {
                // Coming straight back would stall the submitters again for a handful of tasks.
                spin::pause(50);
            }
        }
    }

    /// The last thing that a worker's thread does for the pool.
    pub(super) fn leave(&self, seat: &Seat) {
        let mut state = self.lock();
        match state.crew.remove(seat.id) {
            Some(thread) if !state.is_finished() => self.reaper.adopt(thread),
            thread => self.reaper.keep(thread),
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
            let core = if state.crew.is_all_idle() { Core::Keep } else { Core::Offer };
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
                    let before = mem::take(streak);
                    if before.tasks > 0 && spin::briefly(core, || seat.parker.is_notified()) {
                        seat.parker.park(None);
                    } else if spin::is_instant(|| clock.park(&seat.parker, deadline))
                        && before.was_plain
                    {
                        // It preempts its submitter for each task. Counting on makes that a burst.
                        *streak = before;
                    }
                }
            }
        }
    }
}
