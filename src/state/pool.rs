//! The parts of one pool, and the moves of a task between them.
//!
//! Any change may leave the parts out of step. [`State::reconcile`] runs at every unlock and puts
//! that right, so no change has to remember to admit a waiter, start a thread or wake one.

use super::backlog::{Backlog, Overdue, Watched};
use super::dependants::{Dependant, DependantId, Dependants};
use super::effects::{Dropper, Effect, Effects};
use super::head::{Head, Returned, Running, Terms};
use super::lanes::{Claims, Lanes};
use super::lifecycle::{Lifecycle, RunState};
use super::set_aside::SetAside;
use super::sizing::{Reading, Sizing};
use super::stats::{Count, Counters, LaneStats, Stats};
use super::stuck::StuckWatch;
use super::timers::{Alarm, Timers};
use super::timings::Timings;
use super::waiters::{Origin, Refused, Turn, Waiter};
use super::workers::{Assignment, Phase, Purpose, Worker, Workers};
use crate::base::clock::{Now, Time};
use crate::base::config::{Config, Growth, WakeOrder};
use crate::base::context::WorkerId;
use crate::base::error::{ErrorKind, SpawnError, TaskError};
use crate::base::flow::{FlowId, LaneId};
use crate::base::trace::Notice;
use crate::policy::admission::{Admission, Limits, Load};
use crate::policy::dispatch::{Slot, Slots, Start};
use crate::policy::sizing::CpuUse;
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
    pub dependants: Dependants,
    /// Tasks that have left as `Job`s, and have handles.
    pub jobs: SetAside,
    pub lifecycle: Lifecycle,
    pub stuck: Option<StuckWatch>,
    pub effects: Effects,
    /// When a lane's submitter was last seen in a tight loop.
    pub flooded: Time,
    /// `None` while it is lent. Then only queueing may be used, as `has_place` or `lengthen` allows.
    head: Option<Head>,
    counters: Counters,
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
            backlog: Backlog::new(&config),
            workers: Workers::default(),
            timers: Timers::default(),
            alarm: Alarm::default(),
            dependants: Dependants::default(),
            jobs: SetAside::default(),
            lifecycle: Lifecycle::new(),
            counters: Counters::default(),
            head: Some(Head::new(timings)),
            stuck: None,
            effects: Effects::default(),
            flooded: Time::LONG_AGO,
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
        self.backlog.lanes.inherit(&config, &mut self.effects);
        self.config = config;
        self.set_limits();
        self.workers.unpark_idle(&mut self.effects);
    }

    /// To be called when the settings, the controller's target or the lanes' reserves change.
    pub fn set_limits(&mut self) {
        let target = self.sizing.as_ref().map_or(usize::MAX, |sizing| sizing.target());
        let max = target.saturating_add(self.backlog.lanes.reserved()).min(self.config.max_threads);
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

    /// Until `take_back_head`, the lent tasks still count as queued.
    pub fn lend_head(&mut self, to: &mut Option<Head>, terms: Terms) {
        let loan = self.backlog.lend(terms.flow.unwrap_or(FlowId::OWN));
        self.head_mut().hold(loan, terms);
        std::mem::swap(&mut self.head, to);
    }

    pub fn take_back_head(&mut self, from: &mut Option<Head>) {
        std::mem::swap(&mut self.head, from);
        if let Some(Returned { loan, flow, endings }) = self.head_mut().give_back() {
            self.backlog.lanes.count_endings(flow.lane, endings);
            self.backlog.take_back(flow, loan);
        }
    }

    /// The tasks that have become stuck since the last look, if a look is due.
    pub fn find_stuck(&mut self, now: &Now, mut report: impl FnMut(&Lanes, &Worker, &Running)) {
        let watch = self.stuck.as_mut().filter(|watch| now.has_reached(watch.next_look()));
        if let (Some(watch), Some(head)) = (watch, &mut self.head) {
            watch.look(head, self.workers.active(), now.get(), |id, task| {
                self.lifecycle.begin_callback();
                report(&self.backlog.lanes, self.workers.get(id), task);
            });
        }
    }

    // What the parts add up to

    /// Whether the pool has any lane but its own.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.backlog.lanes.is_shared()
    }

    /// Threads without a task, started or not.
    #[inline(always)]
    fn vacant(&self) -> usize {
        self.limits.max.saturating_sub(self.workers.occupied())
    }

    /// `vacant`, for a worker that counts as busy and is between two tasks.
    #[inline(always)]
    pub fn vacant_for_worker(&self) -> usize {
        self.limits.max.saturating_add(1).saturating_sub(self.workers.occupied())
    }

    /// Tasks that need nothing but a worker.
    #[inline(always)]
    pub fn ready(&self) -> usize {
        if self.is_shared() { self.backlog.lanes.ready(self.vacant()) } else { self.backlog.len() }
    }

    #[inline(always)]
    pub fn load(&self) -> Load {
        self.workers.load(self.ready())
    }

    /// Whether more threads would start more tasks.
    #[inline]
    fn work_waits(&self) -> bool {
        let load = self.load();
        if self.is_shared() {
            let vacant = self.config.max_threads.saturating_sub(self.workers.occupied());
            return self.backlog.lanes.ready(vacant) > load.free + load.coming;
        }
        load.backlog > load.free + load.coming || self.backlog.waiting() > 0
    }

    /// Whether the pool is shut down, and holds no task that has yet to be given to a worker.
    #[inline(always)]
    pub fn is_drained(&self) -> bool {
        !self.lifecycle.is_open() && self.is_empty()
    }

    fn is_empty(&self) -> bool {
        let Self { backlog, timers, dependants, .. } = self;
        backlog.len() + backlog.waiting() + timers.len() + dependants.len() + dependants.leaving()
            == 0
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
        self.backlog.earliest(Watched::Expiries).min(self.workers.earliest_expiry())
    }

    /// A time no later than that at which one of a lane's tasks will have outwaited `shed_delay`.
    #[inline(always)]
    pub fn next_lateness(&self, lane: LaneId) -> Time {
        self.backlog.lanes.lane(lane).next_lateness()
    }

    pub fn stats(&self) -> Stats {
        let load = self.load();
        Stats {
            threads: self.workers.alive(),
            largest_threads: self.workers.largest(),
            target_threads: self.limits.max,
            active: self.workers.active(),
            queued: self.backlog.len().saturating_sub(load.backlog.min(load.free + load.coming)),
            waiting: self.backlog.waiting(),
            ..self.counters.read(self.head().counters())
        }
    }

    pub fn lane_stats(&self, lane: LaneId) -> LaneStats {
        let (load, ready) = (self.load(), self.backlog.lanes.ready_in(lane, self.vacant()));
        let free = (load.free + load.coming).saturating_sub(load.backlog.saturating_sub(ready));
        self.backlog.lanes.stats(lane, free.min(ready))
    }

    /// Counts something for the pool, and for its lane.
    #[inline(always)]
    pub fn count(&mut self, flow: FlowId, count: Count) {
        self.counters.add(count);
        self.backlog.lanes.count(flow.lane, count);
    }

    // The ways in

    /// Whether a new task simply joins the queue, as nearly all do, in a pool that is not shared.
    /// While the head is lent, this may say no when the answer is yes.
    #[inline(always)]
    pub fn has_place(&self, priority: i32) -> bool {
        let (backlog, own) = (&self.backlog, FlowId::OWN);
        let load = self.workers.load(backlog.len_of(own));
        self.lifecycle.is_running()
            && backlog.waiters(own).len() == 0
            && self.limits.is_sure_to_enqueue(load, backlog.permits_of(own))
            && !backlog.would_overtake_loan(own, priority)
            && (load.free == 0 || !backlog.would_overtake(own, priority))
    }

    /// `has_place`, in a pool that is shared.
    #[inline]
    pub fn has_place_in(&self, flow: FlowId, priority: i32) -> bool {
        self.lifecycle.is_running()
            && self.backlog.lanes.has_place(flow)
            && self.limits.has_enough_threads(self.workers.threads())
            && !self.backlog.would_overtake(flow, priority)
    }

    /// Accepts a task that only lengthens a queue, in a pool that is shared, and returns whether it did.
    /// `Backlog::push_filed` must follow. While the head is lent, this may say no when the answer is yes.
    #[inline(always)]
    pub fn lengthen(&mut self, flow: FlowId, priority: i32, now: &Now) -> bool {
        let has_threads = self.limits.has_enough_threads(self.workers.threads());
        // After a thread has failed to start, each submission is to try again.
        let is_accepted = self.lifecycle.is_running()
            && !self.workers.has_failed()
            && self.backlog.lanes.lengthen(flow, priority, |lane, slots| {
                (has_threads || slots == Slots::Taken) && !now.has_reached(lane.next_lateness())
            });
        if is_accepted {
            self.counters.add(Count::Accepted);
        }
        is_accepted
    }

    /// Where a new task goes, within `limits`.
    pub fn admission(&mut self, flow: FlowId, limits: Limits, claims: Claims) -> Admission {
        if self.is_shared() && !self.backlog.lanes.has_place(flow) {
            // It will count on a worker, so those that are spoken for must be out of the way.
            self.hand_off();
            self.admit_waiters();
        }
        let mut load = self.load();
        if limits.max == 0 {
            // A thread that is being started for others is no likelier to come than this call's was.
            load.coming = 0;
        }
        let waiting =
            if claims == Claims::Respected { self.backlog.waiters(flow).len() } else { 0 };
        if !self.is_shared() {
            let permits = if claims == Claims::Respected { self.backlog.permits() } else { 0 };
            limits.admit(load, permits + waiting)
        } else if waiting > 0 {
            Admission::Saturated
        } else {
            limits.admit_to_lane(load, self.backlog.lanes.load(flow, self.vacant(), claims))
        }
    }

    /// Whether a task may be queued past its lane's capacity: one for each worker may.
    pub fn has_overdraft(&self, flow: FlowId) -> bool {
        let room = self.backlog.lanes.room(flow.lane);
        let fits = |capacity, queued| {
            self.limits.with_capacity(capacity).has_overdraft(self.workers.load(queued))
        };
        fits(room.capacity, self.backlog.len_of_lane(flow.lane))
            && fits(room.key_capacity, self.backlog.len_of(flow))
    }

    /// Queues a task that is counted as accepted.
    pub fn enqueue(&mut self, flow: FlowId, task: Task) {
        if self.backlog.would_overtake(flow, task.class().priority) {
            self.hand_off();
        }
        self.backlog.push_task(flow, task);
    }

    /// Counts a new task and queues it. If it has no place there, it is given its worker at once.
    pub fn accept(&mut self, flow: FlowId, task: Task) {
        let needs_worker = self.is_shared() && !self.backlog.lanes.has_place(flow);
        self.count(flow, Count::Accepted);
        self.enqueue(flow, task);
        if needs_worker {
            self.hand_off();
        }
    }

    /// Uses a thread that has been started for a new task. The task comes back if it must be admitted afresh.
    pub fn accept_on(&mut self, worker: WorkerId, flow: FlowId, task: Task) -> Option<Task> {
        if !self.is_shared() {
            self.count(flow, Count::Accepted);
            self.workers.assign(worker, Assignment { task, slot: None });
            return None;
        }
        let load = self.backlog.lanes.load(flow, self.vacant(), Claims::Respected);
        let (from, left) = if load.openings + load.key.ready > 0 && self.lifecycle.is_open() {
            self.count(flow, Count::Accepted);
            self.backlog.push_task(flow, task);
            (Some(flow), None)
        } else {
            // Another key's task makes room for it.
            (self.backlog.lanes.next_in(flow.lane).filter(|_| load.lane.ready > 0), Some(task))
        };
        let mut task = Task::default();
        if let Some(slot) = from.and_then(|from| self.take(from, Start::OutOfTurn, &mut task)) {
            self.workers.assign(worker, Assignment { task, slot: Some(slot) });
        }
        left
    }

    /// Gives the free workers the tasks that they were about to take.
    ///
    /// Those normally stay in the queue for whoever comes first, which is much faster. They must
    /// leave it before anything overtakes, evicts or drains what is queued, or dismisses a worker.
    pub fn hand_off(&mut self) {
        while let Some(id) = self.workers.next_free(self.config.wake_order) {
            let assignment = if self.is_shared() {
                let Some((flow, start)) = self.backlog.lanes.next(self.vacant()) else { return };
                let mut task = Task::default();
                let Some(slot) = self.take(flow, start, &mut task) else { continue };
                Assignment { task, slot: Some(slot) }
            } else {
                let Some(task) = self.backlog.pop(FlowId::OWN) else { return };
                Assignment { task, slot: None }
            };
            self.workers.assign(id, assignment);
            self.workers.unpark(id, &mut self.effects);
        }
    }

    /// Moves the task whose turn it is into the blank `task`, for a worker that counts as busy.
    pub fn take_in_turn(&mut self, task: &mut Task, now: &Now) -> Option<Slot> {
        let vacant = self.vacant_for_worker();
        loop {
            let (flow, start) = self.backlog.lanes.next(vacant)?;
            if let Some(cutoff) = self.backlog.shedding_cutoff(flow.lane, now) {
                _ = self.sweep(Watched::Ages(flow.lane), cutoff, ErrorKind::Shed);
            } else if let Some(slot) = self.take(flow, start, task) {
                return Some(slot);
            }
        }
    }

    /// Takes a ready flow's next task. If that is only a wait for a permit, it grants the permit.
    #[inline]
    fn take(&mut self, flow: FlowId, start: Start, task: &mut Task) -> Option<Slot> {
        let slot = self.backlog.take_slot(flow, start);
        if self.backlog.len_of(flow) > 0 {
            self.backlog.pop_into(flow, task);
        } else if let Some(admitted) = self.admit_first(flow) {
            *task = admitted;
        } else {
            self.backlog.lanes.finish(slot, &mut self.effects);
            return None;
        }
        Some(slot)
    }

    /// Takes out the next task of a flow, whether it is queued or waits for room.
    pub fn withdraw_first(&mut self, flow: FlowId) -> Option<Task> {
        self.backlog.pop(flow).or_else(|| {
            let (turn, _) = self.backlog.waiters(flow).iter().find(|it| it.1.task().is_some())?;
            self.admit(flow, turn)
        })
    }

    pub fn note_saturation(&mut self, flow: FlowId) {
        self.count(flow, Count::Saturated);
        let vacant = self.config.max_threads.saturating_sub(self.workers.occupied());
        let load = || self.backlog.lanes.load(flow, vacant, Claims::Respected);
        if self.is_adaptive() && (!self.is_shared() || load().openings + load().lane.ready > 0) {
            self.sizing.iter_mut().for_each(|sizing| sizing.note_saturation());
        }
    }

    /// Whether there is room for the first waiter, in a pool that is not shared. If it still waits
    /// then, it needs a new thread.
    fn has_room_for_waiter(&self) -> bool {
        // After a shutdown a permit cannot be used, so it must not keep a due timer waiting.
        let held = if self.lifecycle.is_running() { self.backlog.permits() } else { 0 };
        self.backlog.waiting() > 0 && self.limits.room(self.load()) > held
    }

    fn next_to_admit(&mut self) -> Option<FlowId> {
        let load = self.load();
        if !self.is_shared() {
            let (_, first) = self.backlog.waiters(FlowId::OWN).first()?;
            let has_place = load.threads > 0 && self.limits.places(load) > 0;
            let fits = self.has_room_for_waiter() && (has_place || first.task().is_none());
            return fits.then_some(FlowId::OWN);
        }
        self.backlog.lanes.next_to_admit().or_else(|| {
            let (lanes, vacant) = (&self.backlog.lanes, self.vacant());
            let admit =
                |flow| self.limits.admit_to_lane(load, lanes.load(flow, vacant, Claims::Respected));
            lanes
                .hopeful()
                .take_while(|_| vacant > 0)
                .find(|&flow| admit(flow) != Admission::Saturated)
        })
    }

    pub fn admit_waiters(&mut self) {
        while let Some(flow) = self.next_to_admit() {
            if let Some(task) = self.admit_first(flow) {
                self.enqueue(flow, task);
            }
        }
    }

    /// Admits a flow's first waiter, and gives its task or else grants its permit.
    fn admit_first(&mut self, flow: FlowId) -> Option<Task> {
        let (turn, _) = self.backlog.waiters(flow).first().expect("somebody waits");
        let task = self.admit(flow, turn);
        if task.is_none() {
            self.backlog.add_permit(flow);
        }
        task
    }

    fn admit(&mut self, flow: FlowId, turn: Turn) -> Option<Task> {
        let waiter = self.backlog.remove_waiter(flow, turn)?;
        self.accept_waiter(flow, waiter)
    }

    /// Tells a waiter that it is admitted, and counts its task as accepted.
    fn accept_waiter(&mut self, flow: FlowId, waiter: Waiter) -> Option<Task> {
        let task = match waiter {
            Waiter::Caller(task, ticket, _) => {
                ticket.decide(Ok(()), &mut self.effects);
                task
            }
            Waiter::Detached(task, _) => task,
            Waiter::Due(task) => return Some(task),
            Waiter::Permit(_, ticket, _) => {
                ticket.decide(Ok(()), &mut self.effects);
                return None;
            }
        };
        self.count(flow, Count::Accepted);
        Some(task)
    }

    pub fn set_timer(&mut self, flow: FlowId, due: Time, task: Task) {
        self.count(flow, Count::Accepted);
        self.pin(flow, &task);
        self.timers.push(due, task);
    }

    /// Keeps the flow of a task that waits outside it.
    pub fn pin(&mut self, flow: FlowId, task: &Task) {
        self.backlog.lanes.pin(flow);
        task.header().inspect(|header| header.set_flow(flow));
    }

    /// Takes out a dependant, whether or not its inputs have ended.
    #[inline]
    pub fn unblock(&mut self, id: DependantId) -> (FlowId, Dependant) {
        let dependant = self.dependants.remove(id, &mut self.effects);
        (self.unpin(&dependant.task), dependant)
    }

    /// Lets go of the flow of a task that was kept outside it. The flow lasts until the unlock.
    #[inline]
    fn unpin(&mut self, task: &Task) -> FlowId {
        let flow = task.header().map_or(FlowId::OWN, Header::flow);
        self.backlog.lanes.unpin(flow);
        flow
    }

    /// Sends a batch of due timers to wait for room.
    pub fn fire_timers(&mut self, now: &Now) {
        for _ in 0..TIMER_BATCH {
            let Some(task) =
                (self.timers.len() > 0).then(|| self.timers.pop_due(now.get())).flatten()
            else {
                return;
            };
            let flow = self.unpin(&task);
            self.backlog.add_waiter(flow, Waiter::Due(task));
            self.workers.allow_retry();
        }
    }

    // The ways out, other than running

    /// Removes a task from whatever holds it in the pool. The result counts as accepted.
    pub fn withdraw(&mut self, task: &Header) -> Option<Task> {
        match task.place() {
            Place::Timer => Some(self.timers.remove(task)).inspect(|task| _ = self.unpin(task)),
            Place::Blocked => Some(self.unblock(task.key() as DependantId).1.task),
            Place::Waiter => self.admit(task.flow(), Turn::of(task)),
            Place::Queue => self.backlog.remove(task),
            // The worker is on its way already, so it will look at the queue unprompted.
            Place::Assigned => {
                let assignment = self.workers.unassign(task.key() as usize, Phase::Arriving)?;
                Some(self.free_slot(assignment).1)
            }
            Place::InHand | Place::Leaving | Place::Job | Place::Started => None,
        }
    }

    /// Undoes an assignment that has been taken from its worker.
    pub fn free_slot(&mut self, assignment: Assignment) -> (FlowId, Task) {
        let flow = assignment.flow();
        assignment
            .slot
            .into_iter()
            .for_each(|slot| self.backlog.lanes.finish(slot, &mut self.effects));
        (flow, assignment.task)
    }

    /// Resolves an accepted task that will not run, and counts it.
    pub fn abandon(&mut self, flow: FlowId, task: Task, error: TaskError, dropper: Dropper) {
        self.count(flow, Count::Unrun(error.kind()));
        self.resolve(task, error, dropper);
    }

    /// Accepts and resolves a new task whose token is cancelled.
    pub fn accept_cancelled(&mut self, flow: FlowId, task: Task) {
        self.count(flow, Count::Accepted);
        self.abandon(flow, task, TaskError::revoked(), Dropper::Caller);
    }

    /// Resolves a task that will not run, and that is counted or need not be.
    pub fn resolve(&mut self, task: Task, error: TaskError, mut dropper: Dropper) {
        // An `on_result` that this releases may find no thread either, and so on down a chain.
        let is_followed = || task.header().is_some_and(|header| header.done.is_followed());
        if dropper == Dropper::Caller && error.kind() == ErrorKind::SpawnFailed && is_followed() {
            dropper = Dropper::Cascade;
        }
        if dropper == Dropper::Helper {
            self.lifecycle.begin_callback();
        }
        task.header().inspect(|header| self.dependants.let_go(header));
        self.effects.push(Effect::Abandon(task, error, dropper));
    }

    /// Counts an error that goes to a submitter.
    pub fn reject(&mut self, flow: FlowId, error: TaskError) -> TaskError {
        self.count(flow, Count::Rejected);
        self.effects.emit(Notice::Rejected(error.kind()));
        error
    }

    pub fn refuse(&mut self, flow: FlowId, task: Task, error: TaskError) -> Refused {
        task.move_to(Place::InHand);
        Refused { task, error: self.reject(flow, error) }
    }

    /// Refuses a flow's waiters, except those that are kept.
    fn refuse_waiters(
        &mut self,
        flow: FlowId,
        is_kept: impl Fn(&Waiter) -> bool,
        error: impl Fn() -> TaskError,
    ) {
        let waiters = self.backlog.waiters(flow).iter().filter(|(_, waiter)| !is_kept(waiter));
        for turn in waiters.map(|(turn, _)| turn).collect::<Vec<_>>() {
            match self.backlog.remove_waiter(flow, turn).expect("just listed") {
                Waiter::Caller(task, ticket, _) => {
                    ticket.decide(Err(self.refuse(flow, task, error())), &mut self.effects);
                }
                Waiter::Detached(task, _) => {
                    let error = self.reject(flow, error());
                    self.resolve(task, error, Dropper::Caller);
                }
                Waiter::Due(task) => self.abandon(flow, task, error(), Dropper::Caller),
                Waiter::Permit(_, ticket, _) => {
                    ticket.decide(Err(self.reject(flow, error())), &mut self.effects)
                }
            }
        }
    }

    /// Cancels a lane's queued tasks, and interrupts its running ones.
    pub fn cancel_lane(&mut self, lane: LaneId) {
        for assignment in self.workers.unassign_if(|it| it.flow().lane == lane) {
            let (flow, task) = self.free_slot(assignment);
            self.abandon(flow, task, TaskError::revoked(), Dropper::Caller);
        }
        for flow in self.backlog.lanes.flows_of(lane) {
            self.abandon_queue(flow, TaskError::revoked);
        }
        self.backlog.lanes.interrupt_running(lane, &mut self.effects);
    }

    fn abandon_queue(&mut self, flow: FlowId, error: impl Fn() -> TaskError) {
        while let Some(task) = self.backlog.pop(flow) {
            self.abandon(flow, task, error(), Dropper::Caller);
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
            let is_late = |it: &Assignment| it.task.expiry().is_some_and(|expiry| expiry <= now);
            for assignment in self.workers.unassign_if(is_late) {
                let (flow, task) = self.free_slot(assignment);
                self.abandon(flow, task, ErrorKind::Expired.into(), Dropper::Helper);
            }
        }
        self.sweep(Watched::Expiries, now, ErrorKind::Expired)
    }

    /// Sheds a lane's tasks that have outwaited the target, if it is overloaded.
    #[inline(always)]
    pub fn shed(&mut self, lane: LaneId, now: &Now) -> Sweep {
        let cutoff = self.backlog.shedding_cutoff(lane, now);
        cutoff
            .map_or(Sweep::Done, |cutoff| self.sweep(Watched::Ages(lane), cutoff, ErrorKind::Shed))
    }

    #[cold]
    fn sweep(&mut self, watched: Watched, cutoff: Time, reason: ErrorKind) -> Sweep {
        for (flow, overdue) in self.backlog.take_overdue(watched, cutoff) {
            let task = match overdue {
                Overdue::Queued(task) => task,
                Overdue::Waiting(waiter) => {
                    self.accept_waiter(flow, waiter).expect("a permit has no time")
                }
            };
            self.abandon(flow, task, reason.into(), Dropper::Helper);
        }
        if self.backlog.earliest(watched) <= cutoff { Sweep::Unfinished } else { Sweep::Done }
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
            let lanes = &self.backlog.lanes;
            let unpaused = lanes.flows().filter(|flow| !lanes.rules(flow.lane).is_paused);
            for flow in unpaused.collect::<Vec<_>>() {
                self.abandon_queue(flow, error);
                self.refuse_waiters(flow, |_| false, error);
            }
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
        let is_winding_down = self.lifecycle.is_winding_down();
        let waits_on = |waiter: &Waiter| match waiter.origin() {
            None => keeps == AtShutdown::Keep,
            Some(origin) => is_winding_down && origin == Origin::OwnWorker,
        };
        for flow in self.backlog.lanes.flows().collect::<Vec<_>>() {
            self.refuse_waiters(flow, waits_on, || ErrorKind::ShutDown.into());
        }
        self.backlog.lanes.close();
        if to == RunState::Shutdown {
            self.backlog.lanes.resume_all(&mut self.effects);
        }
        let is_kept = |timer: &Task| [keeps, timer.class().at_shutdown] == [AtShutdown::Keep; 2];
        for timer in self.timers.remove_unless(is_kept) {
            let flow = self.unpin(&timer);
            self.abandon(flow, timer, ErrorKind::ShutDown.into(), Dropper::Caller);
        }
        if to == RunState::Stop {
            for id in self.dependants.ids() {
                let (flow, Dependant { task, .. }) = self.unblock(id);
                self.abandon(flow, task, ErrorKind::ShutDown.into(), Dropper::Caller);
            }
        }
    }

    // Keeping the parts in step

    /// Restores the invariants after any change.
    pub fn reconcile(&mut self) {
        if self.backlog.waiting() > 0 {
            self.admit_waiters();
        }
        if self.backlog.lanes.needs_tidying() {
            self.tidy_lanes();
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
        if self.ready() > 0 {
            self.workers.wake_searcher(self.config.wake_order, &mut self.effects);
        }
    }

    /// All that `reconcile` could have to do when a task has been queued where `has_place` or `lengthen` said.
    /// `ready` is at most `self.ready()`, and zero only if that is.
    #[inline(always)]
    pub fn reconcile_after_queueing(&mut self, ready: usize, expiry: Option<Time>) {
        if self.is_adaptive() {
            self.set_alarm();
        } else if let Some(expiry) = expiry {
            self.alarm.ring_by(expiry, &mut self.effects);
        }
        if ready > 0 {
            self.workers.wake_searcher(self.config.wake_order, &mut self.effects);
        }
    }

    fn tidy_lanes(&mut self) {
        let lanes = self.backlog.lanes.count_lanes();
        if self.is_settled() {
            self.backlog.lanes.announce_any_rest(&mut self.effects);
        }
        self.backlog.tidy();
        if self.backlog.lanes.count_lanes() != lanes {
            self.set_limits();
            self.admit_waiters();
        }
    }

    fn fit_threads(&mut self) {
        // A thread that is being started may bring a task that came before the wind-down.
        let is_still =
            || self.workers.is_at_rest() && self.workers.alive() == self.workers.threads();
        if self.lifecycle.is_winding_down() && self.is_empty() && is_still() {
            self.lifecycle.end_winding_down();
        }
        if self.has_surplus() {
            self.hand_off();
            while self.has_surplus() {
                let Some(id) = self.workers.next_idle(WakeOrder::Oldest) else { break };
                self.workers.enter(id, Phase::Exiting);
                self.workers.unpark(id, &mut self.effects);
            }
            // Tasks that were handed off have left places in their lanes.
            self.admit_waiters();
        }
        // One thread starts at a time. Recording its start comes back here for the next.
        let load = self.load();
        let is_stranded = match self.is_shared() {
            true => load.backlog > load.free && self.backlog.lanes.insists(self.vacant()),
            false => self.has_room_for_waiter(),
        };
        if self.limits.wants_thread(load, is_stranded) && self.workers.may_spawn() {
            self.effects.push(Effect::Spawn(self.workers.reserve(Purpose::Spare)));
        }
        if self.is_deserted() && !self.alarm.is_alive() {
            self.lifecycle.try_terminate(&mut self.effects);
        }
    }

    /// Whether no dependant is between its input's end and its own start or failure.
    fn is_settled(&self) -> bool {
        self.dependants.leaving() == 0 || self.lifecycle.is_awaited_by_callback()
    }

    fn announce_any_rest(&mut self, awaited_since: Time) {
        let pending =
            if self.is_shared() { self.backlog.lanes.pending() } else { self.backlog.len() };
        let has_work = pending > 0 || self.timers.next_due() <= awaited_since;
        if !has_work && self.workers.is_at_rest() && self.is_settled() {
            self.backlog.trim();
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
