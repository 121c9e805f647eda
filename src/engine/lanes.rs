//! Making a lane, and operating it.

use std::sync::Arc;

use super::core::{Engine, Locked};
use crate::event::Event;
use crate::settings::{ConfigError, LaneConfig, LaneKind};
use crate::state::lanes::slot::Lent;
use crate::state::lifecycle::RunState;
use crate::state::moves::{admission, dispatch, removal};
use crate::task::resources::AnyShelf;
use crate::task::route::{FlowId, LaneId, LaneLink, Route};

pub(crate) fn add(
    engine: &Engine,
    name: &str,
    kind: LaneKind,
    config: LaneConfig,
) -> Result<Route, ConfigError> {
    let mut locked = engine.lock();
    let state = &mut *locked;
    let pool = state.config().clone();
    config.validate(kind, state.lanes.reserved(), pool.max_threads)?;
    // Tasks that free workers were about to take must not now be held back by a reserve.
    dispatch::hand_off(state);
    state.lanes.set_time(state.now.get());
    let id = state.lanes.add(name, kind, config, &pool, &mut state.effects);
    state.set_thresholds();
    Ok(route_to(&mut locked, id))
}

/// Has the pool drop a new lane's resources, unless it is too late for that.
pub(crate) fn keep_shelf(engine: &Engine, lane: LaneId, shelf: &Arc<impl AnyShelf + 'static>) {
    let mut state = engine.lock();
    if state.lifecycle.run_state() < RunState::Tidying {
        return state.lanes.keep_shelf(lane, shelf.clone());
    }
    drop(state);
    shelf.clear();
}

/// A route with no key, which keeps the lane.
pub(super) fn route_to(state: &mut Locked<'_>, lane: LaneId) -> Route {
    state.lanes.link(lane);
    let (engine, number) =
        (state.engine().shared(), state.lanes.lane(lane).identity().number as u32);
    let link = LaneLink::new(lane, move |lane| engine.lock().lanes.unlink(lane));
    Route { lane, number, link: Some(link), key: None }
}

pub(crate) fn reconfigure(
    engine: &Engine,
    lane: LaneId,
    mut edit: impl FnMut(&mut LaneConfig),
) -> Result<(), ConfigError> {
    loop {
        let original = engine.read(|state| state.lanes.lane(lane).config().clone());
        let mut edited = original.clone();
        edit(&mut edited);
        let state = &mut *engine.lock();
        let (pool, lanes) = (state.config().clone(), &mut state.lanes);
        if *lanes.lane(lane).config() != original {
            continue;
        }
        let others = lanes.reserved() - original.reserved_threads;
        edited.validate(lanes.lane(lane).identity().kind, others, pool.max_threads)?;
        lanes.configure(lane, edited, &pool, &mut state.effects);
        state.set_thresholds();
        return Ok(());
    }
}

pub(crate) fn pause(engine: &Engine, lane: LaneId) {
    let mut state = engine.lock();
    if state.lifecycle.is_running() {
        // These use none of the capacity, so they count as taken already.
        dispatch::hand_off(&mut state);
        state.lanes.pause(lane);
    }
}

pub(crate) fn resume(engine: &Engine, lane: LaneId) {
    let state = &mut *engine.lock();
    state.lanes.resume(lane, &mut state.effects);
    while removal::shed(state, lane).is_some() {}
    state.workers.allow_retry();
}

pub(crate) fn cancel_all(engine: &Engine, lane: LaneId) {
    removal::cancel_all(&mut engine.lock(), lane, None);
}

pub(crate) fn watch_for_rest(engine: &Engine, lane: LaneId) -> Arc<Event> {
    let mut state = engine.lock();
    admission::fire_all_timers(&mut state);
    state.lanes.watch_for_rest(lane)
}

/// Whether this thread is inside one of the lane's tasks.
pub(crate) fn is_inside(engine: &Engine, lane: LaneId) -> bool {
    engine.read(|state| state.running.lent_to(engine.id, FlowId { lane, key: 0 }) != Lent::Nothing)
}
