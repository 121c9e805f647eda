//! G8, G13: when idle workers retire.

use super::*;

fn elastic(core: usize, max: usize) -> Builder {
    ThreadPool::builder()
        .growth(Growth::ThreadsFirst)
        .core_threads(core)
        .max_threads(max)
        .keep_alive(10 * SECOND)
}

fn burst(pool: &ThreadPool, threads: usize) {
    let gate = Gate::new();
    (0..threads).for_each(|_| drop(gate.hold(pool)));
    gate.open();
    pool.wait_idle();
}

/// Makes every idle worker look at the clock.
fn threads_after_stirring(pool: &ThreadPool, clock: &ManualClock) -> usize {
    pool.reconfigure(|_| ()).unwrap();
    clock.settle();
    pool.stats().threads
}

watched!(
    fn extra_threads_retire_after_the_keep_alive_and_never_below_core() {
        let (pool, clock) = on_manual_clock(elastic(2, 8));
        burst(&pool, 8);
        clock.advance(10 * SECOND - MS);
        assert_eq!(threads_after_stirring(&pool, &clock), 8);
        clock.advance(MS);
        assert_eq!(pool.stats().threads, 2);
        clock.advance(HOUR);
        assert_eq!(threads_after_stirring(&pool, &clock), 2);
        assert_eq!(pool.stats().largest_threads, 8);
    }

    fn core_threads_retire_on_request_and_come_back() {
        let (pool, clock) = on_manual_clock(elastic(2, 2));
        burst(&pool, 2);
        clock.advance(HOUR);
        pool.reconfigure(|config| config.core_timeout = true).unwrap();
        clock.settle();
        assert_eq!(pool.stats().threads, 0);
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    }

    fn busy_time_is_not_idle_time() {
        let (pool, clock) = on_manual_clock(elastic(0, 1));
        burst(&pool, 1);
        let gate = Gate::new();
        let task = gate.hold(&pool);
        clock.advance(HOUR);
        gate.open();
        task.join().unwrap();
        assert_eq!(threads_after_stirring(&pool, &clock), 1);
    }

    fn a_trickle_after_a_burst_lets_the_pool_shrink() {
        let (pool, clock) = on_manual_clock(elastic(0, 64).keep_alive(500 * MS));
        burst(&pool, 64);
        for _ in 0..60 {
            clock.advance(10 * MS);
            pool.submit(|| ()).unwrap().join().unwrap();
        }
        assert!(pool.stats().threads <= 3);
    }

    fn threads_carry_no_core_label() {
        let (pool, clock) = on_manual_clock(elastic(1, 2).name("p"));
        let (first, second) = (Gate::new(), Gate::new());
        let (first_task, _second_task) = (first.hold(&pool), second.hold(&pool));
        first.open();
        first_task.join().unwrap();
        clock.advance(10 * SECOND);
        assert_eq!(pool.stats().threads, 1);
        second.open();
        pool.wait_idle();
        assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), "p-2");
    }

    fn a_change_does_not_restart_the_idle_time() {
        let (pool, clock) = on_manual_clock(elastic(2, 2));
        burst(&pool, 2);
        clock.advance(6 * SECOND);
        pool.reconfigure(|config| (config.core_threads, config.keep_alive) = (0, 7 * SECOND))
            .unwrap();
        assert_eq!(threads_after_stirring(&pool, &clock), 2);
        clock.advance(SECOND);
        assert_eq!(pool.stats().threads, 0);
    }

    fn a_task_that_meets_the_last_workers_retirement_still_runs() {
        let (pool, clock) = on_manual_clock(elastic(0, 1));
        for number in 0..2_000 {
            clock.jump(10 * SECOND);
            assert_eq!(pool.submit(move || number).unwrap().join().unwrap(), number);
        }
    }

    fn a_retiring_worker_stops_counting_before_its_stop_hook() {
        let (stopping, ran) = (Gate::new(), Log::new());
        let (pool, clock) =
            on_manual_clock(elastic(0, 1).queue_capacity(0).on_thread_stop(stopping.task()));
        burst(&pool, 1);
        clock.advance(10 * SECOND);
        stopping.await_arrivals(1);
        assert_eq!(pool.stats().threads, 0);
        pool.submit(ran.task(())).unwrap().join().unwrap();
        assert_eq!(ran.len(), 1);
        stopping.open();
    }
);
