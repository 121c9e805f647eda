//! Accepting a task that waits for others, which may be of other pools.

use std::sync::Arc;
use std::task::{Wake, Waker};

use super::core::Engine;
use super::submit::queue_in_own_lane;
use super::{cancel, timer_thread};
use crate::base::clock::{Now, Time};
use crate::base::error::ErrorKind;
use crate::state::dependants::{Dependant, EdgeId, Input, Needs};
use crate::state::release;
use crate::task::label::{Kind, Options};
use crate::task::record::{Storable, Task};
use crate::task::work::Tracking;

/// Tells a pool that an input in another has ended.
struct Messenger(Arc<Engine>, EdgeId);

impl Wake for Messenger {
    fn wake(self: Arc<Self>) {
        let Self(engine, edge) = &*self;
        release::edge_ended(&mut engine.lock(), *edge, &Now::exactly(&engine.setup.clock));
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
    let (label, start_within) = (&mut options.label, options.start_within);
    label.class.kind = Kind::Scheduled;
    // These only make room for the times, which begin when the inputs have ended.
    label.expiry = start_within.map(|_| Time::NEVER);
    label.since = engine.setup.records_timings.then_some(Time::NEVER);
    let is_plain = start_within.is_none() && options.route.is_none() && options.token.is_none();
    // With nothing to wait for, it is queued as any task is.
    let state = (inputs.is_empty() && is_plain && label.since.is_none())
        .then(|| engine.mutex().lock_hot_awake())
        .filter(|state| !state.is_shared() && state.has_place(label.class.priority));
    match state {
        Some(state) => queue_in_own_lane(engine, state, Some(label), work),
        None => {
            let task = Task::new(Some(label), work);
            accept(engine, options, Dependant { task, needs, start_within }, inputs);
        }
    }
    engine.hold_paused_time();
}

fn accept(engine: &Engine, options: &Options, dependant: Dependant, inputs: Vec<Input>) {
    cancel::tie(engine, options, &dependant.task);
    let mut state = engine.locked(engine.mutex().lock_hot_awake());
    let flow = state.backlog.lanes.flow_for(options.route.as_ref());
    let ready = if !state.lifecycle.is_open_to_caller(engine.id) {
        Err(ErrorKind::ShutDown.into())
    } else {
        dependant.start_within.map_or(Ok(()), |_| timer_thread::start(engine, &mut state))
    };
    match ready {
        Err(error) => {
            let refused = state.refuse(flow, dependant.task, error);
            drop(state);
            engine.drop_unrun(refused.task, refused.error);
        }
        Ok(()) if options.is_cancelled() => state.accept_cancelled(flow, dependant.task),
        Ok(()) => {
            let messenger = |edge| Waker::from(Arc::new(Messenger(engine.shared(), edge)));
            let now = Now::exactly(&engine.setup.clock);
            release::accept(&mut state, flow, dependant, inputs, messenger, &now);
        }
    }
}
