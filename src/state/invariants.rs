//! What must be true whenever the lock is let go. Builds with debug assertions check it.

use super::lifecycle::RunState;
use super::pool::State;
use super::waiters::Waiter;
use super::workers::Phase;

/// Some checks walk the workers, flows or waiters, and are left out when there are more than this.
const MOST_WALKED: usize = 16;

/// Aborts if an invariant is broken, since the pool would contain a panic. A model reports one itself.
pub(crate) fn check(state: &State) {
    if let Some((rule, _)) = rules(state).into_iter().find(|(_, holds)| !holds) {
        let message = format!("shiftwork: a broken invariant: {rule}: {:?}", state.stats());
        if crate::base::sync::MODELLED {
            panic!("{message}");
        }
        eprintln!("{message}");
        std::process::abort();
    }
}

fn rules(state: &State) -> [(&'static str, bool); 9] {
    let State { backlog, workers, timers, dependants, .. } = state;
    let (stats, load) = (state.stats(), state.load());
    let (flows, has_few) = (|| backlog.lanes.flows(), backlog.lanes.has_few_flows(MOST_WALKED));
    let is_small = has_few && load.threads.max(backlog.waiting()) <= MOST_WALKED;
    let in_phase = |phase| workers.iter().filter(|(_, worker)| worker.phase() == phase).count();
    let waiters = || flows().flat_map(|flow| backlog.waiters(flow).iter());
    let due = || waiters().filter(|(_, it)| matches!(it, Waiter::Due(_))).count();
    let unrun = stats.cancelled + stats.discarded + stats.expired + stats.shed + stats.drained;
    let open = (stats.accepted - stats.completed - stats.panicked - unrun) as usize;
    let held =
        || backlog.len() + in_phase(Phase::Assigned) + timers.len() + dependants.len() + due();
    let has_sleeper = workers.next_idle(state.config().wake_order).is_some();
    let has_place = workers.alive() > 0 && state.limits().places(load) > backlog.permits();
    [
        ("every task is counted once", !is_small || open == held() + stats.active),
        ("the counts match the phases", !is_small || in_phase(Phase::Busy) == workers.busy()),
        (
            "only the searcher searches",
            !is_small || in_phase(Phase::Searching) == usize::from(workers.has_searcher()),
        ),
        (
            "no task waits beside a sleeper",
            load.backlog == 0 || !has_sleeper || workers.has_searcher(),
        ),
        ("a queued task has a thread", load.backlog == 0 || load.threads > 0),
        (
            "nobody waits for room that there is",
            state.is_shared() || backlog.waiting() == 0 || !has_place,
        ),
        (
            "the lanes' records are true",
            !(state.is_shared() && has_few) || flows().all(|it| backlog.lanes.is_in_order(it)),
        ),
        ("no surplus worker sleeps", !(has_sleeper && state.has_surplus())),
        (
            "a pool ends empty",
            state.lifecycle.run_state() < RunState::Tidying || open + load.threads == 0,
        ),
    ]
}
