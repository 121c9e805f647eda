//! G20: scopes.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

watched!(
    fn scoped_tasks_borrow_and_wait_for_room_whatever_the_policy() {
        for policy in
            [Overflow::Reject, Overflow::Discard, Overflow::DiscardOldest, Overflow::CallerRuns]
        {
            let pool = bounded(2, 1).overflow(policy).build().unwrap();
            let mut numbers = [0; 100];
            let first = pool.scope(|scope| {
                let tasks: Vec<_> = numbers
                    .iter_mut()
                    .map(|number| scope.submit(|| (*number += 1, &*number).1))
                    .collect();
                tasks.into_iter().next().unwrap().join().unwrap()
            });
            assert_eq!((*first.unwrap(), numbers, pool.stats().completed), (1, [1; 100], 100));
        }
    }

    fn the_scope_outlasts_tasks_captures_and_results_whatever_is_forgotten_or_panics() {
        for panics in [false, true] {
            let (pool, gate, log) = (ThreadPool::single(), Gate::new(), Log::new());
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                pool.scope(|scope| {
                    let _opens = on_drop(|| gate.open());
                    scope.submit(gate.task());
                    let (capture, log) = (on_drop(|| log.push("capture")), &log);
                    forget(scope.submit(move || {
                        (drop(capture), on_drop(move || drop(scope.submit(|| log.push("late")))))
                    }));
                    if panics {
                        boom();
                    }
                })
            }));
            assert_eq!((outcome.is_err(), log.events()), (panics, vec!["capture", "late"]));
        }
    }

    fn a_forgotten_or_panicking_map_leaves_nothing_running() {
        let (pool, token) = (ThreadPool::fixed(2), Arc::new(()));
        let work = |_| (thread::yield_now(), token.clone()).1;
        let forgotten = pool.scope(|scope| {
            let mut map = scope.map(0..99, work).window(50);
            map.next();
            forget(map);
        });
        forgotten.unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
        let input = (0..99).inspect(|&number| {
            if number == 40 {
                boom()
            }
        });
        catch_unwind(AssertUnwindSafe(|| {
            pool.scope(|scope| scope.map(input, work).window(50).count())
        }))
        .unwrap_err();
        assert_eq!(
            (Arc::strong_count(&token), pool.stats().active, pool.stats().queued),
            (1, 0, 0)
        );
    }

    fn the_scope_reports_the_first_failure_that_nobody_joined_or_cancelled() {
        let lost = Log::new();
        let note = lost.clone();
        let (pool, gate) = blocked(
            bounded(1, 99).on_panic(move |panic| note.push(panic.task_name().map(String::from))),
        );
        let outcome = pool.scope(|scope| {
            let cancelled = scope.submit(|| ());
            assert!(!cancelled.wait_timeout(Duration::ZERO) && !cancelled.is_finished());
            assert!(cancelled.cancel_if_queued());
            let joined = scope.submit(boom);
            scope.submit(|| panic!("first"));
            scope.task().name("second").priority(1).submit(boom);
            gate.open();
            (0..50).for_each(|_| scope.submit(|| ()).join().unwrap());
            assert_eq!(failure(joined.join()), Panicked);
        });
        assert_eq!(outcome.unwrap_err().to_string(), "the task panicked: first");
        assert_eq!(lost.events(), [Some("second".to_owned())]);
    }

    fn a_running_task_that_was_cancelled_is_not_the_scopes_failure() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let outcome = pool.scope(|scope| {
            let task = scope.submit(|| (gate.task()(), boom()));
            gate.await_arrivals(1);
            (task.cancel(), gate.open()).0
        });
        assert_eq!(outcome.unwrap(), Cancel::Requested);
    }

    fn a_dropped_handles_result_does_not_wait_for_the_scope() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        pool.scope(|scope| (drop(scope.submit(|| on_drop(|| gate.open()))), gate.task()()).1)
            .unwrap();
        assert_eq!(gate.arrived(), 1);
    }

    fn a_scoped_task_is_never_evicted_and_never_leaves_as_a_job() {
        let (pool, _gate) = blocked(bounded(1, 1).overflow(Overflow::DiscardOldest));
        let outcome = pool.scope(|scope| {
            scope.submit(|| ());
            assert_eq!(failure(pool.task().priority(9).submit(|| ()).unwrap().join()), Discarded);
            assert!(pool.shutdown_now().is_empty());
            assert_eq!(failure(scope.submit(|| ()).join()), ShutDown);
        });
        assert_eq!((failure(outcome), pool.stats().drained), (ShutDown, 1));
    }
);
