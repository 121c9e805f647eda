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

#[cfg(all(test, not(any(shiftwork_loom, shiftwork_shuttle))))]
mod tests {
    use super::*;
    use crate::base::flow::FlowId;
    use crate::state::staged::{add_waiter, config, plain_lane, staged};
    use crate::state::stats::Count;
    use crate::state::workers::Purpose;
    use crate::task::record::Storable;
    use crate::task::work::Plain;

    fn broken(state: &State) -> Vec<&'static str> {
        rules(state).into_iter().filter(|(_, holds)| !holds).map(|(rule, _)| rule).collect()
    }

    #[test]
    fn a_stranded_task_or_waiter_is_noticed() {
        assert_eq!(broken(&staged(config(1, 1), [], 1)), ["a queued task has a thread"]);
        assert_eq!(
            broken(&staged(config(1, 1), [Phase::Idle], 1)),
            ["no task waits beside a sleeper"]
        );
        let mut state = staged(config(1, 1), [Phase::Searching], 0);
        add_waiter(&mut state, FlowId::OWN);
        assert_eq!(broken(&state), ["nobody waits for room that there is"]);
        plain_lane(&mut state);
        assert_eq!(broken(&state), ["the lanes' records are true"]);
    }

    #[test]
    fn a_worker_that_should_have_gone_is_noticed() {
        assert_eq!(
            broken(&staged(config(1, 1), [Phase::Idle; 2], 0)),
            ["no surplus worker sleeps"]
        );
        for backlog in [0, 1] {
            let mut state = staged(config(1, 1), [Phase::Searching], backlog);
            state.lifecycle.advance(RunState::Tidying);
            assert_eq!(broken(&state), ["a pool ends empty"]);
        }
    }

    #[test]
    fn a_lost_task_is_noticed_while_the_workers_are_few_enough_to_walk() {
        let mut state = staged(config(1, 99), [Phase::Idle; MOST_WALKED], 0);
        state.count(FlowId::OWN, Count::Accepted);
        assert_eq!(broken(&state), ["every task is counted once"]);
        state.workers.reserve(Purpose::Spare);
        assert!(broken(&state).is_empty());
    }

    #[test]
    fn an_unfiled_task_is_noticed_while_the_flows_are_few_enough_to_walk() {
        let mut state = staged(config(1, 1), [Phase::Searching], 0);
        let [flow, ..] = [(); MOST_WALKED - 1].map(|()| plain_lane(&mut state));
        state.backlog.push_filed(flow, None, Storable::new(Plain(|| ())));
        assert_eq!(broken(&state), ["the lanes' records are true"]);
        plain_lane(&mut state);
        assert!(broken(&state).is_empty());
    }
}
