//! What must be true whenever the lock is let go.
//!
//! It is checked in this project's own tests and models, and never in a user's build: the
//! variable that turns it on comes from `.cargo/config.toml`, which only builds in this tree read.

use super::lanes::Lack;
use super::lifecycle::RunState;
use super::pool::State;
use super::workers::Phase;
use crate::state::lanes::line::Waiter;
use crate::sync::MODELLED;

const IS_ON: bool =
    cfg!(test) || cfg!(debug_assertions) && option_env!("SHIFTWORK_INVARIANTS").is_some();

/// Aborts if an invariant is broken, since the pool would contain a panic. A model reports one itself.
#[inline]
pub(crate) fn check(state: &mut State) {
    if !IS_ON {
        return;
    }
    if let Some(rule) = broken(quick_rules(state)).or_else(|| audit(state)) {
        let message = format!("shiftwork: a broken invariant: {rule}: {:?}", state.stats());
        if MODELLED {
            panic!("{message}");
        }
        eprintln!("{message}");
        std::process::abort();
    }
}

fn broken<const N: usize>(rules: [(&'static str, bool); N]) -> Option<&'static str> {
    rules.into_iter().find(|(_, holds)| !holds).map(|(rule, _)| rule)
}

fn quick_rules(state: &State) -> [(&'static str, bool); 5] {
    let (workers, ready) = (&state.workers, state.ready());
    let has_sleeper = workers.next_idle(state.config().wake_order).is_some();
    let has_room = matches!(state.lanes.next_to_admit(), Some((Lack::Nothing, _)));
    let has_ended = state.lifecycle.run_state() >= RunState::Tidying;
    [
        ("no task waits beside a sleeper", ready == 0 || !has_sleeper || workers.has_searcher()),
        ("a ready task has a thread", ready == 0 || workers.threads() > 0),
        ("nobody waits for room that there is", !has_room),
        ("no surplus worker sleeps", !(has_sleeper && state.has_surplus())),
        ("a pool ends empty", !has_ended || state.lanes.load().queued + workers.threads() == 0),
    ]
}

/// These walk everything. So a small pool has them at every unlock, and a large one as much less often as it is larger.
fn audit(state: &mut State) -> Option<&'static str> {
    if let Some(left) = state.until_audit.checked_sub(1) {
        state.until_audit = left;
        return None;
    }
    let State { lanes, workers, timers, dependants, .. } = &*state;
    let in_phase = |phase| workers.iter().filter(|(_, worker)| worker.phase() == phase).count();
    let waiters = lanes.flows().flat_map(|flow| lanes.line(flow).iter());
    let due = waiters.filter(|(_, waiter)| matches!(waiter, Waiter::Due(_))).count();
    let stats = state.stats();
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
    let open = (stats.accepted - stats.completed - stats.panicked - unrun) as usize;
    let unstarted =
        lanes.load().queued + in_phase(Phase::Assigned) + timers.len() + dependants.len() + due;
    let rule = broken([
        ("every task is counted once", open == unstarted + stats.active),
        ("the counts match the phases", in_phase(Phase::Busy) == workers.busy()),
        (
            "only the searcher searches",
            in_phase(Phase::Searching) == usize::from(workers.has_searcher()),
        ),
        ("the lanes' records are true", lanes.is_in_order()),
    ]);
    let size = lanes.flows().count() + lanes.ids().count() + stats.waiting + stats.threads;
    state.until_audit = size.saturating_sub(32);
    rule
}
