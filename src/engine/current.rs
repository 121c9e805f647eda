//! Where the task that is running on this thread was submitted.

use std::sync::Arc;

use super::core::Engine;
use super::lanes;
use crate::task::frame;
use crate::task::label::Options;
use crate::task::route::{FlowId, Route};

/// The innermost task's pool, and the options that put another in its lane and key, at its priority and under its tokens.
pub(crate) fn task() -> Option<(Arc<Engine>, Options)> {
    // A frame has no task in a waker, or around a pipeline's iterator.
    (0..).map_while(frame::outward).find_map(|(home, frame)| {
        let engine = Engine::of(&*home);
        let mut state = engine.lock();
        let task = state.running.get(frame).filter(|task| task.is_running())?;
        let (flow, tokens, mut options) =
            (task.flow(), task.interrupt().tokens().fixed(), Options::default());
        options.label.class.priority = task.priority;
        if !tokens.is_empty() {
            options.links_mut().tokens = tokens;
        }
        options.route = flow.filter(|&flow| flow != FlowId::OWN).map(|flow| Route {
            key: state.lanes.key(flow).cloned(),
            ..lanes::route_to(&mut state, flow.lane)
        });
        Some((engine.shared(), options))
    })
}
