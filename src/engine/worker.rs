//! A worker's life.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::sync::Arc;
use std::time::Duration;

use super::core::Engine;
use super::run::{BARE, Execution, FULL, Runner};
use crate::base::clock::{Now, Time};
use crate::base::config::{Config, Overflow};
use crate::base::context::WorkerId;
use crate::base::event::Event;
use crate::base::flow::FlowId;
use crate::base::locals;
use crate::base::parker::Parker;
use crate::base::sync::MODELLED;
use crate::base::{spin, yielding};
use crate::policy::retirement;
use crate::queue::LONG_QUEUE;
use crate::state::pool::{State, Sweep};
use crate::state::workers::Assignment;
use crate::state::workers::Phase;
use crate::task::record::Task;
use crate::task::surroundings;

/// So many tasks in a row are a burst, which is likely to go on after a gap in the queue.
const BURST: u64 = if MODELLED { 2 } else { 4 };
/// How long a worker stays awake in such a gap. A wake-up would cost the submitter about as much.
const LINGER: Duration = Duration::from_micros(6);
/// The same after running a graph. Tasks that are attached meanwhile are then released in one run.
const LINGER_IN_GRAPH: Duration = Duration::from_micros(60);
/// After so many tasks in a row, a busy pool lock means that a submitter is in a tight loop.
const STREAM: u64 = 16;
/// How long a worker then lets tasks gather. Coming back for a handful would stall the submitter.
const GATHER: Duration = Duration::from_micros(12);
/// A worker that has been idle this long gives back the memory that was kept for a burst.
const TRIM_AFTER: Duration = Duration::from_millis(20);

#[must_use]
enum Step {
    Run,
    LookAgain,
    /// Stay the searcher and look again in a moment. In a burst, that spares the submitter a wake-up.
    Linger(Duration),
    Sleep(Time),
    Exit,
}

pub(super) struct Worker<'a> {
    engine: &'a Engine,
    id: WorkerId,
    parker: &'a Arc<Parker>,
    execution: Execution,
    /// Tasks run since it last found the queue empty.
    streak: u64,
    /// Whether any of those had dependants.
    is_in_graph: bool,
    /// Whether it has run a task since it last slept.
    is_warm: bool,
    is_hooked: bool,
    /// Whether the queue had room for tasks to gather, at its last look.
    is_queue_long: bool,
    /// Whether it yields its core when it stands aside. That can lose a time slice while a task counts
    /// on this worker, so it is only for partners that take turns: a blocked submitter, or a graph's.
    yields: bool,
    /// Whether another worker was awake when it ran out of tasks.
    has_company: bool,
}

impl<'a> Worker<'a> {
    pub fn new(engine: &'a Engine, id: WorkerId, parker: &'a Arc<Parker>) -> Self {
        let execution = Execution::new(Task::default(), Some(id));
        Self {
            engine,
            id,
            parker,
            execution,
            streak: 0,
            is_in_graph: false,
            is_warm: false,
            is_hooked: engine.setup.hooks.watch_tasks(),
            is_queue_long: true,
            yields: false,
            has_company: false,
        }
    }

    pub fn live(mut self) {
        let (engine, id) = (self.engine, self.id);
        engine.id.as_worker(id, || {
            engine.setup.hooks.thread_started(engine.id);
            surroundings::afresh(Some(engine.stop.clone()), || self.work());
            engine.setup.hooks.thread_stopping(engine.id);
            locals::clear();
        });
    }

    fn work(&mut self) {
        let mut step = Step::LookAgain;
        loop {
            match step {
                Step::Run if self.execution.slot.is_some() => {
                    step = self.run_in_slot();
                    continue;
                }
                Step::Run => {
                    step = if self.has_bare_task() {
                        self.run_tasks::<BARE>()
                    } else {
                        self.run_tasks::<FULL>()
                    };
                    continue;
                }
                Step::LookAgain => {}
                Step::Linger(time) => self.stand_aside(time),
                Step::Sleep(deadline) => self.sleep(deadline),
                Step::Exit => return,
            }
            let mut state = self.engine.lock();
            step = self.search(&mut state, &Now::exactly(&self.engine.setup.clock));
            state.lend_and_unlock(|| ());
        }
    }

    #[inline(always)]
    fn has_bare_task(&self) -> bool {
        self.execution.task.is_bare() && !self.is_hooked
    }

    /// In a pool that has lanes, the head is never lent.
    #[inline(never)]
    fn run_in_slot(&mut self) -> Step {
        self.execution.run::<FULL>(self.engine, Runner::Worker);
        self.streak += 1;
        self.take_stock()
    }

    /// Runs its task, and then others from the lent head. One hold of a lock reports each and takes the next.
    #[inline(never)]
    fn run_tasks<const EXTRAS: bool>(&mut self) -> Step {
        let (engine, lock) = (self.engine, self.engine.lent_head());
        loop {
            self.execution.run::<EXTRAS>(engine, Runner::Worker);
            self.streak += 1;
            let (mut guard, reading) = match lock.try_lock() {
                Some(guard) => (guard, self.execution.clock_reading().filter(|_| EXTRAS)),
                None => (lock.lock_in_turn(), None),
            };
            let now = Now::roughly(&engine.setup.clock, reading);
            let Some(head) = guard.as_mut().filter(|head| head.has_task(&now)) else { break };
            let finished = self.execution.finish_if::<EXTRAS>(
                head,
                Runner::Worker,
                Event::mark_unless_awaited,
            );
            let Some(resolved) = finished else { break };
            head.pop_into(&mut self.execution.task);
            let is_bare = self.has_bare_task();
            if !is_bare {
                self.execution.start_at_head(head, Runner::Worker, &now);
            }
            drop(guard);
            resolved.wake();
            if is_bare == EXTRAS {
                return Step::Run;
            }
        }
        self.take_stock()
    }

    /// Reports a task to the whole pool, and finds the next step.
    #[inline(never)]
    fn take_stock(&mut self) -> Step {
        let (engine, has_dependants) = (self.engine, self.execution.has_dependants());
        self.is_in_graph |= has_dependants;
        let mut state = engine.locked(engine.mutex().try_lock().unwrap_or_else(|| {
            // In a graph, every task ends here, and so the workers are tight loops too.
            if has_dependants {
                return engine.mutex().lock_hot_awake();
            }
            if self.streak >= STREAM && self.is_queue_long {
                self.stand_aside(GATHER);
            }
            engine.mutex().lock_briefly()
        }));
        let (now, leaving) = (Now::exactly(&engine.setup.clock), state.dependants.leaving());
        self.is_queue_long = state.config().queue_capacity.is_none_or(|most| most >= LONG_QUEUE);
        let resolved = self.execution.finish(&mut state, Runner::Worker, &now);
        let step = if resolved.has_wakers() || state.dependants.leaving() > leaving {
            // Wakers and failed dependants' destructors may be slow, so they run while no task depends on this worker.
            state.workers.enter(self.id, Phase::Notifying);
            Step::LookAgain
        } else {
            self.carry_on(&mut state, &now)
        };
        state.lend_and_unlock(|| resolved.wake());
        step
    }

    /// The next step of a worker that is `Busy`.
    fn carry_on(&mut self, state: &mut State, now: &Now) -> Step {
        // Only here is a task shed: that of any other worker has not had to wait.
        let shed = |state: &mut State| state.shed(FlowId::OWN.lane, now);
        if state.expire(now) == Sweep::Unfinished || shed(state) == Sweep::Unfinished {
            state.workers.enter(self.id, Phase::Notifying);
            Step::LookAgain
        } else if state.has_surplus() {
            self.find_none(state, now)
        } else {
            self.take_next(state, now)
        }
    }

    /// For a worker that is `Busy`.
    fn take_next(&mut self, state: &mut State, now: &Now) -> Step {
        let Execution { task, slot, .. } = &mut self.execution;
        if state.is_shared() {
            *slot = state.take_in_turn(task, now);
            if slot.is_none() {
                return self.find_none(state, now);
            }
        } else if state.backlog.len() > 0 {
            state.backlog.pop_into(FlowId::OWN, task);
        } else {
            return self.find_none(state, now);
        }
        self.execution.start(state, Runner::Worker, now);
        Step::Run
    }

    /// The next step of a worker that has no task to report.
    fn search(&mut self, state: &mut State, now: &Now) -> Step {
        let id = self.id;
        if state.workers.get(id).phase() == Phase::Notifying {
            state.workers.enter(id, Phase::Busy);
            return self.carry_on(state, now);
        }
        state.fire_timers(now);
        if state.expire(now) == Sweep::Unfinished {
            return Step::LookAgain;
        }
        if let Some(Assignment { task, slot }) = state.workers.unassign(id, Phase::Busy) {
            (self.execution.task, self.execution.slot) = (task, slot);
            self.execution.start(state, Runner::Worker, now);
            return Step::Run;
        }
        let phase = state.workers.get(id).phase();
        if phase == Phase::Exiting || state.has_surplus() {
            return self.exit(state);
        }
        // A sleeper that nobody woke leaves the queue to the searcher, and so keeps its idle time.
        if phase == Phase::Idle {
            let retirement = self.retirement(state, now);
            if !now.has_reached(retirement) {
                return self.sleep_until(retirement, state, now);
            }
            // Its time is up, and it stays only for a task that was accepted on its account.
            if state.load().free > state.ready() {
                return self.exit(state);
            }
        }
        if state.ready() == 0 {
            return self.find_none(state, now);
        }
        state.workers.enter(id, Phase::Busy);
        self.take_next(state, now)
    }

    fn find_none(&mut self, state: &mut State, now: &Now) -> Step {
        let streak = std::mem::take(&mut self.streak);
        let is_in_graph = std::mem::take(&mut self.is_in_graph);
        self.is_warm |= streak > 0;
        state.fire_timers(now);
        let retirement = self.retirement(state, now);
        if state.has_surplus() || now.has_reached(retirement) {
            return self.exit(state);
        }
        let Config { queue_capacity, overflow, .. } = *state.config();
        self.yields = is_in_graph || (queue_capacity.is_some() && overflow == Overflow::Block);
        if streak >= BURST && !state.workers.has_searcher() && state.backlog.waiting() == 0 {
            state.workers.enter(self.id, Phase::Searching);
            return Step::Linger(if is_in_graph { LINGER_IN_GRAPH } else { LINGER });
        }
        state.workers.enter(self.id, Phase::Idle);
        self.has_company = state.workers.occupied() > 0 || state.workers.has_searcher();
        self.sleep_until(retirement, state, now)
    }

    fn retirement(&self, state: &mut State, now: &Now) -> Time {
        let since = state.workers.idle_since(self.id, now.get());
        retirement::deadline(state.config(), state.workers.threads(), since)
    }

    fn sleep_until(&self, mut deadline: Time, state: &mut State, now: &Now) -> Step {
        state.backlog.forget_times();
        if state.backlog.needs_trimming() {
            match state.workers.idle_since(self.id, now.get()) + TRIM_AFTER {
                time if now.has_reached(time) => state.backlog.trim(),
                time => deadline = deadline.min(time),
            }
        }
        // The worker that would get the next timer wakes for it by itself, which halves its lateness.
        if state.workers.next_idle(state.config().wake_order) == Some(self.id) {
            deadline = deadline.min(state.timers.next_due().less_slack(now.get()));
        }
        Step::Sleep(deadline)
    }

    fn exit(&self, state: &mut State) -> Step {
        state.workers.enter(self.id, Phase::Exiting);
        state.backlog.trim();
        Step::Exit
    }

    fn stand_aside(&self, time: Duration) {
        if self.yields { spin::stand_aside(time) } else { spin::pause_for(time) }
    }

    fn sleep(&mut self, deadline: Time) {
        let is_warm = std::mem::take(&mut self.is_warm);
        if is_warm && self.yields && self.has_company {
            // A thread that this one has preempted would otherwise wait for the spin to end.
            yielding::try_for(Duration::ZERO);
        }
        if is_warm && spin::briefly(|| self.parker.is_notified()) {
            self.parker.park(None);
        } else {
            self.engine.setup.clock.park(self.parker, deadline);
        }
    }
}
