//! One lane: its settings, its keys, and what its flows add up to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::BuildHasherDefault;
use std::sync::Arc;
use std::time::Duration;

use super::flow::{Contents, Filed, Flow};
use super::stats::Counters;
use super::waiters::Turn;
use crate::base::clock::Time;
use crate::base::config::{Config, Overflow};
use crate::base::event::Event;
use crate::base::flow::FlowId;
use crate::base::lane_config::{LaneConfig, LaneKind};
use crate::policy::shedding::Shedder;
use crate::queue::{Position, Watchlist};
use crate::task::route::{Key, KnownHash};

/// Where to look when a time on a watchlist comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spot {
    Queue(FlowId, Position),
    Waiter(FlowId, Turn),
}

/// A lane's settings for room, with the pool's filled in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub capacity: usize,
    pub key_capacity: usize,
    pub overflow: Overflow,
    pub shed_delay: Option<Duration>,
}

impl Room {
    fn of(lane: &LaneConfig, pool: &Config) -> Self {
        Self {
            capacity: lane.queue_capacity.or(pool.queue_capacity).unwrap_or(usize::MAX),
            key_capacity: lane.queue_capacity_per_key.unwrap_or(usize::MAX),
            overflow: lane.overflow.unwrap_or(pool.overflow),
            shed_delay: lane.shed_delay.or(pool.shed_delay),
        }
    }
}

/// What does not change about a lane.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub name: Arc<str>,
    pub kind: LaneKind,
    /// Unlike its id, this is never reused.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code, reason = "only metrics read it"))]
    pub number: u64,
}

pub(super) struct Lane {
    pub ages: Watchlist<Spot>,
    pub shedder: Shedder,
    pub counters: Counters,
    /// Its tasks that workers are inside.
    pub active: usize,
    /// Its tasks that have left the queue and not ended, whoever runs them.
    pub taken: usize,
    /// Raised by `cancel_all`, and then replaced.
    pub interrupt: Arc<Event>,
    /// What workers wait on to run one of its tasks in place.
    pub vacancy: Option<Arc<Event>>,
    pub at_rest: Option<Arc<Event>>,
    /// Whether nothing can submit to it any more.
    pub is_released: bool,
    identity: Identity,
    config: LaneConfig,
    room: Room,
    contents: Contents,
    keys: HashMap<Key, u32, BuildHasherDefault<KnownHash>>,
    /// The flows whose waiters lack only the lane's room. They take turns at it.
    rotation: BTreeMap<u64, u32>,
    turns: u64,
    overfull_flows: usize,
    /// The flows by their queues' lengths, once `DiscardOldest` has asked.
    lengths: Option<BTreeSet<(usize, u32)>>,
}

impl Lane {
    pub fn new(identity: Identity, config: LaneConfig, pool: &Config) -> Self {
        Self {
            ages: Watchlist::default(),
            shedder: Shedder::default(),
            counters: Counters::default(),
            active: 0,
            taken: 0,
            interrupt: Arc::default(),
            vacancy: None,
            at_rest: None,
            is_released: false,
            identity,
            room: Room::of(&config, pool),
            config,
            contents: Contents::default(),
            keys: HashMap::default(),
            rotation: BTreeMap::new(),
            turns: 0,
            overfull_flows: 0,
            lengths: None,
        }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn config(&self) -> &LaneConfig {
        &self.config
    }

    #[inline(always)]
    pub fn room(&self) -> Room {
        self.room
    }

    #[inline(always)]
    pub fn contents(&self) -> Contents {
        self.contents
    }

    /// Each of its flows must then be filed again.
    pub fn configure(&mut self, config: LaneConfig, pool: &Config) {
        (self.room, self.config, self.lengths) = (Room::of(&config, pool), config, None);
        if self.room.shed_delay.is_none() {
            self.shedder = Shedder::default();
        }
    }

    #[inline]
    pub fn find_key(&self, key: &Key) -> Option<u32> {
        self.keys.get(key).copied()
    }

    pub fn add_key(&mut self, key: Key, number: u32) {
        self.keys.insert(key, number);
    }

    pub fn remove_key(&mut self, key: &Key) {
        self.keys.remove(key);
        if self.keys.capacity() > 8 * self.keys.len().max(8) {
            self.keys.shrink_to(2 * self.keys.len());
        }
    }

    pub fn key_count(&self) -> usize {
        self.keys.len()
    }

    /// Brings the records of one flow up to date. `permits` is how many of its permits count.
    #[inline]
    pub fn file(&mut self, key: u32, flow: &mut Flow, permits: usize) {
        let (old, contents) = (flow.filed, Contents { permits, ..flow.contents() });
        self.contents.replace(old.contents, contents);
        let is_overfull = contents.queued > self.room.key_capacity;
        self.overfull_flows =
            self.overfull_flows + usize::from(is_overfull) - usize::from(old.is_overfull);
        let rotates = contents.waiting > 0 && contents.queued + permits < self.room.key_capacity;
        let turn = match old.turn {
            None if rotates => Some(self.join_rotation(key)),
            Some(turn) if !rotates => self.rotation.remove(&turn).and(None),
            turn => turn,
        };
        if let Some(lengths) = &mut self.lengths {
            lengths.remove(&(old.contents.queued, key));
            lengths.extend((contents.queued > 0).then_some((contents.queued, key)));
        }
        flow.filed = Filed { contents, turn, is_overfull };
    }

    /// Whether the queue itself has a place for one more of a flow's tasks, and nobody waits for it.
    #[inline(always)]
    pub fn has_place(&self, flow: &Flow) -> bool {
        let (all, flow) = (self.contents, flow.filed.contents);
        flow.waiting == 0
            && all.queued + all.permits < self.room.capacity
            && flow.queued + flow.permits < self.room.key_capacity
    }

    /// Files one more task for a flow, if it has a place and only the counts change. Returns whether it did.
    #[inline(always)]
    pub fn lengthen(&mut self, flow: &mut Flow) -> bool {
        let is_simple = self.has_place(flow) && !self.is_overflowing() && !self.knows_lengths();
        self.contents.queued += usize::from(is_simple);
        flow.filed.contents.queued += usize::from(is_simple);
        is_simple
    }

    /// A time no later than that at which one of its tasks will have outwaited `shed_delay`.
    #[inline(always)]
    pub fn next_lateness(&self) -> Time {
        match (self.ages.first(), self.room.shed_delay) {
            (Time::NEVER, _) | (_, None) => Time::NEVER,
            (oldest, Some(target)) => oldest + target,
        }
    }

    fn join_rotation(&mut self, key: u32) -> u64 {
        self.turns += 1;
        self.rotation.insert(self.turns, key);
        self.turns
    }

    /// The flow whose first waiter there is a place for.
    #[inline]
    pub fn next_to_admit(&self) -> Option<u32> {
        let has_place = self.contents.queued + self.contents.permits < self.room.capacity;
        self.rotation.first_key_value().filter(|_| has_place).map(|(_, key)| *key)
    }

    /// Sends a flow to the back of the rotation, when it is next filed.
    pub fn end_turn(&mut self, flow: &mut Flow) {
        flow.filed.turn.take().inspect(|turn| _ = self.rotation.remove(turn));
    }

    /// Whether it has more than its queue should hold, so that its ready tasks may start threads.
    #[inline]
    pub fn is_overflowing(&self) -> bool {
        self.contents.waiting + self.overfull_flows > 0 || self.contents.queued > self.room.capacity
    }

    #[inline(always)]
    pub fn knows_lengths(&self) -> bool {
        self.lengths.is_some()
    }

    pub fn learn_lengths(&mut self, lengths: BTreeSet<(usize, u32)>) {
        self.lengths = Some(lengths);
    }

    pub fn longest_flow(&self) -> Option<u32> {
        self.lengths.as_ref()?.last().map(|(_, key)| *key)
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::support::shrinkings;

    #[test]
    fn the_table_of_keys_shrinks_as_they_leave() {
        let identity = Identity { name: "".into(), kind: LaneKind::Keyed, number: 1 };
        let mut lane = Lane::new(identity, LaneConfig::default(), &Config::default());
        // Every other slot stays empty, so that on no processor does a removal leave a tombstone to take up room.
        let key = |number: u32| Key::new(2 * u64::from(number), number);
        (0..500).for_each(|number| lane.add_key(key(number), number));
        let sizes = (0..500).map(|number| {
            lane.remove_key(&key(number));
            (lane.key_count(), lane.keys.capacity())
        });
        let steps = shrinkings(sizes, |left| 8 * left.max(8));
        assert!(steps.iter().all(|(left, room)| (2 * left..4 * left).contains(room)), "{steps:?}");
    }
}
