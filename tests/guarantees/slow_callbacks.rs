//! G2, G4, G11: a waker, spawner or destructor that blocks holds up nothing but itself.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

watched!(
    fn a_blocked_waker_strands_no_task_and_its_worker_counts_as_free() {
        for backlog in [0, 1, 5] {
            let (pool, first, second, waking) =
                (bounded(2, 5).build().unwrap(), Gate::new(), Gate::new(), Gate::new());
            let (mut awaited, _other) = (first.hold(&pool), second.hold(&pool));
            let queued: Vec<_> = (0..backlog).map(|_| pool.submit(|| ()).unwrap()).collect();
            assert!(poll_with(&mut awaited, &waker(waking.task())).is_pending());
            first.open();
            waking.await_arrivals(1);
            let permits: Vec<_> = std::iter::from_fn(|| pool.try_reserve().ok()).collect();
            assert_eq!(
                (permits.len(), pool.stats().active, pool.stats().completed),
                (6 - backlog, 1, 1)
            );
            drop(permits);
            second.open();
            queued.into_iter().for_each(|task| task.join().unwrap());
            pool.submit(|| ()).unwrap().join().unwrap();
            waking.open();
            pool.wait_idle();
            assert_eq!(std::iter::from_fn(|| pool.try_reserve().ok()).collect::<Vec<_>>().len(), 7);
        }
    }

    fn a_blocked_waker_does_not_delay_the_thread_that_the_next_task_needs() {
        let pool =
            ThreadPool::builder().core_threads(1).max_threads(2).queue_capacity(8).build().unwrap();
        let lane = pool.lane("flush").reserved_threads(1).max_active(1).build().unwrap();
        let (first, waking) = (Gate::new(), Gate::new());
        let mut awaited = lane.run(first.task());
        assert!(poll_with(&mut awaited, &waker(waking.task())).is_pending());
        let next = lane.submit(|| ()).unwrap();
        first.open();
        waking.await_arrivals(1);
        next.join().unwrap();
    }

    fn a_token_that_a_waker_asks_for_is_not_the_next_tasks() {
        let (pool, first, second) = (ThreadPool::fixed(1), Gate::new(), Gate::new());
        let (mut awaited, tokens) = (first.hold(&pool), Log::new());
        let log = tokens.clone();
        assert!(
            poll_with(&mut awaited, &waker(move || log.push(CancelToken::current()))).is_pending()
        );
        first.open();
        second.hold(&pool).cancel();
        assert!(!tokens.events()[0].is_cancelled());
    }

    fn a_waker_may_join_the_next_task() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let (mut first, log) = (pool.submit(|| 1).unwrap(), Log::new());
        let (second, note) = (Mutex::new(pool.submit(|| 2).ok()), log.clone());
        let join = waker(move || note.push(second.lock().unwrap().take().unwrap().join().unwrap()));
        assert!(poll_with(&mut first, &join).is_pending());
        gate.open();
        pool.close();
        assert_eq!(log.events(), [2]);
    }

    fn a_thread_that_is_being_prestarted_is_room() {
        let spawning = Gate::new();
        let wait = spawning.task();
        let pool = bounded(1, 0)
            .spawner(move |thread, work| (wait(), thread.spawn(work)).1)
            .build()
            .unwrap();
        thread::scope(|scope| {
            scope.spawn(|| pool.prestart_core_thread());
            spawning.await_arrivals(1);
            let outcomes = [(); 2].map(|()| pool.try_submit(|| ()).is_ok());
            let queued = pool.stats().queued;
            spawning.open();
            assert_eq!((outcomes, queued), ([true, false], 0));
        });
    }

    fn a_blocked_spawner_does_not_stop_the_timers_thread() {
        let spawning = Gate::new();
        let wait = spawning.task();
        let pool = bounded(1, 9)
            .spawner(move |thread, work| (wait(), thread.spawn(work)).1)
            .build()
            .unwrap();
        let timer = pool.schedule(MS, || ()).unwrap();
        spawning.await_arrivals(1);
        assert_eq!(failure(pool.task().start_within(MS).submit(|| ()).unwrap().join()), Expired);
        spawning.open();
        timer.join().unwrap();
    }

    fn a_spawners_error_is_dropped_outside_the_lock() {
        struct Calls(PoolHandle);
        impl Drop for Calls {
            fn drop(&mut self) {
                self.0.stats();
            }
        }
        let failing = Arc::new(Mutex::new(None));
        let armed = failing.clone();
        let (pool, _gate) =
            blocked(bounded(2, 1).spawner(
                move |thread, work| match armed.lock().unwrap().take() {
                    Some(calls) => Err(io::Error::other(Rejection(calls))),
                    None => thread.spawn(work),
                },
            ));
        *failing.lock().unwrap() = Some(Calls(pool.handle()));
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.stats().spawn_failures, 1);
    }

    fn a_new_waiter_does_not_overtake_one_whose_thread_failed_to_start() {
        let (calls, log) = (AtomicUsize::new(0), Log::new());
        let flaky = move |thread: thread::Builder, work| match calls.fetch_add(1, SeqCst) {
            0 | 2 => thread.spawn(work),
            _ => Err(io::Error::other("no thread")),
        };
        let (pool, _gate) = blocked(bounded(1, 0).max_threads(3).spawner(flaky));
        let mut runs = [1, 2].map(|number| pool.run(log.task(number)));
        runs.iter_mut().for_each(|run| _ = poll(run));
        eventually(|| log.len() == 2);
        assert_eq!(log.events(), [1, 2]);
    }

    fn a_pool_does_not_terminate_while_an_expired_task_is_being_dropped() {
        let ((pool, gate), dropping) = (blocked(bounded(1, 9)), Gate::new());
        pool.task().start_within(20 * MS).execute(holding(on_drop(dropping.task()))).unwrap();
        dropping.await_arrivals(1);
        gate.open();
        pool.shutdown();
        assert!(!pool.await_termination(20 * MS));
        dropping.open();
        assert!(pool.await_termination(HOUR));
    }
);

/// An error that owns something.
struct Rejection<T>(#[allow(dead_code, reason = "only dropped")] T);

impl<T> std::fmt::Debug for Rejection<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("no thread")
    }
}

impl<T> std::fmt::Display for Rejection<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl<T> std::error::Error for Rejection<T> {}
