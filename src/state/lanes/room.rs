//! Whether there is room for a call. `Lane::next_to_admit` asks the same for waiters.
//!
//! A queued task or a permit holds one unit. A unit is a *place* in the queue, within the capacity
//! of both its lane and its key. Beyond those it is a *claim* on a thread that could start it now.
//! In a keyed lane a key also has a *ration*: fewer places than are free.
//! Each thread bears one claim, so room is never promised twice.

use super::Lanes;
use super::flow::Flow;
use super::lane::Lane;
use crate::error::{Full, TaskError};
use crate::task::route::FlowId;

/// The threads that have no task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Supply {
    /// Whether they have started or not.
    pub vacant: usize,
    /// Those that have, or are starting. Ready tasks are about to take these.
    pub free: usize,
    /// Those that have not, and may.
    pub startable: usize,
}

/// Whether a flow's queue has a place, and nobody waits for it.
#[inline]
pub(crate) fn has_place(lanes: &Lanes, id: FlowId) -> bool {
    let lane = lanes.lane(id.lane);
    let flow = &lane.flows[id.key];
    flow.line.len() == 0 && lane.has_place_for(flow)
}

/// The most places that a flow may hold just now. With none free, it is the lane that is full.
fn key_capacity(lane: &Lane, flow: &Flow) -> usize {
    let is_lane_full = lane.used() >= lane.rules.capacity;
    let ration =
        if is_lane_full { usize::MAX } else { lane.rules.ration(lane.used() - flow.used()) };
    flow.limits.capacity.min(ration)
}

/// How many of a flow's tasks could run beside those that do, once it has one more.
fn openings(lanes: &Lanes, id: FlowId) -> usize {
    let (lane, flow) = (lanes.lane(id.lane), lanes.flow(id));
    if lane.rules.spare == 0 || lane.is_quiet(id.key, 1, lanes.now) {
        return flow.free_slots();
    }
    // It would not be quiet, whatever it is now.
    let others = lane.strain_sum.loud_ready - flow.strain().loud_ready + flow.threads
        - flow.strain().loud_threads;
    flow.free_slots().min(lane.loud_allowance().saturating_sub(others))
}

/// What is full, for a flow that has no room.
fn fullness(lanes: &Lanes, id: FlowId) -> Full {
    let (lane, flow) = (lanes.lane(id.lane), lanes.flow(id));
    if id == FlowId::OWN {
        Full::Pool
    } else if lane.is_keyed()
        && (flow.used() >= flow.limits.own_capacity || lane.used() < lane.rules.capacity)
    {
        Full::Key
    } else {
        Full::Lane
    }
}

pub(crate) fn refusal(lanes: &Lanes, id: FlowId) -> TaskError {
    TaskError::saturated(fullness(lanes, id))
}

/// Whether there are threads for one more of a flow's units, behind all who wait in its line.
pub(crate) fn has_thread(lanes: &Lanes, id: FlowId, supply: Supply) -> bool {
    let (lane, flow) = (lanes.lane(id.lane), lanes.flow(id));
    let (added, strain) = (flow.line.len() + 1, flow.strain());

    let startable = (flow.used() + added).min(openings(lanes, id));
    let for_key = (flow.used() + added).saturating_sub(key_capacity(lane, flow));
    let others_ready_here =
        (lane.sum.ready - lane.kept_from_spare()).saturating_sub(flow.load.ready);
    let other_keys =
        (lane.strain_sum.claims - strain.claims).max(others_ready_here.min(supply.free));
    let for_lane = (lane.used() + added).saturating_sub(lane.rules.capacity);
    let needed = if for_key > 0 { for_lane.max(for_key + other_keys) } else { for_lane };

    let others_startable = others_ready_here + lane.strain_sum.ready_permits - strain.ready_permits;
    let taken = others_ready(lanes, lane, supply.vacant).min(supply.free);
    for_key <= startable
        && needed <= (others_startable + startable).min(lane.free_slots())
        && needed <= threads_for(lanes, lane, supply.vacant, taken)
        && needed <= supply.free.saturating_add(supply.startable) - taken
}

/// Whether a lane may make one more claim, if its turn has come and so other lanes' tasks must wait.
pub(crate) fn has_unclaimed_thread(lanes: &Lanes, id: FlowId, vacant: usize) -> bool {
    let lane = lanes.lane(id.lane);
    lane.claims() < threads_for(lanes, lane, vacant, 0)
}

/// The vacant threads that are neither reserved nor claimed.
pub(crate) fn unclaimed_threads(lanes: &Lanes, vacant: usize) -> usize {
    vacant.saturating_sub(lanes.strain().unused_reserve + lanes.strain().claims)
}

/// The threads that a lane may claim, when other lanes' tasks are about to take so many.
fn threads_for(lanes: &Lanes, lane: &Lane, vacant: usize, taken: usize) -> usize {
    let in_reserves = lanes.strain().ready_in_reserve - lane.strain().ready_in_reserve;
    let others =
        (lanes.strain().claims - lane.strain().claims).max(taken.saturating_sub(in_reserves));
    let unreserved = vacant.saturating_sub(lanes.strain().unused_reserve + others);
    vacant.min(unreserved + lane.strain().unused_reserve)
}

fn others_ready(lanes: &Lanes, lane: &Lane, vacant: usize) -> usize {
    let knocking = lanes.strain().knocking - lane.strain().knocking;
    lanes.ready(vacant).saturating_sub(lane.load.ready) + knocking
}

/// Whether a new task of this flow would be ready.
pub(crate) fn would_be_ready(lanes: &Lanes, id: FlowId, vacant: usize) -> bool {
    let lane = lanes.lane(id.lane);
    let flow = &lane.flows[id.key];
    flow.queue.len() < openings(lanes, id)
        && lane.load.ready < lane.free_slots()
        && (lane.load.ready < lane.strain().unused_reserve
            || lanes.load().ready - lanes.strain().ready_in_reserve < lanes.unreserved(vacant))
}

/// Whether a new task leaves its lane's and its key's queues within their capacities, once so
/// many `free` workers have taken what is ready. Permits are left out: they can have later threads.
pub(crate) fn fits_queue(lanes: &Lanes, id: FlowId, vacant: usize, free: usize) -> bool {
    let lane = lanes.lane(id.lane);
    let (flow, is_ready) = (&lane.flows[id.key], would_be_ready(lanes, id, vacant));
    let fits = |queued: usize, ready: usize, capacity: usize| {
        let ready = ready.min(lanes.ready_in(id.lane, vacant));
        let workers = free.saturating_sub(lanes.ready(vacant).saturating_sub(ready));
        queued < capacity.saturating_add(workers.min(ready + usize::from(is_ready)))
    };
    fits(lane.load.queued, lane.load.ready, lane.rules.capacity)
        && fits(flow.load.queued, flow.load.ready, key_capacity(lane, flow))
}

/// Whether a task may be queued past the capacities, by no more than `overdraft`.
pub(crate) fn has_overdraft(lanes: &Lanes, id: FlowId, overdraft: usize) -> bool {
    let lane = lanes.lane(id.lane);
    lane.load.queued < lane.rules.capacity.saturating_add(overdraft)
        && lane.flows[id.key].load.queued
            < lane.flows[id.key].limits.capacity.saturating_add(overdraft)
}

/// The flow from which `DiscardOldest` evicts for a newcomer to `id`: that one if it is full, and else the longest.
pub(super) fn victim(lanes: &mut Lanes, id: FlowId) -> FlowId {
    if !lanes.lane(id.lane).is_keyed() || fullness(lanes, id) == Full::Key {
        return id;
    }
    let (queued, lane) = (lanes.queued(id), &mut lanes.table[id.lane]);
    let longest = lane.longest_flow().filter(|&key| lane.flows[key].queue.len() > queued);
    FlowId { key: longest.unwrap_or(id.key), ..id }
}
