//! What handles and jobs may ask of their pool.

use std::any::Any;
use std::sync::Arc;

use super::core::Engine;
use super::run::{self, Runner};
use super::{cancel, join};
use crate::base::clock::Clock;
use crate::base::contain::Payload;
use crate::base::context::PoolId;
use crate::base::error::TaskError;
use crate::base::flow::FlowId;
use crate::task::cell::{Header, Place};
use crate::task::home::{Help, Home};
use crate::task::record::Task;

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

    fn help(&self, task: &Header) -> Help {
        join::help(self, task)
    }

    fn claim_job(&self, task: &Header, place: Place) -> Option<Task> {
        cancel::claim_job(self, task, place)
    }

    fn run_job(&self, task: Task) {
        run::nested(self, self.lock(), FlowId::OWN, task, Runner::Outsider);
    }

    fn abandon(&self, task: Task, error: TaskError) {
        self.drop_unrun(task, error);
    }

    fn report_panic(&self, name: Option<&str>, payload: Payload) {
        self.setup.hooks.panicked(self.id, name, payload);
    }
}
