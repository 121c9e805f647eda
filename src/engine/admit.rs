//! A task's way in: a new thread, an idle worker or the queue, or else the overflow policy.

use super::crew::{Phase, Purpose};
use super::line::{Ticket, Waiter};
use super::locked::Locked;
use super::{Engine, RunState};
use crate::base::clock::Deadline;
use crate::base::config::Overflow;
use crate::base::error::{ErrorKind, TaskError};
use crate::base::{spin, stack};
use crate::policy::admission::Admission;
use crate::task::entry::Entry;
use crate::task::header::{Header, Kind, Place};

/// A queue that takes the workers some microseconds to drain, however small its tasks.
const LONG_QUEUE: usize = 256;

/// Tasks that each run the next in place would hold a worker, and ever more stack, for good.
/// At this depth the next is queued, past the capacity.
const LONGEST_RELAY: usize = 1_024;

/// What a call does when the pool has no room.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WhenFull {
    FollowPolicy,
    Fail,
    Wait(Deadline),
    /// Leave the task in the line and return. Its handle hears what becomes of it.
    LeaveInLine,
    /// The caller holds a unit of room, and the call uses it up.
    UsePermit,
}

impl WhenFull {
    fn waits(self, policy: Overflow) -> bool {
        matches!(
            (self, policy),
            (Self::Wait(_) | Self::LeaveInLine, _) | (Self::FollowPolicy, Overflow::Block)
        )
    }
}

/// A task that was not accepted, on its way back to the submitter.
pub(crate) struct Refused {
    pub entry: Entry,
    pub error: TaskError,
}

impl Engine {
    pub fn admit(&self, entry: Entry, when_full: WhenFull) -> Result<(), Refused> {
        if entry.is_ordinary() && when_full != WhenFull::UsePermit {
            self.admit_ordinary(|| entry, when_full)
        } else {
            self.admit_slowly(self.lock(), entry, when_full)
        }
    }

    /// Admits a task that asks nothing of the queue but a place. `make` runs under the lock.
    #[inline(always)]
    pub fn admit_ordinary(
        &self,
        make: impl FnOnce() -> Entry,
        when_full: WhenFull,
    ) -> Result<(), Refused> {
        let mut state = self.state.lock_looping();
        if state.credit == 0 {
            return self.admit_slowly(Locked::new(self, state), make(), when_full);
        }
        state.credit -= 1;
        state.stats.accepted += 1;
        state.append(0, make);
        let order = state.config.wake_order;
        let searcher = state.crew.rouse(order);
        drop(state);
        if let Some(parker) = searcher {
            parker.unpark();
        }
        Ok(())
    }

    #[inline(never)]
    fn admit_slowly<'a>(
        &'a self,
        mut state: Locked<'a>,
        entry: Entry,
        when_full: WhenFull,
    ) -> Result<(), Refused> {
        state.shed(&self.setup.clock);
        state.leave_to_helpers();
        state.admit_waiters();
        self.start_watching(&mut state);
        let has_permit = when_full == WhenFull::UsePermit;
        state.permits -= usize::from(has_permit);
        let mut spawn_error = None;
        loop {
            if state.run_state == RunState::Shutdown && self.may_run_in_place(&entry) {
                self.run_in_place(state, entry);
                return Ok(());
            }
            if state.run_state != RunState::Running {
                return Err(state.refuse(entry, TaskError::from(ErrorKind::ShutDown)));
            }
            if entry.header().and_then(Header::expiry).is_some() {
                if let Err(error) = self.need_keeper(&mut state) {
                    return Err(state.refuse(entry, error));
                }
                state.watch_expiry(&entry);
            }
            let limits = if spawn_error.is_some() {
                state.limits.without_new_threads()
            } else {
                state.limits
            };
            match limits.admit(state.load(), if has_permit { 0 } else { state.claims() }) {
                Admission::Enqueue => {
                    state.accept(entry);
                    return Ok(());
                }
                Admission::Saturated => {
                    let error = spawn_error.unwrap_or(TaskError::from(ErrorKind::Saturated));
                    return self.overflow(state, entry, when_full, error);
                }
                // Earlier waiters have found no thread. The next one to start is theirs.
                Admission::StartThread
                    if !state.line.is_empty() && when_full.waits(state.config.overflow) =>
                {
                    state.spawn_failed = false;
                    return self.overflow(
                        state,
                        entry,
                        when_full,
                        TaskError::from(ErrorKind::Saturated),
                    );
                }
                Admission::StartThread => {
                    let seat = state.crew.reserve(Purpose::FirstTask);
                    drop(state);
                    let launched;
                    (state, launched) = self.launch(&seat);
                    match launched.map_err(TaskError::spawn_failed) {
                        Ok(()) => {
                            state.stats.accepted += 1;
                            state.watch_expiry(&entry);
                            state.crew.enter(seat.id, Phase::Mailed(entry));
                            return Ok(());
                        }
                        Err(error) if state.crew.threads() == 0 => {
                            return Err(state.refuse(entry, error));
                        }
                        Err(error) => spawn_error = Some(error),
                    }
                }
            }
        }
    }

    fn overflow(
        &self,
        mut state: Locked<'_>,
        entry: Entry,
        when_full: WhenFull,
        error: TaskError,
    ) -> Result<(), Refused> {
        use WhenFull::{Fail, FollowPolicy, LeaveInLine, UsePermit, Wait};
        if when_full != UsePermit {
            state.note_overflow();
        }
        match (when_full, state.config.overflow) {
            (UsePermit, _) => state.accept(entry),
            _ if self.may_run_in_place(&entry) => self.run_in_place(state, entry),
            (LeaveInLine, _) => _ = state.join_line(Waiter::Task(entry)),
            (Fail, _) | (FollowPolicy, Overflow::Reject) => return Err(state.refuse(entry, error)),
            (Wait(deadline), _) => return self.wait_for_room(state, entry, deadline),
            (FollowPolicy, Overflow::Block) => {
                return self.wait_for_room(state, entry, Deadline::Never);
            }
            (FollowPolicy, Overflow::CallerRuns) => self.run_in_place(state, entry),
            (FollowPolicy, Overflow::Discard) => self.discard(state, entry),
            (FollowPolicy, Overflow::DiscardOldest) => {
                state.hand_off();
                let oldest =
                    state.queue.least(entry.priority(), |queued| queued.kind() == Kind::Single);
                let victim = match oldest.and_then(|position| state.queue.remove(position)) {
                    Some(victim) => {
                        state.enqueue(entry);
                        victim
                    }
                    None => entry,
                };
                self.discard(state, victim);
            }
        }
        Ok(())
    }

    fn wait_for_room(
        &self,
        mut state: Locked<'_>,
        entry: Entry,
        deadline: Deadline,
    ) -> Result<(), Refused> {
        if deadline == Deadline::Never && self.tasks_depend_on_caller() {
            self.run_in_place(state, entry);
            return Ok(());
        }
        let ticket = Ticket::new();
        let key = state.join_line(Waiter::Caller(entry, ticket.clone()));
        let is_long = state.queue.len() >= LONG_QUEUE;
        drop(state);
        if is_long {
            // Coming back for each place as it frees would keep the workers on their slow path.
            // The task keeps its turn in the line meanwhile.
            spin::stand_aside();
        }
        if !ticket.decided.wait_until(&self.setup.clock, deadline) {
            // Whether the timeout or a decision came first is settled under the lock.
            let mut state = self.lock();
            if let Some(Waiter::Caller(entry, _)) = state.line.remove(key) {
                return Err(state.refuse(entry, TaskError::from(ErrorKind::Saturated)));
            }
        }
        ticket.refusal.lock().take().map_or(Ok(()), Err)
    }

    /// A worker that is inside a scope, map or batch must be able to finish it without help.
    fn may_run_in_place(&self, entry: &Entry) -> bool {
        entry.kind() == Kind::Structured && self.tasks_depend_on_caller()
    }

    fn run_in_place(&self, mut state: Locked<'_>, entry: Entry) {
        let is_relay = stack::depth() >= LONGEST_RELAY && entry.kind() == Kind::Single;
        if is_relay && self.own_seat().is_some() && state.limits.has_overdraft(state.load()) {
            return state.accept(entry);
        }
        state.stats.caller_runs += 1;
        let entry = state.release(entry, Place::Started);
        drop(state);
        entry.run_here(self, Some(self.stop.clone()));
    }

    /// Accepts one task and throws one out, which may be the same.
    fn discard(&self, mut state: Locked<'_>, victim: Entry) {
        state.stats.accepted += 1;
        let job = self.give_up(&mut state, victim, ErrorKind::Discarded);
        drop(state);
        self.call_on_discard(job);
    }
}
