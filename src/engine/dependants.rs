//! Accepting a task that waits for others, which may be of other pools.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::core::Engine;
use super::{cancel, timer_thread};
use crate::context::role;

use crate::state::dependants::{Dependant, EdgeId, Input, Needs};
use crate::state::effects::Dropper;
use crate::state::moves::{admission, release};
use crate::state::stats::Count;
use crate::task::label::{Kind, Options};
use crate::task::record::{Storable, Task};
use crate::task::work::Tracking;
use crate::time::clock::Time;

/// Tells a pool that an input in another has ended.
struct Messenger(Arc<Engine>, EdgeId);

impl Wake for Messenger {
    fn wake(self: Arc<Self>) {
        // That pool's worker counts as free while it is here.
        let dropper =
            if role::any_tasks_depend_on_caller() { Dropper::Helper } else { Dropper::Cascade };
        release::edge_ended(&mut self.0.lock(), self.1, dropper);
    }
}

/// The work must have a cell, and own a handle of each input. A refusal goes to the cell.
#[inline]
pub(crate) fn submit<W: Tracking>(
    engine: &Engine,
    options: &mut Options,
    work: Storable<W>,
    inputs: Vec<Input>,
    needs: Needs,
) {
    cancel::link(engine, options, &work);
    let (label, start_within) = (&mut options.label, options.start_within);
    label.class.kind = if needs == Needs::Outcomes { Kind::Epilogue } else { Kind::Dependant };
    // These only make room for the times, which begin when the inputs have ended.
    label.expiry = start_within.map(|_| Time::NEVER);
    label.since = engine.setup.records_timings.then_some(Time::NEVER);
    let task = Task::new(label, work);
    accept(engine, options, Dependant { task, needs, start_within }, inputs);
}

fn accept(engine: &Engine, options: &Options, dependant: Dependant, inputs: Vec<Input>) {
    let mut state = engine.lock();
    let flow = state.lanes.flow_for(options.route.as_ref());
    let ready = if !state.lifecycle.is_open_to_caller(engine.id) {
        Err(state.lifecycle.refusal())
    } else if options.is_timed() {
        timer_thread::start(engine, &mut state)
    } else {
        Ok(())
    };
    match ready {
        Err(error) => {
            let refused = admission::refuse(&mut state, flow, dependant.task, error);
            drop(state);
            engine.drop_unrun(refused.task, refused.error);
        }
        Ok(()) if options.is_cancelled() => {
            cancel::accept_cancelled(&mut state, flow, dependant.task)
        }
        Ok(()) => {
            state.count(flow, Count::Accepted);
            let messenger = |edge| Waker::from(Arc::new(Messenger(engine.shared(), edge)));
            release::block(&mut state, flow, dependant, inputs, messenger);
        }
    }
}
