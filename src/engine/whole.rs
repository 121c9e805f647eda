//! A pipeline as a whole. It is no task, but whatever would interrupt one of its tasks interrupts it.

use std::sync::{Arc, Weak};

use super::core::Engine;
use super::timer_thread;
use crate::error::TaskError;
use crate::state::running::Executant;
use crate::task::frame::{self, Frame, FrameId, Interrupt, Membership, Urgency};
use crate::task::label::Options;
use crate::task::links::Tokens;
use crate::task::route::FlowId;
use crate::task::token::Tie;
use crate::task::wave::{Cancellable, Wave};

pub(crate) struct Whole<'a> {
    engine: &'a Engine,
    frame: FrameId,
    flow: FlowId,
    pub interrupt: Arc<Interrupt>,
    _links: (Option<Membership>, Vec<Tie>),
}

impl Cancellable for Weak<Interrupt> {
    fn interrupt(&self, wave: &mut Wave) {
        if let Some(interrupt) = self.upgrade().filter(|it| it.raise(Urgency::Cancelled)) {
            wave.add(interrupt);
        }
    }
}

impl<'a> Whole<'a> {
    /// Takes the time limit of `options` upon itself, and makes the tasks that have them its parts.
    pub fn begin(engine: &'a Engine, options: &mut Options) -> Result<Self, TaskError> {
        let interrupt = Interrupt::new(engine.id, options.tokens().clone());
        let membership = frame::current_interrupt().map(|caller| interrupt.join(&caller));
        let ties = options.tokens().tie(Arc::downgrade(&interrupt));
        if interrupt.is_cancelled() {
            _ = interrupt.raise(Urgency::Cancelled);
        }
        options.links_mut().whole = Some(interrupt.clone());
        let time_limit = options.links_mut().time_limit.take();

        let state = &mut *engine.lock();
        time_limit.map_or(Ok(()), |_| timer_thread::start(engine, state))?;
        let flow = state.lanes.flow_for(options.route.as_ref());
        state.lanes.hold_flow(flow);
        let frame = state.running.open(Executant::Whole(flow), None, interrupt.clone());
        if let Some(limit) = time_limit {
            state.running.set_deadline(frame, state.now.get() + limit);
        }
        Ok(Self { engine, frame, flow, interrupt, _links: (membership, ties) })
    }

    /// An interrupt for a part that is no task.
    pub fn part(&self) -> (Arc<Interrupt>, Membership) {
        let part = Interrupt::new(self.engine.id, Tokens::default());
        let membership = part.join(&self.interrupt);
        (part, membership)
    }

    /// Runs `code`, which must not unwind, within reach of `interrupt` and no other.
    pub fn within<R>(&self, interrupt: Arc<Interrupt>, code: impl FnOnce() -> R) -> R {
        frame::enter(Frame {
            pool: self.engine.id,
            home: self.engine.weak(),
            id: self.frame,
            interrupt,
        });
        let result = code();
        frame::leave();
        result
    }
}

impl Drop for Whole<'_> {
    fn drop(&mut self) {
        let mut state = self.engine.lock();
        state.running.close(self.frame);
        state.lanes.let_go_of_flow(self.flow);
    }
}
