//! One lane: its limits, its flows, and what they add up to.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashTable;

use super::flow::{Flow, FlowLimits, Keeps};
use super::overdue::Spot;
use super::rotation::Rotation;
use super::tally::{FlowStrain, LaneStrain, Load};
use crate::event::Event;
use crate::policy::shares::{Demand, Member, Shares};
use crate::policy::shedding::Shedder;
use crate::queue::Watchlist;
use crate::settings::{Config, LaneConfig, LaneKind, Overflow};
use crate::state::stats::{Counters, LaneStats};
use crate::task::route::Key;
use crate::time::clock::Time;

/// A lane's settings, with the pool's filled in. `usize::MAX` is no limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub capacity: usize,
    pub max_active: usize,
    pub reserved: usize,
    pub overflow: Overflow,
    pub shed_delay: Option<Duration>,
    pub is_paused: bool,
    pub(super) per_key: FlowLimits,
}

impl Rules {
    fn of(lane: &LaneConfig, pool: &Config) -> Self {
        let capacity = lane.queue_capacity.or(pool.queue_capacity).unwrap_or(usize::MAX);
        Self {
            capacity,
            max_active: lane.max_active.unwrap_or(usize::MAX),
            reserved: lane.reserved_threads,
            overflow: lane.overflow.unwrap_or(pool.overflow),
            shed_delay: lane.shed_delay.or(pool.shed_delay),
            is_paused: false,
            per_key: FlowLimits {
                capacity: lane.queue_capacity_per_key.unwrap_or(usize::MAX).min(capacity),
                max_active: lane.max_active_per_key.unwrap_or(usize::MAX),
                permits_keep: Keeps::PlaceOrThread,
            },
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

/// What a waiter lacks, from the easiest to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lack {
    /// There is a place in the queue for it, or a reserved thread.
    Nothing,
    /// A thread that no other claim counts on.
    Thread,
}

const FOR_PLACE: usize = 0;
const FOR_THREAD: usize = 1;

/// What every task changes comes first.
#[repr(C)]
pub(crate) struct Lane {
    pub(super) sum: Load,
    /// What the pool has on record.
    pub(super) load: Load,
    /// Its running tasks, but for those that borrow another's slot.
    pub(super) slots: usize,
    /// Those that have a worker to themselves.
    pub(super) threads: usize,
    /// Its tasks that have left the queue and not ended, whoever runs them.
    pub(super) taken: usize,
    /// Those that are the pool's.
    pub(super) active: usize,
    /// The nanoseconds for which its slots have been held, up to a time.
    busy: (u128, Time),
    pub(super) counters: Counters,
    pub(super) flows: Shares<Flow>,
    keys: HashTable<u32>,
    pub(super) ages: Watchlist<Spot>,
    pub(super) rules: Rules,
    identity: Identity,
    /// How many flows are strained.
    strained_flows: usize,
    pub(super) strain_sum: FlowStrain,
    /// What the pool has on record, unless that is nothing.
    pub(super) strained: Option<(LaneStrain, Option<(Lack, u64)>)>,
    /// What workers wait on to run one of its tasks in place.
    pub(super) vacancy: Option<Arc<Event>>,
    pub(super) at_rest: Option<Arc<Event>>,
    /// Whether nothing can submit to it any more.
    pub(super) is_released: bool,
    pub(super) shedder: Shedder,
    rotations: [Rotation; 2],
    /// The flows by their queues' lengths, once `DiscardOldest` has asked.
    lengths: Option<BTreeSet<(usize, u32)>>,
    config: LaneConfig,
}

impl Lane {
    pub(super) fn new(identity: Identity, config: LaneConfig, pool: &Config) -> Self {
        let mut flows = Shares::default();
        if identity.kind == LaneKind::Plain {
            flows.insert(1, Member::new(Flow::default()));
        }
        Self {
            sum: Load::default(),
            load: Load::default(),
            slots: 0,
            threads: 0,
            taken: 0,
            active: 0,
            busy: (0, Time::ZERO),
            counters: Counters::default(),
            flows,
            keys: HashTable::new(),
            ages: Watchlist::default(),
            rules: Rules::of(&config, pool),
            identity,
            strained_flows: 0,
            strain_sum: FlowStrain::default(),
            strained: None,
            vacancy: None,
            at_rest: None,
            is_released: false,
            shedder: Shedder::default(),
            rotations: Default::default(),
            lengths: None,
            config,
        }
    }

    // Its settings

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn config(&self) -> &LaneConfig {
        &self.config
    }

    #[inline]
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    #[inline]
    pub(super) fn is_keyed(&self) -> bool {
        self.identity.kind == LaneKind::Keyed
    }

    /// Each of its flows must then be filed again.
    pub(super) fn configure(&mut self, config: LaneConfig, pool: &Config) {
        let before = std::mem::replace(&mut self.rules, Rules::of(&config, pool));
        self.rules.is_paused = before.is_paused;
        self.rules.per_key.permits_keep = before.per_key.permits_keep;
        (self.config, self.lengths) = (config, None);
        if self.rules.shed_delay.is_none() {
            self.shedder = Shedder::default();
        }
    }

    // Its keys

    #[inline]
    pub(super) fn find_key(&self, key: &Key) -> Option<u32> {
        self.keys.find(key.hash, |&id| self.flows[id].key.as_ref() == Some(key)).copied()
    }

    pub(super) fn add_key(&mut self, key: Key, mut flow: Box<Member<Flow>>) -> u32 {
        let hash = key.hash;
        flow.value.key = Some(key);
        let id = self.flows.insert(1, flow);
        self.keys.insert_unique(hash, id, hash_in(&self.flows));
        id
    }

    /// The flow must be unused.
    pub(super) fn remove_flow(&mut self, id: u32) -> Box<Member<Flow>> {
        let flow = self.flows.remove(id);
        let entry =
            flow.value.key.as_ref().map(|key| self.keys.find_entry(key.hash, |&it| it == id));
        if let Some(Ok(entry)) = entry {
            entry.remove();
        }
        if self.keys.capacity() > 8 * self.keys.len().max(8) {
            self.keys.shrink_to(2 * self.keys.len(), hash_in(&self.flows));
        }
        flow
    }

    // Its records

    /// Brings the records of one flow up to date with what it holds.
    #[inline(always)]
    pub(super) fn file(&mut self, key: u32, now: Time) {
        let (limits, flow) = (self.rules.per_key, &mut self.flows[key]);
        let (old, new) = (flow.load, flow.count_load(limits));
        flow.load = new;
        self.sum.replace(old, new);
        let is_strained = flow.strained.is_some() || flow.is_strained(limits);
        let knocking = if is_strained { self.file_strain(key) } else { 0 };
        if self.is_keyed() {
            self.flows.set_demand(key, Demand::of(new.queued, new.ready + knocking), now);
            if let Some(lengths) = &mut self.lengths {
                move_in(lengths, key, old.queued, new.queued);
            }
        }
    }

    /// Gives the flow's `knocking`.
    #[inline(never)]
    fn file_strain(&mut self, key: u32) -> usize {
        let (limits, flow) = (self.rules.per_key, &mut self.flows[key]);
        self.strained_flows -= usize::from(flow.strained.is_some());
        let (mut strained, new) = (flow.strained.unwrap_or_default(), flow.count_strain(limits));
        self.strain_sum.replace(std::mem::replace(&mut strained.tally, new), new);
        let mut waits = [false; 2];
        waits[FOR_PLACE] = new.waiting > 0 && flow.used() < limits.capacity;
        // A task knocks instead. A permit that shares its key's slots would add no task that can start.
        waits[FOR_THREAD] = flow.waiter_for_thread(limits).is_some_and(|it| it.task().is_none())
            && (flow.permits < flow.free_slots(limits) || !waits[FOR_PLACE]);
        for ((rotation, turn), waits) in
            self.rotations.iter_mut().zip(&mut strained.turns).zip(waits)
        {
            if waits { rotation.join(key, turn) } else { rotation.leave(turn) }
        }
        flow.strained = flow.is_strained(limits).then_some(strained);
        self.strained_flows += usize::from(flow.strained.is_some());
        new.knocking
    }

    /// Sends a flow to the back of its rotations, when it is next filed.
    pub(super) fn end_turn(&mut self, key: u32) {
        let turns = self.flows[key].strained.iter_mut().flat_map(|it| &mut it.turns);
        self.rotations.iter_mut().zip(turns).for_each(|(rotation, turn)| rotation.leave(turn));
    }

    #[inline]
    pub(super) fn free_slots(&self) -> usize {
        if self.rules.is_paused { 0 } else { self.rules.max_active.saturating_sub(self.slots) }
    }

    /// The units of room that it holds.
    #[inline]
    pub(super) fn used(&self) -> usize {
        self.sum.queued + self.strain_sum.permits
    }

    /// How many of those could start at once, if each had a thread.
    pub(super) fn startable(&self) -> usize {
        (self.sum.ready + self.strain_sum.ready_permits).min(self.free_slots())
    }

    /// The threads that it counts on, for what it holds beyond its capacity or its keys'.
    pub(super) fn claims(&self) -> usize {
        let claiming = self.sum.queued + self.rules.per_key.claiming(self.strain_sum.permits);
        let excess = claiming.saturating_sub(self.rules.capacity);
        excess.max(self.strain_sum.claims).min(self.startable())
    }

    #[inline(always)]
    pub(super) fn count_load(&self) -> Load {
        Load { queued: self.sum.queued, ready: self.sum.ready.min(self.free_slots()) }
    }

    fn unused_reserve(&self) -> usize {
        self.rules.reserved.saturating_sub(self.threads)
    }

    #[inline]
    pub(super) fn is_strained(&self) -> bool {
        self.strained_flows + self.rules.reserved > 0
            || self.sum.queued > self.rules.capacity
            || self.rules.is_paused
    }

    #[inline]
    pub(super) fn strain(&self) -> LaneStrain {
        self.strained.as_ref().map_or_else(LaneStrain::default, |(strain, _)| *strain)
    }

    /// Its `load` must be up to date.
    pub(super) fn count_strain(&self) -> LaneStrain {
        let (sum, load, claims) = (self.strain_sum, self.load, self.claims());
        let unused_reserve = self.unused_reserve();
        let knocking = sum.knocking.min(self.free_slots() - claims);
        let excess = sum.excess.max(load.queued.saturating_sub(self.rules.capacity));
        LaneStrain {
            unused_reserve,
            ready_in_reserve: load.ready.min(unused_reserve),
            paused: if self.rules.is_paused { load.queued } else { 0 },
            waiting: sum.waiting,
            due: if self.rules.is_paused { 0 } else { sum.due },
            permits: sum.permits,
            claims: claims.saturating_sub(unused_reserve),
            knocking,
            knocking_in_reserve: knocking.min(unused_reserve.saturating_sub(claims)),
            pressing: load.ready.min(sum.waiting + excess),
        }
    }

    /// The flow whose first waiter is the nearest to having room, unless that takes a worker's turn.
    pub(super) fn next_to_admit(&self) -> Option<(Lack, u32)> {
        let [for_place, for_thread] = self.rotations.each_ref().map(Rotation::first);
        let (used, claims) = (self.used(), self.claims());
        if let Some(key) = for_place.filter(|_| used < self.rules.capacity) {
            return Some((Lack::Nothing, key));
        }
        // Where only permits could start, a thread for one of them leaves its place to another.
        let frees_place = || self.load.ready == 0 && used - self.rules.capacity < self.startable();
        let key = for_thread.or(for_place.filter(|_| frees_place()))?;
        let lack = if claims < self.unused_reserve() { Lack::Nothing } else { Lack::Thread };
        (claims < self.free_slots()).then_some((lack, key))
    }

    /// The flow with the most queued.
    pub(super) fn longest_flow(&mut self) -> Option<u32> {
        let lengths = self.flows.iter().map(|(key, flow)| (flow.queue.len(), key));
        let learn = || lengths.filter(|(length, _)| *length > 0).collect();
        self.lengths.get_or_insert_with(learn).last().map(|(_, key)| *key)
    }

    pub(super) fn is_at_rest(&self) -> bool {
        let LaneStrain { due, knocking, permits, paused, .. } = self.strain();
        self.taken + self.load.queued - paused + due == 0 && (knocking == 0 || permits > 0)
    }

    /// To be called before its `slots` change.
    #[inline]
    pub(super) fn note_busy_time(&mut self, now: Time) {
        if now != self.busy.1 {
            self.busy = (self.busy_by(now), now);
        }
    }

    #[inline]
    fn busy_by(&self, now: Time) -> u128 {
        self.busy.0 + u128::from(now.nanos_since(self.busy.1)) * self.slots as u128
    }

    /// Its `queued` counts the tasks that free workers are about to take.
    pub(super) fn stats(&self, now: Time) -> LaneStats {
        LaneStats {
            active: self.active,
            queued: self.sum.queued,
            waiting: self.strain_sum.waiting,
            keys: self.keys.len(),
            busy_time: Duration::from_nanos(self.busy_by(now).try_into().unwrap_or(u64::MAX)),
            ..self.counters.of_lane()
        }
    }
}

fn hash_in(flows: &Shares<Flow>) -> impl Fn(&u32) -> u64 {
    |&id| flows[id].key.as_ref().map_or(0, |key| key.hash)
}

#[cold]
fn move_in(lengths: &mut BTreeSet<(usize, u32)>, key: u32, from: usize, to: usize) {
    lengths.remove(&(from, key));
    lengths.extend((to > 0).then_some((to, key)));
}
