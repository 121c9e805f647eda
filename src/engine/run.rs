//! The one path on which every task starts, runs and ends, whoever runs it.

use std::sync::Arc;

use super::core::{Engine, Locked};
use crate::base::clock::{Now, Time};
use crate::base::contain::{catch, dispose};
use crate::base::context::WorkerId;
use crate::base::event::{Event, Watchers};
use crate::base::flow::{self, FlowId};
use crate::base::stack;
use crate::base::trace::{self, Notice};
use crate::policy::dispatch::Slot;
use crate::state::head::{Head, Running};
use crate::state::pool::State;
use crate::state::release;
use crate::state::stats::Count;
use crate::state::timings::Times;
use crate::task::cell::{AnyCell, Interest, Place};
use crate::task::home::{self, Home};
use crate::task::label::Name;
use crate::task::record::{StoredLabel, Task};
use crate::task::work::{Ending, Ran};
use crate::task::{current_token, surroundings};

/// `run` and `finish` are compiled twice, so that a task with no label, cell or hooks is not tested for each of them.
pub(super) const BARE: bool = false;
pub(super) const FULL: bool = true;

/// Who runs a task.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Runner {
    Worker,
    /// A thread that waits for it: a worker, or else one inside the spawner.
    Joiner,
    /// Its submitter. No hook sees it, and it is counted only in `caller_runs`.
    Submitter,
    /// The holder of its `Job`. No hook or counter sees it.
    Outsider,
}

impl Runner {
    #[inline(always)]
    fn is_pools(self) -> bool {
        matches!(self, Self::Worker | Self::Joiner)
    }
}

/// A task on its way through `start` and `finish`, under the lock, and `run` between them.
///
/// A worker reuses one. Everything is changed where it lies, since moving it would cost as much as a small task.
pub(super) struct Execution {
    pub task: Task,
    /// In a pool that has lanes.
    pub slot: Option<Slot>,
    /// Of the last lane whose task this ran. Keeping it spares most tasks a count of references.
    lane_interrupt: Option<Arc<Event>>,
    /// The worker whose thread this is.
    worker: Option<WorkerId>,
    /// Whether that worker lists the task as running.
    is_listed: bool,
    ending: Ending,
    cell: Option<Arc<dyn AnyCell>>,
    /// With timings on.
    timing: Option<Timing>,
}

#[derive(Clone, Copy)]
struct Timing {
    since: Time,
    started: Time,
    ended: Time,
    /// Whether no user code has run since `ended`.
    is_fresh: bool,
}

impl Timing {
    #[inline(always)]
    fn times(self) -> Times {
        Times {
            queue_wait: self.started.nanos_since(self.since),
            run_time: self.ended.nanos_since(self.started),
        }
    }
}

/// A task whose handle is resolved, with watchers perhaps still to wake.
#[must_use]
pub(super) struct Resolved(Option<Arc<dyn AnyCell>>, Watchers);

impl Execution {
    pub fn new(task: Task, worker: Option<WorkerId>) -> Self {
        Self {
            task,
            slot: None,
            lane_interrupt: None,
            worker,
            is_listed: false,
            ending: Ending::Returned,
            cell: None,
            timing: None,
        }
    }

    /// The flow whose slot it holds.
    #[inline(always)]
    pub fn held(&self) -> Option<FlowId> {
        self.slot.as_ref().map(|slot| slot.flow)
    }

    /// `None` for a task of the pool's own lane. Callers pass it back in, so that a loop which knows it tests nothing.
    #[inline(always)]
    pub fn flow(&self) -> Option<FlowId> {
        self.held().filter(|flow| !flow.is_own())
    }

    /// Whether its lane has been cancelled since `start`. Another task must not inherit that.
    #[inline(always)]
    pub fn is_lane_interrupted(&self) -> bool {
        self.lane_interrupt.as_ref().is_some_and(|it| it.is_set())
    }

    pub fn start(&mut self, state: &mut State, runner: Runner, now: &Now) {
        if let Some(flow) = self.flow() {
            let interrupt = state.backlog.lanes.interrupt(flow.lane);
            if !self.lane_interrupt.as_ref().is_some_and(|last| Arc::ptr_eq(last, interrupt)) {
                self.lane_interrupt = Some(interrupt.clone());
            }
            if runner.is_pools() {
                state.backlog.lanes.begin_task(flow.lane);
            }
        }
        self.start_at_head(state.head_mut(), self.flow(), runner, now);
    }

    /// All of `start`, for a task that has no slot or takes over the last one's.
    #[inline(always)]
    pub fn start_at_head(
        &mut self,
        head: &mut Head,
        flow: Option<FlowId>,
        runner: Runner,
        now: &Now,
    ) {
        self.task.move_to(Place::Started);
        if (self.task.label().is_some() || flow.is_some()) && runner.is_pools() {
            self.list(head, flow, now);
        }
    }

    /// Starts the task's timing, and lists it on its worker if there is anything to say of it.
    #[inline(always)]
    fn list(&mut self, head: &mut Head, flow: Option<FlowId>, now: &Now) {
        let label = self.task.label();
        let started = self.task.since().filter(|_| head.timings().is_some()).map(|since| {
            // `now` may have been read just before the task was submitted.
            let started = since.max(now.get());
            self.timing = Some(Timing { since, started, ended: started, is_fresh: false });
            started
        });
        let (name, priority) = (self.task.name(), self.task.class().priority);
        let has_options = name.is_some() || priority != 0 || self.task.expiry().is_some();
        if let Some(id) = self.worker.filter(|_| has_options || started.is_some() || flow.is_some())
        {
            let location = label.and_then(StoredLabel::location);
            head.list(id, || Running {
                name: name.cloned(),
                priority,
                lane: flow.unwrap_or(FlowId::OWN).lane,
                location,
                started,
                is_reported: false,
            });
            self.is_listed = true;
        }
    }

    /// Runs the task between its hooks, and disposes of an outcome that nobody wants.
    #[inline(always)]
    pub fn run<const EXTRAS: bool>(
        &mut self,
        engine: &Engine,
        flow: Option<FlowId>,
        runner: Runner,
    ) {
        let hooks = &engine.setup.hooks;
        let has_hooks = EXTRAS && hooks.watch_tasks() && runner.is_pools();
        flow.inspect(|&flow| flow::enter(engine.id, flow));
        if has_hooks {
            hooks.before(self.task.label());
        }
        let has_cell = EXTRAS && self.task.cell().map(surroundings::enter_task).is_some();
        flow.inspect(|_| surroundings::swap_lane(&mut self.lane_interrupt));
        let mut ran = Ran::Returned;
        if EXTRAS && self.task.label().is_some_and(|label| label.has_span()) {
            self.run_in_span(&mut ran);
        } else {
            self.task.run(&mut ran);
        }
        current_token::end_task();
        flow.inspect(|_| surroundings::swap_lane(&mut self.lane_interrupt));
        if has_cell {
            self.cell = surroundings::leave_task();
        }
        self.ending = ran.ending();
        if let Some(timing) = self.timing.as_mut().filter(|_| EXTRAS) {
            timing.ended = engine.setup.clock.roughly_now();
            timing.is_fresh = !has_hooks && ran.leaves_nothing();
        }
        if has_hooks {
            hooks.after(
                &engine.name,
                self.task.label(),
                self.ending,
                self.timing.map(Timing::times),
            );
        }
        if ran.leaves_nothing() {
            std::mem::forget(ran);
        } else {
            self.clear_up(engine, ran);
        }
        if EXTRAS {
            self.task.clear();
        }
        flow.inspect(|_| flow::leave());
    }

    #[inline(never)]
    fn run_in_span(&mut self, ran: &mut Ran) {
        let entered = self.task.take_span().map(|span| catch(|| span.enter()));
        self.task.run(ran);
        dispose(entered);
    }

    /// Deals with a panic, or with an outcome that has no handle.
    #[cold]
    fn clear_up(&self, engine: &Engine, ran: Ran) {
        let name = self.task.name().map(Name::as_str);
        if self.ending == Ending::Panicked && trace::is_on() {
            engine.emit(Notice::Panicked { task: name.map(str::to_owned) });
        }
        match (ran, self.cell.as_deref()) {
            (Ran::Panicked(payload), _) => engine.report_panic(name, payload),
            (Ran::Stored(_, Interest::Unwanted), Some(cell)) => home::release(cell, engine),
            _ => {}
        }
    }

    pub fn has_handle(&self) -> bool {
        self.cell.is_some()
    }

    #[inline(always)]
    pub fn has_dependants(&self) -> bool {
        self.cell.as_ref().is_some_and(|cell| cell.header().done.is_followed())
    }

    /// The time at which the task ended, if that is as good as now.
    #[inline(always)]
    pub fn clock_reading(&self) -> Option<Time> {
        self.timing.as_ref().filter(|timing| timing.is_fresh).map(|timing| timing.ended)
    }

    /// Counts the task, resolves its handle and releases its dependants. The worker comes free under
    /// the same hold of the lock, so a joiner finds all of that done.
    pub fn finish(&mut self, state: &mut State, runner: Runner, now: &Now) -> Resolved {
        if let Some(flow) = self.flow().filter(|_| runner.is_pools()) {
            state.backlog.lanes.end_task(flow.lane, Count::Ended(self.ending));
        }
        if let Some(slot) = self.slot.take() {
            state.backlog.lanes.finish(slot, &mut state.effects);
        }
        let Some(cell) = self.cell.take_if(|it| it.header().first_edge().is_some()) else {
            let mark = |done: &Event| Some(done.mark());
            return self
                .finish_if::<FULL>(state.head_mut(), runner, mark)
                .unwrap_or(Resolved::NOTHING);
        };
        _ = self.finish_if::<FULL>(state.head_mut(), runner, |_| None);
        let watchers = cell.header().done.mark();
        release::input_ended(state, &*cell, now);
        Resolved(Some(cell), watchers)
    }

    /// `finish`, but keeping any slot, unless `mark` declines to resolve the handle.
    #[inline(always)]
    pub fn finish_if<const EXTRAS: bool>(
        &mut self,
        head: &mut Head,
        runner: Runner,
        mark: impl FnOnce(&Event) -> Option<Watchers>,
    ) -> Option<Resolved> {
        let mut resolved = Resolved::NOTHING;
        if let Some(cell) = self.cell.as_ref().filter(|_| EXTRAS) {
            let has_handle = Arc::strong_count(cell) > 1;
            let watchers = mark(&cell.header().done)?;
            // Letting go at once leaves the cell to its joiner, whose thread frees it most cheaply.
            resolved = Resolved(
                self.cell.take().filter(|_| watchers != Watchers::None || !has_handle),
                watchers,
            );
        }
        if runner.is_pools() {
            head.count(self.ending);
        }
        if EXTRAS {
            self.unlist(head);
        }
        Some(resolved)
    }

    #[inline(always)]
    fn unlist(&mut self, head: &mut Head) {
        if let (true, Some(id)) = (std::mem::take(&mut self.is_listed), self.worker) {
            head.unlist(id);
        }
        if let Some(timing) = self.timing.take() {
            head.record(timing.times());
        }
    }
}

impl Resolved {
    pub const NOTHING: Self = Self(None, Watchers::None);

    /// Whether `wake` will run user code.
    #[inline(always)]
    pub fn has_wakers(&self) -> bool {
        self.1 == Watchers::Wakers
    }

    /// Must be called with no lock held.
    #[inline(always)]
    pub fn wake(self) {
        if let Self(Some(cell), Watchers::Threads | Watchers::Wakers) = self {
            cell.header().done.wake();
        }
    }
}

/// Runs a task from inside whatever this thread was doing, with an interrupt of its own.
pub(super) fn nested(
    engine: &Engine,
    mut state: Locked<'_>,
    flow: FlowId,
    task: Task,
    runner: Runner,
) {
    let mut execution = Execution::new(task, engine.id.own_worker());
    execution.slot = (!flow.is_own())
        .then(|| state.backlog.lanes.start_in_place(flow, flow::holding(engine.id, flow)));
    match runner {
        Runner::Joiner => state.workers.begin_nested(),
        Runner::Submitter => state.count(flow, Count::CallerRan),
        Runner::Worker | Runner::Outsider => {}
    }
    execution.start(&mut state, runner, &Now::exactly(&engine.setup.clock));
    drop(state);
    let stop = (runner != Runner::Outsider).then(|| engine.stop.clone());
    let run =
        || engine.setup.runtime.enter(|| execution.run::<FULL>(engine, execution.flow(), runner));
    surroundings::afresh(stop, || stack::nest(run));
    let mut state = engine.lock();
    let resolved = execution.finish(&mut state, runner, &Now::exactly(&engine.setup.clock));
    if runner == Runner::Joiner {
        state.workers.end_nested();
    }
    execution.worker.inspect(|&id| state.head_mut().trim(id));
    drop(state);
    if resolved.has_wakers() { engine.id.call_back(|| resolved.wake()) } else { resolved.wake() }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::state::staged::{at, task};
    use crate::support::{MS, boom};
    use crate::task::cell::Cell;
    use crate::task::label::{Class, Label};
    use crate::task::record::Storable;
    use crate::task::work::{Plain, Tracked};
    use crate::testing::ManualClock;
    use crate::{ThreadPool, Timings};

    /// Runs a task that has a cell, and gives its other reference.
    fn run_tracked(pool: &ThreadPool) -> (Execution, Arc<Cell<()>>) {
        let cell = Cell::new(0, Interest::Wanted);
        let work = Storable::new(Tracked { closure: || (), cell: cell.clone() });
        let mut execution = Execution::new(Task::new(None, work), None);
        assert!(!execution.has_handle());
        execution.run::<FULL>(&pool.engine, None, Runner::Worker);
        (execution, cell)
    }

    #[test]
    fn a_task_that_has_run_tells_who_may_wait_for_it() {
        let (execution, cell) = run_tracked(&ThreadPool::fixed(1));
        assert!(execution.has_handle() && !execution.has_dependants());
        _ = cell.header().done.follow();
        assert!(execution.has_dependants());
    }

    #[test]
    fn a_cell_is_let_go_under_the_lock_only_if_a_handle_keeps_its_value_alive() {
        for has_handle in [true, false] {
            let (mut execution, cell) = run_tracked(&ThreadPool::fixed(1));
            let _handle = has_handle.then_some(cell);
            let mark = |done: &Event| Some(done.mark());
            let resolved = execution.finish_if::<FULL>(&mut Head::new(None), Runner::Worker, mark);
            assert_eq!(resolved.unwrap().0.is_none(), has_handle);
        }
    }

    #[test]
    fn a_tasks_end_stands_for_now_only_if_no_user_code_has_followed() {
        let (quiet, returns) = (|| ThreadPool::builder().on_panic(|_| ()), (|| ()) as fn());
        let hooked = quiet().after_task(|_| ());
        for (builder, closure, stands) in
            [(quiet(), returns, true), (quiet(), boom, false), (hooked, returns, false)]
        {
            let clock = ManualClock::new();
            let pool = builder.clock(&clock).build().unwrap();
            let mut label = Label { since: Some(Time::ZERO), ..Label::default() };
            let mut execution =
                Execution::new(Task::new(Some(&mut label), Storable::new(Plain(closure))), None);
            let (mut head, now) =
                (Head::new(Some(Box::new(Timings::new()))), Now::exactly(&pool.engine.setup.clock));
            execution.start_at_head(&mut head, None, Runner::Worker, &now);
            execution.run::<FULL>(&pool.engine, None, Runner::Worker);
            assert_eq!(execution.clock_reading(), stands.then(|| now.get()));
        }
    }

    #[test]
    fn a_worker_lists_only_a_task_that_there_is_something_to_say_of() {
        let labels = [
            Label::default(),
            Label { name: Some(Name::new("named")), ..Label::default() },
            Label { class: Class { priority: 1, ..Class::default() }, ..Label::default() },
            Label { expiry: Some(Time::ZERO), ..Label::default() },
        ];
        let listed = labels.map(|label| {
            let (mut execution, mut head) = (Execution::new(task(label), Some(0)), Head::new(None));
            at(MS, |now| execution.start_at_head(&mut head, None, Runner::Worker, now));
            head.running(0).len()
        });
        assert_eq!(listed, [0, 1, 1, 1]);
    }
}
