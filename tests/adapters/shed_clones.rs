//! G52 under `tower`: a clone that was shed is still in the line for room, though nobody polls it.

use std::convert::Infallible;

use futures::executor::block_on;
use shiftwork::testing::ManualClock;
use tower::load_shed::error::Overloaded;
use tower::{Service, ServiceBuilder, ServiceExt};

use super::*;

/// Sheds each of `count` clones once while both threads are busy, and keeps them while the pool is
/// idle for `pause`. Returns whether a new clone is then served, and whether the first kept one is.
fn served_after_shedding<'a>(
    clock: &ManualClock,
    task: impl Fn() -> TaskBuilder<'a>,
    count: usize,
    pause: Duration,
) -> [bool; 2] {
    let gate = Gate::new();
    (0..2).for_each(|_| task().execute(gate.task()).unwrap());
    gate.await_arrivals(2);
    let service = ServiceBuilder::new().load_shed().service(task().service(Ok::<u8, Infallible>));
    let mut clones = vec![service.clone(); count];
    for clone in &mut clones {
        let response = block_on(clone.ready()).unwrap().call(7);
        assert!(block_on(response).unwrap_err().is::<Overloaded>());
    }
    gate.open();
    clock.advance(pause);
    [&mut service.clone(), &mut clones[0]].map(|it| block_on(it.oneshot(7)).is_ok())
}

fn two_threads_and_no_queue() -> (ThreadPool, ManualClock) {
    let clock = ManualClock::new();
    (bounded(2, 0).clock(&clock).build().unwrap(), clock)
}

watched!(
    fn an_idle_pool_serves_though_two_clones_that_were_shed_are_kept() {
        let (pool, clock) = two_threads_and_no_queue();
        assert_eq!(served_after_shedding(&clock, || pool.task(), 2, 101 * MS), [true; 2]);
    }

    fn an_idle_lane_serves_though_many_clones_that_were_shed_are_kept() {
        let (pool, clock) = two_threads_and_no_queue();
        let lane = pool.lane("lane").build().unwrap();
        assert_eq!(served_after_shedding(&clock, || lane.task(), 500, 1_000 * MS), [true; 2]);
    }
);
