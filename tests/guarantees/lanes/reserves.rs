//! G32: reserved threads.

use super::*;

watched!(
    fn a_reserved_task_starts_at_once_in_every_growth_mode() {
        for growth in [Growth::ThreadsFirst, Growth::QueueFirst, Growth::Adaptive] {
            let builder = ThreadPool::builder().core_threads(1).max_threads(3).growth(growth);
            let (pool, gate) = (builder.queue_capacity(100).build().unwrap(), Gate::new());
            let flush = pool.lane("flush").reserved_threads(1).build().unwrap();
            (0..10).for_each(|_| pool.execute(gate.task()).unwrap());
            gate.await_arrivals(1);
            (0..3).for_each(|_| flush.submit(|| ()).unwrap().join().unwrap());
            assert!(gate.arrived() <= 2, "{growth:?}");
        }
    }

    fn a_reserve_made_on_a_busy_pool_fills_as_threads_come_free() {
        let (pool, later) = (ThreadPool::fixed(2), Gate::new());
        let (first, _second) = (occupy(pool.task()), occupy(pool.task()));
        pool.execute(later.task()).unwrap();
        let flush = pool.lane("flush").reserved_threads(1).build().unwrap();
        let flushed = flush.submit(|| ()).unwrap();
        first.open();
        flushed.join().unwrap();
        assert_eq!((later.arrived(), pool.stats().queued), (0, 1));
        drop(flush);
        later.await_arrivals(1);
    }

    fn a_lane_may_use_more_than_its_reserve() {
        let (pool, gate) = (ThreadPool::fixed(3), Gate::new());
        let lane = pool.lane("one of three").reserved_threads(1).build().unwrap();
        (0..3).for_each(|_| lane.execute(gate.task()).unwrap());
        gate.await_arrivals(3);
        assert_eq!(lane.stats().active, 3);
    }

    fn a_join_runs_its_task_whatever_is_reserved() {
        let pool = ThreadPool::fixed(2);
        let (_flush, handle) =
            (pool.lane("flush").reserved_threads(1).build().unwrap(), pool.handle());
        let parent = pool.submit(move || handle.submit(|| 7).unwrap().join().unwrap());
        assert_eq!(parent.unwrap().join().unwrap(), 7);
    }

    fn the_pool_keeps_a_thread_beyond_its_reserves() {
        let pool = ThreadPool::fixed(4);
        let reserve = |threads| pool.lane("reserve").reserved_threads(threads).build();
        let shrink = || pool.reconfigure(|it| (it.core_threads, it.max_threads) = (2, 2));
        let two = reserve(2).unwrap();
        assert!(reserve(2).is_err() && shrink().is_err());
        drop(two);
        shrink().unwrap();
    }

    fn a_new_reserve_replaces_the_lanes_old_one() {
        let pool = ThreadPool::fixed(4);
        let lane = pool.lane("reserve").reserved_threads(2).build().unwrap();
        let reserve = |threads| lane.reconfigure(|config| config.reserved_threads = threads);
        assert!(reserve(4).is_err() && reserve(3).is_ok());
    }

    fn with_no_queue_a_reserved_thread_is_room_for_its_lane_alone() {
        let pool = bounded(3, 0).build().unwrap();
        let flush = pool.lane("flush").reserved_threads(2).build().unwrap();
        let _other = occupy(pool.task());
        assert_eq!(failure(pool.try_execute(|| ())), Saturated);
        let _flushes = [(); 2].map(|()| occupy(flush.task()));
        assert_eq!(failure(flush.try_execute(|| ())), Saturated);
    }
);
