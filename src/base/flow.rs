//! Names for lanes and their queues, and the slots that this thread holds in them.

use std::cell::RefCell;

use super::context::PoolId;
use super::sync::per_thread;

/// A lane's place in its pool's table.
pub(crate) type LaneId = u32;

/// Names a *flow*: one key of a lane, or the whole of a lane that has no keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FlowId {
    pub lane: LaneId,
    pub key: u32,
}

impl FlowId {
    /// Where tasks go that name no lane.
    pub const OWN: Self = Self { lane: 0, key: 0 };

    #[inline(always)]
    pub fn is_own(self) -> bool {
        self.lane == Self::OWN.lane
    }

    pub fn to_bits(self) -> u64 {
        u64::from(self.lane) << 32 | u64::from(self.key)
    }

    pub fn from_bits(bits: u64) -> Self {
        Self { lane: (bits >> 32) as u32, key: bits as u32 }
    }
}

/// Which of the slots that a flow's task needs are held by tasks on this thread's stack.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Holding {
    Nothing,
    Lane,
    LaneAndKey,
}

per_thread! {
    static HELD: RefCell<Vec<(PoolId, FlowId)>> = RefCell::new(Vec::new());
}

/// Notes that this thread is inside a task of `flow`, until `leave`.
#[inline]
pub(crate) fn enter(pool: PoolId, flow: FlowId) {
    _ = HELD.try_with(|held| held.borrow_mut().push((pool, flow)));
}

#[inline]
pub(crate) fn leave() {
    _ = HELD.try_with(|held| held.borrow_mut().pop());
}

pub(crate) fn holding(pool: PoolId, flow: FlowId) -> Holding {
    let search = |held: &[(PoolId, FlowId)]| {
        let mut in_lane = held.iter().rev().filter(|it| (it.0, it.1.lane) == (pool, flow.lane));
        match in_lane.next() {
            None => Holding::Nothing,
            Some(inner) if inner.1 == flow || in_lane.any(|it| it.1 == flow) => Holding::LaneAndKey,
            Some(_) => Holding::Lane,
        }
    };
    HELD.try_with(|held| search(&held.borrow())).unwrap_or(Holding::Nothing)
}
