//! Making a lane, and operating it.

use std::sync::Arc;

use super::core::Engine;
use crate::base::clock::Now;
use crate::base::config_error::ConfigError;
use crate::base::event::Event;
use crate::base::flow::LaneId;
use crate::base::lane_config::{LaneConfig, LaneKind};
use crate::task::route::LaneLink;

pub(crate) fn add(
    engine: &Engine,
    name: &str,
    kind: LaneKind,
    config: LaneConfig,
) -> Result<Arc<LaneLink>, ConfigError> {
    let mut state = engine.lock();
    let pool = state.config().clone();
    config.validate(kind, state.backlog.lanes.reserved(), pool.max_threads)?;
    // Tasks that free workers were about to take must not now be held back by a reserve.
    state.hand_off();
    state.backlog.lanes.set_time(engine.setup.clock.roughly_now());
    let id = state.backlog.lanes.add(name, kind, config, &pool);
    state.set_limits();
    let engine = engine.shared();
    Ok(LaneLink::new(id, move |id| engine.lock().backlog.lanes.release(id)))
}

pub(crate) fn reconfigure(
    engine: &Engine,
    lane: LaneId,
    mut edit: impl FnMut(&mut LaneConfig),
) -> Result<(), ConfigError> {
    loop {
        let original = engine.read(|state| state.backlog.lanes.config(lane).clone());
        let mut edited = original.clone();
        edit(&mut edited);
        let state = &mut *engine.lock();
        let (pool, lanes) = (state.config().clone(), &mut state.backlog.lanes);
        if *lanes.config(lane) != original {
            continue;
        }
        let others = lanes.reserved() - original.reserved_threads;
        edited.validate(lanes.identity(lane).kind, others, pool.max_threads)?;
        lanes.configure(lane, edited, &pool, &mut state.effects);
        state.set_limits();
        return Ok(());
    }
}

pub(crate) fn pause(engine: &Engine, lane: LaneId) {
    let mut state = engine.lock();
    // These use none of the capacity, so they count as taken already.
    state.hand_off();
    state.backlog.lanes.pause(lane);
}

pub(crate) fn resume(engine: &Engine, lane: LaneId) {
    let state = &mut *engine.lock();
    state.backlog.lanes.resume(lane, &mut state.effects);
    state.workers.allow_retry();
}

pub(crate) fn cancel_all(engine: &Engine, lane: LaneId) {
    engine.lock().cancel_lane(lane);
}

pub(crate) fn watch_for_rest(engine: &Engine, lane: LaneId) -> Arc<Event> {
    let (mut state, now) = (engine.lock(), Now::exactly(&engine.setup.clock));
    while now.has_reached(state.timers.next_due()) {
        state.fire_timers(&now);
    }
    state.backlog.lanes.watch_for_rest(lane)
}
