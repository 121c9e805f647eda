//! `invoke_all`, `invoke_any` and `TaskSet`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

watched!(
    fn invoke_all_gives_every_outcome_in_order() {
        let pool = bounded(2, 0).build().unwrap();
        let results = pool.invoke_all((0..4).map(|number| {
            move || {
                (
                    if number == 1 {
                        boom()
                    },
                    number,
                )
                    .1
            }
        }));
        assert_eq!(
            Vec::from_iter(results.into_iter().map(Result::ok)),
            [Some(0), None, Some(2), Some(3)]
        );
        assert!(pool.invoke_all([boom; 0]).is_empty());
    }

    fn a_zero_timeout_submits_nothing() {
        let pool = ThreadPool::single();
        let handles = pool.invoke_all_timeout([boom; 2], Duration::ZERO);
        assert_eq!(
            Vec::from_iter(handles.into_iter().map(|handle| failure(handle.join()))),
            [Cancelled; 2]
        );
        assert!(
            pool.invoke_any_timeout([|| Ok::<(), ()>(())], Duration::ZERO).unwrap_err().timed_out()
        );
        assert_eq!(pool.stats().accepted, 0);
    }

    fn invoke_any_times_out_while_waiting_for_room() {
        let (pool, _gate) = blocked(bounded(1, 0));
        assert!(pool.invoke_any_timeout([|| Ok::<(), ()>(())], MS).unwrap_err().timed_out());
    }

    fn invoke_any_gives_the_first_success_and_interrupts_the_rest() {
        let pool = ThreadPool::fixed(2);
        let tasks = [HOUR, Duration::ZERO, HOUR]
            .map(|delay| move || interrupt::sleep(delay).map(|()| delay));
        assert_eq!(pool.invoke_any(tasks).unwrap(), Duration::ZERO);
        pool.close();
    }

    fn invoke_any_holds_every_failure_or_says_that_there_was_no_task() {
        let pool = ThreadPool::fixed(2);
        let task = |number| {
            move || {
                Err::<(), _>(
                    (
                        if number == 1 {
                            boom()
                        },
                        number,
                    )
                        .1,
                )
            }
        };
        let error = pool.invoke_any((0..3).map(task)).unwrap_err();
        assert_eq!(
            (error.to_string().as_str(), error.timed_out()),
            ("every task failed: 0; the task panicked: boom; 2", false)
        );
        assert!(matches!(
            error.into_failures()[..],
            [InvokeFailure::Returned(0), InvokeFailure::Task(_), InvokeFailure::Returned(2)]
        ));
        let error = pool.invoke_any((0..0).map(task)).unwrap_err();
        assert!(error.failures().is_empty() && error.to_string().contains("empty"));
    }

    fn a_panicking_input_cancels_what_was_submitted() {
        let (pool, _gate) = blocked(ThreadPool::builder().threads(1));
        let input = || {
            (0..3).map(|number| {
                (
                    if number == 2 {
                        boom()
                    },
                    || Ok::<(), ()>(()),
                )
                    .1
            })
        };
        catch_unwind(AssertUnwindSafe(|| pool.invoke_all(input()))).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| pool.invoke_any(input()))).unwrap_err();
        assert_eq!((pool.stats().queued, pool.stats().cancelled), (0, 4));
    }

    fn a_set_yields_in_order_of_completion_in_every_form() {
        let (pool, gates) = (ThreadPool::fixed(3), [(); 3].map(|()| Gate::new()));
        let submit = |number: usize| {
            let wait = gates[number].task();
            pool.submit(move || (wait(), number).1).unwrap()
        };
        let mut set: TaskSet<_> = (0..3).map(submit).collect();
        assert!(set.join_next_timeout(MS).is_none());
        assert!(poll(&mut Box::pin(set.join_next_async())).is_pending());
        assert_eq!(set.len(), 3);
        gates[2].open();
        assert_eq!(set.join_next().unwrap().unwrap(), 2);
        gates[0].open();
        assert_eq!(set.join_next_timeout(Duration::MAX).unwrap().unwrap(), 0);
        gates[1].open();
        assert_eq!(block_on(set.join_next_async()).unwrap().unwrap(), 1);
        assert!(
            set.join_next().is_none()
                && set.join_next_timeout(HOUR).is_none()
                && block_on(set.join_next_async()).is_none()
        );
    }

    fn cancelling_a_set_keeps_what_is_done_and_reports_the_rest_at_once() {
        let (pool, gate, mut set) = (ThreadPool::single(), Gate::new(), TaskSet::new());
        let done = pool.submit(|| 1).unwrap();
        gate.hold(&pool);
        set.extend([done, pool.submit(|| 2).unwrap()]);
        set.cancel_all();
        assert_eq!(
            (set.join_next().unwrap().unwrap(), failure(set.join_next().unwrap())),
            (1, Cancelled)
        );
    }
);
