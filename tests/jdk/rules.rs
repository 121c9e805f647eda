//! Rules shared with Java that neither the traces nor other tests reach.

use std::time::Duration;

use shiftwork::ErrorKind::*;
use shiftwork::{Cancel, Overflow, PoolHandle, RunState, ThreadPool, interrupt};

use crate::support::*;

crate::watched! {
    fn a_new_pool_is_empty_rejects_and_keeps_its_core() {
        let pool = ThreadPool::builder().build().unwrap();
        assert_eq!(pool.stats().threads, 0);
        assert_eq!((pool.config().overflow, pool.config().core_timeout), (Overflow::Reject, false));
    }

    fn with_no_keep_alive_a_surplus_worker_leaves_once_the_queue_is_empty() {
        let pool = ThreadPool::builder().core_threads(1).max_threads(3).queue_capacity(0);
        let (pool, gate) = blocked(pool.keep_alive(Duration::ZERO));
        gate.hold(&pool);
        gate.hold(&pool);
        gate.open();
        eventually(|| pool.stats().threads == 1);
    }

    fn core_timeout_and_no_keep_alive_are_refused_in_either_order() {
        let pool = ThreadPool::builder().core_timeout(true).build().unwrap();
        assert!(pool.reconfigure(|config| config.keep_alive = Duration::ZERO).is_err());
        let pool = ThreadPool::builder().keep_alive(Duration::ZERO).build().unwrap();
        assert!(pool.reconfigure(|config| config.core_timeout = true).is_err());
    }

    fn a_new_policy_applies_to_the_next_overflow() {
        let (pool, _gate) = blocked(bounded(1, 0));
        assert_eq!(failure(pool.submit(|| ())), Saturated);
        pool.reconfigure(|config| config.overflow = Overflow::CallerRuns).unwrap();
        assert!(pool.submit(|| ()).unwrap().is_finished());
    }

    fn a_task_that_resizes_and_shuts_down_its_pool_is_refused_but_not_interrupted() {
        let pool = ThreadPool::fixed(2);
        let task = pool.submit(|| {
            let pool = PoolHandle::current().unwrap();
            pool.reconfigure(|config| (config.core_threads, config.max_threads) = (1, 1)).unwrap();
            pool.shutdown();
            (failure(pool.execute(|| ())), interrupt::requested())
        });
        assert_eq!(task.unwrap().join().unwrap(), (ShutDown, false));
    }

    fn awaiting_termination_starts_no_shutdown() {
        let pool = ThreadPool::single();
        assert!(!pool.await_termination(Duration::ZERO));
        assert!(!pool.await_termination(MS));
        assert_eq!(pool.state(), RunState::Running);
    }

    fn cancelling_a_finished_task_changes_nothing() {
        let pool = ThreadPool::single();
        let task = pool.submit(|| 7).unwrap();
        assert!(task.wait_timeout(HOUR));
        assert_eq!(task.cancel(), Cancel::TooLate);
        assert_eq!(task.join().unwrap(), 7);
    }

    fn an_enormous_delay_blocks_no_earlier_timer() {
        let pool = ThreadPool::single();
        let never = pool.schedule(Duration::MAX, || ()).unwrap();
        pool.schedule(MS, || ()).unwrap().join().unwrap();
        assert!(!never.is_finished());
    }

    fn the_single_preset_keeps_its_order_across_a_panic() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        for number in 0..10 {
            pool.execute(log.task(number)).unwrap();
            pool.execute(boom).unwrap();
        }
        pool.close();
        assert!(log.events().into_iter().eq(0..10));
    }
}
