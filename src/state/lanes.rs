//! A pool's lanes and their flows, kept in step with the dispatcher that chooses among them.
//!
//! While a pool has no lane but its own it is not *shared*, and only the own flow and lane are used.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use super::effects::Effects;
use super::flow::{Contents, Flow};
use super::lane::{Identity, Lane, Room};
use super::stats::{Count, LaneStats};
use crate::base::clock::Time;
use crate::base::config::Config;
use crate::base::event::Event;
use crate::base::flow::{FlowId, Holding, LaneId};
use crate::base::lane_config::{LaneConfig, LaneKind};
use crate::policy::admission::{LaneLoad, Level};
use crate::policy::dispatch::{Dispatcher, Leave, Renewal, Rules, Slot, Slots, Start};
use crate::queue::Spares;
use crate::task::route::{Key, Route};

/// The most emptied flows kept for other keys, while workers are busy.
const MOST_SPARE_FLOWS: usize = 1_024;

pub(crate) struct Lanes {
    /// Kept here, where a pool that is not shared reaches them at once. The dispatcher has blanks in their place.
    own: Flow,
    own_lane: Lane,
    /// What all other lanes hold.
    others: Contents,
    is_shared: bool,
    /// After a shutdown a permit cannot be used, so it must not keep a due timer waiting.
    is_closed: bool,
    dispatcher: Dispatcher<Box<Lane>, Box<Flow>>,
    /// The lanes that have a place for a waiter.
    admitting: BTreeSet<LaneId>,
    overflowing: BTreeSet<LaneId>,
    /// The flows whose waiters have only permits ahead of them, and could use a free worker.
    hopeful: BTreeSet<FlowId>,
    /// The lanes that somebody waits to see at rest.
    awaited: Vec<LaneId>,
    /// The flows that may have no use any more.
    emptied: Vec<FlowId>,
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    spare_flows: Vec<Box<Flow>>,
    made: u64,
}

fn keep_member<T: Ord>(set: &mut BTreeSet<T>, item: T, is_member: bool) {
    if is_member {
        set.insert(item);
    } else if !set.is_empty() {
        set.remove(&item);
    }
}

fn signal(event: &mut Option<Arc<Event>>, effects: &mut Effects) {
    if let Some(event) = event.take() {
        effects.set(&event);
    }
}

impl Lanes {
    pub fn new(pool: &Config) -> Self {
        let identity = Identity { name: "".into(), kind: LaneKind::Plain, number: 0 };
        let lane = || Lane::new(identity.clone(), LaneConfig::default(), pool);
        let mut dispatcher = Dispatcher::default();
        let id = dispatcher.add_lane(Rules::of(&LaneConfig::default()), Box::new(lane()));
        dispatcher.add_flow(id, Box::default());
        Self {
            own: Flow::default(),
            own_lane: lane(),
            others: Contents::default(),
            is_shared: false,
            is_closed: false,
            dispatcher,
            admitting: BTreeSet::new(),
            overflowing: BTreeSet::new(),
            hopeful: BTreeSet::new(),
            awaited: Vec::new(),
            emptied: Vec::new(),
            spare_flows: Vec::new(),
            made: 0,
        }
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    #[inline(always)]
    pub fn set_time(&mut self, now: Time) {
        self.dispatcher.set_time(now);
    }

    // Looking things up

    /// As it was last set.
    #[inline(always)]
    pub fn time(&self) -> Time {
        self.dispatcher.time()
    }

    pub fn rivals(&self, lane: LaneId) -> usize {
        self.dispatcher.rivals(lane)
    }

    #[inline(always)]
    pub fn others(&self) -> Contents {
        self.others
    }

    #[inline(always)]
    pub(super) fn flow(&self, id: FlowId) -> &Flow {
        if id.is_own() { &self.own } else { self.dispatcher.flow(id) }
    }

    /// `None` if it has gone. Any change to what it holds must be followed by `file`.
    #[inline(always)]
    pub(super) fn flow_mut(&mut self, id: FlowId) -> Option<&mut Flow> {
        Some(self.parts(id)?.1)
    }

    #[inline(always)]
    pub(super) fn lane(&self, id: LaneId) -> &Lane {
        if id == FlowId::OWN.lane { &self.own_lane } else { self.dispatcher.lane(id) }
    }

    #[inline(always)]
    pub(super) fn lane_mut(&mut self, id: LaneId) -> &mut Lane {
        if id == FlowId::OWN.lane {
            return &mut self.own_lane;
        }
        self.dispatcher.lane_mut(id).expect("a lane outlasts its tasks and links")
    }

    #[inline(always)]
    fn parts(&mut self, id: FlowId) -> Option<(&mut Lane, &mut Flow)> {
        if id.is_own() {
            return Some((&mut self.own_lane, &mut self.own));
        }
        self.dispatcher.flow_mut(id).map(|(lane, flow)| (&mut **lane, &mut **flow))
    }

    /// With the pool's own, which comes first.
    pub fn ids(&self) -> impl Iterator<Item = LaneId> {
        self.dispatcher.lane_ids()
    }

    #[inline]
    pub fn count_lanes(&self) -> usize {
        self.dispatcher.lane_count()
    }

    pub fn flows_of(&self, lane: LaneId) -> Vec<FlowId> {
        self.dispatcher.flow_ids(lane).collect()
    }

    pub fn flows(&self) -> impl Iterator<Item = FlowId> {
        self.ids().flat_map(|lane| self.dispatcher.flow_ids(lane))
    }

    pub fn identity(&self, lane: LaneId) -> &Identity {
        self.lane(lane).identity()
    }

    pub fn config(&self, lane: LaneId) -> &LaneConfig {
        self.lane(lane).config()
    }

    #[inline(always)]
    pub fn room(&self, lane: LaneId) -> Room {
        self.lane(lane).room()
    }

    #[inline]
    pub fn rules(&self, lane: LaneId) -> Rules {
        self.dispatcher.rules(lane)
    }

    /// The threads that all lanes reserve.
    pub fn reserved(&self) -> usize {
        self.dispatcher.reserved()
    }

    /// `free` is how many of its ready tasks have a worker to go to.
    pub fn stats(&self, id: LaneId, free: usize) -> LaneStats {
        let lane = self.lane(id);
        let Contents { queued, waiting, .. } = lane.contents();
        LaneStats {
            active: lane.active,
            queued: queued.saturating_sub(free),
            waiting,
            keys: lane.key_count(),
            busy_time: self.dispatcher.busy_time(id),
            ..lane.counters.of_lane()
        }
    }

    #[inline(always)]
    pub fn count(&mut self, lane: LaneId, count: Count) {
        if lane != FlowId::OWN.lane {
            self.lane_mut(lane).counters.add(count);
        }
    }

    /// Counts the tasks that have ended at the lent head, each of which passed its slot to the next.
    pub fn count_endings(&mut self, lane: LaneId, endings: [u64; 2]) {
        if self.is_shared && endings != [0; 2] {
            self.dispatcher.note_renewals(lane);
            self.lane_mut(lane).counters.add_endings(endings);
        }
    }

    // Making, changing and removing lanes

    pub fn add(&mut self, name: &str, kind: LaneKind, config: LaneConfig, pool: &Config) -> LaneId {
        self.made += 1;
        let identity = Identity { name: name.into(), kind, number: self.made };
        let rules = Rules::of(&config);
        let id = self.dispatcher.add_lane(rules, Box::new(Lane::new(identity, config, pool)));
        if kind == LaneKind::Plain {
            self.dispatcher.add_flow(id, Box::default());
        }
        self.is_shared = true;
        self.file(FlowId::OWN);
        id
    }

    pub fn configure(
        &mut self,
        id: LaneId,
        config: LaneConfig,
        pool: &Config,
        effects: &mut Effects,
    ) {
        let rules = Rules { is_paused: self.rules(id).is_paused, ..Rules::of(&config) };
        self.dispatcher.set_rules(id, rules);
        self.lane_mut(id).configure(config, pool);
        signal(&mut self.lane_mut(id).vacancy, effects);
        for flow in self.flows_of(id) {
            self.flow_mut(flow).into_iter().for_each(|flow| signal(&mut flow.vacancy, effects));
            self.file(flow);
        }
    }

    /// Passes a change of the pool's settings on.
    pub fn inherit(&mut self, pool: &Config, effects: &mut Effects) {
        for id in self.ids().collect::<Vec<_>>() {
            self.configure(id, self.config(id).clone(), pool, effects);
        }
    }

    pub fn pause(&mut self, id: LaneId) {
        self.dispatcher.set_rules(id, Rules { is_paused: !self.is_closed, ..self.rules(id) });
    }

    pub fn resume(&mut self, id: LaneId, effects: &mut Effects) {
        self.dispatcher.set_rules(id, Rules { is_paused: false, ..self.rules(id) });
        signal(&mut self.lane_mut(id).vacancy, effects);
    }

    pub fn resume_all(&mut self, effects: &mut Effects) {
        self.ids().collect::<Vec<_>>().into_iter().for_each(|id| self.resume(id, effects));
    }

    /// The pool is shut down: permits no longer count, and no lane can be paused.
    pub fn close(&mut self) {
        self.is_closed = true;
        self.flows().collect::<Vec<_>>().into_iter().for_each(|flow| self.file(flow));
    }

    /// Nothing can submit to the lane any more, so it goes with its last task.
    pub fn release(&mut self, lane: LaneId) {
        self.lane_mut(lane).is_released = true;
        self.emptied.push(FlowId { lane, key: 0 });
    }

    /// A submission's flow, unless it names a key that is not in use.
    #[inline(always)]
    pub fn find_flow(&self, route: Option<&Route>) -> Option<FlowId> {
        let Some(Route { lane, key }) = route else { return Some(FlowId::OWN) };
        let key = key.as_ref().map_or(Some(0), |key| self.lane(lane.id).find_key(key))?;
        Some(FlowId { lane: lane.id, key })
    }

    /// Finds or makes a submission's flow. If it is left unused, it lasts only until the next `tidy`.
    #[inline]
    pub fn flow_for(&mut self, route: Option<&Route>) -> FlowId {
        match (self.find_flow(route), route) {
            (None, Some(Route { lane, key: Some(key) })) => self.add_key(lane.id, key),
            (found, _) => found.expect("only a key can be missing"),
        }
    }

    fn add_key(&mut self, lane: LaneId, key: &Key) -> FlowId {
        let mut flow = self.spare_flows.pop().unwrap_or_default();
        flow.key = Some(key.clone());
        let id = self.dispatcher.add_flow(lane, flow);
        self.lane_mut(lane).add_key(key.clone(), id.key);
        self.emptied.push(id);
        id
    }

    #[inline(always)]
    pub fn needs_tidying(&self) -> bool {
        !(self.emptied.is_empty() && self.awaited.is_empty())
    }

    /// Tells those who wait for lanes that are at rest.
    pub fn announce_any_rest(&mut self, effects: &mut Effects) {
        let mut awaited = mem::take(&mut self.awaited);
        awaited.retain(|&id| {
            let (is_paused, lane) = (self.rules(id).is_paused, self.lane_mut(id));
            let Contents { queued, waiting, permits } = lane.contents();
            let waits_for_worker = queued > 0 || (waiting > 0 && permits == 0);
            if lane.taken == 0 && (is_paused || !waits_for_worker) {
                signal(&mut lane.at_rest, effects);
            }
            lane.at_rest.is_some()
        });
        self.awaited = awaited;
    }

    /// Removes the flows and lanes that have no use.
    /// Stops at a lane that is empty but still has times on watch, and returns it.
    pub fn tidy(&mut self, spares: &mut Spares) -> Option<LaneId> {
        while let Some(id) = self.emptied.pop() {
            self.remove_if_unused(id, spares);
            let Some(lane) = self.dispatcher.lane_mut(id.lane) else { continue };
            let is_empty = lane.contents().queued + lane.contents().waiting == 0;
            let has_times = lane.ages.first() != Time::NEVER;
            if lane.is_released && self.dispatcher.flow_count(id.lane) == 0 {
                self.remove(id.lane);
            } else if is_empty && has_times {
                return Some(id.lane);
            }
        }
        self.emptied.shrink_to(16);
        None
    }

    fn remove_if_unused(&mut self, id: FlowId, spares: &mut Spares) {
        let Some((lane, flow)) = self.dispatcher.flow_mut(id) else { return };
        if !flow.is_unused() || (flow.key.is_none() && !lane.is_released) {
            return;
        }
        flow.key.take().inspect(|key| lane.remove_key(key));
        let mut flow = self.dispatcher.remove_flow(id);
        flow.queue.reset(spares);
        if self.spare_flows.len() < MOST_SPARE_FLOWS {
            self.spare_flows.push(flow);
        }
    }

    fn remove(&mut self, id: LaneId) {
        // Whoever waited has given up, or would still hold a link.
        self.awaited.retain(|&other| other != id);
        self.dispatcher.remove_lane(id);
        self.is_shared = self.dispatcher.lane_count() > 1;
    }

    #[inline]
    pub fn needs_trimming(&self) -> bool {
        !self.spare_flows.is_empty()
    }

    pub fn trim(&mut self) {
        self.spare_flows = Vec::new();
        self.dispatcher.trim();
    }

    // Keeping the records

    /// Brings every record up to date with what a flow holds.
    #[inline(always)]
    pub(super) fn file(&mut self, id: FlowId) {
        if self.is_shared {
            self.file_shared(id);
        }
    }

    fn file_shared(&mut self, id: FlowId) {
        let is_closed = self.is_closed;
        let (lane, flow) = self.parts(id).expect("a flow in use");
        let old = flow.filed.contents;
        lane.file(id.key, flow, if is_closed { 0 } else { flow.permits });
        let (new, is_unused) = (flow.filed.contents, flow.is_unused());
        let (admits, overflows) = (lane.next_to_admit().is_some(), lane.is_overflowing());
        // With no queue to wait in, the first waiter competes for a worker as a task does.
        let is_first = new.queued == 0 && new.waiting > 0;
        self.dispatcher.set_demand(id, new.queued + usize::from(is_first && new.permits == 0));
        keep_member(&mut self.hopeful, id, is_first && new.permits > 0);
        keep_member(&mut self.admitting, id.lane, admits);
        keep_member(&mut self.overflowing, id.lane, overflows);
        if !id.is_own() {
            self.others.replace(old, new);
            self.emptied.extend(is_unused.then_some(id));
        }
    }

    /// Keeps a flow for a task that is not in it.
    #[inline]
    pub fn pin(&mut self, id: FlowId) {
        if !id.is_own() {
            self.flow_mut(id).expect("a flow in use").away += 1;
        }
    }

    #[inline]
    pub fn unpin(&mut self, id: FlowId) {
        if !id.is_own() {
            self.flow_mut(id).expect("it is pinned").away -= 1;
            self.emptied.push(id);
        }
    }

    // Room

    /// Whether the queue itself has a place for one more task, and nobody waits for it.
    #[inline(always)]
    pub fn has_place(&self, id: FlowId) -> bool {
        self.lane(id.lane).has_place(self.flow(id))
    }

    /// Files and counts one more task for a flow, if that only lengthens its queue and `allows` agrees.
    /// Returns whether it did, and the task must then be pushed. The flow's head may be lent.
    #[inline(always)]
    pub(super) fn lengthen(
        &mut self,
        id: FlowId,
        priority: i32,
        allows: impl FnOnce(&Lane, Slots) -> bool,
    ) -> bool {
        let Self { own, own_lane, dispatcher, others, .. } = self;
        dispatcher.lengthen(id, |lane, flow, slots| {
            let (lane, flow) =
                if id.is_own() { (own_lane, own) } else { (&mut **lane, &mut **flow) };
            let queue = &flow.queue;
            let overtakes = queue.would_overtake(priority) || queue.would_overtake_loan(priority);
            let is_added = !overtakes && allows(lane, slots) && lane.lengthen(flow);
            if is_added && !id.is_own() {
                lane.counters.add(Count::Accepted);
                others.queued += 1;
            }
            is_added
        })
    }

    pub fn load(&self, id: FlowId, vacant: usize, claims: Claims) -> LaneLoad {
        let (lane, dispatcher) = (self.lane(id.lane), &self.dispatcher);
        let level = |capacity, contents: Contents, ready| Level {
            capacity,
            used: contents.queued + if claims == Claims::Respected { contents.permits } else { 0 },
            ready,
        };
        let (room, flow) = (lane.room(), self.flow(id).filed.contents);
        LaneLoad {
            lane: level(room.capacity, lane.contents(), dispatcher.ready_in_lane(id.lane, vacant)),
            key: level(room.key_capacity, flow, dispatcher.ready_in_flow(id, vacant)),
            openings: dispatcher.openings(id, vacant),
            is_reserved: dispatcher.openings_in_reserve(id.lane) > 0,
        }
    }

    /// A flow whose first waiter has a place in the queue. It then goes behind its lane's other flows.
    pub fn next_to_admit(&mut self) -> Option<FlowId> {
        let lane = *self.admitting.first()?;
        let id = FlowId { lane, key: self.lane(lane).next_to_admit()? };
        self.parts(id).into_iter().for_each(|(lane, flow)| lane.end_turn(flow));
        Some(id)
    }

    pub fn hopeful(&self) -> impl Iterator<Item = FlowId> {
        self.hopeful.iter().copied()
    }

    /// The flow from which `DiscardOldest` evicts, for a newcomer to `id`.
    pub fn fullest_for(&mut self, id: FlowId) -> FlowId {
        let (lane, flow) = (self.lane(id.lane), self.flow(id).contents());
        if lane.key_count() == 0 || flow.queued + flow.permits >= lane.room().key_capacity {
            return id;
        }
        if !lane.knows_lengths() {
            let lengths =
                self.dispatcher.flow_ids(id.lane).map(|id| (self.flow(id).queue.len(), id.key));
            let lengths = lengths.filter(|(length, _)| *length > 0).collect();
            self.lane_mut(id.lane).learn_lengths(lengths);
        }
        let longest = self.lane(id.lane).longest_flow().map(|key| FlowId { key, ..id });
        longest.filter(|&other| self.flow(other).queue.len() > flow.queued).unwrap_or(id)
    }

    // Starting and ending tasks

    #[inline]
    pub fn ready(&self, vacant: usize) -> usize {
        self.dispatcher.ready(vacant)
    }

    pub fn ready_in(&self, lane: LaneId, vacant: usize) -> usize {
        self.dispatcher.ready_in_lane(lane, vacant)
    }

    /// Tasks that will start without anybody resuming a lane.
    pub fn pending(&self) -> usize {
        self.dispatcher.pending()
    }

    /// Whether some ready task may start a thread, whatever the growth mode.
    pub fn insists(&self, vacant: usize) -> bool {
        self.dispatcher.has_urgent()
            || self.overflowing.iter().any(|&lane| self.ready_in(lane, vacant) > 0)
    }

    #[inline]
    pub fn next(&mut self, vacant: usize) -> Option<(FlowId, Start)> {
        self.dispatcher.next(vacant)
    }

    pub fn next_in(&mut self, lane: LaneId) -> Option<FlowId> {
        self.dispatcher.next_in(lane)
    }

    /// As [`Dispatcher::renewal`], unless somebody waits to hear of a free slot or of room.
    pub fn renewal(&mut self, id: FlowId, vacant: usize) -> Renewal {
        let (lane, flow) = (self.lane(id.lane), self.flow(id));
        let is_awaited = lane.vacancy.is_some() || flow.vacancy.is_some() || lane.is_overflowing();
        if is_awaited { Renewal::Refused } else { self.dispatcher.renewal(id, vacant) }
    }

    pub fn leave_to_run(&self, id: FlowId, holding: Holding) -> Leave {
        self.dispatcher.leave_to_run(id, holding)
    }

    /// What is set when the lane's limit or pause may have stopped holding tasks back.
    pub fn lane_vacancy(&mut self, lane: LaneId) -> Arc<Event> {
        self.lane_mut(lane).vacancy.get_or_insert_default().clone()
    }

    pub fn key_vacancy(&mut self, id: FlowId) -> Arc<Event> {
        self.flow_mut(id).expect("a flow in use").vacancy.get_or_insert_default().clone()
    }

    /// Takes a slot. The flow must then be filed.
    #[inline]
    pub(super) fn start(&mut self, id: FlowId, start: Start) -> Slot {
        let (lane, flow) = self.parts(id).expect("a flow in use");
        (lane.taken, flow.away) = (lane.taken + 1, flow.away + 1);
        self.dispatcher.start(id, start)
    }

    /// Takes a slot for a task that is not in the queue.
    pub fn start_in_place(&mut self, id: FlowId, holding: Holding) -> Slot {
        let slot = self.start(id, Start::InPlace(holding));
        self.file_shared(id);
        slot
    }

    #[inline]
    pub fn finish(&mut self, slot: Slot, effects: &mut Effects) {
        let id = slot.flow;
        self.dispatcher.finish(slot);
        let (lane, flow) = self.parts(id).expect("a slot keeps its flow");
        (lane.taken, flow.away) = (lane.taken - 1, flow.away - 1);
        signal(&mut lane.vacancy, effects);
        signal(&mut flow.vacancy, effects);
        self.file_shared(id);
    }

    #[inline]
    pub fn begin_task(&mut self, lane: LaneId) {
        self.lane_mut(lane).active += 1;
    }

    #[inline]
    pub fn end_task(&mut self, lane: LaneId, count: Count) {
        let lane = self.lane_mut(lane);
        lane.active -= 1;
        lane.counters.add(count);
    }

    /// The interrupt of the lane's tasks that start now.
    #[inline]
    pub fn interrupt(&self, lane: LaneId) -> &Arc<Event> {
        &self.lane(lane).interrupt
    }

    pub fn interrupt_running(&mut self, lane: LaneId, effects: &mut Effects) {
        effects.set(&mem::take(&mut self.lane_mut(lane).interrupt));
    }

    pub fn watch_for_rest(&mut self, id: LaneId) -> Arc<Event> {
        if self.lane(id).at_rest.is_none() {
            self.awaited.push(id);
        }
        self.lane_mut(id).at_rest.get_or_insert_default().clone()
    }

    /// Whether there are at most so many flows. Unlike a walk, this skips no gaps in the tables.
    #[cfg(debug_assertions)]
    pub fn has_few_flows(&self, most: usize) -> bool {
        self.count_lanes() <= most
            && self.ids().map(|lane| self.dispatcher.flow_count(lane)).sum::<usize>() <= most
    }

    /// Whether the records match what the flows hold.
    #[cfg(debug_assertions)]
    pub fn is_in_order(&self, id: FlowId) -> bool {
        let (flow, filed) = (self.flow(id).contents(), self.flow(id).filed.contents);
        (flow.queued, flow.waiting) == (filed.queued, filed.waiting) && self.admitting.is_empty()
    }
}

/// Whether a task must leave room for the permits that others hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claims {
    Respected,
    /// It has a permit itself.
    Ignored,
}
