//! A worker's life.
//!
//! It exits when it has been idle for the keep-alive, when the pool has more threads than max,
//! or when a shutdown has nothing left to finish. A panic is never a reason.

use std::sync::Arc;
use std::time::Duration;

use super::core::Engine;
use super::rhythm::Rhythm;
use super::run::{BARE, Execution, FULL, Runner};
use crate::base::clock::{Now, Time};
use crate::base::context::WorkerId;
use crate::base::event::Event;
use crate::base::flow::FlowId;
use crate::base::locals;
use crate::base::parker::Parker;
use crate::policy::retirement;
use crate::state::lending::Borrower;
use crate::state::pool::{State, Sweep};
use crate::state::workers::{Assignment, Phase};
use crate::task::record::Task;
use crate::task::surroundings;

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
    rhythm: Rhythm,
    is_hooked: bool,
    /// Whether it left the head lent when it last held the pool's lock.
    has_lent: bool,
}

impl<'a> Worker<'a> {
    pub fn new(engine: &'a Engine, id: WorkerId, parker: &'a Arc<Parker>) -> Self {
        let (execution, rhythm) = (Execution::new(Task::default(), Some(id)), Rhythm::new());
        let is_hooked = engine.setup.hooks.watch_tasks();
        Self { engine, id, parker, execution, rhythm, is_hooked, has_lent: false }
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
                Step::Run => {
                    step = match (self.execution.held(), self.has_bare_task(self.execution.flow()))
                    {
                        (None, true) => self.run_tasks::<BARE, false>(),
                        (None, false) => self.run_tasks::<FULL, false>(),
                        (Some(_), _) if !self.has_lent => self.run_in_slot(),
                        (Some(_), true) => self.run_tasks::<BARE, true>(),
                        (Some(_), false) => self.run_tasks::<FULL, true>(),
                    };
                    continue;
                }
                Step::LookAgain => {}
                Step::Linger(time) => self.rhythm.stand_aside(time),
                Step::Sleep(deadline) => self.sleep(deadline),
                Step::Exit => return,
            }
            let mut state = self.engine.lock();
            step = self.search(&mut state, &Now::exactly(&self.engine.setup.clock));
            self.has_lent = state.lend_and_unlock(self.borrower(), || ());
        }
    }

    fn borrower(&self) -> Borrower {
        self.execution.held().map_or(Borrower::AnyWorker, Borrower::Holders)
    }

    #[inline(always)]
    fn has_bare_task(&self, flow: Option<FlowId>) -> bool {
        self.execution.task.is_bare() && !self.is_hooked && flow.is_none()
    }

    /// Runs a task whose flow it has not lent. Another worker is unlikely to have.
    #[inline(never)]
    fn run_in_slot(&mut self) -> Step {
        self.execution.run::<FULL>(self.engine, self.execution.flow(), Runner::Worker);
        self.rhythm.note_task();
        self.take_stock()
    }

    /// Runs its task, and then others from the lent head. One hold of a lock reports each and takes the next.
    #[inline(never)]
    fn run_tasks<const EXTRAS: bool, const IN_SLOT: bool>(&mut self) -> Step {
        let (engine, lock) = (self.engine, self.engine.lent_head());
        let held = self.execution.held().filter(|_| IN_SLOT);
        let flow = self.execution.flow().filter(|_| IN_SLOT && EXTRAS);
        loop {
            self.execution.run::<EXTRAS>(engine, flow, Runner::Worker);
            self.rhythm.note_task();
            if EXTRAS && self.execution.has_dependants() {
                break;
            }
            let (mut guard, reading) = match lock.try_lock() {
                Some(guard) => (guard, self.execution.clock_reading().filter(|_| EXTRAS)),
                None => (lock.lock_in_turn(), None),
            };
            let now = Now::roughly(&engine.setup.clock, reading);
            let Some(head) = guard.as_mut().filter(|head| head.has_task(held, &now)) else { break };
            if flow.is_some() && self.execution.is_lane_interrupted() {
                break;
            }
            let finished = self.execution.finish_if::<EXTRAS>(
                head,
                Runner::Worker,
                Event::mark_unless_awaited,
            );
            let Some(resolved) = finished else { break };
            head.pop_into(&mut self.execution.task);
            let is_bare = self.has_bare_task(flow);
            if !is_bare {
                self.execution.start_at_head(head, flow, Runner::Worker, &now);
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
        let mut state = self.rhythm.lock(engine, &self.execution);
        let (now, leaving) = (Now::exactly(&engine.setup.clock), state.dependants.leaving());
        let resolved = self.execution.finish(&mut state, Runner::Worker, &now);
        let step = if resolved.has_wakers() || state.dependants.leaving() > leaving {
            // Wakers and failed dependants' destructors may be slow, so they run while no task depends on this worker.
            state.workers.enter(self.id, Phase::Notifying);
            Step::LookAgain
        } else {
            self.carry_on(&mut state, &now)
        };
        // In a graph the next task is likely to have dependants too, and so to end here.
        let borrower = if has_dependants { Borrower::Nobody } else { self.borrower() };
        self.has_lent = state.lend_and_unlock(borrower, || resolved.wake());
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
        let linger = self.rhythm.run_dry(state.config());
        state.fire_timers(now);
        let retirement = self.retirement(state, now);
        if state.has_surplus() || now.has_reached(retirement) {
            return self.exit(state);
        }
        let may_linger = !state.workers.has_searcher() && state.backlog.waiting() == 0;
        if let Some(time) = linger.filter(|_| may_linger) {
            state.workers.enter(self.id, Phase::Searching);
            return Step::Linger(time);
        }
        state.workers.enter(self.id, Phase::Idle);
        self.rhythm.note_company(state);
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

    fn sleep(&mut self, deadline: Time) {
        if self.rhythm.catches_wake_up(self.parker) {
            self.parker.park(None);
        } else {
            self.engine.setup.clock.park(self.parker, deadline);
        }
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::base::config::{Config, WakeOrder};
    use crate::state::staged::{add_waiter, at, config, staged, task};
    use crate::support::{HOUR, MS};
    use crate::task::label::{Label, Name};
    use crate::task::record::Storable;
    use crate::task::work::Plain;
    use crate::{Builder, ThreadPool};

    /// What worker 0 of `state` does on finding no task, a millisecond in and after a burst.
    fn step_after_burst(state: &mut State) -> Step {
        let (pool, parker) = (ThreadPool::fixed(1), Arc::default());
        let mut worker = Worker::new(&pool.engine, 0, &parker);
        (0..9).for_each(|_| worker.rhythm.note_task());
        at(MS, |now| worker.find_none(state, now))
    }

    #[test]
    fn a_worker_lingers_only_if_nobody_else_searches_or_waits() {
        let lingers =
            [(Phase::Idle, 0), (Phase::Searching, 0), (Phase::Idle, 1)].map(|(other, waiting)| {
                let mut state = staged(config(2, 2), [Phase::Busy, other], 0);
                (0..waiting).for_each(|_| add_waiter(&mut state, FlowId::OWN));
                matches!(step_after_burst(&mut state), Step::Linger(_))
            });
        assert_eq!(lingers, [true, false, false]);
    }

    #[test]
    fn only_the_sleeper_that_would_get_a_timer_wakes_for_it() {
        let wakes = [WakeOrder::Newest, WakeOrder::Oldest].map(|wake_order| {
            let phases = [Phase::Busy, Phase::Idle, Phase::Searching];
            let mut state = staged(Config { wake_order, ..config(3, 3) }, phases, 0);
            state.timers.push(Time::ZERO + HOUR, task(Label::default()));
            matches!(step_after_burst(&mut state), Step::Sleep(until) if until <= Time::ZERO + HOUR)
        });
        assert_eq!(wakes, [true, false]);
    }

    #[test]
    fn a_sleeper_wakes_once_to_give_back_the_memory_of_a_burst() {
        let (pool, parker) = (ThreadPool::fixed(1), Arc::default());
        let mut worker = Worker::new(&pool.engine, 0, &parker);
        let mut state = staged(config(1, 1), [Phase::Idle], 10_000);
        while state.backlog.pop(FlowId::OWN).is_some() {}
        for (time, wakes) in [(MS, Time::ZERO + MS + TRIM_AFTER), (MS + TRIM_AFTER, Time::NEVER)] {
            let step = at(time, |now| worker.search(&mut state, now));
            assert!(matches!(step, Step::Sleep(until) if until == wakes));
        }
        assert!(!state.backlog.needs_trimming());
    }

    #[test]
    fn the_bare_loop_is_for_a_task_with_no_label_lane_or_hook() {
        let is_bare = |builder: Builder, label: Option<&mut Label>, flow| {
            let (pool, parker) = (builder.build().unwrap(), Arc::default());
            let mut worker = Worker::new(&pool.engine, 0, &parker);
            worker.execution.task = Task::new(label, Storable::new(Plain(|| ())));
            worker.has_bare_task(flow)
        };
        let mut named = Label { name: Some(Name::new("named")), ..Label::default() };
        assert!(is_bare(ThreadPool::builder(), None, None));
        assert!(!is_bare(ThreadPool::builder(), Some(&mut named), None));
        assert!(!is_bare(ThreadPool::builder(), None, Some(FlowId { lane: 1, key: 0 })));
        assert!(!is_bare(ThreadPool::builder().after_task(|_| ()), None, None));
    }
}
