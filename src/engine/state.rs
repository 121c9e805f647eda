//! Everything behind the state lock, and the rules that hold whenever that lock is free.

use std::sync::Arc;

use super::admit::Refused;
use super::crew::{Crew, Phase, Purpose, Seat};
use super::keeper::Keeper;
use super::line::Line;
use super::overload::Sizing;
use super::stats::Stats;
use super::stuck::StuckWatch;
use super::timers::ByTime;
use super::{RunState, Setup};
use crate::base::clock::Deadline;
use crate::base::config::{Config, WakeOrder};
use crate::base::error::{SpawnError, TaskError};
use crate::base::event::Event;
use crate::base::parker::Parker;
use crate::base::trace::{self, Notice};
use crate::policy::admission::{Limits, Load};
use crate::policy::shedding::Shedder;
use crate::queue::{Heap, RankedQueue};
use crate::task::cell::Task;
use crate::task::entry::Entry;
use crate::task::header::Place;

pub(super) struct State {
    /// How many ordinary tasks may be appended with no further thought.
    pub credit: usize,
    /// Whether the head of the queue is in the outlet.
    pub lent: bool,
    pub queue: RankedQueue<Entry>,
    pub crew: Crew,
    /// The counters and `largest_threads`. The other gauges are derived when asked for.
    pub stats: Stats,
    pub config: Config,
    pub limits: Limits,
    pub run_state: RunState,
    pub line: Line,
    pub timers: Heap<Deadline, Arc<dyn Task>>,
    /// Tasks with `start_within`, once they are waiting for a worker.
    pub expiries: ByTime,
    /// Queued tasks that may be shed, by when they were submitted.
    pub ages: ByTime,
    pub shedder: Shedder,
    pub sizing: Option<Box<Sizing>>,
    pub stuck: Option<StuckWatch>,
    pub keeper: Keeper,
    /// Units of room that `Permit`s hold.
    pub permits: usize,
    /// Tasks that workers are running from inside other tasks or hooks.
    pub nested: usize,
    /// `Busy` workers that are between tasks, calling a handle's wakers. They count as free.
    pub waking: usize,
    /// A thread failed to start, so the pool starts none by itself until a later call tries again.
    pub spawn_failed: bool,
    /// Callbacks that helpers have yet to finish.
    pub delegated: usize,
    /// What `wait_idle` callers wait on.
    pub at_rest: Option<Arc<Event>>,
    pub chores: Vec<Chore>,
    /// Tasks to resolve after the unlock, once the chores are done.
    pub abandoned: Vec<(Entry, TaskError)>,
}

/// Work that was decided under the lock and must be done outside it.
pub(super) enum Chore {
    Unpark(Arc<Parker>),
    Set(Arc<Event>),
    Launch(Arc<Seat>),
    /// Holds a spawner's error, so that it is not dropped under the lock.
    Dispose(SpawnError),
    Emit(Notice),
    /// Resolves a task on a helper.
    Delegate(Entry, TaskError),
    Terminate,
}

impl State {
    pub fn new(config: Config, setup: &Setup) -> Self {
        let mut state = Self {
            stuck: setup
                .hooks
                .on_stuck
                .as_ref()
                .map(|(after, _)| StuckWatch::new(*after, setup.clock.now())),
            ages: ByTime::default(),
            shedder: Shedder::default(),
            sizing: None,
            credit: 0,
            lent: false,
            queue: RankedQueue::default(),
            crew: Crew::default(),
            stats: Stats::default(),
            limits: Limits::of(&config, config.max_threads),
            config: config.clone(),
            run_state: RunState::Running,
            line: Line::default(),
            timers: Heap::default(),
            expiries: ByTime::default(),
            keeper: Keeper::default(),
            permits: 0,
            nested: 0,
            waking: 0,
            delegated: 0,
            spawn_failed: false,
            at_rest: None,
            chores: Vec::new(),
            abandoned: Vec::new(),
        };
        state.apply(config, &setup.clock);
        state
    }

    pub fn load(&self) -> Load {
        let crew = &self.crew;
        Load {
            threads: crew.threads(),
            free: crew.free() + self.waking,
            coming: crew.coming(),
            backlog: self.queue.len(),
        }
    }

    /// Units of room that are promised to those who came earlier.
    pub fn claims(&self) -> usize {
        self.permits + self.line.len()
    }

    /// Workers beyond this leave. It is 0 once a shutdown has nothing left to finish.
    pub fn thread_limit(&self) -> usize {
        if self.is_finished() { 0 } else { self.limits.max }
    }

    /// Whether the pool is shut down, and holds no task that has yet to be given to a worker.
    pub fn is_finished(&self) -> bool {
        self.run_state != RunState::Running
            && self.queue.len() + self.line.len() + self.timers.len() == 0
    }

    /// Whether the workers have gone for good. Until then, a running task may set another timer.
    pub fn has_wound_down(&self) -> bool {
        self.is_finished() && self.crew.is_empty()
    }

    #[inline(always)]
    pub fn append(&mut self, priority: i32, make: impl FnOnce() -> Entry) {
        self.queue.push(priority, |number| {
            let entry = make();
            entry.file_under(Place::Queue, number);
            entry
        });
    }

    pub fn accept(&mut self, entry: Entry) {
        self.stats.accepted += 1;
        self.enqueue(entry);
    }

    pub fn enqueue(&mut self, entry: Entry) {
        let priority = entry.priority();
        if priority != 0 || self.queue.has_ranked() {
            self.hand_off();
        }
        self.watch_age(&entry);
        self.append(priority, || entry);
    }

    pub fn watch_age(&mut self, entry: &Entry) {
        if let (Entry::Tracked(task), Some(_)) = (entry, self.config.shed_delay) {
            task.header().sheddable_since().inspect(|&since| self.ages.insert(since, task));
        }
    }

    /// The tasks abandoned so far are not the caller's, so it must not wait for their destructors.
    pub fn leave_to_helpers(&mut self) {
        self.delegated += self.abandoned.len();
        let delegate = |(entry, error)| Chore::Delegate(entry, error);
        self.chores.extend(self.abandoned.drain(..).map(delegate));
    }

    /// Gives the free workers the tasks that they were about to take.
    ///
    /// Those normally stay in the queue for whoever comes first, which is much faster. They must
    /// leave it before anything overtakes, evicts or drains what is queued, or dismisses a worker.
    pub fn hand_off(&mut self) {
        while let Some(id) = self.crew.next_free(self.config.wake_order) {
            let Some(entry) = self.queue.pop() else { return };
            self.crew.enter(id, Phase::Mailed(entry));
            self.chores.push(Chore::Unpark(self.crew.parker(id)));
        }
    }

    /// Every unstarted task passes through here when the pool stops holding it.
    #[inline]
    pub fn release(&mut self, entry: Entry, to: Place) -> Entry {
        if let Some(task) = entry.header() {
            if let Some(expiry) = task.expiry() {
                self.expiries.remove(expiry, task);
            }
            if let Some(since) = task.sheddable_since() {
                self.ages.remove(since, task);
            }
            task.move_to(to);
        }
        entry
    }

    /// Resolves an accepted task that will not run, and counts it.
    pub fn abandon(&mut self, entry: Entry, error: TaskError) {
        self.stats.count_unrun(error.kind());
        self.abandon_uncounted(entry, error);
    }

    pub fn abandon_uncounted(&mut self, entry: Entry, error: TaskError) {
        let entry = self.release(entry, Place::InHand);
        self.abandoned.push((entry, error));
    }

    pub fn refuse(&mut self, entry: Entry, error: TaskError) -> Refused {
        Refused { entry: self.release(entry, Place::InHand), error: self.reject(error) }
    }

    pub fn reject(&mut self, error: TaskError) -> TaskError {
        self.stats.rejected += 1;
        self.emit(Notice::Rejected(error.kind()));
        error
    }

    pub fn emit(&mut self, notice: Notice) {
        if trace::is_on() {
            self.chores.push(Chore::Emit(notice));
        }
    }

    /// Restores the invariants after any change. The caller must unpark the result.
    ///
    /// Every path that could admit a waiter, want or dismiss a thread, or finish the pool ends
    /// here, so none of them has to remember to.
    #[must_use]
    pub fn reconcile(&mut self) -> Option<Arc<Parker>> {
        self.admit_waiters();
        if self.crew.threads() > self.thread_limit() {
            self.dismiss_surplus();
        }
        self.grow();
        if self.at_rest.is_some() && self.is_at_rest() {
            self.chores.extend(self.at_rest.take().map(Chore::Set));
        }
        if self.run_state != RunState::Running {
            self.try_terminate();
        }
        let ordinary = self.run_state == RunState::Running && !self.queue.has_ranked();
        self.credit = if ordinary { self.limits.credit(self.load(), self.claims()) } else { 0 };
        if self.sizing.is_some() {
            self.wake_sizer();
        }
        if let Some(watch) = self.stuck.as_mut().filter(|_| self.crew.busy() > 0) {
            watch.arm();
        }
        self.alert_keeper();
        if self.queue.len() == 0 { None } else { self.crew.rouse(self.config.wake_order) }
    }

    /// Whether workers may take tasks without this lock: so long as nothing hangs on each one taken.
    pub fn can_lend(&self) -> bool {
        self.queue.can_lend()
            && self.line.is_empty()
            && self.expiries.is_empty()
            && self.ages.is_empty()
            && self.crew.threads() <= self.limits.max
    }

    pub fn is_at_rest(&self) -> bool {
        self.queue.len() + self.nested == 0 && self.crew.is_at_rest()
    }

    fn dismiss_surplus(&mut self) {
        self.hand_off();
        while self.crew.threads() > self.thread_limit() {
            let Some(id) = self.crew.next_idle(WakeOrder::Oldest) else { return };
            self.crew.enter(id, Phase::Leaving);
            self.chores.push(Chore::Unpark(self.crew.parker(id)));
        }
    }

    /// Starts one thread at a time. Recording its start comes back here for the next.
    fn grow(&mut self) {
        let load = self.load();
        // With no thread left, a failure resolves all that waits, so trying cannot loop.
        let may_try = !self.spawn_failed || load.threads == 0;
        if may_try && load.coming == 0 && self.limits.wants_thread(load, self.line_has_room()) {
            self.chores.push(Chore::Launch(self.crew.reserve(Purpose::Spare)));
        }
    }

    fn try_terminate(&mut self) {
        if self.run_state < RunState::Tidying
            && self.has_wound_down()
            && !self.keeper.is_alive()
            && self.delegated == 0
        {
            self.run_state = RunState::Tidying;
            self.chores.push(Chore::Terminate);
        }
    }
}
