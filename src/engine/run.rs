//! The one path on which every task starts, runs and ends, whoever runs it.

use std::sync::Arc;

use super::core::{Engine, Locked};
use crate::bridges::span::Span;
use crate::bridges::trace::{self, Notice};
use crate::context::contain::{catch, dispose};
use crate::context::role::PoolId;
use crate::context::stack;
use crate::state::effects::Dropper;
use crate::state::lanes::slot::{Slot, Start};
use crate::state::lifecycle::RunState;
use crate::state::moves::release;
use crate::state::moves::removal;
use crate::state::pool::State;
use crate::state::running::Executant;
use crate::state::stats::Count;
use crate::state::timings::Times;
use crate::task::cell::{AnyCell, Audience, Header, Place};
use crate::task::frame::{self, Frame, FrameId, Interrupt, Membership, Urgency};
use crate::task::home::{self, Home};
use crate::task::label::Name;
use crate::task::links::{Links, Tokens};
use crate::task::record::Task;
use crate::task::route::FlowId;
use crate::task::work::{Ending, Ran};
use crate::time::clock::Time;

/// A frame on this thread, and the task that is on its way through it: `start` and `end` under the
/// lock, and `run` between them.
///
/// A worker reuses one. Everything is changed where it lies, since moving it would cost as much as a small task.
pub(super) struct Execution {
    pub task: Task,
    frame: FrameId,
    pool: PoolId,
    interrupt: Arc<Interrupt>,
    /// Of a task that is a part of another.
    membership: Option<Membership>,
    executant: Executant,
    ran: Ran<'static>,
    /// With timings on.
    timing: Option<Timing>,
}

#[derive(Clone, Copy)]
struct Timing {
    since: Time,
    started: Time,
    /// Only if a hook has needed it. Otherwise the pool's own reading serves.
    ended: Option<Time>,
}

impl Timing {
    #[inline]
    fn times(&mut self, now: impl FnOnce() -> Time) -> Times {
        Times {
            queue_wait: self.started.nanos_since(self.since),
            run_time: self.ended.get_or_insert_with(now).nanos_since(self.started),
        }
    }
}

/// A task that is done, and those who have yet to hear of it.
#[must_use]
pub(super) struct Resolved(Arc<dyn AnyCell>, Audience);

impl Resolved {
    #[inline]
    pub fn has_wakers(&self) -> bool {
        self.1.has_wakers()
    }

    /// Must be called with no lock held.
    #[inline]
    pub fn tell(self) {
        self.1.tell(self.0);
    }
}

impl Execution {
    pub fn open(state: &mut Locked<'_>, task: Task, executant: Executant) -> Self {
        let (pool, home) = (state.engine().id, state.engine().weak());
        let interrupt = Interrupt::new(pool, Tokens::default());
        let id = state.running.open(executant, pool.own_worker(), interrupt.clone());
        frame::enter(Frame { pool, home, id, interrupt: interrupt.clone() });
        Self {
            task,
            frame: id,
            pool,
            interrupt,
            membership: None,
            executant,
            ran: Ran::default(),
            timing: None,
        }
    }

    pub fn close(&self, state: &mut State) {
        state.running.close(self.frame);
        frame::leave();
    }

    #[inline(always)]
    pub fn start(&mut self, state: &mut State, slot: Slot) {
        // A waker or a destructor may have asked for it between tasks.
        if self.interrupt.is_touched() {
            self.renew_interrupt(state, Tokens::default());
        }
        if self.executant.is_pools() {
            state.count(slot.flow, Count::Started);
            if let (Some(_), Some(since)) = (&state.timings, self.task.since()) {
                // The pool's reading may have been taken just before the task was submitted.
                self.timing =
                    Some(Timing { since, started: since.max(state.now.get()), ended: None });
            }
        }
        state.running.begin(
            self.frame,
            slot,
            &self.task,
            self.timing.as_ref().map(|timing| timing.started),
        );
        if let Some(header) = self.task.header() {
            header.file_under(Place::Started, self.frame.into());
            if let Some(links) = header.links().cloned() {
                self.link(state, links);
            }
        }
        if state.lifecycle.run_state() >= RunState::Stop && self.executant != Executant::Outsider {
            _ = self.interrupt.raise(Urgency::Cancelled);
        }
    }

    /// Gives the task an interrupt that its tokens, its whole and its time limit reach.
    #[inline(never)]
    fn link(&mut self, state: &mut State, links: Links) {
        self.renew_interrupt(state, links.tokens);
        self.interrupt.touch();
        self.membership = links.whole.map(|whole| self.interrupt.join(&whole));
        if self.interrupt.is_cancelled() {
            _ = self.interrupt.raise(Urgency::Cancelled);
        }
        if let Some(limit) = links.time_limit {
            state.running.set_deadline(self.frame, state.now.get() + limit);
            removal::interrupt_overrun(state);
        }
    }

    #[cold]
    fn renew_interrupt(&mut self, state: &mut State, tokens: Tokens) {
        self.interrupt = Interrupt::new(self.pool, tokens);
        state.running.renew_interrupt(self.frame, self.interrupt.clone());
        frame::renew(self.interrupt.clone());
    }

    /// Runs the task between its hooks, and disposes of an outcome that nobody wants.
    #[inline(always)]
    pub fn run(&mut self, engine: &Engine) {
        let hooks =
            Some(&engine.setup.hooks).filter(|it| it.watch_tasks() && self.executant.is_pools());
        if let Some(hooks) = hooks {
            hooks.before(self.task.label());
        }
        if self.task.label().is_some_and(|label| label.has_span()) {
            self.run_in_span();
        } else {
            self.task.run(&mut self.ran);
        }
        // The task may have seen its interrupt, and ended, before its canceller came to its tokens.
        self.interrupt.pass_on();
        if let Some(hooks) = hooks {
            let times =
                self.timing.as_mut().map(|timing| timing.times(|| engine.setup.clock.now()));
            hooks.after(&engine.name, self.task.label(), self.ran.ending, times);
        }
        if self.ran.ending == Ending::Panicked || self.ran.is_unwanted {
            self.clear_up(engine);
        }
        self.task.clear();
    }

    #[inline(never)]
    fn run_in_span(&mut self) {
        let entered = self.task.take_span().map(|span| catch(|| span.enter()));
        self.task.run(&mut self.ran);
        dispose(entered);
    }

    /// Deals with a panic, or with an outcome that has no handle.
    #[cold]
    fn clear_up(&mut self, engine: &Engine) {
        let name = self.task.name().map(Name::as_str);
        if self.ran.ending == Ending::Panicked && trace::HAS_SINK {
            engine.emit(Notice::Panicked { task: name.map(str::to_owned) });
        }
        if let Some(payload) = self.ran.payload.take() {
            engine.report_panic(name, payload);
        }
        if let (true, Some(cell)) = (std::mem::take(&mut self.ran.is_unwanted), &self.ran.cell) {
            home::release(&**cell, engine);
        }
    }

    /// The one way to end a task: counts it, frees its slot, marks it done and releases its dependants.
    /// A worker comes free under the same hold of the lock, so a joiner finds all of that done.
    #[inline(always)]
    pub fn end(&mut self, state: &mut State) -> Option<Resolved> {
        let ending = std::mem::take(&mut self.ran.ending);
        if let Some(slot) = state.running.end(self.frame) {
            let flow = slot.flow;
            state.lanes.finish(slot, &mut state.effects);
            if self.executant.is_pools() {
                state.count(flow, Count::Ended(ending));
            }
        }
        if let (Some(timing), Some(timings)) = (&mut self.timing, &mut state.timings) {
            timings.record(timing.times(|| state.now.get()));
        }
        if self.interrupt.is_touched() && self.executant == Executant::Worker {
            self.membership = None;
            self.renew_interrupt(state, Tokens::default());
        }
        let cell = self.ran.cell.take()?;
        let (header, audience) = (cell.header(), cell.header().mark_done());
        if header.is_followed() {
            // A worker is about to count as free, so it must not be left in a destructor.
            let dropper = if self.executant == Executant::Worker {
                Dropper::Helper
            } else {
                Dropper::Cascade
            };
            release::input_ended(state, header, dropper);
        }
        Some(Resolved(cell, audience))
    }
}

/// Runs a task from inside whatever this thread was doing, in a frame of its own. A `Job` has no flow.
pub(super) fn in_place(
    mut state: Locked<'_>,
    flow: Option<FlowId>,
    task: Task,
    executant: Executant,
) {
    let engine = state.engine();
    if let Some(flow) = flow.filter(|_| executant == Executant::Joiner && task.is_revoked()) {
        return removal::leave_to_canceller(&mut state, flow, task);
    }
    let slot = flow.map_or(Slot::NONE, |flow| {
        let lent = state.lent_to(engine.id, flow, task.header().and_then(Header::whole));
        state.lanes.start(flow, Start::InPlace(lent))
    });
    let mut execution = Execution::open(&mut state, task, executant);
    execution.start(&mut state, slot);
    drop(state);

    let run = || engine.setup.runtime.enter(|| execution.run(engine));
    stack::nest(engine.worker_stack(), || Span::outside_all(run));

    let mut state = engine.lock();
    let resolved = execution.end(&mut state);
    execution.close(&mut state);
    drop(state);
    match resolved {
        Some(resolved) if resolved.has_wakers() => engine.id.call_back(|| resolved.tell()),
        resolved => resolved.into_iter().for_each(Resolved::tell),
    }
}
