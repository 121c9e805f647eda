//! G41: each way for a pool to close under a pipeline.

use super::*;

const GRACEFUL: [fn(&ThreadPool); 2] = [|pool| pool.shutdown(), |pool| pool.wind_down()];

watched!(
    fn a_pool_that_is_shut_down_runs_no_stage() {
        let stop: fn(&ThreadPool) = |pool| drop(pool.shutdown_now());
        for close in GRACEFUL.into_iter().chain([stop]) {
            let pool = ThreadPool::fixed(2);
            close(&pool);
            assert_eq!(failure(endless(pool.task(), |_| unreachable!())), ShutDown);
        }
    }

    fn a_graceful_shutdown_ends_an_endless_pipeline() {
        for (close, threads) in GRACEFUL.into_iter().flat_map(|close| [(close, 1), (close, 3)]) {
            let pool = ThreadPool::fixed(threads);
            let outcome =
                endless(pool.task(), |number| _ = (number == 5_000).then(|| close(&pool)));
            assert_eq!(failure(outcome), ShutDown);
            assert!(pool.await_termination(HOUR));
        }
    }

    fn an_idle_pipeline_does_not_keep_its_pool_open() {
        for close in GRACEFUL {
            let (pool, left) = (ThreadPool::fixed(2), Counter::default());
            let input = (0..).inspect(|&number| {
                if number == 1 {
                    left.await_count(1);
                    close(&pool);
                    assert!(pool.await_termination(HOUR));
                }
            });
            let outcome = pool.pipeline(input).in_order(|_| ok(_ = left.add())).run();
            assert_eq!((failure(outcome), left.get()), (ShutDown, 1));
        }
    }

    fn a_graceful_shutdown_is_no_failure_on_a_worker() {
        for (close, threads) in GRACEFUL.into_iter().flat_map(|close| [(close, 1), (close, 3)]) {
            let (pool, mut next) = (ThreadPool::fixed(threads), 0..);
            on_worker(&pool, || {
                let stages = pool.pipeline(0..3_000).parallel(|number| {
                    (number == 1_000).then(|| close(&pool));
                    ok(number)
                });
                let check = |number| {
                    assert_eq!(Some(number), next.next());
                    Ok(())
                };
                stages.in_order(check).run().unwrap();
                pass_through(pool.task(), 100).unwrap();
            });
            assert_eq!(next.next(), Some(3_000));
            assert!(pool.await_termination(HOUR));
            assert_balanced(pool.stats());
        }
    }

    fn shutdown_now_interrupts_stages_and_returns_no_job() {
        let run = |pool: &PoolHandle, started: &Counter| {
            let stages = pool.pipeline(0..).parallel(|number| {
                started.add();
                await_interrupt();
                Err(Fault::Item(number))
            });
            assert_eq!(stages.run(), Err(Fault::Pool(ShutDown)));
            assert_eq!(started.get(), 1);
        };
        let stop = |pool: &PoolHandle, started: &Counter| {
            started.await_count(1);
            assert!(pool.shutdown_now().is_empty());
        };
        let ((pool, _gate), started) = (blocked(bounded(2, 9)), Counter::default());
        thread::scope(|scope| {
            scope.spawn(|| stop(&pool, &started));
            run(&pool, &started);
        });
        let (pool, started) = (ThreadPool::single(), Counter::default());
        thread::scope(|scope| {
            scope.spawn(|| stop(&pool, &started));
            on_worker(&pool, || run(&pool, &started));
        });
    }

    fn shutdown_now_ends_a_pipeline_that_has_no_worker() {
        for capacity in [0, 9] {
            let (pool, _gate) = blocked(bounded(1, capacity));
            let lane = pool.lane("lane").build().unwrap();
            thread::scope(|scope| {
                scope.spawn(|| {
                    await_waiting(&lane);
                    assert!(pool.shutdown_now().is_empty());
                });
                assert_eq!(failure(endless(lane.task(), |_| unreachable!())), ShutDown);
            });
        }
    }
);
