//! The table of workers, and the wake-up protocol. Everything here runs under the state lock.
//!
//! | Phase | In `threads` | Free | Looks at the queue next |
//! |---|---|---|---|
//! | `Launching` | yes | no | if the spawner succeeds |
//! | `Arriving` | yes | yes | unprompted, after its start hook or once it gets a core |
//! | `Idle` | yes | yes | when woken |
//! | `Searching` | yes | yes | now: it is awake, or has been woken |
//! | `Mailed` | yes | no | after the task in its mail |
//! | `Busy` | yes | no | after its task |
//! | `Leaving` | no | no | never |
//!
//! **The invariant:** while a task is queued and a worker is `Idle`, one is `Searching`.
//! Only three things could break it, and each calls [`Crew::rouse`] before it unlocks: queueing a
//! task, the searcher taking one, and the searcher leaving. A worker turns `Idle` only on seeing the
//! whole queue empty under the same lock, so no task can slip in between its look and its sleep.
//!
//! Whoever wakes a worker also changes its phase, so a worker is never claimed twice. One
//! searcher at a time is enough, since it wakes the next before it runs its task. That spares a
//! burst of tiny tasks a system call for each. But the system may put the searcher behind another
//! thread for milliseconds. If tasks keep coming meanwhile, it turns `Arriving` and a second is woken.

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use slab::Slab;

use crate::base::config::WakeOrder;
use crate::base::event::Event;
use crate::base::lock::Mutex;
use crate::base::parker::Parker;
use crate::base::patience::Patience;
use crate::base::sync::{AtomicBool, thread::JoinHandle};
use crate::task::cell::Task;
use crate::task::entry::Entry;
use crate::task::header::Place;

/// The part of a worker that is used outside the lock.
pub(super) struct Seat {
    pub id: usize,
    /// The number in the thread's name.
    pub number: u64,
    pub parker: Arc<Parker>,
    /// Set once the spawner has returned and the pool has recorded how it went.
    pub launched: Arc<Event>,
    /// The spawner dropped the work before it returned. Used only under the state lock.
    pub lost: AtomicBool,
    /// Where the system reports this thread's CPU times, if the pool sizes itself.
    pub times_file: OnceLock<PathBuf>,
    /// The tasks with options that this worker is inside, outermost first.
    pub running: Mutex<Vec<Running>>,
}

pub(super) struct Running {
    pub task: Arc<dyn Task>,
    /// With timings on.
    pub started: Option<Instant>,
    /// Whether `on_stuck` has heard of it.
    pub reported: bool,
}

/// Why a thread is being started.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// For the task that its starter holds.
    FirstTask,
    /// To be free.
    Spare,
}

pub(super) enum Phase {
    Launching(Purpose),
    Arriving,
    Idle,
    Searching,
    Mailed(Entry),
    Busy,
    Leaving,
}

struct Member {
    seat: Arc<Seat>,
    phase: Phase,
    idle_since: Option<Instant>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
pub(super) struct Crew {
    searcher: Option<usize>,
    patience: Patience,
    /// Longest idle first.
    idle: VecDeque<usize>,
    members: Slab<Member>,
    busy: usize,
    mailed: usize,
    arriving: Vec<usize>,
    launching: usize,
    spare: usize,
    leaving: usize,
    last_number: u64,
}

impl Crew {
    /// Workers alive or being started.
    pub fn threads(&self) -> usize {
        self.members.len() - self.leaving
    }

    pub fn alive(&self) -> usize {
        self.threads() - self.launching
    }

    pub fn free(&self) -> usize {
        self.idle.len() + self.arriving.len() + usize::from(self.searcher.is_some())
    }

    pub fn is_all_idle(&self) -> bool {
        self.idle.len() == self.threads()
    }

    pub fn has_searcher(&self) -> bool {
        self.searcher.is_some()
    }

    pub fn coming(&self) -> usize {
        self.spare
    }

    pub fn busy(&self) -> usize {
        self.busy
    }

    /// Whether no worker has a task, or is being started for tasks already here.
    pub fn is_at_rest(&self) -> bool {
        self.busy + self.mailed + self.spare == 0
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn phase(&self, id: usize) -> &Phase {
        &self.members[id].phase
    }

    pub fn includes(&self, seat: &Arc<Seat>) -> bool {
        self.members.get(seat.id).is_some_and(|member| Arc::ptr_eq(&member.seat, seat))
    }

    pub fn seats(&self) -> impl Iterator<Item = (&Arc<Seat>, &Phase)> {
        self.members.iter().map(|(_, member)| (&member.seat, &member.phase))
    }

    /// The one place where a phase changes, so the counts cannot drift from the phases.
    pub fn enter(&mut self, id: usize, phase: Phase) -> Phase {
        match self.members[id].phase {
            Phase::Launching(purpose) => {
                self.launching -= 1;
                self.spare -= usize::from(purpose == Purpose::Spare);
            }
            Phase::Arriving => self.arriving.retain(|&other| other != id),
            Phase::Idle if self.idle.back() == Some(&id) => drop(self.idle.pop_back()),
            Phase::Idle => {
                let index = self.idle.iter().position(|&other| other == id);
                self.idle.remove(index.expect("an idle worker is listed"));
            }
            Phase::Searching => self.searcher = None,
            Phase::Mailed(_) => self.mailed -= 1,
            Phase::Busy => self.busy -= 1,
            Phase::Leaving => self.leaving -= 1,
        }
        match &phase {
            Phase::Launching(purpose) => {
                self.launching += 1;
                self.spare += usize::from(*purpose == Purpose::Spare);
            }
            Phase::Arriving => self.arriving.push(id),
            Phase::Idle => self.idle.push_back(id),
            Phase::Searching => (self.searcher, self.patience) = (Some(id), Patience::default()),
            Phase::Mailed(entry) => {
                entry.file_under(Place::Mail, id as u64);
                self.mailed += 1;
            }
            Phase::Busy => {
                self.members[id].idle_since = None;
                self.busy += 1;
            }
            Phase::Leaving => self.leaving += 1,
        }
        mem::replace(&mut self.members[id].phase, phase)
    }

    /// Takes a worker's mail, and moves it to `then`.
    pub fn take_mail(&mut self, id: usize, then: Phase) -> Option<Entry> {
        if !matches!(self.phase(id), Phase::Mailed(_)) {
            return None;
        }
        match self.enter(id, then) {
            Phase::Mailed(entry) => Some(entry),
            _ => None,
        }
    }

    /// When the worker ran out of work. Waking up for nothing does not restart that time.
    pub fn idle_since(&mut self, id: usize, now: Instant) -> Instant {
        *self.members[id].idle_since.get_or_insert(now)
    }

    /// Makes sure that a worker is searching, if any is idle, and relieves one that is late.
    /// The caller must unpark the result.
    #[inline(always)]
    #[must_use]
    pub fn rouse(&mut self, order: WakeOrder) -> Option<Arc<Parker>> {
        if self.idle.is_empty() { None } else { self.rouse_idle(order) }
    }

    fn rouse_idle(&mut self, order: WakeOrder) -> Option<Arc<Parker>> {
        if let Some(searcher) = self.searcher {
            if !self.patience.has_run_out() || !self.arriving.is_empty() {
                return None;
            }
            self.enter(searcher, Phase::Arriving);
        }
        let id = self.next_idle(order)?;
        self.enter(id, Phase::Searching);
        Some(self.parker(id))
    }

    #[inline]
    pub fn next_idle(&self, order: WakeOrder) -> Option<usize> {
        match order {
            WakeOrder::Newest => self.idle.back().copied(),
            WakeOrder::Oldest => self.idle.front().copied(),
        }
    }

    /// The free worker that would reach a task soonest.
    pub fn next_free(&self, order: WakeOrder) -> Option<usize> {
        self.searcher.or_else(|| self.next_idle(order)).or(self.arriving.first().copied())
    }

    pub fn parker(&self, id: usize) -> Arc<Parker> {
        self.members[id].seat.parker.clone()
    }

    pub fn idle_parkers(&self) -> impl Iterator<Item = Arc<Parker>> {
        self.idle.iter().map(|&id| self.parker(id))
    }

    /// Counts a thread before it exists, so that the limit holds while the spawner runs unlocked.
    pub fn reserve(&mut self, purpose: Purpose) -> Arc<Seat> {
        self.last_number += 1;
        let seat = Arc::new(Seat {
            id: self.members.vacant_key(),
            number: self.last_number,
            parker: Arc::default(),
            launched: Arc::default(),
            lost: AtomicBool::new(false),
            times_file: OnceLock::new(),
            running: Mutex::default(),
        });
        self.members.insert(Member {
            seat: seat.clone(),
            phase: Phase::Leaving,
            idle_since: None,
            thread: None,
        });
        self.leaving += 1;
        self.enter(seat.id, Phase::Launching(purpose));
        seat
    }

    /// Undoes `reserve`.
    pub fn unreserve(&mut self, seat: &Seat) {
        self.last_number -= u64::from(self.last_number == seat.number);
        self.remove(seat.id);
    }

    pub fn confirm(&mut self, id: usize, thread: JoinHandle<()>) {
        self.members[id].thread = Some(thread);
        self.enter(id, Phase::Arriving);
    }

    /// Forgets a worker. Returns its thread.
    pub fn remove(&mut self, id: usize) -> Option<JoinHandle<()>> {
        self.enter(id, Phase::Leaving);
        self.leaving -= 1;
        self.members.remove(id).thread
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn one_late_searcher_at_a_time_is_relieved_and_stays_free() {
        for (workers, wakes) in [(1, [false, false]), (3, [true, false])] {
            let mut crew = Crew::default();
            for id in 0..workers {
                crew.reserve(Purpose::Spare);
                crew.enter(id, Phase::Idle);
            }
            let rouse = |crew: &mut Crew| crew.rouse(WakeOrder::Newest).is_some();
            assert!(crew.is_all_idle() && rouse(&mut crew));
            assert!(!crew.is_all_idle() && !rouse(&mut crew));
            let late = |()| (crew.patience = Patience::exhausted(), rouse(&mut crew)).1;
            assert_eq!([(); 2].map(late), wakes);
            assert!(crew.has_searcher() && crew.free() == workers);
        }
    }
}
