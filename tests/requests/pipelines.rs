//! G41: a failure stops the items after it, and those before it go on.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

#[derive(Debug, PartialEq)]
enum Fault {
    Item(usize),
    Pool(ErrorKind),
}

impl From<TaskError> for Fault {
    fn from(error: TaskError) -> Self {
        Self::Pool(error.kind())
    }
}

/// How a stage fails for an item.
#[derive(Clone, Copy, Debug, PartialEq)]
enum By {
    Error,
    Panic,
}

impl By {
    const BOTH: [Self; 2] = [Self::Error, Self::Panic];

    fn fail<T>(self, item: usize) -> Result<T, Fault> {
        if self == Self::Panic {
            boom();
        }
        Err(Fault::Item(item))
    }

    fn fault(self, item: usize) -> Result<(), Fault> {
        Err(if self == Self::Panic { Fault::Pool(Panicked) } else { Fault::Item(item) })
    }
}

fn counting_panics(threads: usize) -> (ThreadPool, Log<()>) {
    let log = Log::new();
    let note = log.task(());
    (bounded(threads, 64).on_panic(move |_| note()).build().unwrap(), log)
}

/// An input that has more to come.
struct Live(Log<()>);

impl Live {
    fn new() -> Self {
        Self(Log::new())
    }

    /// Yields `count` items, waits until the pipeline interrupts it, and calls `then`.
    fn items(&self, count: usize, then: impl FnOnce()) -> impl Iterator<Item = usize> {
        let sleep = sleeper(&self.0);
        (0..count).chain(iter::once_with(move || (sleep(), then())).filter_map(|_| None))
    }

    /// Fails an item once the iterator is waiting, since nothing is read after that.
    fn fail<T>(&self, by: By, item: usize) -> Result<T, Fault> {
        eventually(|| self.0.len() == 1);
        by.fail(item)
    }
}

watched!(
    fn earlier_items_go_through_every_stage_and_later_ones_are_interrupted() {
        for by in By::BOTH {
            let ((pool, panics), gate, started) = (counting_panics(4), Gate::new(), Log::new());
            let mut written = Vec::new();
            let stage = |item| {
                match item {
                    0 | 1 => (gate.task()(), assert!(!interrupt::requested())).1,
                    2 => return (eventually(|| started.len() == 1), by.fail(item)).1,
                    _ => (sleeper(&started)(), gate.open()).1,
                }
                Ok(item)
            };
            let stages = pool.pipeline(0..4).parallel(stage).parallel(|item| {
                assert!(item < 2 && !interrupt::requested());
                Ok(item)
            });
            assert_eq!(stages.in_order(|item| Ok(written.push(item))).run(), by.fault(2));
            pool.close();
            assert_eq!((written, panics.len()), (vec![0, 1], 0));
        }
    }

    fn the_output_is_that_of_a_loop() {
        for (threads, by) in [1, 2, 4].into_iter().flat_map(|it| By::BOTH.map(|by| (it, by))) {
            let (pool, _panics) = counting_panics(threads);
            for (bad, stage) in
                [0, 1, 7, sized(40, 300)].into_iter().flat_map(|it| [0, 1, 2].map(|at| (it, at)))
            {
                let check = move |on: Executor| {
                    let mut written = Vec::new();
                    // Every item from `bad` on would fail, the later ones in the first stage.
                    let step = |at, item| {
                        if item == bad && at == stage || item > bad + 2 {
                            by.fail(item)
                        } else {
                            Ok(item)
                        }
                    };
                    let stages =
                        on.pipeline(0..).parallel(|it| step(0, it)).in_order(|it| step(1, it));
                    let stages =
                        stages.parallel(|it| step(2, it)).in_order(|it| Ok(written.push(it)));
                    assert_eq!(stages.run(), by.fault(bad));
                    assert_eq!(written, Vec::from_iter(0..bad));
                };
                check(pool.executor());
                pool.submit(move || check(here())).unwrap().join().unwrap();
                sequence(&pool).submit(move || check(here())).unwrap().join().unwrap();
            }
        }
    }

    fn the_earliest_items_failure_is_returned_and_a_displaced_panic_is_reported() {
        for (early, late) in By::BOTH.into_iter().flat_map(|it| By::BOTH.map(|late| (it, late))) {
            let ((pool, panics), gate) = (counting_panics(2), Gate::new());
            let live = Live::new();
            let stages = pool.pipeline(live.items(2, || gate.open())).parallel(|item| match item {
                0 => Ok(gate.task()()),
                _ => live.fail(late, 1),
            });
            assert_eq!(stages.in_order(|()| early.fail(0)).run(), early.fault(0));
            pool.close();
            assert_eq!(panics.len(), usize::from(late == By::Panic), "{early:?}, {late:?}");
        }
    }

    #[cfg(feature = "test-util")]
    fn run_waits_for_a_worker_for_an_earlier_item() {
        let clock = testing::ManualClock::new();
        let pool = bounded(2, 8).clock(&clock).build().unwrap();
        let (live, failed, written) = (Live::new(), Log::new(), Log::new());
        thread::scope(|scope| {
            let run = scope.spawn(|| {
                let stages =
                    pool.pipeline(live.items(2, failed.task(()))).parallel(|item| match item {
                        0 => Ok(interrupt::sleep(HOUR)),
                        _ => live.fail(By::Error, item),
                    });
                stages.in_order(|slept| Ok(written.push(slept))).run()
            });
            eventually(|| failed.len() == 1);
            clock.settle();
            // The pipeline makes way for these after its first stage, and they hold both workers.
            (0..2).for_each(|_| pool.execute(|| _ = interrupt::sleep(5 * HOUR)).unwrap());
            clock.advance(2 * HOUR);
            let meanwhile = (run.is_finished(), written.len());
            clock.advance(5 * HOUR);
            assert_eq!(meanwhile, (false, 0));
            assert_eq!(
                (run.join().unwrap(), written.events()),
                (Err(Fault::Item(1)), vec![Ok(())])
            );
        });
    }

    fn a_cancellation_or_stop_that_loses_an_earlier_item_is_the_failure() {
        type Stop = fn(&CancelToken, &Lane, &PoolHandle);
        let stops: [(Stop, _); 3] = [
            (|token, _, _| token.cancel(), Cancelled),
            (|_, lane, _| lane.cancel_all(), Cancelled),
            (|_, _, pool| drop(pool.shutdown_now()), ShutDown),
        ];
        for ((stop, kind), by) in stops.into_iter().flat_map(|it| By::BOTH.map(|by| (it, by))) {
            let ((pool, panics), token, started) =
                (counting_panics(2), CancelToken::new(), Log::new());
            let lane = pool.lane("lane").build().unwrap();
            let live = Live::new();
            let input = live.items(2, || stop(&token, &lane, &pool));
            let stages =
                lane.task().cancel_with(&token).pipeline(input).parallel(|item| match item {
                    0 => Ok(sleeper(&started)()),
                    _ => (eventually(|| started.len() == 1), live.fail(by, 1)).1,
                });
            assert_eq!(stages.in_order(|()| unreachable!()).run(), Err(Fault::Pool(kind)));
            pool.close();
            assert_eq!(panics.len(), usize::from(by == By::Panic));
        }
    }

    fn a_cancellation_that_loses_no_earlier_item_is_not_the_failure() {
        let (pool, token) = (ThreadPool::fixed(2), CancelToken::new());
        let live = Live::new();
        let pipeline = pool.task().cancel_with(&token).pipeline(live.items(2, || token.cancel()));
        let stages =
            pipeline.in_order(|item| if item == 0 { Ok(()) } else { live.fail(By::Error, item) });
        assert_eq!(stages.run(), Err(Fault::Item(1)));
    }

    fn a_panic_in_the_iterator_or_the_size_function_ends_it_at_once() {
        for is_in_iterator in [true, false] {
            let (pool, started) = (ThreadPool::fixed(2), Log::new());
            let trip = |is_armed: bool, item: usize| {
                if is_armed && item == 1 {
                    eventually(|| started.len() == 1);
                    boom();
                }
                1
            };
            let input = (0..).inspect(|&item| _ = trip(is_in_iterator, item));
            let pipeline = pool.pipeline(input).budget(9, |&item| trip(!is_in_iterator, item));
            let stages = pipeline.parallel(|_| Ok::<_, Fault>(sleeper(&started)()));
            assert!(catch_unwind(AssertUnwindSafe(|| stages.run())).is_err());
            assert!(!interrupt::requested());
        }
    }

    fn a_failure_interrupts_the_iterator_and_not_the_caller() {
        for by in By::BOTH {
            let (pool, other) = (ThreadPool::fixed(2), ThreadPool::single());
            let executor = pool.executor();
            let check = move || {
                let live = Live::new();
                let stages =
                    executor.pipeline(live.items(1, || ())).parallel(|it| live.fail(by, it));
                assert_eq!(stages.run(), by.fault(0));
                assert!(!interrupt::requested() && !CancelToken::current().is_cancelled());
            };
            check();
            other.submit(check.clone()).unwrap().join().unwrap();
            pool.submit(check).unwrap().join().unwrap();
        }
    }

    fn a_cancellation_or_stop_interrupts_an_iterator_while_no_stage_runs() {
        type Stop = fn(&CancelToken, &KeyedLane<u32>, &PoolHandle);
        let stops: [(Stop, _); 4] = [
            (|token, _, _| token.cancel(), Cancelled),
            (|_, lane, _| lane.cancel_all(), Cancelled),
            (|_, lane, _| lane.cancel_key(&1), Cancelled),
            (|_, _, pool| drop(pool.shutdown_now()), ShutDown),
        ];
        for (stop, kind) in stops {
            let (pool, token, started) = (ThreadPool::single(), CancelToken::new(), Log::new());
            let lane = accounts(&pool);
            thread::scope(|scope| {
                scope.spawn(|| (eventually(|| started.len() == 1), stop(&token, &lane, &pool)));
                let input = iter::once_with(sleeper(&started)).filter(|()| false);
                let stages = lane.key(1).cancel_with(&token).pipeline(input).parallel(Ok);
                assert_eq!((stages.run(), interrupt::requested()), (Err(Fault::Pool(kind)), false));
            });
        }
    }

    fn a_runner_that_a_shutdown_refuses_interrupts_the_iterator() {
        let pool = ThreadPool::single();
        let live = Live::new();
        let input = live.items(1, || ()).inspect(|_| pool.shutdown());
        assert_eq!(pool.pipeline(input).parallel(|_| Ok(())).run(), Err(Fault::Pool(ShutDown)));
    }
);
