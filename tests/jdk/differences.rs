//! Where shiftwork departs from Java on purpose, and no other test says so.

use std::time::Duration;

use shiftwork::ErrorKind::*;
use shiftwork::{Cancel, Overflow, ThreadPool, interrupt};

use crate::support::*;

crate::watched! {
    fn an_unreachable_max_is_refused() {
        assert!(ThreadPool::builder().core_threads(2).max_threads(3).build().is_err());
        assert!(ThreadPool::fixed(2).reconfigure(|config| config.max_threads = 3).is_err());
    }

    fn discard_oldest_with_no_queue_drops_the_newcomer() {
        let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::DiscardOldest));
        assert_eq!(failure(pool.submit(|| ()).unwrap().join()), Discarded);
    }

    fn a_refusal_has_a_reason_and_is_counted() {
        let (pool, _gate) = blocked(bounded(1, 0));
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        pool.shutdown();
        assert_eq!(failure(pool.execute(|| ())), ShutDown);
        assert_eq!(pool.stats().rejected, 2);
    }

    fn each_ending_has_its_own_counter_and_a_cancelled_task_meets_no_hook() {
        let log = Log::new();
        let hook = log.task(());
        let (pool, gate) = blocked(bounded(1, 2).before_task(move |_| hook()));
        let panicking = pool.submit(boom).unwrap();
        assert!(pool.submit(|| ()).unwrap().cancel_if_queued());
        gate.open();
        assert_eq!(failure(panicking.join()), Panicked);
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.completed, stats.panicked, stats.cancelled), (3, 1, 1, 1));
        assert_eq!(log.len(), 2);
    }

    fn a_gentle_cancel_can_be_upgraded_and_the_result_survives() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let wait = gate.task();
        let task = pool.submit(move || { wait(); interrupt::requested() }).unwrap();
        gate.await_arrivals(1);
        assert!(!task.cancel_if_queued());
        assert_eq!(task.cancel(), Cancel::Requested);
        assert!(!task.is_finished());
        gate.open();
        assert!(task.join().unwrap());
    }

    fn a_panic_in_on_terminated_reaches_no_caller() {
        let pool = ThreadPool::builder().on_terminated(boom).build().unwrap();
        pool.shutdown();
        assert!(pool.await_termination(Duration::ZERO));
    }

    fn a_batch_waits_for_room_and_reports_a_shutdown_for_each_task() {
        let pool = bounded(1, 0).build().unwrap();
        let batch = || pool.invoke_all((0..20).map(|number| move || number));
        assert!(batch().into_iter().map(Result::unwrap).eq(0..20));
        pool.shutdown();
        assert_eq!(batch().into_iter().map(failure).collect::<Vec<_>>(), [ShutDown; 20]);
    }

    fn invoke_any_with_no_time_submits_nothing() {
        let pool = ThreadPool::single();
        let outcome = pool.invoke_any_timeout([|| Ok::<(), ()>(())], Duration::ZERO);
        assert!(outcome.unwrap_err().timed_out());
        assert_eq!(pool.stats().accepted, 0);
    }

    fn due_timers_grow_the_pool_up_to_max() {
        let pool = ThreadPool::builder().core_threads(1).max_threads(3).queue_capacity(0);
        let (pool, gate) = (pool.build().unwrap(), Gate::new());
        for _ in 0..3 {
            pool.schedule(MS, gate.task()).unwrap();
        }
        gate.await_arrivals(3);
    }

    fn a_timer_that_shutdown_now_returns_can_be_run() {
        let (pool, _gate) = blocked(bounded(1, 1));
        let timer = pool.schedule(MS, || 7).unwrap();
        eventually(|| pool.stats().queued == 1);
        pool.shutdown_now().pop().unwrap().run();
        assert_eq!(timer.join().unwrap(), 7);
    }

    fn the_single_preset_can_be_resized() {
        let pool = ThreadPool::single();
        pool.reconfigure(|config| (config.core_threads, config.max_threads) = (2, 2)).unwrap();
        assert_eq!(pool.prestart_core_threads().unwrap(), 2);
    }

    fn default_threads_are_named_after_the_pool() {
        let pool = ThreadPool::single();
        let number: usize = pool.name().strip_prefix("pool-").unwrap().parse().unwrap();
        assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), format!("pool-{number}-1"));
    }
}
