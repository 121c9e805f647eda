//! G41: failures of stages and of the input, and cancellation.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::*;

fn reporting(threads: usize) -> (ThreadPool, Log<String>) {
    let log = Log::new();
    let panics = log.clone();
    let report = move |panic: &Panic| panics.push(panic.message().unwrap().to_owned());
    (ThreadPool::builder().threads(threads).on_panic(report).build().unwrap(), log)
}

fn panic_with(message: &'static str) {
    resume_unwind(Box::new(message));
}

/// Two items meet in a stage. Then the first does `first`, and the second, once interrupted, `later`.
fn fail_twice<E: From<TaskError> + Send>(
    pool: &PoolHandle,
    first: impl Fn() -> Result<(), E> + Sync,
    later: impl Fn() -> Result<(), E> + Sync,
) -> Result<(), E> {
    let (arrived, read) = (Counter::default(), Counter::default());
    let input = (0..).inspect(|_| _ = read.add());
    let stages = pool.pipeline(input).window(10).parallel(|number| {
        arrived.add();
        arrived.await_count(2);
        read.await_count(10);
        if number == 0 {
            return first();
        }
        await_interrupt();
        later()
    });
    let outcome = stages.run();
    assert_eq!((arrived.get(), read.get()), (2, 10), "no call starts, and no more is read");
    outcome
}

watched!(
    fn the_first_error_interrupts_the_rest_and_later_ones_are_dropped() {
        let (pool, panics) = reporting(2);
        let outcome = fail_twice(&pool, || Err(Fault::Item(0)), || Err(Fault::Item(1)));
        assert_eq!(outcome, Err(Fault::Item(0)));
        pass_through(pool.task(), 100).unwrap();
        pool.close();
        assert_eq!(panics.len(), 0);
    }

    fn an_error_interrupts_later_items_while_an_earlier_one_goes_on() {
        let (pool, later, written) = (ThreadPool::fixed(3), Counter::default(), Log::new());
        let stages = pool.pipeline(0..3).parallel(|number| {
            match number {
                0 => later.await_count(2),
                1 => {
                    later.await_count(1);
                    return Err(Fault::Item(1));
                }
                _ => _ = (later.add(), await_interrupt(), later.add()),
            }
            Ok((number, interrupt::requested()))
        });
        let outcome = stages
            .in_order(|item| {
                written.push(item);
                Ok(())
            })
            .run();
        assert_eq!(written.events(), [(0, false)]);
        assert_eq!(outcome, Err(Fault::Item(1)));
    }

    fn the_first_panic_is_returned_and_a_later_one_goes_to_on_panic() {
        let (pool, panics) = reporting(2);
        let panicking = |message| move || ok(message).map(panic_with);
        let error = fail_twice(&pool, panicking("first"), panicking("later")).unwrap_err();
        assert_eq!(error.into_panic().unwrap().downcast_ref(), Some(&"first"));
        let outcome = fail_twice(&pool, || Err(Expired.into()), panicking("after an error"));
        assert_eq!(failure(outcome), Expired);
        pool.close();
        assert_eq!(panics.events(), ["later", "after an error"]);
    }

    fn a_panic_in_an_in_order_stage_ends_it() {
        let (pool, mut calls) = (ThreadPool::fixed(2), 0);
        let stages = pool.pipeline(0..).parallel(ok).in_order(|number| {
            calls += 1;
            ok(_ = (number == 500).then(boom))
        });
        assert_eq!(failure(stages.run()), Panicked);
        assert_eq!(calls, 501);
    }

    fn panics_of_dropped_items_and_stages_go_to_on_panic() {
        let ((pool, panics), read) = (reporting(1), Counter::default());
        // The fourth is read, and does not fit.
        let input = (0..4).map(|_| (read.add(), on_drop(|| panic_with("item"))));
        let (capture, read) = (on_drop(|| panic_with("stage")), &read);
        let stages = pool.pipeline(input).window(9).budget(3, |_| 1).parallel(move |(_, item)| {
            let _capture = &capture;
            forget(item);
            read.await_count(4);
            Err(Fault::Item(0))
        });
        assert_eq!(stages.run(), Err(Fault::Item(0)));
        assert_eq!(panics.events(), ["item", "item", "item", "stage"]);
    }

    fn the_panic_of_a_later_errors_destructor_goes_to_on_panic() {
        struct Explosive(Option<&'static str>);
        impl From<TaskError> for Explosive {
            fn from(error: TaskError) -> Self {
                unreachable!("{error}")
            }
        }
        impl Drop for Explosive {
            fn drop(&mut self) {
                self.0.into_iter().for_each(panic_with);
            }
        }
        let (pool, panics) = reporting(2);
        let outcome = fail_twice(&pool, || Err(Explosive(None)), || Err(Explosive(Some("error"))));
        assert!(outcome.is_err_and(|error| error.0.is_none()));
        assert_eq!(panics.events(), ["error"]);
    }

    fn a_failure_is_returned_without_a_free_worker() {
        let (pool, _gate) = blocked(ThreadPool::builder().threads(2));
        let (next, owners) = (Gate::new(), Arc::new(()));
        let (occupy, capture) = (next.task(), owners.clone());
        let input = std::iter::repeat(&owners).cloned();
        let stages = pool.pipeline(input).parallel(|_| {
            // The pipeline's next task is queued, and this one goes before it.
            eventually(|| pool.stats().queued == 1);
            pool.task().priority(1).execute(occupy.clone()).unwrap();
            Err(Fault::Item(0))
        });
        assert_eq!(
            stages.in_order(move |()| Ok(_ = Arc::clone(&capture))).run(),
            Err(Fault::Item(0))
        );
        assert_eq!(Arc::strong_count(&owners), 1);
    }

    fn run_waits_for_a_call_that_ignores_its_interrupt() {
        let (pool, gate, returned) = (ThreadPool::fixed(2), Gate::new(), Counter::default());
        let wait = gate.task();
        let later = || {
            wait();
            Ok(_ = returned.add())
        };
        thread::scope(|scope| {
            scope.spawn(|| (gate.await_arrivals(1), gate.open()));
            assert_eq!(fail_twice(&pool, || Err(Fault::Item(0)), later), Err(Fault::Item(0)));
            assert_eq!(returned.get(), 1);
        });
    }

    fn a_failure_takes_effect_while_the_iterator_blocks() {
        let (pool, interrupted) = (ThreadPool::fixed(2), Counter::default());
        let (read, calls) = (Counter::default(), Counter::default());
        let input = (0..).inspect(|_| _ = (read.add() == 3).then(|| interrupted.await_count(1)));
        let stages = pool.pipeline(input).parallel(|number| {
            calls.add();
            read.await_count(3);
            if number == 0 {
                calls.await_count(2);
                return Err(Fault::Item(0));
            }
            await_interrupt();
            Ok(_ = interrupted.add())
        });
        assert_eq!(stages.run(), Err(Fault::Item(0)));
        assert_eq!((read.get(), calls.get()), (3, 2));
    }

    fn a_panic_in_the_iterator_or_the_size_function_ends_it_and_unwinds() {
        let (pool, panics) = reporting(1);
        for culprit in ["iterator", "size"] {
            let (started, ended, owners) = (Counter::default(), Counter::default(), Arc::new(()));
            let trip = |place, number| {
                if place == culprit && number == 3 {
                    started.await_count(1);
                    panic_with(place);
                }
            };
            let input = (0..).inspect(|&number| trip("iterator", number));
            let pipeline = pool.pipeline(input.map(|number| (number, owners.clone()))).window(9);
            let stages = pipeline.budget(9, |item| (trip("size", item.0), 1).1).parallel(|_| {
                started.add();
                await_interrupt();
                ok(_ = ended.add())
            });
            let payload = catch_unwind(AssertUnwindSafe(|| stages.run())).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&culprit));
            assert_eq!((started.get(), ended.get(), Arc::strong_count(&owners)), (1, 1, 1));
        }
        pool.close();
        assert_eq!(panics.len(), 0);
    }

    fn a_cancelled_token_lets_nothing_be_read() {
        let (pool, token) = (ThreadPool::single(), CancelToken::new());
        token.cancel();
        let input = std::iter::from_fn(|| -> Option<()> { unreachable!("it was read") });
        let stages = pool.task().cancel_with(&token.child()).pipeline(input).parallel(ok);
        assert_eq!(failure(stages.run()), Cancelled);
    }

    fn a_token_interrupts_a_stage_and_counts_before_the_error_that_it_causes() {
        let (pool, token, started) = (ThreadPool::fixed(2), CancelToken::new(), Counter::default());
        thread::scope(|scope| {
            scope.spawn(|| (started.await_count(2), token.cancel()));
            let stages = pool.task().cancel_with(&token).pipeline(0..).parallel(|number| {
                started.add();
                await_interrupt();
                Err(Fault::Item(number))
            });
            assert_eq!(stages.run(), Err(Fault::Pool(Cancelled)));
        });
        assert_eq!(started.get(), 2);
    }

    fn a_token_ends_a_pipeline_that_has_no_worker() {
        for capacity in [0, 9] {
            let ((pool, _gate), token) = (blocked(bounded(1, capacity)), CancelToken::new());
            let lane = pool.lane("lane").build().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| (await_waiting(&lane), token.cancel()));
                let outcome = endless(lane.task().cancel_with(&token), |_| unreachable!());
                assert_eq!(failure(outcome), Cancelled);
            });
        }
    }

    fn a_failure_does_not_cancel_the_callers_token() {
        let (pool, token) = (ThreadPool::fixed(2), CancelToken::new());
        assert_eq!(failure(endless(pool.task().cancel_with(&token), |_| boom())), Panicked);
        pass_through(pool.task().cancel_with(&token), 100).unwrap();
    }

    fn a_pool_that_cannot_start_a_thread_fails_it() {
        let outage = Outage::default();
        let pool = outage.afflict(ThreadPool::builder().threads(2)).build().unwrap();
        outage.set(true);
        assert_eq!(failure(pass_through(pool.task(), 100)), SpawnFailed);
        outage.set(false);
        pool.submit(|| ()).unwrap().join().unwrap();
        outage.set(true);
        pass_through(pool.task(), 1_000).unwrap();
    }

    fn a_task_that_misses_its_start_deadline_fails_it() {
        let (pool, _gate) = blocked(ThreadPool::builder().threads(1));
        assert_eq!(failure(pass_through(pool.task().start_within(MS), 100)), Expired);
    }
);
