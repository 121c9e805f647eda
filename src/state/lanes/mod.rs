//! Every task that is due to start and has not, in its flow, and the slots of those that have.
//!
//! The pool's own lane is the first in the table. Each change to a flow goes through
//! [`Lanes::edit`], which brings the sums and the order of turns up to date.

mod flow;
mod keys;
mod lane;
pub(crate) mod line;
pub(crate) mod overdue;
pub(crate) mod room;
mod rotation;
mod rules;
pub(crate) mod slot;
mod tally;

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use flow::{Flow, Volume};
pub(crate) use lane::Lack;
use lane::{Identity, Lane};
use line::{Line, Turn, Waiter};
use overdue::{Spot, Watched};
use rules::{Keeps, Rules};
use slot::{Leave, Lent, Slot, Start};
use tally::{LaneStrain, Load};

use super::effects::Effects;
use super::stats::{Count, KeyStats, LaneStats};
use crate::event::Event;
use crate::policy::shares::{Demand, Member, Shares, Stint};
use crate::queue::{Position, Spares, Watchlist};
use crate::settings::{Config, KeyConfig, LaneConfig, LaneKind};
use crate::task::cell::{AnyCell, Header};
use crate::task::frame::Interrupt;
use crate::task::label::Label;
use crate::task::record::{Draft, Record, Storable, Task};
use crate::task::resources::AnyShelf;
use crate::task::route::{FlowId, Key, LaneId, Route};
use crate::task::work::Tracking;
use crate::time::clock::Time;

/// The most emptied flows kept for other keys, while workers are busy.
const MOST_SPARE_FLOWS: usize = 1_024;

/// What every task changes comes first.
#[repr(C)]
pub(crate) struct Lanes {
    load: Load,
    /// Whatever is done next happens at this time. It stands still while no share depends on it.
    now: Time,
    /// The flows that may have no use any more.
    emptied: Vec<FlowId>,
    table: Shares<Lane>,
    strain: LaneStrain,
    /// The lanes that have a task for a reserved thread.
    urgent: Vec<LaneId>,
    /// The lanes that have a waiter to admit, by what it lacks and then in turn.
    admitting: BTreeSet<((Lack, u64), LaneId)>,
    /// The lanes that somebody waits for, and that have come to rest.
    resting: BTreeSet<LaneId>,
    expiries: Watchlist<Spot>,
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    spare_flows: Vec<Box<Member<Flow>>>,
    spares: Spares,
    /// The threads that all lanes reserve.
    reserved: usize,
    /// The threads that all lanes keep spare.
    spare: usize,
    /// The most threads that the pool may have now, less the reserves.
    unreserved_max: usize,
    permits_keep: Keeps,
    /// Numbers lanes, waiters and turns.
    serial: u64,
}

impl Lanes {
    pub fn new(pool: &Config) -> Self {
        let mut lanes = Self {
            load: Load::default(),
            now: Time::ZERO,
            emptied: Vec::new(),
            table: Shares::default(),
            strain: LaneStrain::default(),
            urgent: Vec::new(),
            admitting: BTreeSet::new(),
            resting: BTreeSet::new(),
            expiries: Watchlist::default(),
            spare_flows: Vec::new(),
            spares: Spares::default(),
            reserved: 0,
            spare: 0,
            unreserved_max: 0,
            permits_keep: Keeps::PlaceOrThread,
            serial: 0,
        };
        lanes.add("", LaneKind::Plain, LaneConfig::default(), pool, &mut Effects::default());
        lanes.link(FlowId::OWN.lane);
        lanes
    }

    // Looking things up

    /// Whether there is a lane beside the pool's own, so that time has to be shared.
    #[inline]
    pub fn has_rivals(&self) -> bool {
        self.table.len() > 1
    }

    #[inline]
    pub fn set_time(&mut self, now: Time) {
        self.now = self.now.max(now);
    }

    #[inline]
    pub fn load(&self) -> &Load {
        &self.load
    }

    #[inline]
    pub fn strain(&self) -> &LaneStrain {
        &self.strain
    }

    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// The threads that are reserved or spare.
    pub fn set_apart(&self) -> usize {
        self.reserved.saturating_add(self.spare)
    }

    #[inline]
    pub fn lane(&self, id: LaneId) -> &Lane {
        &self.table[id]
    }

    #[inline]
    fn flow(&self, id: FlowId) -> &Flow {
        &self.table[id.lane].flows[id.key]
    }

    /// With the pool's own, which comes first.
    pub fn ids(&self) -> impl Iterator<Item = LaneId> {
        self.table.iter().map(|(id, _)| id)
    }

    pub fn flows_of(&self, lane: LaneId) -> impl Iterator<Item = FlowId> {
        self.table[lane].flows.iter().map(move |(key, _)| FlowId { lane, key })
    }

    pub fn flows(&self) -> impl Iterator<Item = FlowId> {
        self.ids().flat_map(|lane| self.flows_of(lane))
    }

    #[inline]
    pub fn queued(&self, flow: FlowId) -> usize {
        self.flow(flow).queue.len()
    }

    /// A flow's queued tasks, in the order of service.
    pub fn tasks(&self, flow: FlowId) -> impl Iterator<Item = &Record> {
        self.flow(flow).queue.iter()
    }

    pub fn line(&self, flow: FlowId) -> &Line {
        &self.flow(flow).line
    }

    /// The flow may have gone, if the waiter has.
    pub fn waiter(&self, flow: FlowId, turn: Turn) -> Option<&Waiter> {
        self.table.get(flow.lane)?.flows.get(flow.key)?.line.get(turn)
    }

    #[inline]
    pub fn would_overtake(&self, flow: FlowId, priority: i32) -> bool {
        self.flow(flow).queue.would_overtake(priority)
    }

    /// The most tasks of a flow that may run at once.
    pub fn limit(&self, flow: FlowId) -> usize {
        self.table[flow.lane].rules.max_active.min(self.flow(flow).limits.max_active)
    }

    /// Whether a flow runs more tasks than a pause, its limits or its lane's spare threads now allow.
    pub fn is_over_limit(&self, id: FlowId) -> bool {
        let (lane, flow) = (self.lane(id.lane), self.flow(id));
        let Rules { is_paused, max_active, spare, usable, .. } = lane.rules;
        let takes_spare = spare > 0
            && lane.threads > usable.saturating_sub(spare).max(1)
            && !lane.is_quiet(id.key, 0, self.now);
        is_paused || lane.slots > max_active || flow.slots > flow.limits.max_active || takes_spare
    }

    pub fn is_within_reserve(&self, id: FlowId) -> bool {
        self.table[id.lane].threads <= self.table[id.lane].rules.reserved
    }

    /// As [`Lane::stats`].
    pub fn stats(&self, id: LaneId) -> LaneStats {
        self.table[id].stats(self.now)
    }

    /// Its `queued` counts the tasks that free workers are about to take, and so many of those are ready.
    pub fn key_stats(&self, id: FlowId) -> (KeyStats, usize) {
        let flow = self.flow(id);
        let is_kept = flow.volume == Volume::Loud && self.lane(id.lane).loud_allowance() == 0;
        let stats =
            KeyStats { active: flow.active, queued: flow.queue.len(), waiting: flow.line.len() };
        (stats, if is_kept { 0 } else { flow.load.ready })
    }

    pub fn key(&self, flow: FlowId) -> Option<&Key> {
        self.flow(flow).key.as_ref()
    }

    #[inline]
    pub fn count(&mut self, id: FlowId, count: Count) {
        let lane = &mut self.table[id.lane];
        for active in [&mut lane.active, &mut lane.flows[id.key].active] {
            match count {
                Count::Started => *active += 1,
                Count::Ended(_) => *active -= 1,
                _ => {}
            }
        }
        lane.counters.add(count);
    }

    // Making, changing and removing lanes and flows

    pub fn add(
        &mut self,
        name: &str,
        kind: LaneKind,
        config: LaneConfig,
        pool: &Config,
        effects: &mut Effects,
    ) -> LaneId {
        let identity = Identity { name: name.into(), kind, number: self.next_serial() };
        let id = self.table.insert(
            1,
            0.0,
            Member::new(Lane::new(identity, LaneConfig::default(), pool)),
        );
        // The pool's own lane may have had no rival until now.
        self.file_lane(FlowId::OWN.lane);
        self.configure(id, config, pool, effects);
        id
    }

    pub fn configure(
        &mut self,
        id: LaneId,
        config: LaneConfig,
        pool: &Config,
        effects: &mut Effects,
    ) {
        self.table.set_weight(id, config.weight, self.now);
        let lane = &mut self.table[id];
        self.reserved = self.reserved - lane.rules.reserved + config.reserved_threads;
        self.spare = self.spare - lane.rules.spare + config.spare_threads;
        lane.configure(config, pool, self.permits_keep);
        lane.set_usable(self.unreserved_max, self.now);
        effects.signal(&mut lane.vacancy);
        Vec::from_iter(self.flows_of(id))
            .into_iter()
            .for_each(|flow| self.configure_flow(flow, effects));
        self.file_lane(id);
    }

    fn configure_flow(&mut self, id: FlowId, effects: &mut Effects) {
        self.table[id.lane].configure_flow(id.key, self.now);
        self.edit(id, |flow, _| effects.signal(&mut flow.vacancy));
    }

    pub fn key_config(&self, lane: LaneId, key: &Key) -> KeyConfig {
        self.table[lane].keys.config(key)
    }

    pub fn configure_key(
        &mut self,
        lane: LaneId,
        key: &Key,
        config: KeyConfig,
        effects: &mut Effects,
    ) {
        self.table[lane]
            .keys
            .configure(key, config)
            .into_iter()
            .for_each(|key| effects.drop_key(key));
        if let Some(flow) = self.find_key(lane, key.hash, |other| other == key) {
            self.configure_flow(flow, effects);
        }
    }

    /// Passes a change of the pool's settings on.
    pub fn inherit(&mut self, pool: &Config, effects: &mut Effects) {
        for id in Vec::from_iter(self.ids()) {
            self.configure(id, self.table[id].config().clone(), pool, effects);
        }
    }

    /// Says how many threads the pool may have now.
    pub fn set_max_threads(&mut self, max: usize) {
        let unreserved_max = max.saturating_sub(self.reserved);
        if mem::replace(&mut self.unreserved_max, unreserved_max) != unreserved_max {
            for id in Vec::from_iter(self.ids()) {
                self.table[id].set_usable(unreserved_max, self.now);
                self.file_lane(id);
            }
        }
    }

    pub fn pause(&mut self, id: LaneId) {
        self.table[id].rules.is_paused = true;
        self.file_lane(id);
    }

    pub fn resume(&mut self, id: LaneId, effects: &mut Effects) {
        self.table[id].rules.is_paused = false;
        effects.signal(&mut self.table[id].vacancy);
        self.file_lane(id);
    }

    /// The pool is shut down, so no lane is paused and no permit keeps a thread from an accepted task.
    pub fn close(&mut self, pool: &Config, effects: &mut Effects) {
        self.permits_keep = Keeps::PlaceOnly;
        self.inherit(pool, effects);
        Vec::from_iter(self.ids()).into_iter().for_each(|id| self.resume(id, effects));
    }

    /// Notes one more way to submit to the lane.
    pub fn link(&mut self, lane: LaneId) {
        self.table[lane].links += 1;
    }

    /// Once nothing can submit to the lane, it goes with its last task.
    pub fn unlink(&mut self, lane: LaneId) {
        self.table[lane].links -= 1;
        self.emptied.push(FlowId { lane, key: 0 });
    }

    /// A submission's flow, unless it names a key that is not in use.
    #[inline]
    pub fn find_flow(&self, route: Option<&Route>) -> Option<FlowId> {
        let Some(Route { lane, key, .. }) = route.filter(|route| self.leads_to_lane(route)) else {
            return Some(FlowId::OWN);
        };
        let Some(key) = key else { return Some(FlowId { lane: *lane, key: 0 }) };
        self.find_key(*lane, key.hash, |other| other == key)
    }

    #[inline]
    fn leads_to_lane(&self, route: &Route) -> bool {
        route.link.is_some()
            || self
                .table
                .get(route.lane)
                .is_some_and(|it| it.identity().number as u32 == route.number)
    }

    #[inline]
    pub fn find_key(
        &self,
        lane: LaneId,
        hash: u64,
        is_it: impl Fn(&Key) -> bool,
    ) -> Option<FlowId> {
        Some(FlowId { lane, key: self.table[lane].find_key(hash, is_it)? })
    }

    /// Finds or makes a submission's flow. If it is left unused, it lasts only until the next `tidy`.
    #[inline]
    pub fn flow_for(&mut self, route: Option<&Route>) -> FlowId {
        match (self.find_flow(route), route) {
            (None, Some(&Route { lane, key: Some(ref key), .. })) => {
                let flow = self.spare_flows.pop().unwrap_or_else(|| Member::new(Flow::default()));
                let id =
                    FlowId { lane, key: self.table[lane].add_key(key.clone(), flow, self.now) };
                self.emptied.push(id);
                id
            }
            (found, _) => found.expect("only a key can be missing"),
        }
    }

    #[inline]
    pub fn needs_tidying(&self) -> bool {
        !self.emptied.is_empty()
    }

    /// Removes the flows and lanes that have no use, and gives the resources of those lanes.
    #[must_use]
    pub fn tidy(&mut self, effects: &mut Effects) -> Vec<Arc<dyn AnyShelf>> {
        let mut shelves = Vec::new();
        while let Some(id) = self.emptied.pop() {
            let Some(lane) = self.table.get_mut(id.lane) else { continue };
            let may_go = lane.is_keyed() || lane.links == 0;
            if may_go && lane.flows.get(id.key).is_some_and(|flow| flow.is_unused()) {
                let mut member = lane.remove_flow(id.key, self.now);
                let flow = &mut member.value;
                flow.key.take().into_iter().for_each(|key| effects.drop_key(key));
                effects.signal(&mut flow.vacancy);
                flow.queue.reset(&mut self.spares);
                if self.spare_flows.len() < MOST_SPARE_FLOWS {
                    self.spare_flows.push(member);
                }
            }
            if lane.flows.len() == 0 {
                lane.ages.clear();
                if lane.links == 0 {
                    shelves.extend(lane.shelf.take());
                    self.remove(id.lane, effects);
                }
            }
        }
        self.emptied.shrink_to(16);
        shelves
    }

    pub fn keep_shelf(&mut self, lane: LaneId, shelf: Arc<dyn AnyShelf>) {
        self.table[lane].shelf = Some(shelf);
    }

    /// Gives the resources of every lane. No task can start any more.
    pub fn take_shelves(&mut self) -> Vec<Arc<dyn AnyShelf>> {
        Vec::from_iter(self.ids())
            .into_iter()
            .filter_map(|id| self.table[id].shelf.take())
            .collect()
    }

    fn remove(&mut self, id: LaneId, effects: &mut Effects) {
        self.table[id].keys.drain_configured().for_each(|key| effects.drop_key(key));
        self.spare -= mem::take(&mut self.table[id].rules.spare);
        self.reserved -= mem::take(&mut self.table[id].rules.reserved);
        self.file_lane(id);
        // Whoever waited for it has given up, or would still hold a link.
        self.resting.remove(&id);
        self.table.remove(id);
    }

    #[inline]
    pub fn needs_trimming(&self) -> bool {
        self.spares.needs_trimming() || !self.spare_flows.is_empty()
    }

    /// Gives back the memory that was kept for a burst.
    pub fn trim(&mut self) {
        if self.load.queued + self.strain.waiting == 0 {
            overdue::forget(self, Watched::Expiries);
        }
        self.spare_flows = Vec::new();

        if self.spares.needs_trimming() {
            self.spares.trim();
        }
    }

    // Keeping the records

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Changes a flow that is in use, and brings every record up to date.
    #[inline(always)]
    fn edit<R>(&mut self, id: FlowId, change: impl FnOnce(&mut Flow, &mut Spares) -> R) -> R {
        let result = change(&mut self.table[id.lane].flows[id.key], &mut self.spares);
        self.file(id);
        result
    }

    #[inline(always)]
    fn file(&mut self, id: FlowId) {
        let lane = &mut self.table[id.lane];
        lane.file(id.key, self.now);
        if (lane.is_keyed() || lane.links == 0) && lane.flows[id.key].is_unused() {
            self.emptied.push(id);
        }
        self.file_lane(id.lane);
    }

    #[inline(always)]
    fn file_lane(&mut self, id: LaneId) {
        let lane = &mut self.table[id];
        let (old, new) = (lane.load, lane.count_load());
        lane.load = new;
        self.load.replace(old, new);
        let is_strained = lane.strained.is_some() || lane.is_strained() || lane.at_rest.is_some();
        let (paused, knocking) = if is_strained { self.file_strain(id) } else { (0, 0) };
        if self.has_rivals() {
            self.table.set_demand(
                id,
                Demand::of(new.queued - paused, new.ready + knocking),
                self.now,
            );
        }
    }

    /// Gives the lane's `paused` and `knocking`.
    #[inline(never)]
    fn file_strain(&mut self, id: LaneId) -> (usize, usize) {
        let (serial, lane) = (self.next_serial(), &mut self.table[id]);
        let ((old, old_rank), new) = (lane.strained.unwrap_or_default(), lane.count_strain());
        self.strain.replace(old, new);
        let turn = old_rank.map_or(serial, |(_, turn)| turn);
        let rank = lane.next_to_admit().map(|(lack, _)| (lack, turn));
        if rank != old_rank {
            old_rank.into_iter().for_each(|rank| _ = self.admitting.remove(&(rank, id)));
            self.admitting.extend(rank.map(|rank| (rank, id)));
        }
        lane.strained = lane.is_strained().then_some((new, rank));
        match [old, new].map(|strain| strain.ready_in_reserve + strain.knocking_in_reserve > 0) {
            [false, true] => self.urgent.push(id),
            [true, false] => self.urgent.retain(|&other| other != id),
            _ => {}
        }
        if lane.at_rest.is_some() && lane.is_at_rest() {
            self.resting.insert(id);
        }
        (new.paused, new.knocking)
    }

    /// Whether the records of every flow and lane match what they hold. It walks them all.
    pub fn is_in_order(&self) -> bool {
        self.table.iter().all(|(_, lane)| {
            let is_filed = |flow: &Flow| {
                (flow.load, flow.strain()) == (flow.count_load(), flow.count_strain())
            };
            (lane.load, lane.strain()) == (lane.count_load(), lane.count_strain())
                && lane.flows.iter().all(|(_, flow)| is_filed(flow))
        })
    }

    // Queues

    #[inline(always)]
    pub fn push<W: Tracking>(&mut self, id: FlowId, label: &mut Label, work: Storable<W>) {
        let (priority, age) =
            (label.class.priority, label.since.filter(|_| label.class.may_be_shed));
        let (times, draft) = ([label.expiry, age], Draft::new(label, work));
        if let Some(header) = draft.header() {
            header.set_flow(id);
        }
        let (segment, times) = self.edit(id, |flow, spares| {
            let segment = flow.queue.push(priority, draft, spares);
            (segment.number(), overdue::lower(segment, times))
        });
        overdue::watch(self, Spot::Queue(id, Position { priority, segment }), times);
    }

    pub fn push_task(&mut self, id: FlowId, task: Task) {
        let (priority, times) = (task.class().priority, overdue::times_of(Some(&task)));
        task.set_flow(id);
        let (segment, times) = self.edit(id, |flow, spares| {
            let segment = flow.queue.push_task(task, spares);
            (segment.number(), overdue::lower(segment, times))
        });
        overdue::watch(self, Spot::Queue(id, Position { priority, segment }), times);
    }

    /// Takes out a flow's next task, which will not run there.
    pub fn pop(&mut self, id: FlowId) -> Option<Task> {
        let mut task = (self.queued(id) > 0).then(Task::default)?;
        self.edit(id, |flow, spares| flow.queue.pop_into(&mut task, spares));
        Some(task)
    }

    pub fn remove_task(&mut self, task: &Header) -> Option<Task> {
        self.edit(task.flow(), |flow, spares| flow.queue.remove(task, spares))
    }

    /// Removes what `DiscardOldest` throws out for a task of `priority`, which means nothing to other keys.
    pub fn evict(&mut self, id: FlowId, priority: i32) -> Option<(FlowId, Task)> {
        let from = room::victim(self, id);
        let ceiling = if from == id { priority } else { i32::MAX };
        Some((from, self.edit(from, |flow, spares| flow.queue.evict(ceiling, spares))?))
    }

    /// Keeps a flow for a task that is not in it.
    pub fn pin(&mut self, id: FlowId, task: &Task) {
        task.set_flow(id);
        self.hold_flow(id);
    }

    /// Undoes `pin`. The flow lasts until the next `tidy`.
    pub fn unpin(&mut self, task: &Task) -> FlowId {
        let id = task.header().expect("a task that waits elsewhere has a cell").flow();
        self.let_go_of_flow(id);
        id
    }

    pub fn hold_flow(&mut self, id: FlowId) {
        self.table[id.lane].flows[id.key].away += 1;
    }

    pub fn let_go_of_flow(&mut self, id: FlowId) {
        self.edit(id, |flow, _| flow.away -= 1);
    }

    /// The first of a flow's tasks, queued or waiting, that is a part of this whole.
    pub fn first_part(&self, id: FlowId, whole: &Arc<Interrupt>) -> Option<Arc<dyn AnyCell>> {
        let flow = self.flow(id);
        let waiting = flow.line.iter().filter_map(|(_, waiter)| waiter.task().map(|task| &**task));
        let is_part = |task: &&Record| {
            task.header().and_then(Header::whole).is_some_and(|it| Arc::ptr_eq(it, whole))
        };
        flow.queue.iter_protected().chain(waiting).find(is_part)?.cell()
    }

    // Waiters and permits

    /// A turn behind all that have been given at this priority.
    pub fn new_turn(&mut self, priority: i32) -> Turn {
        Turn::new(priority, self.next_serial())
    }

    pub fn add_waiter(&mut self, id: FlowId, turn: Turn, waiter: Waiter) {
        let times = overdue::times_of(waiter.task());
        waiter.task().into_iter().for_each(|task| task.set_flow(id));
        self.edit(id, |flow, _| flow.line.insert(turn, waiter));
        overdue::watch(self, Spot::Waiter(id, turn), times);
    }

    /// The flow may have gone, if the waiter has.
    pub fn remove_waiter(&mut self, id: FlowId, turn: Turn) -> Option<Waiter> {
        self.waiter(id, turn)?;
        self.edit(id, |flow, _| flow.line.remove(turn))
    }

    /// The flow whose first waiter is the nearest to having room, unless that takes a worker's turn.
    #[inline(always)]
    pub fn next_to_admit(&self) -> Option<(Lack, FlowId)> {
        let &(_, lane) = self.admitting.first()?;
        self.table[lane].next_to_admit().map(|(lack, key)| (lack, FlowId { lane, key }))
    }

    /// Takes out a flow's first waiter, and sends the flow and its lane behind others that wait.
    pub fn remove_first_waiter(&mut self, id: FlowId) -> Option<Waiter> {
        let lane = &mut self.table[id.lane];
        lane.end_turn(id.key);
        if let Some(rank) = lane.strained.as_mut().and_then(|(_, rank)| rank.take()) {
            self.admitting.remove(&(rank, id.lane));
        }
        self.edit(id, |flow, _| flow.line.remove(flow.line.first()?.0))
    }

    pub fn add_permit(&mut self, id: FlowId) {
        self.edit(id, |flow, _| flow.permits += 1);
    }

    pub fn remove_permit(&mut self, id: FlowId) {
        self.edit(id, |flow, _| flow.permits -= 1);
    }

    // Whose turn it is

    /// How many tasks may start outside a reserve, if so many threads are vacant.
    #[inline]
    pub fn unreserved(&self, vacant: usize) -> usize {
        match self.strain.unused_reserve {
            0 => usize::MAX,
            unused => vacant.saturating_sub(unused),
        }
    }

    /// How many queued tasks need nothing but a worker.
    #[inline]
    pub fn ready(&self, vacant: usize) -> usize {
        let (ready, ready_in_reserve) = (self.load.ready, self.strain.ready_in_reserve);
        ready_in_reserve + (ready - ready_in_reserve).min(self.unreserved(vacant))
    }

    /// `ready`, for one lane.
    pub fn ready_in(&self, lane: LaneId, vacant: usize) -> usize {
        let (ready, ready_in_reserve) =
            (self.table[lane].load.ready, self.table[lane].strain().ready_in_reserve);
        ready.min(ready_in_reserve.saturating_add(self.unreserved(vacant)))
    }

    /// The flow that a worker should serve, if any may be. `vacant` counts that worker.
    #[inline]
    pub fn next(&mut self, vacant: usize) -> Option<FlowId> {
        let lane = match self.urgent.first() {
            Some(&lane) => lane,
            None if self.load.ready + self.strain.knocking == 0 => return None,
            None if self.unreserved(vacant) == 0 => return None,
            None if self.has_rivals() => self.table.next(self.now)?,
            None => FlowId::OWN.lane,
        };
        self.next_in(lane)
    }

    /// The flow whose turn it is, in a lane that has a task to start.
    #[inline]
    pub fn next_in(&mut self, id: LaneId) -> Option<FlowId> {
        Some(FlowId { lane: id, key: self.table[id].next(self.now)? })
    }

    /// Whether a flow's next task would count against the threads that its lane leaves to keys that are not quiet.
    #[inline]
    pub fn is_loud(&self, id: FlowId) -> bool {
        self.spare > 0 && self.flow(id).volume == Volume::Loud
    }

    #[inline]
    pub fn is_quiet_with_ready(&self, id: FlowId) -> bool {
        self.spare > 0 && self.flow(id).volume == Volume::Quiet && self.flow(id).load.ready > 0
    }

    /// A key stops being quiet as its tasks run, which nothing else would notice. Returns whether any of these has.
    pub fn judge_again(&mut self, running: impl Iterator<Item = FlowId>) -> bool {
        let mut has_changed = false;
        for id in running {
            if self.flow(id).volume == Volume::Quiet
                && !self.lane(id.lane).is_quiet(id.key, 0, self.now)
            {
                self.file(id);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Notes it if keys that are not quiet have at least half of a lane's `running` tasks.
    pub fn note_crowding(&mut self, id: LaneId, running: impl Iterator<Item = FlowId>) {
        let lane = &mut self.table[id];
        if lane.is_keyed() {
            let loud =
                running.filter(|it| it.lane == id && !lane.is_quiet(it.key, 0, self.now)).count();
            if loud > 0 && 2 * loud >= lane.taken {
                lane.crowded_until = self.now;
            }
        }
    }

    /// Whether a flow's own limit, and its lane's spare threads, let one of its queued tasks start.
    pub fn has_ready(&self, flow: FlowId) -> bool {
        self.key_stats(flow).1 > 0
    }

    pub fn leave_to_run(&self, flow: FlowId, lent: Lent, whole: Option<&Arc<Interrupt>>) -> Leave {
        slot::leave_to_run(&self.table[flow.lane], flow.key, lent, whole.is_some())
    }

    /// What is set when the lane's limit or pause may have stopped holding tasks back.
    pub fn lane_vacancy(&mut self, lane: LaneId) -> Arc<Event> {
        self.table[lane].vacancy.get_or_insert_default().clone()
    }

    pub fn key_vacancy(&mut self, id: FlowId) -> Arc<Event> {
        self.table[id.lane].flows[id.key].vacancy.get_or_insert_default().clone()
    }

    // Slots

    /// Takes a slot for a task that is not in the queue.
    pub fn start(&mut self, id: FlowId, start: Start) -> Slot {
        let slot = self.take_slot(id, start);
        self.file(id);
        slot
    }

    /// Takes a slot for a flow's next task, and moves that into the blank `task`.
    #[inline(always)]
    pub fn start_next(&mut self, id: FlowId, task: &mut Task) -> Slot {
        let slot = self.take_slot(id, Start::OnWorker);
        self.edit(id, |flow, spares| flow.queue.pop_into(task, spares));
        slot
    }

    #[inline(always)]
    fn take_slot(&mut self, id: FlowId, start: Start) -> Slot {
        let mut slot = Slot { flow: id, since: self.now, start, ..Slot::NONE };
        if self.has_rivals() && start.lent() < Lent::Lane {
            slot.of_lane = self.table.start(id.lane, self.now);
        }
        let lane = &mut self.table[id.lane];
        if lane.is_keyed() && start.lent() < Lent::LaneAndKey {
            lane.flows[id.key].mark =
                lane.keys.leak.mark_at_start(lane.asking(id.key, self.now), self.now);
            slot.of_key = lane.flows.start(id.key, self.now);
        }
        count_slot(lane, id.key, start, self.now, |count| *count += 1);
        slot
    }

    #[inline(always)]
    pub fn finish(&mut self, slot: &Slot, effects: &mut Effects) {
        let Slot { flow: id, since, start, of_lane, of_key } = *slot;
        if of_lane != Stint::Uncounted {
            self.table.finish(id.lane, of_lane, since, self.now);
        }
        let lane = &mut self.table[id.lane];
        if of_key != Stint::Uncounted {
            if lane.rules.shed_delay.is_some() && !lane.is_quiet(id.key, 0, self.now) {
                lane.crowded_until = self.now;
            }
            lane.flows.finish(id.key, of_key, since, self.now);
            let (mark, length) = (&mut lane.flows[id.key].mark, self.now.nanos_since(since));
            *mark = lane.keys.leak.mark_at_end(*mark, length as f64, self.now);
        }
        count_slot(lane, id.key, start, self.now, |count| *count -= 1);
        effects.signal(&mut lane.vacancy);
        effects.signal(&mut lane.flows[id.key].vacancy);
        self.file(id);
    }

    // Coming to rest

    pub fn watch_for_rest(&mut self, id: LaneId) -> Arc<Event> {
        let event = self.table[id].at_rest.get_or_insert_default().clone();
        self.file_lane(id);
        event
    }

    #[inline]
    pub fn has_resting(&self) -> bool {
        !self.resting.is_empty()
    }

    /// Tells those who wait for lanes that are at rest.
    pub fn announce_rest(&mut self, effects: &mut Effects) {
        while let Some(id) = self.resting.pop_first() {
            if self.table[id].is_at_rest() {
                effects.signal(&mut self.table[id].at_rest);
            }
        }
    }
}

/// Applies `change` to each count that a slot is in.
#[inline(always)]
fn count_slot(lane: &mut Lane, key: u32, start: Start, now: Time, change: impl Fn(&mut usize)) {
    change(&mut lane.taken);
    if start == Start::OnWorker {
        change(&mut lane.threads);
    }
    if start.lent() < Lent::Lane {
        lane.note_busy_time(now);
        change(&mut lane.slots);
    }
    let flow = &mut lane.flows[key];
    change(&mut flow.away);
    if start == Start::OnWorker {
        change(&mut flow.threads);
    }
    if start.lent() < Lent::LaneAndKey {
        change(&mut flow.slots);
    }
}
