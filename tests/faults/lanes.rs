//! Lanes in a pool whose threads are slow to start, or fail to.

use shiftwork::{Growth, ThreadPool};

use crate::support::{Gate, Outage, eventually, poll};

crate::watched! {
    fn room_made_by_lowering_max_goes_to_the_lanes_waiter() {
        let starting = Gate::new();
        let pool = ThreadPool::builder().threads(2).on_thread_start(starting.task()).build().unwrap();
        // Dropped before the pool, so that a failure does not hang.
        let starting = starting;
        let lane = pool.lane("lane").max_active(1).queue_capacity(1).build().unwrap();
        pool.prestart_core_threads().unwrap();
        starting.await_arrivals(2);
        lane.pause();
        let (queued, mut waiter) = (lane.submit(|| 1).unwrap(), lane.run(|| 2));
        assert!(poll(&mut waiter).is_pending());
        lane.resume();
        assert_eq!(lane.stats().waiting, 1);

        // A worker that is now surplus is first given the queued task.
        pool.reconfigure(|config| (config.core_threads, config.max_threads) = (1, 1)).unwrap();
        assert_eq!(lane.stats().waiting, 0);
        starting.open();
        assert_eq!((queued.join().unwrap(), futures::executor::block_on(waiter).unwrap()), (1, 2));
    }

    fn a_reserve_gets_its_thread_after_an_earlier_start_failed() {
        let builder = ThreadPool::builder().core_threads(1).max_threads(2).queue_capacity(8);
        let outage = Outage::default();
        let pool = outage.afflict(builder.growth(Growth::QueueFirst)).build().unwrap();
        let (lane, gate) = (pool.lane("lane").reserved_threads(1).build().unwrap(), Gate::new());
        gate.hold(&pool);
        outage.set(true);
        assert!(lane.submit(|| ()).unwrap().cancel_if_queued());
        assert_eq!(pool.stats().spawn_failures, 1);

        outage.set(false);
        let task = lane.submit(|| ()).unwrap();
        eventually(|| task.is_finished());
    }
}
