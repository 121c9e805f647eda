//! Which flow's task starts next: limits, reserves and pauses, and then fair shares.
//!
//! It knows how many tasks each flow has, and nothing of the tasks themselves. Its owner keeps what
//! it likes with each lane (`L`) and each flow (`F`).

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod simulation;

use std::time::Duration;

pub(crate) use super::shares::Renewal;
use super::shares::{Claim, Shares};
use crate::base::clock::Time;
use crate::base::flow::{FlowId, Holding, LaneId};
use crate::base::lane_config::LaneConfig;

/// What decides when a lane's tasks may start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rules {
    pub weight: u32,
    pub max_active: usize,
    pub max_per_key: usize,
    pub reserved: usize,
    pub is_paused: bool,
}

impl Rules {
    pub fn of(config: &LaneConfig) -> Self {
        Self {
            weight: config.weight,
            max_active: config.max_active.unwrap_or(usize::MAX),
            max_per_key: config.max_active_per_key.unwrap_or(usize::MAX),
            reserved: config.reserved_threads,
            is_paused: false,
        }
    }

    pub fn is_sequence(self) -> bool {
        self.max_active.min(self.max_per_key) == 1
    }

    pub fn can_hold_back(self) -> bool {
        self.is_paused || self.max_active.min(self.max_per_key) != usize::MAX
    }
}

/// How a task comes to start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    /// On a worker, since its turn has come.
    InTurn,
    /// On a worker that is there for its lane: a reserved one, or one just started.
    OutOfTurn,
    /// Inside whatever the thread was doing, which lends it any slots that it holds.
    InPlace(Holding),
}

/// What a running task has taken. It must go back to [`Dispatcher::finish`].
#[derive(Debug)]
#[must_use]
pub(crate) struct Slot {
    pub flow: FlowId,
    start: Start,
}

impl Slot {
    fn borrows(&self) -> Holding {
        if let Start::InPlace(holding) = self.start { holding } else { Holding::Nothing }
    }

    fn takes_thread(&self) -> bool {
        !matches!(self.start, Start::InPlace(_))
    }
}

/// Whether a thread may run one of a flow's tasks in place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leave {
    Granted,
    AwaitLane,
    AwaitKey,
    /// The thread itself holds the only slot.
    Never,
}

/// What a new task finds in a flow that has tasks already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slots {
    Free,
    /// So the task is not ready, even if the flow's demand is out of date.
    Taken,
}

/// What a lane adds to the pool's sums.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    /// Tasks that have a slot to go to.
    ready: usize,
    /// Those of them that have a reserved thread too.
    ready_in_reserve: usize,
    unused_reserve: usize,
    /// Tasks that are not paused.
    pending: usize,
}

struct Lane<L, F> {
    rules: Rules,
    tally: Tally,
    /// The sums of its flows' `demand`, and of what is ready in each.
    demand: usize,
    ready_in_flows: usize,
    slots: usize,
    threads: usize,
    /// The nanoseconds for which its slots have been held, up to `updated`.
    busy: u128,
    updated: Time,
    flows: Shares<Flow<F>>,
    value: L,
}

struct Flow<F> {
    demand: usize,
    slots: usize,
    value: F,
}

impl<F> Flow<F> {
    #[inline(always)]
    fn ready(&self, rules: Rules) -> usize {
        self.demand.min(rules.max_per_key.saturating_sub(self.slots))
    }
}

#[inline(always)]
fn claim(pending: usize, ready: usize) -> Claim {
    match (pending, ready) {
        (0, _) => Claim::None,
        (_, 0) => Claim::Held,
        _ => Claim::Ready,
    }
}

impl<L, F> Lane<L, F> {
    #[inline(always)]
    fn free_slots(&self) -> usize {
        if self.rules.is_paused { 0 } else { self.rules.max_active.saturating_sub(self.slots) }
    }

    fn busy_by(&self, now: Time) -> u128 {
        self.busy + u128::from(now.nanos_since(self.updated)) * self.slots as u128
    }

    /// Changes a flow, and keeps the lane's sums right.
    #[inline(always)]
    fn edit(&mut self, key: u32, now: Time, change: impl FnOnce(&mut Flow<F>)) {
        let flow = &mut self.flows[key];
        self.demand -= flow.demand;
        self.ready_in_flows -= flow.ready(self.rules);
        change(flow);
        let (demand, ready) = (flow.demand, flow.ready(self.rules));
        self.demand += demand;
        self.ready_in_flows += ready;
        self.flows.set_claim(key, claim(demand, ready), now);
    }
}

pub(crate) struct Dispatcher<L, F> {
    lanes: Shares<Lane<L, F>>,
    sums: Tally,
    reserved: usize,
    /// The lanes that have tasks `ready_in_reserve`.
    urgent: Vec<LaneId>,
    now: Time,
}

impl<L, F> Default for Dispatcher<L, F> {
    fn default() -> Self {
        let (lanes, sums, urgent) = Default::default();
        Self { lanes, sums, reserved: 0, urgent, now: Time::ZERO }
    }
}

impl<L, F> Dispatcher<L, F> {
    /// Whatever follows happens at this time.
    #[inline]
    pub fn set_time(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    #[inline(always)]
    pub fn time(&self) -> Time {
        self.now
    }

    // Lanes and flows

    pub fn add_lane(&mut self, rules: Rules, value: L) -> LaneId {
        let lane = Lane {
            rules,
            tally: Tally::default(),
            demand: 0,
            ready_in_flows: 0,
            slots: 0,
            threads: 0,
            busy: 0,
            updated: self.now,
            flows: Shares::default(),
            value,
        };
        let id = self.lanes.insert(rules.weight, lane);
        self.reserved += rules.reserved;
        self.retally(id);
        id
    }

    /// None of its flows may have a task.
    pub fn remove_lane(&mut self, id: LaneId) -> L {
        self.set_rules(id, Rules { reserved: 0, ..self.rules(id) });
        self.lanes.remove(id).value
    }

    /// Gives back the memory of lanes that have gone.
    pub fn trim(&mut self) {
        self.lanes.trim();
    }

    pub fn add_flow(&mut self, lane: LaneId, value: F) -> FlowId {
        FlowId { lane, key: self.lanes[lane].flows.insert(1, Flow { demand: 0, slots: 0, value }) }
    }

    /// It must have no task.
    pub fn remove_flow(&mut self, id: FlowId) -> F {
        self.lanes[id.lane].flows.remove(id.key).value
    }

    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    pub fn flow_count(&self, lane: LaneId) -> usize {
        self.lanes[lane].flows.len()
    }

    pub fn lane_ids(&self) -> impl Iterator<Item = LaneId> {
        self.lanes.iter().map(|(id, _)| id)
    }

    pub fn flow_ids(&self, lane: LaneId) -> impl Iterator<Item = FlowId> {
        self.lanes[lane].flows.iter().map(move |(key, _)| FlowId { lane, key })
    }

    #[inline(always)]
    pub fn lane(&self, id: LaneId) -> &L {
        &self.lanes[id].value
    }

    #[inline(always)]
    pub fn flow(&self, id: FlowId) -> &F {
        &self.lanes[id.lane].flows[id.key].value
    }

    #[inline(always)]
    pub fn lane_mut(&mut self, id: LaneId) -> Option<&mut L> {
        Some(&mut self.lanes.get_mut(id)?.value)
    }

    #[inline(always)]
    pub fn flow_mut(&mut self, id: FlowId) -> Option<(&mut L, &mut F)> {
        let lane = self.lanes.get_mut(id.lane)?;
        Some((&mut lane.value, &mut lane.flows.get_mut(id.key)?.value))
    }

    #[inline(always)]
    pub fn rules(&self, lane: LaneId) -> Rules {
        self.lanes[lane].rules
    }

    pub fn set_rules(&mut self, id: LaneId, rules: Rules) {
        self.lanes.set_weight(id, rules.weight, self.now);
        let lane = &mut self.lanes[id];
        let before = std::mem::replace(&mut lane.rules, rules);
        self.reserved = self.reserved - before.reserved + rules.reserved;
        if before.max_per_key != rules.max_per_key {
            lane.ready_in_flows = lane.flows.iter().map(|(_, flow)| flow.ready(rules)).sum();
            let keys: Vec<_> = lane.flows.iter().map(|(key, _)| key).collect();
            keys.into_iter().for_each(|key| lane.edit(key, self.now, |_| ()));
        }
        self.retally(id);
    }

    // What may start

    /// The threads that all lanes reserve.
    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// Tasks that will start without anybody resuming a lane.
    #[inline]
    pub fn pending(&self) -> usize {
        self.sums.pending
    }

    /// The tasks that may start outside a reserve, if the pool has `vacant` threads without a task, started or not.
    #[inline(always)]
    fn unreserved(&self, vacant: usize) -> usize {
        match self.sums.unused_reserve {
            0 => usize::MAX,
            unused => vacant.saturating_sub(unused),
        }
    }

    /// How many tasks need nothing but a worker.
    #[inline]
    pub fn ready(&self, vacant: usize) -> usize {
        let Tally { ready, ready_in_reserve, .. } = self.sums;
        ready_in_reserve + (ready - ready_in_reserve).min(self.unreserved(vacant))
    }

    #[inline]
    pub fn has_urgent(&self) -> bool {
        !self.urgent.is_empty()
    }

    /// How many lanes wait for a turn, and how many of this lane's flows.
    pub fn rivals(&self, lane: LaneId) -> usize {
        self.lanes.ready() + self.lanes[lane].flows.ready()
    }

    /// `ready`, for one lane.
    pub fn ready_in_lane(&self, lane: LaneId, vacant: usize) -> usize {
        let tally = self.lanes[lane].tally;
        tally.ready.min(tally.ready_in_reserve.saturating_add(self.unreserved(vacant)))
    }

    /// `ready`, for one flow.
    pub fn ready_in_flow(&self, id: FlowId, vacant: usize) -> usize {
        let lane = &self.lanes[id.lane];
        lane.flows[id.key].ready(lane.rules).min(self.ready_in_lane(id.lane, vacant))
    }

    /// How many new tasks of a flow would be ready.
    #[inline]
    pub fn openings(&self, id: FlowId, vacant: usize) -> usize {
        let (lane, sums) = (&self.lanes[id.lane], self.sums);
        let flow = &lane.flows[id.key];
        let outside = self.unreserved(vacant).saturating_sub(sums.ready - sums.ready_in_reserve);
        (lane.rules.max_per_key.saturating_sub(flow.slots + flow.demand))
            .min(lane.free_slots() - lane.tally.ready)
            .min(outside.saturating_add(self.openings_in_reserve(id.lane)))
    }

    #[inline]
    pub fn openings_in_reserve(&self, lane: LaneId) -> usize {
        let tally = self.lanes[lane].tally;
        tally.unused_reserve - tally.ready_in_reserve
    }

    /// The flow that a worker should serve, if any may be. `vacant` counts that worker.
    #[inline]
    pub fn next(&mut self, vacant: usize) -> Option<(FlowId, Start)> {
        let (lane, start) = match self.urgent.first() {
            Some(&lane) => (lane, Start::OutOfTurn),
            None if self.unreserved(vacant) == 0 => return None,
            None => (self.lanes.next(self.now)?, Start::InTurn),
        };
        Some((self.next_in(lane)?, start))
    }

    /// The ready flow whose turn it is within a lane.
    #[inline]
    pub fn next_in(&mut self, lane: LaneId) -> Option<FlowId> {
        Some(FlowId { lane, key: self.lanes[lane].flows.next(self.now)? })
    }

    /// Whether a worker that has one of a flow's slots may keep it for that flow's next tasks.
    /// `vacant` counts that worker.
    pub fn renewal(&mut self, id: FlowId, vacant: usize) -> Renewal {
        let (lane, is_unreserved) = (&self.lanes[id.lane], self.unreserved(vacant) > 0);
        let Rules { max_active, max_per_key, is_paused, .. } = lane.rules;
        let is_allowed = lane.slots <= max_active && lane.flows[id.key].slots <= max_per_key;
        if is_paused || !is_allowed || !is_unreserved || self.has_urgent() {
            return Renewal::Refused;
        }
        self.lanes.renewal(id.lane).min(self.lanes[id.lane].flows.renewal(id.key))
    }

    pub fn leave_to_run(&self, id: FlowId, holding: Holding) -> Leave {
        let lane = &self.lanes[id.lane];
        let (rules, flow) = (lane.rules, &lane.flows[id.key]);
        let (has_lane, has_key) = (holding >= Holding::Lane, holding == Holding::LaneAndKey);
        if has_lane && rules.max_active == 1 || has_key && rules.max_per_key == 1 {
            Leave::Never
        } else if rules.is_paused || !has_lane && lane.free_slots() == 0 {
            Leave::AwaitLane
        } else if !has_key && flow.slots >= rules.max_per_key {
            Leave::AwaitKey
        } else {
            Leave::Granted
        }
    }

    pub fn busy_time(&self, lane: LaneId) -> Duration {
        Duration::from_nanos(self.lanes[lane].busy_by(self.now).try_into().unwrap_or(u64::MAX))
    }

    // What happens

    /// Sets how many tasks a flow has that could start, limits aside.
    #[inline]
    pub fn set_demand(&mut self, id: FlowId, demand: usize) {
        self.lanes[id.lane].edit(id.key, self.now, |flow| flow.demand = demand);
        self.retally(id.lane);
    }

    /// Adds one to a flow's demand, if that changes nobody's claim to a turn or to a reserved thread,
    /// and if `admit` agrees. Returns whether it did. This needs no time, and looks the flow up once.
    #[inline(always)]
    pub fn lengthen(
        &mut self,
        id: FlowId,
        admit: impl FnOnce(&mut L, &mut F, Slots) -> bool,
    ) -> bool {
        let lane = &mut self.lanes[id.lane];
        let (free_slots, flow) = (lane.free_slots(), &mut lane.flows[id.key]);
        let free_in_key = lane.rules.max_per_key.saturating_sub(flow.slots);
        let slots = if free_slots.min(free_in_key) > 0 { Slots::Free } else { Slots::Taken };
        let changes_claims = flow.demand == 0 || lane.tally.unused_reserve > 0;
        if changes_claims || !admit(&mut lane.value, &mut flow.value, slots) {
            return false;
        }
        lane.ready_in_flows += usize::from(flow.demand < free_in_key);
        (flow.demand, lane.demand) = (flow.demand + 1, lane.demand + 1);
        let ready = lane.ready_in_flows.min(free_slots) - lane.tally.ready;
        for tally in [&mut lane.tally, &mut self.sums] {
            tally.ready += ready;
            tally.pending += usize::from(!lane.rules.is_paused);
        }
        true
    }

    /// Takes the slots for one of a flow's tasks. `set_demand` must follow.
    #[inline]
    pub fn start(&mut self, flow: FlowId, start: Start) -> Slot {
        if start == Start::InTurn {
            self.lanes.serve(flow.lane);
        }
        let (slot, lane) = (Slot { flow, start }, &mut self.lanes[flow.lane]);
        if start == Start::InTurn
            || slot.takes_thread() && lane.flows.next(self.now) == Some(flow.key)
        {
            lane.flows.serve(flow.key);
        }
        self.count(&slot, |count| *count += 1, Shares::start, Shares::start);
        slot
    }

    /// Notes that a slot in this lane has been renewed. It must come before `set_demand`.
    pub fn note_renewals(&mut self, lane: LaneId) {
        self.lanes.catch_up(self.now);
        self.lanes[lane].flows.catch_up(self.now);
    }

    /// `set_demand` must follow.
    #[inline]
    pub fn finish(&mut self, slot: Slot) {
        self.count(&slot, |count| *count -= 1, Shares::finish, Shares::finish);
    }

    /// Applies `change` to each count that `slot` is in.
    #[inline(always)]
    fn count(
        &mut self,
        slot: &Slot,
        change: impl Fn(&mut usize),
        tell_lanes: impl FnOnce(&mut Shares<Lane<L, F>>, u32, Time),
        tell_flows: impl FnOnce(&mut Shares<Flow<F>>, u32, Time),
    ) {
        let (id, now, lane) = (slot.flow, self.now, &mut self.lanes[slot.flow.lane]);
        if slot.takes_thread() {
            change(&mut lane.threads);
        }
        if slot.borrows() < Holding::LaneAndKey {
            let flow = &mut lane.flows[id.key];
            lane.ready_in_flows -= flow.ready(lane.rules);
            change(&mut flow.slots);
            lane.ready_in_flows += flow.ready(lane.rules);
            tell_flows(&mut lane.flows, id.key, now);
        }
        if slot.borrows() < Holding::Lane {
            (lane.busy, lane.updated) = (lane.busy_by(now), now);
            change(&mut lane.slots);
            tell_lanes(&mut self.lanes, id.lane, now);
        }
    }

    #[inline]
    fn retally(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id];
        let ready = lane.ready_in_flows.min(lane.free_slots());
        let unused_reserve = lane.rules.reserved.saturating_sub(lane.threads);
        let pending = if lane.rules.is_paused { 0 } else { lane.demand };
        let new =
            Tally { ready, ready_in_reserve: ready.min(unused_reserve), unused_reserve, pending };
        let (old, sums) = (std::mem::replace(&mut lane.tally, new), &mut self.sums);
        sums.ready = sums.ready - old.ready + new.ready;
        sums.ready_in_reserve = sums.ready_in_reserve - old.ready_in_reserve + new.ready_in_reserve;
        sums.unused_reserve = sums.unused_reserve - old.unused_reserve + new.unused_reserve;
        sums.pending = sums.pending - old.pending + new.pending;
        match (old.ready_in_reserve, new.ready_in_reserve) {
            (0, 1..) => self.urgent.push(id),
            (1.., 0) => self.urgent.retain(|&other| other != id),
            _ => {}
        }
        self.lanes.set_claim(id, claim(pending, ready), self.now);
    }
}
