//! One key of a lane, or the whole of a lane without keys: a queue, and the line for room in it.

use std::sync::Arc;

use super::line::{Line, Waiter};
use super::tally::{FlowStrain, Load};
use crate::event::Event;
use crate::queue::RankedQueue;
use crate::task::route::Key;

/// What a permit keeps from others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keeps {
    PlaceOrThread,
    /// After a shutdown it may never be used, and must not delay termination.
    PlaceOnly,
}

/// What bounds one flow.
#[derive(Clone, Copy, Debug)]
pub(super) struct FlowLimits {
    pub capacity: usize,
    pub max_active: usize,
    pub permits_keep: Keeps,
}

impl FlowLimits {
    /// How many of so many permits may count on threads.
    pub fn claiming(self, permits: usize) -> usize {
        if self.permits_keep == Keeps::PlaceOrThread { permits } else { 0 }
    }
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Flow {
    /// What its lane has on record.
    pub load: Load,
    /// Its running tasks, but for those that borrow another's slot.
    pub slots: usize,
    /// Its tasks that are elsewhere: running, or not yet due.
    pub away: usize,
    pub queue: RankedQueue,
    pub key: Option<Key>,
    pub line: Line,
    /// Units of room that `Permit`s and offers hold.
    pub permits: usize,
    /// What workers wait on to run one of its tasks in place.
    pub vacancy: Option<Arc<Event>>,
    /// What its lane has on record, unless that is nothing.
    pub strained: Option<Strained>,
}

/// What a lane has on record of a flow that is short of room.
#[derive(Clone, Copy, Default)]
pub(super) struct Strained {
    pub tally: FlowStrain,
    /// Its turns among the flows that wait for a place, and for a thread.
    pub turns: [Option<u64>; 2],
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
    pub fn free_slots(&self, limits: FlowLimits) -> usize {
        limits.max_active.saturating_sub(self.slots)
    }

    #[inline]
    pub fn strain(&self) -> FlowStrain {
        self.strained.unwrap_or_default().tally
    }

    #[inline]
    pub fn count_load(&self, limits: FlowLimits) -> Load {
        let queued = self.queue.len();
        Load { queued, ready: queued.min(self.free_slots(limits)) }
    }

    #[inline]
    pub fn is_strained(&self, limits: FlowLimits) -> bool {
        self.line.len() + self.permits > 0 || self.queue.len() > limits.capacity
    }

    pub fn count_strain(&self, limits: FlowLimits) -> FlowStrain {
        let (free_slots, claiming) = (self.free_slots(limits), limits.claiming(self.permits));
        FlowStrain {
            waiting: self.line.len(),
            due: self.line.due(),
            permits: self.permits,
            ready_permits: claiming.min(free_slots.saturating_sub(self.queue.len())),
            claims: (self.queue.len() + claiming).saturating_sub(limits.capacity).min(free_slots),
            excess: self.queue.len().saturating_sub(limits.capacity),
            knocking: self.waiter_for_thread(limits).and_then(Waiter::task).is_some().into(),
        }
    }

    /// Its first waiter, if no task is queued ahead of it and the permits leave it a slot.
    pub fn waiter_for_thread(&self, limits: FlowLimits) -> Option<&Waiter> {
        let has_slot =
            limits.claiming(self.permits).saturating_sub(limits.capacity) < self.free_slots(limits);
        self.line.first().filter(|_| self.queue.len() == 0 && has_slot).map(|(_, waiter)| waiter)
    }
}
