//! When the head is lent. No result shows that, and the tests of backlogs would pass without a loan.

use crate::base::clock::Now;
use crate::base::flow::FlowId;
use crate::support::*;
use crate::testing::ManualClock;
use crate::*;

/// Whether a worker that holds a slot of `flow`, or none, could take a task. Unlike `stats`, this ends no loan.
fn is_lent(pool: &PoolHandle, flow: Option<FlowId>) -> bool {
    let now = Now::exactly(&pool.engine.setup.clock);
    pool.engine.lent_head().lock().as_ref().is_some_and(|head| head.has_task(flow, &now))
}

fn only_flow(pool: &PoolHandle) -> Option<FlowId> {
    pool.engine.read(|state| {
        let lanes = &state.backlog.lanes;
        lanes.ids().flat_map(|lane| lanes.flows_of(lane)).find(|flow| !flow.is_own())
    })
}

/// Queues a task that waits at the gate, and two behind it.
fn queue_backlog<'a>(gate: &Gate, call: impl Fn() -> TaskBuilder<'a>) {
    call().execute(gate.task()).unwrap();
    (0..2).for_each(|_| call().execute(|| ()).unwrap());
}

watched!(
    fn the_pools_own_backlog_stays_lent_until_a_task_overtakes_it() {
        for level in [0, 1] {
            let ((pool, first), second) = (blocked(ThreadPool::builder().threads(1)), Gate::new());
            let call = |above| pool.task().priority(level + above);
            queue_backlog(&second, || call(0));
            first.open();
            second.await_arrivals(1);
            let lent = [0, -1, 1].map(|above| (call(above).execute(|| ()), is_lent(&pool, None)).1);
            assert_eq!(lent, [true, true, false]);
        }
    }

    fn a_lanes_backlog_stays_lent_to_its_workers_until_a_task_overtakes_it() {
        // Either the pool or the lane has no use for another thread.
        for (threads, max_active) in [(1, 9), (2, 1)] {
            let (pool, second) = (ThreadPool::fixed(threads), Gate::new());
            let lane = pool.lane("lent").max_active(max_active).shed_delay(HOUR).build().unwrap();
            let (flow, first) = (only_flow(&pool), Gate::new());
            lane.execute(first.task()).unwrap();
            first.await_arrivals(1);
            queue_backlog(&second, || lane.task());
            first.open();
            second.await_arrivals(1);
            assert!(!is_lent(&pool, None));
            let call = |priority| lane.task().priority(priority);
            let lent = [0, -1, 1].map(|level| (call(level).execute(|| ()), is_lent(&pool, flow)).1);
            assert_eq!(lent, [true, true, false]);
        }
    }

    fn a_backlog_that_has_a_rival_is_lent_only_on_a_clock_that_will_end_the_turn() {
        let clock = ManualClock::new();
        let lent = [ThreadPool::builder(), ThreadPool::builder().clock(&clock)].map(|builder| {
            let ((pool, first), second) = (blocked(builder.threads(1)), Gate::new());
            for lane in [(); 2].map(|()| pool.lane("rival").build().unwrap()) {
                lane.execute(|| ()).unwrap();
                queue_backlog(&second, || lane.task());
            }
            first.open();
            second.await_arrivals(1);
            pool.engine.lent_head().lock().is_some()
        });
        assert_eq!(lent, [true, false]);
    }

    fn a_pool_whose_last_lane_has_gone_lends_its_backlog_to_any_worker() {
        let ((pool, first), second) = (blocked(ThreadPool::builder().threads(1)), Gate::new());
        drop(pool.lane("brief").build().unwrap());
        queue_backlog(&second, || pool.task());
        first.open();
        second.await_arrivals(1);
        assert!(is_lent(&pool, None));
    }
);
