//! A running task's claim on the limits of its lane and key.

use super::lane::Lane;
use crate::policy::shares::Stint;
use crate::task::route::FlowId;
use crate::time::clock::Time;

/// Which of the slots that a task needs are had by tasks beneath it on its thread, which lend them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Lent {
    Nothing,
    Lane,
    LaneAndKey,
}

/// How a task comes to start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    OnWorker,
    /// Inside whatever the thread was doing.
    InPlace(Lent),
}

impl Start {
    #[inline]
    pub(super) fn lent(self) -> Lent {
        if let Self::InPlace(lent) = self { lent } else { Lent::Nothing }
    }
}

/// It must go back to [`Lanes::finish`](super::Lanes::finish).
#[derive(Debug)]
#[must_use]
pub(crate) struct Slot {
    pub flow: FlowId,
    pub(super) since: Time,
    pub(super) start: Start,
    pub(super) of_lane: Stint,
    pub(super) of_key: Stint,
}

impl Slot {
    /// Stands in where there is none yet.
    pub const NONE: Self = Self {
        flow: FlowId::OWN,
        since: Time::ZERO,
        start: Start::OnWorker,
        of_lane: Stint::Uncounted,
        of_key: Stint::Uncounted,
    };
}

/// Whether a thread may run one of a flow's tasks in place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leave {
    Granted,
    AwaitLane,
    AwaitKey,
    /// The thread itself has the only slot.
    Never,
}

pub(super) fn leave_to_run(lane: &Lane, key: u32, lent: Lent) -> Leave {
    let (rules, limits) = (&lane.rules, lane.flows[key].limits);
    let (has_lane, has_key) = (lent >= Lent::Lane, lent == Lent::LaneAndKey);
    if has_lane && rules.max_active == 1 || has_key && limits.max_active == 1 {
        Leave::Never
    } else if rules.is_paused || !has_lane && lane.free_slots() == 0 {
        Leave::AwaitLane
    } else if !has_key && lane.flows[key].free_slots() == 0 {
        Leave::AwaitKey
    } else {
        Leave::Granted
    }
}
