//! When the head may be lent, to whom and for how long.

use std::time::Duration;

use super::backlog::Watched;
use super::head::Terms;
use super::pool::State;
use crate::base::clock::{Clock, Time};
use crate::base::flow::FlowId;
use crate::policy::dispatch::Renewal;

/// How long a flow keeps a worker for tiny tasks, while others with a backlog wait.
/// Changing flow costs as much as some tens of them.
const QUANTUM: Duration = Duration::from_micros(20);

/// Who would take the lent tasks.
#[derive(Clone, Copy)]
pub(crate) enum Borrower {
    Nobody,
    /// In a pool that is not shared.
    AnyWorker,
    /// The workers that hold a slot of this flow, of which one has just started a task.
    Holders(FlowId),
}

/// On what terms workers can take tasks with nothing else to do for each. The state must be reconciled.
#[inline]
pub(crate) fn terms(state: &mut State, borrower: Borrower, clock: &Clock) -> Option<Terms> {
    let flow = match (borrower, state.is_shared()) {
        (Borrower::AnyWorker, false) => None,
        (Borrower::Holders(flow), true) => Some(flow),
        _ => return None,
    };
    let from = flow.unwrap_or(FlowId::OWN);
    if state.backlog.len_of(from) < 2 || state.has_surplus() {
        return None;
    }
    let turn_ends = match flow {
        None => (state.backlog.waiting() == 0).then_some(Time::NEVER)?,
        Some(flow) => end_of_turn(state, flow, clock)?,
    };
    let lateness = state.next_lateness(FlowId::OWN.lane).min(state.next_lateness(from.lane));
    let until = turn_ends.min(lateness).min(state.backlog.earliest(Watched::Expiries));
    Some(Terms { flow, until })
}

fn end_of_turn(state: &mut State, flow: FlowId, clock: &Clock) -> Option<Time> {
    let vacant = state.vacant_for_worker();
    match state.backlog.lanes.renewal(flow, vacant) {
        Renewal::Refused => None,
        // A clock that stands still would never end the turn.
        Renewal::Brief => (!clock.is_manual()).then(|| state.backlog.lanes.time() + QUANTUM),
        Renewal::Open => Some(Time::NEVER),
    }
}

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::state::staged::{add_waiter, config, staged};
    use crate::state::workers::Phase;

    #[test]
    fn the_head_is_lent_only_for_a_backlog_that_no_waiter_or_surplus_worker_needs_watched() {
        let is_lent = |(max, backlog, waiting)| {
            let mut state = staged(config(1, max), [Phase::Busy; 2], backlog);
            (0..waiting).for_each(|_| add_waiter(&mut state, FlowId::OWN));
            terms(&mut state, Borrower::AnyWorker, &Clock::default()).is_some()
        };
        let pools = [(2, 2, 0), (2, 1, 0), (1, 2, 0), (2, 9, 1)];
        assert_eq!(pools.map(is_lent), [true, false, false, false]);
    }
}
