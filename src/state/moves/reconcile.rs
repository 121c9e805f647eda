//! Bringing the parts back into step, at every unlock.

use std::sync::Arc;

use super::{admission, dispatch};
use crate::settings::WakeOrder;
use crate::state::effects::Effect;
use crate::state::lanes::room;
use crate::state::pool::State;
use crate::state::workers::{Phase, Purpose};
use crate::task::resources::AnyShelf;
use crate::time::clock::Time;

#[inline]
pub(crate) fn reconcile(state: &mut State) {
    if state.lanes.needs_tidying() {
        tidy(state);
    }
    if state.lanes.strain().waiting > 0 {
        serve_waiters(state);
    }
    if state.workers.threads() != state.thresholds().max || !state.lifecycle.is_running() {
        fit_threads(state);
    }
    if state.lanes.has_resting() || state.lifecycle.rest_awaited_since().is_some() {
        announce_any_rest(state);
    }
    if state.alarm.is_alive() {
        set_alarm(state);
    }
    if state.ready() > 0 {
        state.workers.wake_searcher(state.config().wake_order, &mut state.effects);
    }
}

#[inline(never)]
pub(crate) fn tidy(state: &mut State) {
    let set_apart = state.lanes.set_apart();
    let shelves = state.lanes.tidy(&mut state.effects);
    clear(state, shelves);
    if state.lanes.set_apart() != set_apart {
        state.set_thresholds();
    }
}

#[inline]
fn clear(state: &mut State, shelves: Vec<Arc<dyn AnyShelf>>) {
    shelves.into_iter().for_each(|shelf| state.dispose(move || shelf.clear()));
}

#[inline(never)]
fn serve_waiters(state: &mut State) {
    admission::admit_waiters(state);
    if state.lanes.strain().knocking > 0 {
        dispatch::hand_off(state);
        admission::admit_waiters(state);
    }
    tidy(state);
}

#[inline(never)]
fn fit_threads(state: &mut State) {
    // A thread that is being started may bring a task that came before the wind-down.
    let is_still = || is_at_rest(state) && state.workers.alive() == state.workers.threads();
    if state.lifecycle.is_winding_down() && state.is_empty() && is_still() {
        state.lifecycle.end_winding_down();
    }
    if state.has_surplus() {
        dispatch::hand_off(state);
        while state.has_surplus() {
            let Some(id) = state.workers.next_idle(WakeOrder::Oldest) else { break };
            state.workers.enter(id, Phase::Exiting);
            state.workers.unpark(id, &mut state.effects);
        }
        // Tasks that were handed off have left places in their lanes.
        serve_waiters(state);
    }
    // One thread starts at a time. Recording its start comes back here for the next.
    if wants_thread(state) && state.workers.may_spawn() {
        state.effects.push(Effect::Spawn(state.workers.reserve(Purpose::Spare)));
    }
    if state.is_deserted() && !state.alarm.is_alive() {
        let shelves = state.lanes.take_shelves();
        clear(state, shelves);
        state.lifecycle.try_terminate(&mut state.effects);
    }
}

/// Whether to start a thread for tasks that are here already.
fn wants_thread(state: &State) -> bool {
    let strain = state.lanes.strain();
    let (threads, free, ready) = (state.workers.threads(), state.workers.free(), state.ready());
    let knocking = (strain.knocking - strain.knocking_in_reserve)
        .min(room::unclaimed_threads(&state.lanes, state.vacant()));
    let reserved = strain.ready_in_reserve + strain.knocking_in_reserve;
    threads < state.thresholds().eager && ready > free
        || threads < state.thresholds().max
            && (strain.pressing.min(ready) + knocking > free
                || reserved > free - state.workers.returning())
}

fn is_at_rest(state: &State) -> bool {
    state.running.joined() == 0 && state.workers.is_at_rest()
}

#[inline(never)]
fn announce_any_rest(state: &mut State) {
    // A dependant may be between its input's end and its own failure.
    if state.dependants.leaving() > 0 && !state.lifecycle.is_awaited_by_callback() {
        return;
    }
    state.lanes.announce_rest(&mut state.effects);
    let Some(awaited_since) = state.lifecycle.rest_awaited_since() else { return };
    let has_work = state.lanes.load().queued + state.lanes.strain().due
        > state.lanes.strain().paused
        || state.timers.next_due() <= awaited_since;
    if !has_work && is_at_rest(state) {
        // Under the lock, so that `wait_idle` finds the memory gone.
        state.lanes.trim();
        state.lifecycle.announce_rest(&mut state.effects);
    }
}

#[inline(never)]
fn set_alarm(state: &mut State) {
    if state.sizing.is_some() && state.work_waits() {
        state.sizing.iter_mut().for_each(|sizing| sizing.note_waiting_work());
    }
    if state.stuck.is_some() && state.active() > 0 {
        state.stuck.iter_mut().for_each(|watch| watch.arm());
    }
    let next = if state.is_deserted() { Time::LONG_AGO } else { state.next_alarm() };
    state.alarm.ring_by(next, &mut state.effects);
}
