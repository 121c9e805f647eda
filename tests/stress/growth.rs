//! Work for a crowd of lanes, keys or waiters, which must cost each of them the same however many there are.
//!
//! As tests these check only the outcome, for a small crowd. `checks/growth` sets `CROWD`, and counts their instructions.

use shiftwork::*;

use crate::support::{Gate, HOUR, assert_balanced, blocked, bounded, poll};
use crate::variable;

fn crowd() -> usize {
    variable("CROWD").map_or(50, |size| size as usize)
}

fn each<T>(make: impl FnMut(usize) -> T) -> Vec<T> {
    (0..crowd()).map(make).collect()
}

/// A pool whose only worker is held, with the options that keep records of their own.
fn held(capacity: usize) -> (ThreadPool, Gate) {
    blocked(bounded(1, capacity).record_timings().shed_delay(HOUR))
}

/// Lets the worker go, and checks how many tasks each of the crowd has had run and cancelled.
fn finish(pool: &PoolHandle, gate: Gate, run: usize, cancelled: usize) {
    gate.open();
    pool.wait_idle();
    let stats = pool.stats();
    assert_balanced(stats);
    let expected = [1 + run * crowd(), cancelled * crowd()];
    assert_eq!([stats.completed, stats.cancelled], expected.map(|count| count as u64));
}

fn waiting<F: Future + Unpin>(mut future: F) -> F {
    assert!(poll(&mut future).is_pending());
    future
}

crate::watched!(
    fn lanes_that_are_each_operated_and_waited_for() {
        let (pool, gate) = held(1);
        let lanes = each(|_| pool.lane("lane").build().unwrap());
        let tasks = each(|it| {
            lanes[it].execute(|| ()).unwrap();
            lanes[it].pause();
            lanes[it].reconfigure(|config| config.weight = 2).unwrap();
            lanes[it].resume();
            (waiting(lanes[it].run(|| ())), waiting(lanes[it].idle()), lanes[it].stats())
        });
        finish(&pool, gate, 2, 0);
        drop((tasks, lanes));
    }

    fn lanes_beside_spare_threads_on_an_adaptive_pool() {
        let builder = ThreadPool::builder().growth(Growth::Adaptive).core_threads(2);
        let (pool, gate) = blocked(builder.max_threads(usize::MAX));
        let _tenants = pool.lane("tenants").spare_threads(1).build_keyed::<u8>().unwrap();
        let lanes = each(|_| pool.lane("lane").build().unwrap());
        lanes.iter().for_each(|lane| lane.submit(|| ()).unwrap().join().unwrap());
        drop(lanes);
        finish(&pool, gate, 1, 0);
    }

    fn lanes_that_each_own_a_resource() {
        let (pool, gate) = held(1);
        let lanes = each(|it| pool.lane("lane").build_with([it]).unwrap());
        lanes.iter().for_each(|lane| lane.execute(|count| *count += 1).unwrap());
        let tasks = each(|it| waiting(lanes[it].run(|count| *count)));
        drop(lanes);
        finish(&pool, gate, 2, 0);
        drop(tasks);
    }

    fn lanes_that_are_each_cancelled() {
        let (pool, gate) = held(1);
        let lanes = each(|_| pool.lane("lane").build().unwrap());
        let inputs = each(|_| pool.schedule(HOUR, || ()).unwrap());
        let cancellers = Vec::from_iter(inputs.iter().map(TaskHandle::canceller));
        lanes.iter().zip(inputs).for_each(|(lane, input)| drop(lane.after(input).submit(drop)));
        lanes.iter().for_each(Lane::cancel_all);
        cancellers.iter().for_each(|input| _ = input.cancel());
        finish(&pool, gate, 0, 2);
    }

    fn keys_that_each_have_a_permit_and_a_waiter() {
        let (pool, gate) = held(1);
        let lane = pool.lane("keys").queue_capacity(usize::MAX).queue_capacity_per_key(1);
        let lane = lane.max_active_per_key(1).build_keyed().unwrap();
        let permits = each(|key| lane.key(key).try_reserve().unwrap());
        let waiters = each(|key| (waiting(lane.key(key).run(|| ())), lane.key_stats(&key)));
        permits.into_iter().for_each(|permit| permit.execute(|| ()).unwrap());
        finish(&pool, gate, 2, 0);
        drop(waiters);
    }

    fn keys_that_each_have_settings_limits_and_a_follow_up() {
        let (pool, gate) = blocked(bounded(2, usize::MAX).shed_delay(HOUR));
        let lane = pool.lane("keys").spare_threads(1).build_keyed().unwrap();
        let token = CancelToken::new();
        lane.pause();
        each(|key| {
            lane.configure_key(key, |config| config.weight = 1 + key as u32 % 3).unwrap();
            let task = lane.key(key).cancel_with(&token.child()).start_within(HOUR);
            task.time_limit(HOUR).submit(|| ()).unwrap().then_submit(drop)
        });
        lane.resume();
        finish(&pool, gate, 2, 0);
    }

    fn keys_that_are_each_cancelled() {
        let (pool, gate) = held(usize::MAX);
        let lane = pool.lane("keys").build_keyed().unwrap();
        each(|key| lane.key(key).submit(|| ()).unwrap().then_submit(drop));
        each(|key| lane.cancel_key(&key));
        finish(&pool, gate, 0, 2);
    }

    fn keys_that_evict_each_other() {
        let (pool, gate) = held(1);
        let lane = pool.lane("keys").queue_capacity(crowd()).queue_capacity_per_key(2);
        let lane = lane.overflow(Overflow::DiscardOldest).build_keyed().unwrap();
        (0..3 * crowd()).for_each(|it| lane.key(it / 2).execute(|| ()).unwrap());
        finish(&pool, gate, 1, 0);
    }

    fn tasks_that_each_join_the_next() {
        fn nest(left: usize) {
            let here = Executor::current().unwrap();
            (left > 1).then(|| here.submit(move || nest(left - 1)).unwrap().join().unwrap());
        }
        let (pool, gate) = held(1);
        pool.lane("lane").build().unwrap().execute(|| nest(crowd())).unwrap();
        finish(&pool, gate, 1, 0);
    }

    fn waiters_of_which_half_leave() {
        let (pool, gate) = held(0);
        let run = |it: usize| waiting(pool.task().priority(it as i32 % 5).run(|| ()));
        let (staying, leaving): (Vec<_>, Vec<_>) =
            each(|it| (run(it), run(it))).into_iter().unzip();
        drop((each(|_| waiting(pool.reserve())), leaving));
        finish(&pool, gate, 1, 0);
        drop(staying);
    }

    fn waiters_and_queued_tasks_that_are_each_cancelled() {
        let (pool, gate) = held(crowd());
        let token = CancelToken::new();
        let queued = each(|_| pool.submit(|| ()).unwrap());
        let waiters = each(|_| waiting(pool.task().cancel_with(&token).run(|| ())));
        token.cancel();
        queued.iter().rev().for_each(|task| _ = task.cancel());
        finish(&pool, gate, 0, 2);
        drop(waiters);
    }
);
