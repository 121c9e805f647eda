//! The limits of a lane and of each of its flows, with every default filled in. `usize::MAX` is no limit.

use std::time::Duration;

use super::lane::Identity;
use crate::settings::{Config, KeyConfig, LaneConfig, LaneKind, Overflow};

/// What a permit keeps from others.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Keeps {
    #[default]
    PlaceOrThread,
    /// After a shutdown it may never be used, and must not delay termination.
    PlaceOnly,
}

/// How a lane's places are divided among its keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Places {
    FirstCome,
    /// A key may take one only while it holds fewer than are free. So none can hold more than half.
    Rationed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub capacity: usize,
    pub max_active: usize,
    pub reserved: usize,
    pub spare: usize,
    pub is_paused: bool,
    pub(super) places: Places,
    pub(super) permits_keep: Keeps,
    pub overflow: Overflow,
    pub shed_delay: Option<Duration>,
    /// The most threads that it could have: its limit, or the pool's max less other lanes' reserves.
    pub(super) usable: usize,
}

impl Rules {
    pub(super) fn of(identity: &Identity, lane: &LaneConfig, pool: &Config) -> Self {
        let (kind, is_own) = (identity.kind, identity.is_own());
        let sets_both = lane.queue_capacity.is_some() && lane.queue_capacity_per_key.is_some();
        let passes_on = is_own || !pool.never_queues();
        let inherited = pool.queue_capacity.filter(|_| passes_on).unwrap_or(usize::MAX);
        // So that a key which is alone gets all of the pool's capacity.
        let inherited =
            if kind == LaneKind::Keyed { inherited.saturating_mul(2) } else { inherited };
        let capacity = lane.queue_capacity.unwrap_or(inherited);
        let is_rationed = kind == LaneKind::Keyed && !sets_both && capacity != usize::MAX;
        Self {
            capacity,
            max_active: lane.max_active.unwrap_or(kind.most_slots()),
            reserved: lane.reserved_threads,
            spare: lane.spare_threads,
            is_paused: false,
            places: if is_rationed { Places::Rationed } else { Places::FirstCome },
            permits_keep: Keeps::default(),
            overflow: lane.overflow.unwrap_or(pool.overflow),
            shed_delay: lane.shed_delay.or(pool.shed_delay),
            usable: 1,
        }
    }

    /// The most places that a key may hold, beside so many that other keys do.
    #[inline]
    pub(super) fn ration(&self, others: usize) -> usize {
        match self.places {
            Places::FirstCome => self.capacity,
            Places::Rationed => self.capacity.saturating_sub(others).div_ceil(2),
        }
    }

    #[inline]
    pub(super) fn for_flow(&self, lane: &LaneConfig, key: &KeyConfig) -> FlowLimits {
        let own_capacity = key.queue_capacity.or(lane.queue_capacity_per_key).unwrap_or(usize::MAX);
        FlowLimits {
            capacity: own_capacity.min(self.ration(0)),
            max_active: key.max_active.or(lane.max_active_per_key).unwrap_or(usize::MAX),
            own_capacity,
            permits_keep: self.permits_keep,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FlowLimits {
    /// The most places that it can ever hold.
    pub capacity: usize,
    pub max_active: usize,
    /// As it was set, whatever the lane's capacity.
    pub own_capacity: usize,
    permits_keep: Keeps,
}

impl FlowLimits {
    /// How many of so many permits may count on threads.
    pub fn claiming(self, permits: usize) -> usize {
        if self.permits_keep == Keeps::PlaceOrThread { permits } else { 0 }
    }
}
