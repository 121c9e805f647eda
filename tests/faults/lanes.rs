//! Lanes in a pool whose threads are slow to start, or fail to.

use shiftwork::ThreadPool;

use crate::support::{Gate, poll};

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
}
