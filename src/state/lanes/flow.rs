//! One key of a lane, or the whole of a lane without keys: a queue, and the line for room in it.

use std::sync::Arc;

use super::line::{Line, Waiter};
use super::rotation::Spell;
use super::rules::FlowLimits;
use super::tally::{FlowStrain, Load};
use crate::event::Event;
use crate::queue::RankedQueue;
use crate::task::route::Key;
use crate::time::clock::Time;

/// What a key is to its lane's spare threads.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Volume {
    /// Its lane keeps none.
    #[default]
    Unjudged,
    Quiet,
    Loud,
}

/// What every task changes comes first.
#[derive(Default)]
#[repr(C)]
pub(super) struct Flow {
    /// What its lane has on record.
    pub load: Load,
    /// Its running tasks, but for those that borrow another's slot.
    pub slots: usize,
    /// Those that have a worker to themselves.
    pub threads: usize,
    /// Those that are the pool's.
    pub active: usize,
    /// Its tasks that are elsewhere: running, or not yet due.
    pub away: usize,
    /// Its key's recent use, as [`quiet`](crate::policy::quiet) measures it.
    pub mark: f64,
    pub queue: RankedQueue,
    pub limits: FlowLimits,
    pub volume: Volume,
    pub key: Option<Key>,
    pub line: Line,
    /// Units of room that `Permit`s and offers hold.
    pub permits: usize,
    /// Its tasks' waits before this time do not count towards shedding.
    pub excused_until: Option<Time>,
    /// What workers wait on to run one of its tasks in place.
    pub vacancy: Option<Arc<Event>>,
    /// What its lane has on record, unless that is nothing.
    pub strained: Option<Strained>,
}

/// What a lane has on record of a flow that is short of room, or in a lane with spare threads.
#[derive(Clone, Copy, Default)]
pub(super) struct Strained {
    pub tally: FlowStrain,
    /// Its spells in each of its lane's rotations.
    pub spells: [Option<Spell>; 3],
}

impl Flow {
    /// The units of room that it holds.
    #[inline]
    pub fn used(&self) -> usize {
        self.queue.len() + self.permits
    }

    #[inline]
    pub fn is_unused(&self) -> bool {
        self.away + self.used() + self.line.len() == 0
    }

    #[inline]
    pub fn free_slots(&self) -> usize {
        self.limits.max_active.saturating_sub(self.slots)
    }

    #[inline]
    pub fn strain(&self) -> FlowStrain {
        self.strained.as_ref().map_or_else(FlowStrain::default, |it| it.tally)
    }

    #[inline]
    pub fn count_load(&self) -> Load {
        let queued = self.queue.len();
        Load { queued, ready: queued.min(self.free_slots()) }
    }

    #[inline]
    pub fn is_strained(&self) -> bool {
        self.line.len() + self.permits > 0
            || self.queue.len() > self.limits.capacity
            || self.volume != Volume::Unjudged && self.threads + self.queue.len() > 0
    }

    pub fn count_strain(&self) -> FlowStrain {
        let (queued, capacity) = (self.queue.len(), self.limits.capacity);
        let (free_slots, claiming) = (self.free_slots(), self.limits.claiming(self.permits));
        let knocking = self.waiter_for_thread().and_then(Waiter::task).is_some().into();
        let if_loud = |count| if self.volume == Volume::Loud { count } else { 0 };
        FlowStrain {
            waiting: self.line.len(),
            due: self.line.due(),
            permits: self.permits,
            ready_permits: claiming.min(free_slots.saturating_sub(queued)),
            claims: (queued + claiming).saturating_sub(capacity).min(free_slots),
            excess: queued.saturating_sub(capacity),
            knocking,
            loud_threads: if_loud(self.threads),
            loud_ready: if_loud(queued.min(free_slots)),
            loud_knocking: if_loud(knocking),
        }
    }

    /// Its first waiter, if no task is queued ahead of it and the permits leave it a slot.
    pub fn waiter_for_thread(&self) -> Option<&Waiter> {
        let claims = self.limits.claiming(self.permits).saturating_sub(self.limits.capacity);
        let is_next = self.queue.len() == 0 && claims < self.free_slots();
        self.line.first().filter(|_| is_next).map(|(_, waiter)| waiter)
    }
}
