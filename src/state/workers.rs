//! The table of workers, and the wake-up protocol.
//!
//! | Phase | In `threads` | Free | Looks at the queue next |
//! |---|---|---|---|
//! | `Spawning` | yes | no | if the spawner succeeds |
//! | `Arriving` | yes | yes | unprompted, after its start hook or once it gets a core |
//! | `Idle` | yes | yes | when woken |
//! | `Searching` | yes | yes | now: it is awake, or has been woken |
//! | `Assigned` | yes | no | after the task that it has been given |
//! | `Busy` | yes | no | after its task |
//! | `Returning` | yes | yes | after its last task's wakers |
//! | `Exiting` | no | no | never |
//!
//! **The invariant:** while a task is ready and a worker is `Idle`, one is `Searching`. Every unlock
//! restores it with [`Workers::wake_searcher`]. A worker turns `Idle` only on seeing no ready task
//! under the same lock, so no task can slip in between its look and its sleep.
//!
//! Whoever wakes a worker also changes its phase, so a worker is never claimed twice. One
//! searcher at a time is enough, since it wakes the next before it runs its task. That spares a
//! burst of tiny tasks a system call for each.

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use slab::Slab;

use super::effects::Effects;
use crate::context::role::WorkerId;
use crate::settings::WakeOrder;
use crate::time::clock::Time;

use crate::sync::Parker;
use crate::sync::thread::JoinHandle;

use super::lanes::slot::Slot;
use crate::task::cell::Place;
use crate::task::record::Task;

/// Why a thread is being started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// For the task that its starter holds.
    FirstTask,
    /// To be free.
    Spare,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Spawning(Purpose),
    Arriving,
    Idle,
    Searching,
    Assigned,
    Busy,
    Returning,
    Exiting,
}

/// A task that has left its queue for a worker.
pub(crate) struct Assignment {
    pub task: Task,
    pub slot: Slot,
}

pub(crate) struct Worker {
    phase: Phase,
    /// The number in the thread's name.
    number: u64,
    /// Also tells this worker from an earlier one with its id.
    parker: Arc<Parker>,
    assigned: Option<Assignment>,
    idle_since: Option<Time>,
    thread: Option<JoinHandle<()>>,
    /// Where the system reports its CPU times, if the pool sizes itself.
    times_file: Option<PathBuf>,
}

impl Worker {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn parker(&self) -> &Arc<Parker> {
        &self.parker
    }
}

/// How many workers are in each of the phases that have no list.
#[derive(Default)]
struct Census {
    threads: usize,
    free: usize,
    returning: usize,
    busy: usize,
    assigned: usize,
    spawning: usize,
    spare: usize,
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct Workers {
    census: Census,
    searcher: Option<WorkerId>,

    /// Longest idle first.
    idle: VecDeque<WorkerId>,
    arriving: Vec<WorkerId>,
    table: Slab<Worker>,
    /// While a task is assigned: a time no later than any such task's expiry.
    earliest_expiry: Option<Time>,
    /// A thread failed to start, so the pool starts none by itself until a later call tries again.
    has_failed: bool,
    largest: usize,
    last_number: u64,
}

impl Workers {
    /// Workers alive or being started.
    #[inline(always)]
    pub fn threads(&self) -> usize {
        self.census.threads
    }

    pub fn alive(&self) -> usize {
        self.census.threads - self.census.spawning
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    /// Workers with no task. The first so many ready tasks are theirs, and use no capacity.
    #[inline]
    pub fn free(&self) -> usize {
        self.census.free + self.census.returning
    }

    #[inline]
    pub fn returning(&self) -> usize {
        self.census.returning
    }

    /// Workers that may be using a core.
    pub fn awake(&self) -> usize {
        self.census.threads - self.idle.len()
    }

    /// Threads being started without a task, which will be free.
    pub fn coming(&self) -> usize {
        self.census.spare
    }

    /// Workers inside a task.
    #[inline(always)]
    pub fn busy(&self) -> usize {
        self.census.busy
    }

    /// Workers that have a task, started or not, or are being started for one.
    #[inline(always)]
    pub fn occupied(&self) -> usize {
        let Census { busy, assigned, spawning, spare, .. } = self.census;
        busy + assigned + spawning - spare
    }

    #[inline(always)]
    pub fn has_searcher(&self) -> bool {
        self.searcher.is_some()
    }

    /// Whether no worker has a task, is in its last one's wakers, or is being started for tasks already here.
    pub fn is_at_rest(&self) -> bool {
        let Census { busy, assigned, returning, spare, .. } = self.census;
        busy + assigned + returning + spare == 0
    }

    pub fn is_empty(&self) -> bool {
        self.table.is_empty()
    }

    #[inline]
    pub fn get(&self, id: WorkerId) -> &Worker {
        &self.table[id]
    }

    /// Whether the worker with this id is still the one with this parker.
    pub fn includes(&self, id: WorkerId, parker: &Arc<Parker>) -> bool {
        self.table.get(id).is_some_and(|worker| Arc::ptr_eq(&worker.parker, parker))
    }

    pub fn iter(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.table.iter()
    }

    /// The one place where a phase changes, so the counts cannot drift from the phases.
    #[inline(always)]
    pub fn enter(&mut self, id: WorkerId, phase: Phase) {
        let worker = &mut self.table[id];
        let before = mem::replace(&mut worker.phase, phase);
        if phase == Phase::Busy {
            worker.idle_since = None;
        }
        self.census.count(before, |count| *count -= 1);
        self.census.count(phase, |count| *count += 1);
        match before {
            Phase::Arriving => self.arriving.retain(|&other| other != id),
            Phase::Idle if self.idle.back() == Some(&id) => _ = self.idle.pop_back(),
            Phase::Idle if self.idle.front() == Some(&id) => _ = self.idle.pop_front(),
            Phase::Idle => self.idle.retain(|&other| other != id),
            Phase::Searching => self.searcher = None,
            Phase::Assigned if self.census.assigned == 0 => self.earliest_expiry = None,
            _ => {}
        }
        match phase {
            Phase::Arriving => self.arriving.push(id),
            Phase::Idle => self.idle.push_back(id),
            Phase::Searching => self.searcher = Some(id),
            _ => {}
        }
    }

    /// Gives a worker its next task. The caller sees to it that the worker wakes.
    pub fn assign(&mut self, id: WorkerId, assignment: Assignment) {
        let task = &assignment.task;
        self.enter(id, Phase::Assigned);
        task.file_under(Place::Assigned, id as u64);
        self.earliest_expiry = self.earliest_expiry.into_iter().chain(task.expiry()).min();
        self.table[id].assigned = Some(assignment);
    }

    /// Takes the task that a worker has been given, and moves the worker to `then`.
    pub fn unassign(&mut self, id: WorkerId, then: Phase) -> Option<Assignment> {
        let assignment = self.table[id].assigned.take()?;
        self.enter(id, then);
        Some(assignment)
    }

    #[inline(always)]
    pub fn earliest_expiry(&self) -> Time {
        self.earliest_expiry.unwrap_or(Time::NEVER)
    }

    /// Takes back the assigned tasks that `choose` picks.
    pub fn unassign_if(&mut self, choose: impl Fn(&Assignment) -> bool) -> Vec<Assignment> {
        let is_chosen = |worker: &Worker| worker.assigned.as_ref().is_some_and(&choose);
        let ids: Vec<_> = self.iter().filter(|it| is_chosen(it.1)).map(|(id, _)| id).collect();
        // Each is on its way already, so it will look at the queue unprompted.
        let taken = ids.into_iter().filter_map(|id| self.unassign(id, Phase::Arriving)).collect();
        self.earliest_expiry =
            self.iter().filter_map(|it| it.1.assigned.as_ref()?.task.expiry()).min();
        taken
    }

    /// When the worker ran out of work. Waking up for nothing does not restart that time.
    pub fn idle_since(&mut self, id: WorkerId, now: Time) -> Time {
        *self.table[id].idle_since.get_or_insert(now)
    }

    /// Makes sure that a worker is searching, if any is idle.
    #[inline]
    pub fn wake_searcher(&mut self, order: WakeOrder, effects: &mut Effects) {
        if let Some(id) = self.next_idle(order).filter(|_| !self.has_searcher()) {
            self.enter(id, Phase::Searching);
            self.unpark(id, effects);
        }
    }

    #[inline]
    pub fn next_idle(&self, order: WakeOrder) -> Option<WorkerId> {
        match order {
            WakeOrder::Newest => self.idle.back().copied(),
            WakeOrder::Oldest => self.idle.front().copied(),
        }
    }

    /// The free worker that would reach a task soonest. One inside a waker may never reach it.
    #[inline]
    pub fn next_free(&self, order: WakeOrder) -> Option<WorkerId> {
        self.searcher.or_else(|| self.next_idle(order)).or(self.arriving.first().copied())
    }

    pub fn unpark(&self, id: WorkerId, effects: &mut Effects) {
        effects.unpark(&self.table[id].parker);
    }

    /// Makes each sleeper work out its deadline again.
    pub fn unpark_idle(&self, effects: &mut Effects) {
        self.idle.iter().for_each(|&id| self.unpark(id, effects));
    }

    /// Counts a thread before it exists, so that the limit holds while the spawner runs unlocked.
    pub fn reserve(&mut self, purpose: Purpose) -> WorkerId {
        self.last_number += 1;
        let id = self.table.insert(Worker {
            phase: Phase::Exiting,
            number: self.last_number,
            parker: Arc::default(),
            assigned: None,
            idle_since: None,
            thread: None,
            times_file: None,
        });
        self.enter(id, Phase::Spawning(purpose));
        id
    }

    /// Undoes `reserve`.
    pub fn unreserve(&mut self, id: WorkerId) {
        self.last_number -= u64::from(self.last_number == self.table[id].number);
        self.remove(id);
    }

    pub fn confirm(&mut self, id: WorkerId, thread: JoinHandle<()>) {
        self.table[id].thread = Some(thread);
        self.enter(id, Phase::Arriving);
        self.largest = self.largest.max(self.alive());
    }

    /// Forgets a worker, and returns its thread.
    pub fn remove(&mut self, id: WorkerId) -> Option<JoinHandle<()>> {
        self.enter(id, Phase::Exiting);
        self.table.remove(id).thread
    }

    /// Whether the pool may start a thread that no call has asked for.
    pub fn may_spawn(&self) -> bool {
        // With no thread left, a failure resolves all that waits, so trying cannot loop.
        self.census.spare == 0 && (!self.has_failed || self.threads() == 0)
    }

    pub fn note_failure(&mut self) {
        self.has_failed = true;
    }

    pub fn allow_retry(&mut self) {
        // Every call comes here, and a write would take the cache line from other cores.
        if self.has_failed {
            self.has_failed = false;
        }
    }

    pub fn set_times_file(&mut self, id: WorkerId, file: Option<PathBuf>) {
        self.table[id].times_file = file;
    }

    pub fn times_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.iter().filter_map(|(_, worker)| worker.times_file.as_ref())
    }
}

impl Census {
    /// Applies `change` to each count that a worker in `phase` is in.
    #[inline(always)]
    fn count(&mut self, phase: Phase, change: impl Fn(&mut usize)) {
        change(match phase {
            Phase::Exiting => return,
            Phase::Spawning(_) => &mut self.spawning,
            Phase::Arriving | Phase::Idle | Phase::Searching => &mut self.free,
            Phase::Returning => &mut self.returning,
            Phase::Assigned => &mut self.assigned,
            Phase::Busy => &mut self.busy,
        });
        change(&mut self.threads);
        if phase == Phase::Spawning(Purpose::Spare) {
            change(&mut self.spare);
        }
    }
}
