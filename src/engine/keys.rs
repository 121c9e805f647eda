//! Operating one key of a lane.

use std::cmp::Reverse;

use super::core::Engine;
use crate::context::contain::contain;
use crate::settings::{ConfigError, KeyConfig};
use crate::state::moves::{dispatch, removal};
use crate::state::pool::State;
use crate::state::stats::KeyStats;
use crate::task::route::{FlowId, Key, LaneId};

/// A key that the caller has only borrowed: its hash, and a way to know it.
pub(crate) struct Sought<'a> {
    pub lane: LaneId,
    pub hash: u64,
    pub is_it: &'a dyn Fn(&Key) -> bool,
}

impl Sought<'_> {
    fn find(&self, state: &State) -> Option<FlowId> {
        state.lanes.find_key(self.lane, self.hash, |key| {
            let mut is_it = false;
            contain(|| is_it = (self.is_it)(key));
            is_it
        })
    }
}

pub(crate) fn configure(
    engine: &Engine,
    lane: LaneId,
    key: &Key,
    mut edit: impl FnMut(&mut KeyConfig),
) -> Result<(), ConfigError> {
    loop {
        let original = engine.read(|state| state.lanes.key_config(lane, key));
        let mut edited = original.clone();
        edit(&mut edited);
        let state = &mut *engine.lock();
        if state.lanes.key_config(lane, key) != original {
            continue;
        }
        edited.validate()?;
        // Tasks that free workers were about to take must not now be held back.
        dispatch::hand_off(state);
        state.lanes.configure_key(lane, key, edited, &mut state.effects);
        state.workers.allow_retry();
        return Ok(());
    }
}

pub(crate) fn stats(engine: &Engine, key: Sought<'_>) -> KeyStats {
    engine.read(|state| key.find(state).map(|flow| state.key_stats(flow)).unwrap_or_default())
}

pub(crate) fn busiest(engine: &Engine, lane: LaneId, count: usize) -> Vec<(Key, KeyStats)> {
    let rank =
        |(_, stats): &(FlowId, KeyStats)| Reverse(stats.active + stats.queued + stats.waiting);
    engine.read(|state| {
        let mut flows =
            Vec::from_iter(state.lanes.flows_of(lane).map(|flow| (flow, state.key_stats(flow))));
        if count < flows.len() {
            flows.select_nth_unstable_by_key(count, rank);
            flows.truncate(count);
        }
        flows.sort_unstable_by_key(rank);
        flows
            .into_iter()
            .filter_map(|(flow, stats)| Some((state.lanes.key(flow)?.clone(), stats)))
            .collect()
    })
}

pub(crate) fn cancel(engine: &Engine, key: Sought<'_>) {
    let mut state = engine.lock();
    if let Some(flow) = key.find(&state) {
        removal::cancel_all(&mut state, flow.lane, Some(flow.key));
    }
}
