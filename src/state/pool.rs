//! The parts of one pool, and the moves of a task between them.
//!
//! Any change may leave the parts out of step. [`State::reconcile`] runs at every unlock and puts
//! that right, so no change has to remember to admit a waiter, start a thread or wake one.

use super::backlog::{Backlog, Overdue};
use super::effects::{Dropper, Effect, Effects};
use super::head::{Head, Running};
use super::lifecycle::{Lifecycle, RunState};
use super::set_aside::SetAside;
use super::sizing::{Reading, Sizing};
use super::stats::{Count, Counters, Stats};
use super::stuck::StuckWatch;
use super::timers::{Alarm, Timers};
use super::timings::Timings;
use super::waiters::{Refused, Turn, Waiter};
use super::workers::{Phase, Purpose, Worker, Workers};
use crate::base::clock::{Now, Time};
use crate::base::config::{Config, Growth, WakeOrder};
use crate::base::error::{ErrorKind, SpawnError, TaskError};
use crate::base::trace::Notice;
use crate::policy::admission::{Limits, Load};
use crate::policy::sizing::CpuUse;
use crate::queue::Limit;
use crate::task::cell::{Header, Place};
use crate::task::label::AtShutdown;
use crate::task::record::Task;

/// The most timers that fire under one hold of the lock.
const TIMER_BATCH: usize = 1_024;

pub(crate) struct State {
    pub backlog: Backlog,
    pub workers: Workers,
    pub timers: Timers,
    pub alarm: Alarm,
    /// Tasks that have left as `Job`s, and have handles.
    pub jobs: SetAside,
    pub lifecycle: Lifecycle,
    pub counters: Counters,
    pub stuck: Option<StuckWatch>,
    pub effects: Effects,
    /// `None` while it is lent. Then only `has_place`, and queueing as it allows, may be used.
    head: Option<Head>,
    sizing: Option<Box<Sizing>>,
    config: Config,
    limits: Limits,
}

/// Whether there are more tasks to expire or shed than one hold of the lock should take on.
#[must_use]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sweep {
    Done,
    Unfinished,
}

impl State {
    pub fn new(config: Config, timings: Option<Box<Timings>>) -> Self {
        let mut state = Self {
            backlog: Backlog::default(),
            workers: Workers::default(),
            timers: Timers::default(),
            alarm: Alarm::default(),
            jobs: SetAside::default(),
            lifecycle: Lifecycle::new(),
            counters: Counters::default(),
            head: Some(Head::new(timings)),
            stuck: None,
            effects: Effects::default(),
            sizing: None,
            limits: Limits::of(&config, config.max_threads),
            config: config.clone(),
        };
        state.configure(config);
        state
    }

    // Settings

    #[inline(always)]
    pub fn config(&self) -> &Config {
        &self.config
    }

    #[inline(always)]
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The controller keeps what it has learnt unless its bounds change.
    pub fn configure(&mut self, config: Config) {
        let bounds = |config: &Config| (config.core_threads, config.max_threads);
        if config.growth != Growth::Adaptive {
            self.sizing = None;
        } else if self.sizing.is_none() || bounds(&config) != bounds(&self.config) {
            self.sizing = Some(Box::new(Sizing::new(&config, self.workers.threads())));
        }
        if config.shed_delay.is_none() {
            self.backlog.forget_overload();
        }
        self.config = config;
        self.set_limits();
        self.workers.unpark_idle(&mut self.effects);
    }

    fn set_limits(&mut self) {
        let max = self.sizing.as_ref().map_or(self.config.max_threads, |sizing| sizing.target());
        self.limits = Limits::of(&self.config, max);
        self.workers.allow_retry();
    }

    #[inline(always)]
    pub fn is_adaptive(&self) -> bool {
        self.sizing.is_some()
    }

    /// Gives the controller a sample, if one is due. Returns whether the pool was pressed.
    pub fn resize(&mut self, now: &Now, cpu: &mut Option<CpuUse>) -> Option<bool> {
        let (stats, work_waits) = (self.counters.read(self.head().counters()), self.work_waits());
        let sizing = self.sizing.as_mut().filter(|sizing| now.has_reached(sizing.next_sample()))?;
        let (finished, busy) = (stats.completed + stats.panicked, self.workers.busy());
        let before = sizing.target();
        let pressed =
            sizing.sample(Reading { finished, busy, work_waits, cpu: cpu.take() }, now.get());
        if sizing.target() != before {
            self.set_limits();
            self.effects.emit(Notice::Retargeted { threads: self.limits.max });
        }
        Some(pressed)
    }

    // The workers' end

    pub fn head(&self) -> &Head {
        self.head.as_ref().expect("it has been taken back")
    }

    #[inline]
    pub fn head_mut(&mut self) -> &mut Head {
        self.head.as_mut().expect("it has been taken back")
    }

    #[inline(always)]
    pub fn is_head_lent(&self) -> bool {
        self.head.is_none()
    }

    /// Whether there are tasks that workers can take with nothing else to do for each.
    pub fn can_lend_head(&self) -> bool {
        self.backlog.len() > 1 && self.backlog.waiting() == 0 && !self.has_surplus()
    }

    /// The state must be reconciled. Until `take_back_head`, the lent tasks still count as queued.
    pub fn lend_head(&mut self, to: &mut Option<Head>) {
        let valid_until = self.next_lateness().min(self.backlog.earliest(Limit::Expiry));
        std::mem::swap(&mut self.head, to);
        to.iter_mut().for_each(|head| head.hold(self.backlog.lend(), valid_until));
    }

    pub fn take_back_head(&mut self, from: &mut Option<Head>) {
        std::mem::swap(&mut self.head, from);
        self.head_mut().give_back().into_iter().for_each(|loan| self.backlog.take_back(loan));
    }

    /// The tasks that have become stuck since the last look, if a look is due.
    pub fn find_stuck(&mut self, now: &Now, mut report: impl FnMut(&Worker, &Running)) {
        let watch = self.stuck.as_mut().filter(|watch| now.has_reached(watch.next_look()));
        if let (Some(watch), Some(head)) = (watch, &mut self.head) {
            watch.look(head, self.workers.active(), now.get(), |id, task| {
                self.lifecycle.begin_callback();
                report(self.workers.get(id), task);
            });
        }
    }

    // What the parts add up to

    #[inline(always)]
    pub fn load(&self) -> Load {
        self.workers.load(self.backlog.len())
    }

    /// Units of room that are promised to those who came earlier.
    #[inline(always)]
    pub fn claims(&self) -> usize {
        self.backlog.permits() + self.backlog.waiting()
    }

    #[inline]
    fn work_waits(&self) -> bool {
        let load = self.load();
        load.backlog > load.free + load.coming || self.backlog.waiting() > 0
    }

    /// Whether the pool is shut down, and holds no task that has yet to be given to a worker.
    #[inline(always)]
    pub fn is_drained(&self) -> bool {
        !self.lifecycle.is_running()
            && self.backlog.len() + self.backlog.waiting() + self.timers.len() == 0
    }

    /// Whether the workers have gone for good. Until then, a running task may set another timer.
    pub fn is_deserted(&self) -> bool {
        self.is_drained() && self.workers.is_empty()
    }

    /// Whether a worker should exit: there are more than max, or a shutdown has nothing left to finish.
    #[inline(always)]
    pub fn has_surplus(&self) -> bool {
        self.workers.threads() > if self.is_drained() { 0 } else { self.limits.max }
    }

    /// When the timer's thread must next look.
    #[inline]
    pub fn next_alarm(&self) -> Time {
        let sample = self.sizing.as_ref().map_or(Time::NEVER, |sizing| sizing.next_sample());
        let stuck = self.stuck.as_ref().map_or(Time::NEVER, StuckWatch::next_look);
        self.timers.next_due().min(self.next_expiry()).min(sample).min(stuck)
    }

    #[inline(always)]
    fn next_expiry(&self) -> Time {
        self.backlog.earliest(Limit::Expiry).min(self.workers.earliest_expiry())
    }

    /// A time no later than that at which a task will have outwaited `shed_delay`.
    #[inline(always)]
    pub fn next_lateness(&self) -> Time {
        match (self.backlog.earliest(Limit::Age), self.config.shed_delay) {
            (Time::NEVER, _) | (_, None) => Time::NEVER,
            (oldest, Some(target)) => oldest + target,
        }
    }

    pub fn stats(&self) -> Stats {
        let load = self.load();
        Stats {
            threads: self.workers.alive(),
            largest_threads: self.workers.largest(),
            target_threads: self.limits.max,
            active: self.workers.active(),
            queued: load.backlog.saturating_sub(load.free + load.coming),
            waiting: self.backlog.waiting(),
            ..self.counters.read(self.head().counters())
        }
    }

    // The ways in

    /// Whether a new task simply joins the queue, as nearly all do. While the head is lent, this
    /// may say no when the answer is yes.
    #[inline(always)]
    pub fn has_place(&self, priority: i32) -> bool {
        let load = self.load();
        self.lifecycle.is_running()
            && self.backlog.waiting() == 0
            && self.limits.is_sure_to_enqueue(load, self.backlog.permits())
            && !self.backlog.would_overtake_loan(priority)
            && (load.free == 0 || !self.backlog.would_overtake(priority))
    }

    /// Queues a task that is counted as accepted.
    pub fn enqueue(&mut self, task: Task) {
        if self.backlog.would_overtake(task.class().priority) {
            self.hand_off();
        }
        self.backlog.push_task(task);
    }

    /// Gives the free workers the tasks that they were about to take.
    ///
    /// Those normally stay in the queue for whoever comes first, which is much faster. They must
    /// leave it before anything overtakes, evicts or drains what is queued, or dismisses a worker.
    pub fn hand_off(&mut self) {
        while let Some(id) = self.workers.next_free(self.config.wake_order) {
            let Some(task) = self.backlog.pop() else { return };
            self.workers.assign(id, task);
            self.workers.unpark(id, &mut self.effects);
        }
    }

    pub fn note_saturation(&mut self) {
        self.counters.add(Count::Saturated);
        self.workers.hurry_searcher(&mut self.effects);
        self.sizing.iter_mut().for_each(|sizing| sizing.note_saturation());
    }

    /// Whether there is room for the first waiter. If it still waits then, it needs a new thread.
    fn has_room_for_waiter(&self) -> bool {
        // After a shutdown a permit cannot be used, so it must not keep a due timer waiting.
        let held = if self.lifecycle.is_running() { self.backlog.permits() } else { 0 };
        self.backlog.waiting() > 0 && self.limits.room(self.load()) > held
    }

    pub fn admit_waiters(&mut self) {
        while self.has_room_for_waiter() {
            let has_place = self.workers.threads() > 0 && self.limits.places(self.load()) > 0;
            let fits = |(_, first): &(_, &Waiter)| has_place || first.task().is_none();
            let Some((turn, _)) = self.backlog.waiters().first().filter(fits) else { return };
            match self.admit(turn) {
                Some(task) => self.enqueue(task),
                None => self.backlog.add_permit(),
            }
        }
    }

    fn admit(&mut self, turn: Turn) -> Option<Task> {
        let waiter = self.backlog.remove_waiter(turn)?;
        self.accept_waiter(waiter)
    }

    /// Tells a waiter that it is admitted, and counts its task as accepted.
    fn accept_waiter(&mut self, waiter: Waiter) -> Option<Task> {
        let task = match waiter {
            Waiter::Caller(task, ticket) => {
                ticket.decide(Ok(()), &mut self.effects);
                task
            }
            Waiter::Detached(task) => task,
            Waiter::Due(task) => return Some(task),
            Waiter::Permit(_, ticket) => {
                ticket.decide(Ok(()), &mut self.effects);
                return None;
            }
        };
        self.counters.add(Count::Accepted);
        Some(task)
    }

    /// Sends a batch of due timers to wait for room.
    pub fn fire_timers(&mut self, now: &Now) {
        for _ in 0..TIMER_BATCH {
            let Some(task) =
                (self.timers.len() > 0).then(|| self.timers.pop_due(now.get())).flatten()
            else {
                return;
            };
            self.backlog.add_waiter(Waiter::Due(task));
            self.workers.allow_retry();
        }
    }

    // The ways out, other than running

    /// Removes a task from whatever holds it in the pool. The result counts as accepted.
    pub fn withdraw(&mut self, task: &Header) -> Option<Task> {
        match task.place() {
            Place::Timer => Some(self.timers.remove(task)),
            Place::Waiter => self.admit(Turn::of(task)),
            Place::Queue => self.backlog.remove(task),
            // The worker is on its way already, so it will look at the queue unprompted.
            Place::Assigned => self.workers.unassign(task.key() as usize, Phase::Arriving),
            Place::InHand | Place::Job | Place::Started => None,
        }
    }

    /// Resolves an accepted task that will not run, and counts it.
    pub fn abandon(&mut self, task: Task, error: TaskError, dropper: Dropper) {
        self.counters.add(Count::Unrun(error.kind()));
        if dropper == Dropper::Helper {
            self.lifecycle.begin_callback();
        }
        self.effects.abandon(task, error, dropper);
    }

    /// Counts an error that goes to a submitter.
    pub fn reject(&mut self, error: TaskError) -> TaskError {
        self.counters.add(Count::Rejected);
        self.effects.emit(Notice::Rejected(error.kind()));
        error
    }

    pub fn refuse(&mut self, task: Task, error: TaskError) -> Refused {
        task.move_to(Place::InHand);
        Refused { task, error: self.reject(error) }
    }

    /// Refuses every waiter, except due timers if `timers` says so.
    fn refuse_waiters(&mut self, timers: AtShutdown, error: impl Fn() -> TaskError) {
        let is_kept =
            |waiter: &Waiter| matches!((waiter, timers), (Waiter::Due(_), AtShutdown::Keep));
        let waiters = self.backlog.waiters().iter().filter(|(_, waiter)| !is_kept(waiter));
        for turn in waiters.map(|(turn, _)| turn).collect::<Vec<_>>() {
            match self.backlog.remove_waiter(turn).expect("just listed") {
                Waiter::Caller(task, ticket) => {
                    ticket.decide(Err(self.refuse(task, error())), &mut self.effects);
                }
                Waiter::Detached(task) => {
                    let error = self.reject(error());
                    self.effects.abandon(task, error, Dropper::Caller);
                }
                Waiter::Due(task) => self.abandon(task, error(), Dropper::Caller),
                Waiter::Permit(_, ticket) => {
                    ticket.decide(Err(self.reject(error())), &mut self.effects)
                }
            }
        }
    }

    /// Resolves the tasks whose `start_within` has run out.
    #[inline(always)]
    pub fn expire(&mut self, now: &Now) -> Sweep {
        if now.has_reached(self.next_expiry()) { self.expire_by(now.get()) } else { Sweep::Done }
    }

    #[cold]
    fn expire_by(&mut self, now: Time) -> Sweep {
        if self.workers.earliest_expiry() <= now {
            for task in self.workers.take_expired(now) {
                self.abandon(task, ErrorKind::Expired.into(), Dropper::Helper);
            }
        }
        self.sweep(Limit::Expiry, now, ErrorKind::Expired)
    }

    /// Sheds the tasks that have outwaited the target, if the pool is overloaded.
    #[inline(always)]
    pub fn shed(&mut self, now: &Now) -> Sweep {
        let cutoff =
            self.config.shed_delay.and_then(|target| self.backlog.shedding_cutoff(target, now));
        cutoff.map_or(Sweep::Done, |cutoff| self.sweep(Limit::Age, cutoff, ErrorKind::Shed))
    }

    #[cold]
    fn sweep(&mut self, limit: Limit, cutoff: Time, reason: ErrorKind) -> Sweep {
        for overdue in self.backlog.take_overdue(limit, cutoff) {
            let task = match overdue {
                Overdue::Queued(task) => task,
                Overdue::Waiting(waiter) => {
                    self.accept_waiter(waiter).expect("a permit has no time")
                }
            };
            self.abandon(task, reason.into(), Dropper::Helper);
        }
        if self.backlog.earliest(limit) <= cutoff { Sweep::Unfinished } else { Sweep::Done }
    }

    pub fn count_spawn_failure(&mut self, error: &SpawnError) {
        self.counters.add(Count::SpawnFailure);
        self.effects.emit(Notice::SpawnFailed(error.clone()));
        // A spawner may have made the error, so its last copy must not be dropped under the lock.
        self.effects.push(Effect::Free(Box::new(error.clone())));
    }

    /// A worker's thread could not start. If that leaves none, nothing that waits can run.
    pub fn lose_thread(&mut self, error: &SpawnError) {
        self.count_spawn_failure(error);
        self.workers.note_failure();
        if self.workers.threads() == 0 {
            let error = || TaskError::spawn_failed(error.clone());
            while let Some(task) = self.backlog.pop() {
                self.abandon(task, error(), Dropper::Caller);
            }
            self.refuse_waiters(AtShutdown::Resolve, error);
        }
    }

    /// Moves on to `Shutdown` or `Stop`, and resolves the waiters and timers that do not outlast that.
    pub fn shut_down(&mut self, to: RunState, now: &Now) {
        if to <= self.lifecycle.run_state() {
            return;
        }
        while now.has_reached(self.timers.next_due()) {
            self.fire_timers(now);
        }
        while self.expire(now) == Sweep::Unfinished {}
        self.admit_waiters();
        self.lifecycle.advance(to);
        let keeps = if to == RunState::Shutdown { AtShutdown::Keep } else { AtShutdown::Resolve };
        self.refuse_waiters(keeps, || ErrorKind::ShutDown.into());
        let is_kept = |timer: &Task| [keeps, timer.class().at_shutdown] == [AtShutdown::Keep; 2];
        for timer in self.timers.remove_unless(is_kept) {
            self.abandon(timer, ErrorKind::ShutDown.into(), Dropper::Caller);
        }
    }

    // Keeping the parts in step

    /// Restores the invariants after any change.
    pub fn reconcile(&mut self) {
        if self.backlog.waiting() > 0 {
            self.admit_waiters();
        }
        // A pool that is running with all the threads that it may have is the usual case.
        if self.workers.threads() != self.limits.max || !self.lifecycle.is_running() {
            self.fit_threads();
        }
        if let Some(since) = self.lifecycle.rest_awaited_since() {
            self.announce_any_rest(since);
        }
        if self.alarm.is_alive() {
            self.set_alarm();
        }
        if self.backlog.len() > 0 {
            self.workers.wake_searcher(self.config.wake_order, &mut self.effects);
        }
    }

    /// All that `reconcile` could have to do when a task has been queued where `has_place` said.
    #[inline(always)]
    pub fn reconcile_after_queueing(&mut self, expiry: Option<Time>) {
        if self.is_adaptive() {
            self.set_alarm();
        } else if let Some(expiry) = expiry {
            self.alarm.ring_by(expiry, &mut self.effects);
        }
        self.workers.wake_searcher(self.config.wake_order, &mut self.effects);
    }

    fn fit_threads(&mut self) {
        if self.has_surplus() {
            self.hand_off();
            while self.has_surplus() {
                let Some(id) = self.workers.next_idle(WakeOrder::Oldest) else { break };
                self.workers.enter(id, Phase::Exiting);
                self.workers.unpark(id, &mut self.effects);
            }
        }
        // One thread starts at a time. Recording its start comes back here for the next.
        let wants_thread = self.limits.wants_thread(self.load(), self.has_room_for_waiter());
        if wants_thread && self.workers.may_spawn() {
            self.effects.push(Effect::Spawn(self.workers.reserve(Purpose::Spare)));
        }
        if self.is_deserted() && !self.alarm.is_alive() {
            self.lifecycle.try_terminate(&mut self.effects);
        }
    }

    fn announce_any_rest(&mut self, awaited_since: Time) {
        let has_work = self.backlog.len() > 0 || self.timers.next_due() <= awaited_since;
        if !has_work && self.workers.is_at_rest() {
            self.backlog.trim(&mut self.effects);
            self.lifecycle.announce_rest(&mut self.effects);
        }
    }

    #[inline(never)]
    fn set_alarm(&mut self) {
        if self.sizing.is_some() && self.work_waits() {
            self.sizing.iter_mut().for_each(|sizing| sizing.note_waiting_work());
        }
        if let Some(watch) = self.stuck.as_mut().filter(|_| self.workers.active() > 0) {
            watch.arm();
        }
        let next = if self.is_deserted() { Time::LONG_AGO } else { self.next_alarm() };
        self.alarm.ring_by(next, &mut self.effects);
    }
}
