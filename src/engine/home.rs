//! What handles and jobs may ask of their pool.

use std::any::Any;
use std::sync::Arc;

use super::core::Engine;
use super::run;
use super::{cancel, join};
use crate::context::contain::Payload;
use crate::context::role::PoolId;
use crate::error::{ErrorKind, TaskError};
use crate::state::effects::Dropper;
use crate::state::moves::removal;
use crate::state::running::Executant;
use crate::task::cell::Header;
use crate::task::home::{Help, Home, OnDeadlock};
use crate::task::job::Custody;
use crate::task::wave::Wave;
use crate::time::clock::Clock;

impl Home for Engine {
    fn id(&self) -> PoolId {
        self.id
    }

    fn clock(&self) -> &Clock {
        &self.setup.clock
    }

    fn to_arc(&self) -> Arc<dyn Home> {
        self.shared()
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn prevent(&self, task: &Header) -> bool {
        cancel::prevent(self, task)
    }

    fn help(&self, task: &Header, on_deadlock: OnDeadlock) -> Help {
        join::help(self, task, on_deadlock)
    }

    fn interrupt(&self, task: &Header) -> bool {
        cancel::interrupt(self, task)
    }

    fn prevent_in(&self, task: &Header, wave: &mut Wave) {
        if let Some(task) = cancel::take_unstarted(self, task) {
            let engine = self.shared();
            wave.at_end(move || engine.drop_unrun(task, ErrorKind::Cancelled.into()));
        }
    }

    fn interrupt_in(&self, task: &Header, wave: &mut Wave) {
        if let Some((interrupt, true)) = cancel::raise(self, task) {
            wave.add(interrupt);
        }
    }

    fn run_job(&self, job: Custody) {
        let mut job = Some(job);
        let mut state = self.lock();
        if let Some(task) = cancel::claim_job(&mut state, &mut job) {
            run::in_place(state, None, task, Executant::Outsider);
        }
    }

    fn drop_job(&self, job: Custody, error: TaskError) {
        let mut job = Some(job);
        let mut state = self.lock();
        if let Some(task) = cancel::claim_job(&mut state, &mut job) {
            removal::resolve(&mut state, task, error, Dropper::Caller);
        }
    }

    fn report_panic(&self, name: Option<&str>, payload: Payload) {
        self.setup.hooks.panicked(self.id, name, payload);
    }
}
