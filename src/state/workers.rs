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
//! | `Notifying` | yes | yes | after its last task's wakers |
//! | `Exiting` | no | no | never |
//!
//! **The invariant:** while a task is ready and a worker is `Idle`, one is `Searching`. Every unlock
//! restores it with [`Workers::wake_searcher`]. A worker turns `Idle` only on seeing no ready task
//! under the same lock, so no task can slip in between its look and its sleep.
//!
//! Whoever wakes a worker also changes its phase, so a worker is never claimed twice. One
//! searcher at a time is enough, since it wakes the next before it runs its task. That spares a
//! burst of tiny tasks a system call for each. But the system may put the searcher behind another
//! thread for milliseconds. If tasks keep coming meanwhile, it turns `Arriving` and a second is woken.

use std::collections::VecDeque;
use std::mem;
use std::path::PathBuf;
use std::sync::Arc;

use slab::Slab;

use super::effects::{Effect, Effects};
use crate::base::clock::Time;
use crate::base::config::WakeOrder;
use crate::base::context::WorkerId;
use crate::base::flow::FlowId;
use crate::base::lateness::Lateness;
use crate::base::parker::Parker;
use crate::base::sync::thread::JoinHandle;
use crate::policy::admission::Load;
use crate::policy::dispatch::Slot;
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
    Notifying,
    Exiting,
}

/// A task that has left its queue for a worker. In a pool that has lanes, it has a slot.
pub(crate) struct Assignment {
    pub task: Task,
    pub slot: Option<Slot>,
}

impl Assignment {
    pub fn flow(&self) -> FlowId {
        self.slot.as_ref().map_or(FlowId::OWN, |slot| slot.flow)
    }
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
    busy: usize,
    assigned: usize,
    spawning: usize,
    spare: usize,
}

#[derive(Default)]
pub(crate) struct Workers {
    census: Census,
    searcher: Option<WorkerId>,
    lateness: Lateness,
    /// Longest idle first.
    idle: VecDeque<WorkerId>,
    arriving: Vec<WorkerId>,
    table: Slab<Worker>,
    /// Tasks that workers are running from inside other tasks or hooks.
    nested: usize,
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

    #[inline(always)]
    pub fn load(&self, backlog: usize) -> Load {
        let Census { threads, free, spare, .. } = self.census;
        Load { threads, free, coming: spare, backlog }
    }

    /// Workers inside a task.
    #[inline(always)]
    pub fn busy(&self) -> usize {
        self.census.busy
    }

    /// Workers that have a task, started or not.
    #[inline(always)]
    pub fn occupied(&self) -> usize {
        self.census.busy + self.census.assigned
    }

    /// Tasks that workers have started and not finished.
    pub fn active(&self) -> usize {
        self.census.busy + self.nested
    }

    #[inline(always)]
    pub fn has_searcher(&self) -> bool {
        self.searcher.is_some()
    }

    /// Whether no worker has a task, or is being started for tasks already here.
    pub fn is_at_rest(&self) -> bool {
        let notifying = self.census.free - self.idle.len() - self.arriving.len();
        self.active() + self.census.assigned + self.census.spare == 0
            && notifying == usize::from(self.has_searcher())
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
            Phase::Searching => (self.searcher, self.lateness) = (Some(id), Lateness::default()),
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
        self.table[id].assigned.take().inspect(|_| self.enter(id, then))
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

    pub fn begin_nested(&mut self) {
        self.nested += 1;
    }

    pub fn end_nested(&mut self) {
        self.nested -= 1;
    }

    /// When the worker ran out of work. Waking up for nothing does not restart that time.
    pub fn idle_since(&mut self, id: WorkerId, now: Time) -> Time {
        *self.table[id].idle_since.get_or_insert(now)
    }

    /// Makes sure that a worker is searching, if any is idle, and relieves one that is late.
    #[inline(always)]
    pub fn wake_searcher(&mut self, order: WakeOrder, effects: &mut Effects) {
        if !self.idle.is_empty() && (!self.has_searcher() || self.lateness.is_late()) {
            self.wake_idle(order, effects);
        }
    }

    #[cold]
    fn wake_idle(&mut self, order: WakeOrder, effects: &mut Effects) {
        if let Some(searcher) = self.searcher {
            if !self.arriving.is_empty() {
                return;
            }
            self.enter(searcher, Phase::Arriving);
        }
        if let Some(id) = self.next_idle(order) {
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
        effects.push(Effect::Unpark(self.table[id].parker.clone()));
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

    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    pub fn note_failure(&mut self) {
        self.has_failed = true;
    }

    pub fn allow_retry(&mut self) {
        self.has_failed = false;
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
            Phase::Arriving | Phase::Idle | Phase::Searching | Phase::Notifying => &mut self.free,
            Phase::Assigned => &mut self.assigned,
            Phase::Busy => &mut self.busy,
        });
        change(&mut self.threads);
        if phase == Phase::Spawning(Purpose::Spare) {
            change(&mut self.spare);
        }
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;

    #[test]
    fn one_late_searcher_at_a_time_is_relieved_and_stays_free() {
        for (count, wakes) in [(1, [false, false]), (3, [true, false])] {
            let mut workers = Workers::default();
            for id in 0..count {
                workers.reserve(Purpose::Spare);
                workers.enter(id, Phase::Idle);
            }
            let wake = |workers: &mut Workers| {
                let mut effects = Effects::default();
                workers.wake_searcher(WakeOrder::Newest, &mut effects);
                !effects.is_empty()
            };
            assert!(wake(&mut workers) && !wake(&mut workers));
            for wakes in wakes {
                workers.lateness = Lateness::overdue();
                assert_eq!(wake(&mut workers), wakes);
            }
            assert!(workers.has_searcher() && workers.load(0).free == count);
        }
    }

    #[test]
    fn a_worker_inside_a_waker_is_free_but_is_given_nothing_and_is_not_at_rest() {
        let mut workers = Workers::default();
        let id = workers.reserve(Purpose::Spare);
        workers.enter(id, Phase::Notifying);
        let next = workers.next_free(WakeOrder::Newest);
        assert_eq!((workers.load(0).free, next, workers.is_at_rest()), (1, None, false));
    }

    #[test]
    fn only_workers_that_have_a_times_file_are_metered() {
        let mut workers = Workers::default();
        let [_, metered] = [(); 2].map(|()| workers.reserve(Purpose::Spare));
        workers.set_times_file(metered, Some("times".into()));
        assert_eq!(Vec::from_iter(workers.times_files()), [&PathBuf::from("times")]);
    }
}
