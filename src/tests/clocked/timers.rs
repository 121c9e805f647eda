//! G19, G24: delayed tasks.

use std::sync::Arc;

use super::*;
use crate::ErrorKind::*;

watched!(
    fn timers_fire_by_due_time_then_submission_and_never_early() {
        let ((pool, clock), log) = (on_manual_clock(bounded(1, 0)), Log::new());
        let never = pool.schedule(Duration::MAX, log.task(9)).unwrap();
        for (number, seconds) in [3, 1, 2, 1].into_iter().enumerate() {
            pool.schedule(seconds * SECOND, log.task(number)).unwrap();
        }
        let last = pool.schedule_at(clock.now() + 3 * SECOND, log.task(4)).unwrap();
        clock.advance(SECOND - MS);
        assert_eq!((log.len(), pool.stats().threads, pool.stats().accepted), (0, 0, 6));
        clock.advance(HOUR);
        last.join().unwrap();
        assert_eq!((log.events(), never.is_finished()), (vec![1, 3, 2, 0, 4], false));
    }

    fn an_earlier_timer_wakes_the_timers_thread() {
        let (pool, clock) =
            on_manual_clock(bounded(1, 0).core_threads(0).keep_alive(Duration::ZERO).name("p"));
        pool.schedule(1_000 * HOUR, || ()).unwrap();
        for _ in 0..50 {
            let timer = pool.schedule(SECOND, thread_name).unwrap();
            clock.jump(SECOND);
            assert!(timer.join().unwrap().strip_prefix("p-").unwrap().parse::<u32>().is_ok());
        }
    }

    fn a_due_task_waits_for_room_under_every_policy_and_keeps_its_priority() {
        for policy in
            [Overflow::Reject, Overflow::CallerRuns, Overflow::Discard, Overflow::DiscardOldest]
        {
            let ((pool, clock), gate, log) =
                (on_manual_clock(bounded(1, 2).overflow(policy)), Gate::new(), Log::new());
            gate.hold(&pool);
            let timers = [0, 5, 0, 0].map(|priority| {
                pool.task().priority(priority).schedule(SECOND, log.task(priority)).unwrap()
            });
            clock.advance(SECOND);
            assert_eq!(pool.stats().waiting, 2);
            _ = pool.task().priority(9).execute(|| ());
            assert!(timers[3].cancel_if_queued());
            pool.shutdown();
            gate.open();
            assert!(pool.await_termination(Duration::MAX));
            assert_eq!((log.events(), pool.stats().cancelled), (vec![5, 0, 0], 1));
            assert_balanced(pool.stats());
        }
    }

    fn shutdown_resolves_timers_not_yet_due_unless_they_are_kept() {
        let ((pool, clock), token) = (on_manual_clock(bounded(1, 0)), Arc::new(()));
        let dropped = pool.schedule(HOUR, holding(token.clone())).unwrap();
        let [kept, stopped] = [1, 2].map(|hours| {
            pool.task().keep_timer_on_shutdown().schedule(hours * HOUR, || ()).unwrap()
        });
        let due = pool.schedule(Duration::ZERO, || ()).unwrap();
        pool.shutdown();
        assert_eq!((Arc::strong_count(&token), failure(dropped.join())), (1, ShutDown));
        assert_eq!(failure(pool.task().keep_timer_on_shutdown().schedule(HOUR, || ())), ShutDown);
        due.join().unwrap();
        clock.advance(HOUR);
        kept.join().unwrap();
        assert_eq!(pool.state(), RunState::Shutdown);
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(
            (failure(stopped.join()), pool.stats().drained, pool.stats().rejected),
            (ShutDown, 2, 1)
        );
        pool.close();
    }

    fn shutdown_now_returns_only_the_timers_that_are_queued() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 1)), Gate::new());
        gate.hold(&pool);
        let [queued, waiting] = [(); 2].map(|()| pool.schedule(SECOND, || ()).unwrap());
        clock.jump(SECOND);
        let [job] = pool.shutdown_now().try_into().unwrap();
        job.run();
        assert_eq!((queued.join().unwrap(), failure(waiting.join())), ((), ShutDown));
    }

    fn cancelling_the_last_kept_timer_lets_the_pool_terminate() {
        let pool = ThreadPool::single();
        let timer = pool.task().keep_timer_on_shutdown().schedule(Duration::MAX, || ()).unwrap();
        // By the end of this, both threads have started and have nothing more to wake for.
        pool.schedule(Duration::ZERO, || ()).unwrap().join().unwrap();
        pool.shutdown();
        assert_eq!(timer.cancel(), Cancel::Prevented);
        assert!(pool.await_termination(Duration::MAX));
        pool.close();
    }

    fn the_timers_thread_is_no_worker() {
        let (outage, hooks) = (Outage::default(), Log::new());
        let (pool, clock) = on_manual_clock(
            outage.afflict(bounded(1, 0)).on_thread_start(hooks.task(())).name("p"),
        );
        outage.set(true);
        let [first, second] =
            [1, 2].map(|seconds| pool.schedule(seconds * SECOND, thread_name).unwrap());
        clock.advance(SECOND);
        assert_eq!(
            (failure(first.join()), pool.stats().discarded, hooks.len()),
            (SpawnFailed, 1, 0)
        );
        outage.set(false);
        clock.advance(SECOND);
        assert_eq!((second.join().unwrap(), hooks.len()), ("p-1".to_owned(), 1));
    }

    fn a_timer_thread_that_cannot_start_gives_the_closure_back() {
        let mut builder = ThreadPool::builder();
        // More than the address space has, with 64 bits or with 32.
        builder.setup.timer_stack = Some(usize::try_from(1u64 << 61).unwrap_or(0xff00_0000));
        let pool = builder.build().unwrap();
        let rejected = pool.schedule(HOUR, || 7).unwrap_err();
        assert!(rejected.kind() == SpawnFailed && std::error::Error::source(&rejected).is_some());
        assert_eq!(rejected.into_inner()(), 7);
        assert_eq!(failure(pool.fixed_rate(HOUR).start(|| ())), SpawnFailed);
        assert_eq!(failure(pool.task().start_within(HOUR).execute(|| ())), SpawnFailed);
        assert_eq!((pool.stats().spawn_failures, pool.stats().accepted), (3, 0));
    }

    fn a_worker_that_joins_a_timer_runs_it_once_it_is_due() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (start, reader) = (clock.now(), clock.clone());
        let parent = pool.submit(move || {
            let (pool, now) = (PoolHandle::current().unwrap(), move || reader.now());
            let [single, in_set] =
                [HOUR, 2 * HOUR].map(|delay| pool.schedule(delay, now.clone()).unwrap());
            let series =
                pool.fixed_rate(3 * HOUR).start_until(|| std::ops::ControlFlow::Break(())).unwrap();
            (
                single.join().unwrap(),
                TaskSet::from_iter([in_set]).join_next().unwrap().unwrap(),
                series.join(),
            )
        });
        let parent = parent.unwrap();
        clock.advance(3 * HOUR);
        let (single, in_set, end) = parent.join().unwrap();
        assert_eq!((single - start, in_set - start, end), (HOUR, 2 * HOUR, SeriesEnd::Finished));
    }
);
