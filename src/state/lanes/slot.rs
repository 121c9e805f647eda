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

    pub fn is_borrowed(&self) -> bool {
        self.start.lent() == Lent::LaneAndKey
    }
}

/// Whether a thread may run one of a flow's tasks in place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leave {
    Granted,
    /// It is a part, and the thread has the only slot, or one of a paused lane.
    /// It goes ahead of all but earlier parts of its whole.
    Ahead,
    AwaitLane,
    AwaitKey,
    /// The thread itself has the only slot.
    Never,
}

pub(super) fn leave_to_run(lane: &Lane, key: u32, lent: Lent, is_part: bool) -> Leave {
    let (rules, flow) = (&lane.rules, &lane.flows[key]);
    let (has_lane, has_key) = (lent >= Lent::Lane, lent == Lent::LaneAndKey);
    let has_only_slot = has_lane && rules.max_active == 1 || has_key && flow.limits.max_active == 1;
    // A pause waits for running tasks, so it must not hold up what they wait for.
    let passes_pause = rules.is_paused && has_lane && is_part;
    if has_only_slot && !is_part {
        Leave::Never
    } else if rules.is_paused && !passes_pause || !has_lane && lane.free_slots() == 0 {
        Leave::AwaitLane
    } else if !has_key && flow.free_slots() == 0 {
        Leave::AwaitKey
    } else if has_only_slot || passes_pause {
        Leave::Ahead
    } else {
        Leave::Granted
    }
}
