//! G50: time limits.

use shiftwork::testing::ManualClock;

use super::*;

const LIMIT: Duration = Duration::from_secs(10);

fn clocked(threads: usize) -> (ThreadPool, ManualClock) {
    let clock = ManualClock::new();
    (bounded(threads, 64).clock(&clock).build().unwrap(), clock)
}

/// A task that waits for its interrupt, and records when it came.
fn overrunner(clock: &ManualClock, log: &Log<Duration>) -> impl Fn() + Clone + Send + Sync + use<> {
    let (clock, log) = (clock.clone(), log.clone());
    move || {
        await_interrupt();
        log.push(clock.elapsed());
    }
}

watched!(
    fn a_task_is_interrupted_at_its_limit_and_its_result_stands() {
        let (pool, clock) = clocked(1);
        let (lane, other) = (sequence(&pool), accounts(&pool));
        let task =
            lane.task().time_limit(LIMIT).submit(|| (await_interrupt(), "partial").1).unwrap();
        clock.advance(LIMIT - MS);
        assert_eq!((task.is_finished(), pool.stats().overran), (false, 0));
        clock.advance(MS);
        assert_eq!(task.try_join().unwrap().unwrap(), "partial");
        let stats = pool.stats();
        assert_eq!((stats.overran, stats.completed, stats.cancelled), (1, 1, 0));
        assert_eq!((lane.stats().overran, other.stats().overran), (1, 0));
        drop(lane);
        assert_eq!(pool.stats().overran, 1);
    }

    fn it_counts_from_the_start_and_not_from_the_call() {
        let ((pool, clock), log) = (clocked(1), Log::new());
        let (limited, task) = (pool.task().time_limit(LIMIT).executor(), overrunner(&clock, &log));
        limited.execute(task.clone()).unwrap();
        limited.try_reserve().unwrap().execute(task.clone()).unwrap();
        limited.schedule(5 * LIMIT, task.clone()).unwrap();
        limited.after(pool.schedule(7 * LIMIT, || ()).unwrap()).submit(move |()| task());
        clock.advance(HOUR);
        assert_eq!(log.events(), [1, 2, 6, 8].map(|it| it * LIMIT));
    }

    fn each_limit_is_met_while_every_worker_is_blocked() {
        let ((pool, clock), log) = (clocked(3), Log::new());
        for times in [3, 1, 2] {
            pool.task().time_limit(times * LIMIT).execute(overrunner(&clock, &log)).unwrap();
            clock.settle();
        }
        clock.advance(HOUR);
        assert_eq!((log.events(), pool.stats().overran), (vec![LIMIT, 2 * LIMIT, 3 * LIMIT], 3));
    }

    fn it_breaks_a_call_that_knows_nothing_of_interrupts_in_real_time() {
        let pool = ThreadPool::single();
        let task = pool.task().time_limit(MS).submit(|| {
            let gate = Gate::new();
            let wait = gate.task();
            let _guard = interrupt::on_request(move || gate.open());
            wait();
        });
        task.unwrap().join().unwrap();
        assert_eq!(pool.stats().overran, 1);
    }

    fn a_limit_that_is_not_reached_touches_no_later_task() {
        let (pool, clock) = clocked(1);
        let quick = pool.task().time_limit(LIMIT).submit(|| interrupt::sleep(LIMIT - MS)).unwrap();
        let next = pool.submit(|| interrupt::sleep(2 * LIMIT)).unwrap();
        let endless =
            pool.task().time_limit(Duration::MAX).submit(|| interrupt::sleep(LIMIT)).unwrap();
        clock.advance(HOUR);
        assert!([quick, next, endless].into_iter().all(|it| it.join().unwrap().is_ok()));
        assert_eq!(pool.stats().overran, 0);
    }

    fn a_task_with_a_limit_of_zero_starts_interrupted() {
        let (pool, _clock) = clocked(1);
        let task = pool.task().time_limit(Duration::ZERO).submit(interrupt::requested);
        assert!(task.unwrap().join().unwrap());
        assert_eq!(pool.stats().overran, 1);
    }

    fn an_overrun_counts_once_beside_the_tasks_fate() {
        let (pool, clock) = clocked(1);
        let task = pool.task().time_limit(LIMIT).submit(|| (await_interrupt(), boom())).unwrap();
        clock.advance(HOUR);
        assert_eq!(failure(task.join()), Panicked);
        assert_eq!((pool.stats().overran, pool.stats().panicked), (1, 1));
        assert_balanced(pool.stats());
    }

    fn it_still_holds_during_a_graceful_shutdown() {
        let ((pool, clock), log) = (clocked(1), Log::new());
        (0..2)
            .for_each(|_| pool.task().time_limit(LIMIT).execute(overrunner(&clock, &log)).unwrap());
        pool.shutdown();
        clock.advance(HOUR);
        assert_eq!(log.events(), [LIMIT, 2 * LIMIT]);
        pool.close();
    }

    fn it_applies_to_a_task_that_its_caller_runs() {
        let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::CallerRuns));
        pool.task().time_limit(MS).execute(await_interrupt).unwrap();
        assert_eq!((interrupt::requested(), pool.stats().overran), (false, 1));
    }

    fn it_applies_to_each_run_of_a_series() {
        for is_on_builder in [false, true] {
            let ((pool, clock), log) = (clocked(1), Log::new());
            let series = match is_on_builder {
                true => pool.task().time_limit(LIMIT).fixed_delay(2 * LIMIT),
                false => pool.fixed_delay(2 * LIMIT).time_limit(LIMIT),
            };
            let series = series.start(overrunner(&clock, &log)).unwrap();
            clock.advance(10 * LIMIT);
            assert_eq!(
                (log.events(), pool.stats().overran),
                (vec![3 * LIMIT, 6 * LIMIT, 9 * LIMIT], 3)
            );
            assert!(!series.is_finished());
        }
    }

    fn it_applies_to_each_task_of_a_scope_map_or_batch() {
        for call in Call::ALL.into_iter().filter(|it| !matches!(it, Call::Pipeline)) {
            let ((pool, clock), log) = (clocked(1), Log::new());
            let (limited, part) =
                (pool.task().time_limit(LIMIT).executor(), overrunner(&clock, &log));
            let task = pool
                .submit(move || (call.run(&limited, 3, move |_| part()), interrupt::requested()).1);
            clock.advance(HOUR);
            assert_eq!(log.events(), [1, 2, 3].map(|it| it * LIMIT), "{call:?}");
            assert_eq!((task.unwrap().join().unwrap(), pool.stats().overran), (false, 3));
        }
    }

    fn a_scoped_task_may_have_its_own_limit() {
        let (pool, clock) = clocked(3);
        let outcome = pool.scope(|scope| {
            let other = scope.submit(|| interrupt::sleep(2 * LIMIT));
            scope.task().time_limit(LIMIT).submit(|| (await_interrupt(), boom()));
            clock.advance(HOUR);
            other.join().unwrap().unwrap();
        });
        assert_eq!((failure(outcome), pool.stats().overran), (Panicked, 1));
    }

    fn a_tasks_limit_reaches_its_parts_and_counts_once() {
        for call in Call::ALL {
            let ((pool, clock), log) = (clocked(2), Log::new());
            let part = overrunner(&clock, &log);
            let task =
                pool.task().time_limit(LIMIT).submit(move || call.run(&here(), 5, move |_| part()));
            clock.advance(HOUR);
            task.unwrap().join().unwrap();
            assert_eq!((log.events(), pool.stats().overran), (vec![LIMIT; 5], 1), "{call:?}");
        }
    }

    fn it_cancels_the_tasks_own_tokens_and_not_the_one_it_is_tied_to() {
        let ((pool, clock), request) = (clocked(1), CancelToken::new());
        let task = pool.task().cancel_with(&request).time_limit(LIMIT);
        let task = task.submit(|| (CancelToken::current(), await_interrupt()).0).unwrap();
        let follow_up = task.then_submit(|own| (own.is_cancelled(), interrupt::sleep(2 * LIMIT)));
        clock.advance(HOUR);
        assert_eq!((follow_up.join().unwrap(), request.is_cancelled()), ((true, Ok(())), false));
    }

    fn a_pipelines_limit_counts_once_from_run_and_reaches_its_stages_and_iterator() {
        let ((pool, clock), log) = (clocked(3), Log::new());
        let (lane, wait) = (pool.lane("lane").build().unwrap(), overrunner(&clock, &log));
        let limited = lane.task().time_limit(LIMIT).executor();
        let task = pool.submit(move || {
            let input = (0..3)
                .inspect(|&it| if it == 0 { interrupt::sleep(LIMIT / 2).unwrap() } else { wait() });
            let stages = limited.pipeline(input).parallel(|_| Ok::<_, TaskError>(wait()));
            interrupt::sleep(LIMIT).unwrap();
            (stages.run().is_ok(), interrupt::requested())
        });
        clock.advance(HOUR);
        assert_eq!(
            (task.unwrap().join().unwrap(), log.events()),
            ((true, false), vec![2 * LIMIT; 5])
        );
        assert_eq!((pool.stats().overran, lane.stats().overran), (1, 1));
    }

    fn a_pipelines_limit_reaches_an_iterator_outside_the_pool() {
        let pool = ThreadPool::single();
        let input = std::iter::from_fn(|| interrupt::sleep(Duration::MAX).ok());
        pool.task().time_limit(MS).pipeline(input).parallel(Ok::<_, TaskError>).run().unwrap();
        assert_eq!((interrupt::requested(), pool.stats().overran), (false, 1));
    }

    fn a_pipeline_that_ends_in_time_has_not_overrun() {
        let (pool, clock) = clocked(2);
        pool.task().time_limit(LIMIT).pipeline([(); 9]).parallel(Ok::<_, TaskError>).run().unwrap();
        clock.advance(HOUR);
        assert_eq!(pool.stats().overran, 0);
    }

    fn an_executors_start_within_begins_with_each_call() {
        let (pool, clock) = clocked(1);
        let executor = pool.task().start_within(LIMIT).executor();
        for (busy, starts) in [(LIMIT - MS, true), (LIMIT + MS, false), (LIMIT - MS, true)] {
            pool.execute(move || interrupt::sleep(busy).unwrap()).unwrap();
            let task = executor.submit(|| ()).unwrap();
            clock.advance(HOUR);
            assert_eq!(task.join().is_ok(), starts);
        }
    }
);
