//! G36: what `wait_idle` and `idle` wait for.

use super::*;

watched!(
    fn a_timed_or_awaited_wait_ends_when_the_pool_is_idle() {
        let ((pool, gate), log) = (blocked(bounded(1, 0)), Log::new());
        assert!(!pool.wait_idle_timeout(Duration::ZERO) && !pool.wait_idle_timeout(MS));
        let mut idle = pool.idle();
        assert!(poll_with(&mut idle, &waker(log.task(()))).is_pending());
        gate.open();
        eventually(|| log.len() == 1);
        assert!(poll(&mut idle).is_ready() && pool.wait_idle_timeout(Duration::ZERO));
    }

    fn a_timed_wait_panics_on_the_pools_own_worker() {
        let pool = ThreadPool::single();
        let wait = pool.submit(|| PoolHandle::current().unwrap().wait_idle_timeout(HOUR));
        assert!(wait.unwrap().join().unwrap_err().to_string().contains("own workers"));
    }

    fn other_pools_and_distant_timers_are_not_waited_for() {
        let (pool, other) = (ThreadPool::single(), ThreadPool::single());
        let lane = pool.lane("lane").build().unwrap();
        let handles = [&other, &pool].map(|home| lane.task().after(distant(home)).submit(drop));
        pool.wait_idle();
        lane.wait_idle();
        block_on(pool.idle());
        assert_eq!(handles.map(|handle| handle.cancel()), [Cancel::Prevented; 2]);
    }

    fn no_wait_returns_between_two_links() {
        let pool = bounded(2, 0).overflow(Overflow::Block).build().unwrap();
        let lane = pool.lane("lane").max_active(1).build().unwrap();
        let waits: [&dyn Fn(); 4] =
            [&|| pool.wait_idle(), &|| block_on(pool.idle()), &|| lane.wait_idle(), &|| {
                block_on(lane.idle())
            }];
        for (round, wait) in waits.iter().cycle().take(400).enumerate() {
            let root = lane.submit(move || (round % 3 == 0).then(boom)).unwrap();
            let last = (0..5).fold(root, |last, _| lane.task().after(last).submit(|it| it));
            wait();
            assert_eq!(last.try_join().unwrap().is_err(), round % 3 == 0);
        }
    }

    fn a_pool_is_not_idle_while_a_failure_spreads() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let (root, capture) = (distant(&pool).shared(), on_drop(gate.task()));
        let heard = pool.after(root.clone()).submit(|_| drop(capture)).on_result(failure);
        let canceller = thread::spawn(move || root.cancel());
        gate.await_arrivals(1);
        assert!(!pool.wait_idle_timeout(MS));
        gate.open();
        pool.wait_idle();
        assert_eq!(heard.try_join().unwrap().unwrap(), InputFailed);
        canceller.join().unwrap();
    }

    fn a_wait_covers_a_dependant_whose_thread_has_yet_to_start() {
        for has_lane in [false, true].repeat(50) {
            let pool = ThreadPool::cached();
            let _lane = has_lane.then(|| pool.lane("lane").build().unwrap());
            let input = distant(&pool);
            let canceller = input.canceller();
            let heard = input.on_result(failure);
            canceller.cancel();
            pool.wait_idle();
            assert_eq!(heard.try_join().unwrap().unwrap(), Cancelled);
        }
    }
);
