//! One lane: its limits, its flows, and what they add up to.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::flow::{Flow, Volume};
use super::keys::Keys;
use super::overdue::Spot;
use super::rotation::Rotation;
use super::rules::{Keeps, Places, Rules};
use super::tally::{FlowStrain, LaneStrain, Load};
use crate::event::Event;
use crate::policy::ledger::Account;
use crate::policy::quiet::Asking;
use crate::policy::shares::{Demand, Member, Shares};
use crate::policy::shedding::Shedder;
use crate::queue::Watchlist;
use crate::settings::{Config, KeyConfig, LaneConfig, LaneKind};
use crate::state::stats::{Counters, LaneStats};
use crate::task::resources::AnyShelf;
use crate::task::route::Key;
use crate::time::clock::Time;

/// What does not change about a lane.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub name: Arc<str>,
    pub kind: LaneKind,
    /// Unlike its id, this is never reused.
    pub number: u64,
}

impl Identity {
    /// Whether it is the pool's own lane, which is the first to be numbered.
    pub fn is_own(&self) -> bool {
        self.number == 1
    }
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
const FOR_SPARE: usize = 2;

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
    pub(super) keys: Keys,
    /// When keys that are not quiet last held its threads.
    pub(super) crowded_until: Time,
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
    /// How many ways there are to submit to it.
    pub(super) links: usize,
    pub(super) shedder: Shedder,
    /// Its resources, until they are to be dropped.
    pub(super) shelf: Option<Arc<dyn AnyShelf>>,
    rotations: [Rotation; 3],
    /// The flows by their queues' lengths, once `DiscardOldest` has asked.
    lengths: Option<BTreeSet<(usize, u32)>>,
    config: LaneConfig,
}

impl Lane {
    pub(super) fn new(identity: Identity, config: LaneConfig, pool: &Config) -> Self {
        let mut flows = Shares::default();
        if identity.kind != LaneKind::Keyed {
            flows.insert(1, 0.0, Member::new(Flow::default()));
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
            keys: Keys::default(),
            crowded_until: Time::LONG_AGO,
            ages: Watchlist::default(),
            rules: Rules::of(&identity, &config, pool),
            identity,
            strained_flows: 0,
            strain_sum: FlowStrain::default(),
            strained: None,
            vacancy: None,
            at_rest: None,
            links: 0,
            shedder: Shedder::default(),
            shelf: None,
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

    #[inline]
    pub fn owns_resources(&self) -> bool {
        matches!(self.identity.kind, LaneKind::Owning(_))
    }

    /// Each of its flows must then be configured and filed again.
    pub(super) fn configure(&mut self, config: LaneConfig, pool: &Config, permits_keep: Keeps) {
        let Rules { is_paused, usable, .. } = self.rules;
        self.rules =
            Rules { is_paused, usable, permits_keep, ..Rules::of(&self.identity, &config, pool) };
        (self.config, self.lengths) = (config, None);
        if self.rules.shed_delay.is_none() {
            self.shedder = Shedder::default();
        }
    }

    pub(super) fn configure_flow(&mut self, id: u32, now: Time) {
        let config = self.flows[id]
            .key
            .as_ref()
            .map_or_else(KeyConfig::default, |key| self.keys.config(key));
        self.flows[id].limits = self.rules.for_flow(&self.config, &config);
        self.flows[id].volume = Volume::Unjudged;
        self.flows.set_weight(id, config.weight, now);
    }

    /// `threads` is the pool's max less all lanes' reserves.
    pub(super) fn set_usable(&mut self, threads: usize, now: Time) {
        self.rules.usable = threads.saturating_add(self.rules.reserved).min(self.rules.max_active);
        self.keys.leak.set_share(self.rules.usable, self.keys.len(), now);
    }

    // Its keys

    #[inline]
    pub(super) fn find_key(&self, hash: u64, is_it: impl Fn(&Key) -> bool) -> Option<u32> {
        self.keys.find(hash, |id| self.flows[id].key.as_ref().is_some_and(&is_it))
    }

    pub(super) fn add_key(&mut self, key: Key, mut member: Box<Member<Flow>>, now: Time) -> u32 {
        let (hash, config, flow) = (key.hash, self.keys.config(&key), &mut member.value);
        let Account { tag, mark } = self.keys.ledger.recall(hash);
        (flow.key, flow.mark, flow.excused_until) = (Some(key), mark, None);
        (flow.limits, flow.volume) = (self.rules.for_flow(&self.config, &config), Volume::Unjudged);
        let id = self.flows.insert(config.weight, tag, member);
        self.keys.insert(hash, id);
        self.keys.leak.set_share(self.rules.usable, self.keys.len(), now);
        id
    }

    /// The flow must be unused.
    pub(super) fn remove_flow(&mut self, id: u32, now: Time) -> Box<Member<Flow>> {
        let member = self.flows.remove(id);
        if let Some(Key { hash, .. }) = member.value.key {
            self.keys.remove(hash, id);
            self.keys.leak.set_share(self.rules.usable, self.keys.len(), now);
            let own = Account { tag: self.flows.floor(now), mark: self.keys.leak.leaked_by(now) };
            self.keys.ledger.remember(
                hash,
                Account { tag: member.tag(), mark: member.value.mark },
                own,
            );
        }
        member
    }

    #[inline]
    pub(super) fn asking(&self, key: u32, now: Time) -> Asking {
        let (member, flow) = (self.flows.member(key), &self.flows[key]);
        Asking {
            mark: flow.mark,
            tasks: flow.slots + flow.used() + flow.line.len(),
            running_for: member.running_for(now),
            last_task: member.last_task(),
        }
    }

    /// Whether a key would be quiet with so many `more` tasks.
    #[inline]
    pub(super) fn is_quiet(&self, key: u32, more: usize, now: Time) -> bool {
        let asking = self.asking(key, now);
        self.keys.leak.is_quiet(Asking { tasks: asking.tasks + more, ..asking }, now)
    }

    /// How many more threads its keys that are not quiet may take.
    #[inline]
    pub(super) fn loud_allowance(&self) -> usize {
        match self.rules.spare {
            0 => usize::MAX,
            spare => self
                .rules
                .usable
                .saturating_sub(spare)
                .max(1)
                .saturating_sub(self.strain_sum.loud_threads),
        }
    }

    /// The flow whose turn it is. It must have one that can start a task.
    #[inline]
    pub(super) fn next(&mut self, now: Time) -> Option<u32> {
        match self.identity.kind {
            LaneKind::Plain | LaneKind::Owning(_) => Some(0),
            LaneKind::Keyed if self.loud_allowance() == 0 => self.rotations[FOR_SPARE].first(),
            LaneKind::Keyed => self.flows.next(now),
        }
    }

    // Its records

    /// Brings the records of one flow up to date with what it holds.
    #[inline(always)]
    pub(super) fn file(&mut self, key: u32, now: Time) {
        if self.rules.spare > 0 {
            self.flows[key].volume =
                if self.is_quiet(key, 0, now) { Volume::Quiet } else { Volume::Loud };
        }
        let flow = &mut self.flows[key];
        let (old, new) = (flow.load, flow.count_load());
        flow.load = new;
        self.sum.replace(old, new);
        let is_strained = flow.strained.is_some() || flow.is_strained();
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
        let flow = &mut self.flows[key];
        self.strained_flows -= usize::from(flow.strained.is_some());
        let (mut strained, new) = (flow.strained.unwrap_or_default(), flow.count_strain());
        self.strain_sum.replace(std::mem::replace(&mut strained.tally, new), new);
        let is_rationed = self.rules.places == Places::Rationed;
        let has_place = flow.used() < flow.limits.capacity;
        let mut ranks = [None; 3];
        // Under a ration, the key that holds the fewest is the first to have a right to another.
        ranks[FOR_PLACE] =
            (new.waiting > 0 && has_place).then_some(if is_rationed { flow.used() } else { 0 });
        // A task knocks instead. While its key has a place, a permit must add a task that can start.
        let adds_task =
            flow.permits < if is_rationed { flow.free_slots().min(1) } else { flow.free_slots() };
        let is_permit = flow.waiter_for_thread().is_some_and(|it| it.task().is_none());
        ranks[FOR_THREAD] = (is_permit && (adds_task || !has_place)).then_some(0);
        ranks[FOR_SPARE] =
            (flow.volume == Volume::Quiet && flow.load.ready + new.knocking > 0).then_some(0);
        for ((rotation, spell), rank) in
            self.rotations.iter_mut().zip(&mut strained.spells).zip(ranks)
        {
            rotation.place(key, spell, rank);
        }
        flow.strained = flow.is_strained().then_some(strained);
        self.strained_flows += usize::from(flow.strained.is_some());
        new.knocking
    }

    /// Sends a flow to the back of its rotations, when it is next filed.
    pub(super) fn end_turn(&mut self, key: u32) {
        let spells = self.flows[key].strained.iter_mut().flat_map(|it| &mut it.spells);
        self.rotations
            .iter_mut()
            .zip(spells)
            .for_each(|(rotation, spell)| rotation.place(key, spell, None));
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

    /// Whether a flow may take a place, waiters aside.
    #[inline]
    pub(super) fn has_place_for(&self, flow: &Flow) -> bool {
        let (used, free) = (flow.used(), self.rules.capacity.saturating_sub(self.used()));
        used < flow.limits.capacity
            && free > if self.rules.places == Places::Rationed { used } else { 0 }
    }

    /// How many of the units that it holds could start at once, if each had a thread.
    pub(super) fn startable(&self) -> usize {
        (self.sum.ready - self.kept_from_spare() + self.strain_sum.ready_permits)
            .min(self.free_slots())
    }

    /// The threads that it counts on, for what it holds beyond its capacity or its keys'.
    pub(super) fn claims(&self) -> usize {
        let claiming = self.sum.queued
            + if self.rules.permits_keep == Keeps::PlaceOrThread {
                self.strain_sum.permits
            } else {
                0
            };
        let excess = claiming.saturating_sub(self.rules.capacity);
        excess.max(self.strain_sum.claims).min(self.startable())
    }

    #[inline(always)]
    pub(super) fn count_load(&self) -> Load {
        Load {
            queued: self.sum.queued,
            ready: (self.sum.ready - self.kept_from_spare()).min(self.free_slots()),
        }
    }

    /// The tasks that its keys' own limits would let start, and its spare threads do not.
    #[inline(always)]
    pub(super) fn kept_from_spare(&self) -> usize {
        if self.rules.spare == 0 {
            0
        } else {
            self.strain_sum.loud_ready.saturating_sub(self.loud_allowance())
        }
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
        let loud_kept =
            sum.loud_knocking.saturating_sub(self.loud_allowance().saturating_sub(sum.loud_ready));
        let knocking = (sum.knocking - loud_kept).min(self.free_slots() - claims);
        let quiet = if self.rules.spare > 0 { self.sum.ready - sum.loud_ready } else { 0 };
        let excess = sum.excess.max(load.queued.saturating_sub(self.rules.capacity));
        LaneStrain {
            unused_reserve,
            ready_in_reserve: load.ready.min(unused_reserve),
            paused: if self.rules.is_paused { load.queued } else { 0 },
            waiting: sum.waiting,
            due: if self.rules.is_paused { 0 } else { sum.due },
            permits: sum.permits,
            loud_threads: sum.loud_threads,
            claims: claims.saturating_sub(unused_reserve),
            knocking,
            knocking_in_reserve: knocking.min(unused_reserve.saturating_sub(claims)),
            pressing: load.ready.min(quiet.max(sum.waiting + excess)),
            kept_from_spare: (self.kept_from_spare() + loud_kept).min(self.free_slots()),
        }
    }

    /// The flow whose first waiter is the nearest to having room, unless that takes a worker's turn.
    pub(super) fn next_to_admit(&self) -> Option<(Lack, u32)> {
        let [for_place, for_thread, _] = self.rotations.each_ref().map(Rotation::first);
        let (used, claims) = (self.used(), self.claims());
        if let Some(key) = for_place.filter(|&key| self.has_place_for(&self.flows[key])) {
            return Some((Lack::Nothing, key));
        }
        // Where only permits could start, a thread for one of them leaves its place to another.
        let frees_place = || {
            self.load.ready == 0
                && used
                    .checked_sub(self.rules.capacity)
                    .is_some_and(|excess| excess < self.startable())
        };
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

#[cold]
fn move_in(lengths: &mut BTreeSet<(usize, u32)>, key: u32, from: usize, to: usize) {
    lengths.remove(&(from, key));
    lengths.extend((to > 0).then_some((to, key)));
}
