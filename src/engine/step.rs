//! What a worker does next, decided under the state lock.

use std::time::Instant;

use super::crew::Phase;
use super::state::State;
use crate::base::clock::Deadline;
use crate::base::sync::MODELLED;
use crate::policy::retirement;
use crate::task::entry::Entry;
use crate::task::header::Place;

/// A worker's recent history.
#[derive(Clone, Copy, Default)]
pub(super) struct Streak {
    /// Tasks run since it last had a real rest.
    pub tasks: u64,
    /// The length of the queue at its last look.
    pub backlog: usize,
    /// Whether its last task had no handle, so that nobody waits for the worker to be prompt.
    pub was_plain: bool,
}

impl Streak {
    pub fn is_burst(self) -> bool {
        self.tasks >= if MODELLED { 2 } else { 8 }
    }
}

#[must_use]
pub(super) enum Step {
    LookAgain,
    Run(Entry),
    Sleep(Deadline),
    Leave,
    /// Stay the searcher and look once more. In a burst, that spares the submitter a wake-up.
    Linger,
}

impl State {
    pub fn next_step(&mut self, id: usize, now: impl Fn() -> Instant, streak: Streak) -> Step {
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
            // Its time is up, and it stays only for a task that was accepted on its account.
            if self.crew.free() > self.queue.len() {
                self.crew.enter(id, Phase::Leaving);
                return Step::Leave;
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
