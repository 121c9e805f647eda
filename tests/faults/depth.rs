//! G19: every way in which the pool runs code inside other code, far deeper than a stack allows.

use std::sync::mpsc;

use shiftwork::*;

use crate::support::*;
use crate::watched;

type Step = fn(&PoolHandle, u32) -> u32;

/// Runs `step` `left` more times, each inside the last, and counts them.
fn next(step: Step, pool: &PoolHandle, left: u32) -> impl FnOnce() -> u32 + Send + use<> {
    let pool = pool.clone();
    move || if left == 0 { 0 } else { step(&pool, left - 1) + 1 }
}

fn by_join(pool: &PoolHandle, left: u32) -> u32 {
    pool.submit(next(by_join, pool, left)).unwrap().join().unwrap()
}

fn by_scope(pool: &PoolHandle, left: u32) -> u32 {
    let mut count = 0;
    pool.scope(|scope| drop(scope.submit(|| count = next(by_scope, pool, left)()))).unwrap();
    count
}

fn by_map(pool: &PoolHandle, left: u32) -> u32 {
    pool.map([next(by_map, pool, left)], |step| step()).next().unwrap().unwrap()
}

fn by_batch(pool: &PoolHandle, left: u32) -> u32 {
    pool.invoke_all([next(by_batch, pool, left)]).remove(0).unwrap()
}

fn by_set(pool: &PoolHandle, left: u32) -> u32 {
    TaskSet::from_iter(pool.submit(next(by_set, pool, left))).join_next().unwrap().unwrap()
}

fn by_timer(pool: &PoolHandle, left: u32) -> u32 {
    pool.schedule(Default::default(), next(by_timer, pool, left)).unwrap().join().unwrap()
}

/// Each step executes the next.
fn relay(pool: PoolHandle, left: u32, done: mpsc::Sender<()>) {
    if left == 0 {
        return done.send(()).unwrap();
    }
    pool.clone().execute(move || relay(pool, left - 1, done)).unwrap();
}

watched!(
    fn a_worker_nests_tasks_in_every_way_without_overflowing_its_stack() {
        for step in [by_join, by_scope, by_map, by_batch, by_set, by_timer] {
            for capacity in [0, 1] {
                let builder = bounded(1, capacity).overflow(Overflow::Block).stack_size(256 << 10);
                let pool = builder.build().unwrap();
                assert_eq!(
                    pool.submit(next(step, &pool, depth())).unwrap().join().unwrap(),
                    depth()
                );
            }
        }
    }

    fn so_does_any_thread_that_runs_what_it_submits() {
        let in_place = bounded(1, 0).overflow(Overflow::CallerRuns);
        let discarded = bounded(1, 0).overflow(Overflow::Discard).on_discard(Job::run);
        for builder in [in_place, discarded] {
            let (pool, _gate) = blocked(builder);
            assert_eq!(next(by_join, &pool, depth())(), depth());
        }
    }

    fn a_relay_on_a_full_queue_runs_every_step_and_lets_the_queue_move() {
        for policy in [Overflow::Block, Overflow::CallerRuns] {
            let (pool, gate) = (bounded(1, 16).overflow(policy).build().unwrap(), Gate::new());
            let (wait, own, (done, finished)) = (gate.task(), pool.handle(), mpsc::channel());
            let relay = move || {
                wait();
                relay(own, sized(10_000, 50_000), done);
            };
            pool.execute(relay).unwrap();
            gate.await_arrivals(1);
            (0..15).for_each(|_| pool.execute(|| ()).unwrap());
            let queued = pool.submit(move || (finished.try_recv(), finished));
            gate.open();
            let (ended_early, finished) = queued.unwrap().join().unwrap();
            assert!(ended_early.is_err(), "the relay kept its worker from the queue");
            finished.recv().unwrap();
        }
    }

    fn a_chain_of_tasks_that_each_join_the_one_before_gives_its_result() {
        let pool = ThreadPool::single();
        let chain = pool.submit(|| {
            let pool = PoolHandle::current().unwrap();
            let link = |last: TaskHandle<u32>, _| pool.submit(|| last.join().unwrap() + 1).unwrap();
            (0..depth()).fold(pool.submit(|| 0).unwrap(), link).join().unwrap()
        });
        assert_eq!(chain.unwrap().join().unwrap(), depth());
    }

    fn a_chain_of_tasks_that_each_cancel_the_one_before_is_cancelled_whole() {
        let (pool, _gate) = blocked(ThreadPool::builder().threads(1));
        let link = |last: TaskHandle<()>, _| pool.submit(holding(last.cancel_on_drop())).unwrap();
        (0..depth()).fold(pool.submit(|| ()).unwrap(), link).cancel();
        assert_eq!(pool.stats().cancelled, u64::from(depth()) + 1);
    }
);
