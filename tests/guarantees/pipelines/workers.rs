//! G40: a pipeline that is run from one of its pool's own workers.

use super::*;

/// Each item of each level runs a pipeline of the level below. Gives the number of leaves.
fn nest(pool: &PoolHandle, levels: u32) -> Result<usize, TaskError> {
    if levels == 0 {
        return Ok(1);
    }
    let mut leaves = 0;
    let stages = pool.pipeline(0..4).parallel(|_| nest(pool, levels - 1));
    let add = |below| {
        leaves += below;
        Ok(())
    };
    stages.in_order(add).run()?;
    Ok(leaves)
}

watched!(
    fn the_only_worker_runs_the_stages_itself_whatever_the_room() {
        use Overflow::*;
        for policy in [Reject, CallerRuns, Discard, DiscardOldest, Block] {
            for capacity in [0, 1, 9] {
                let (pool, log) =
                    (bounded(1, capacity).overflow(policy).build().unwrap(), Log::new());
                on_worker(&pool, || {
                    (0..capacity.min(1)).for_each(|_| pool.execute(log.task(())).unwrap());
                    pass_through(pool.task(), 300).unwrap();
                    assert_eq!(log.len(), 0, "it ran an unrelated task");
                });
                pool.wait_idle();
                assert_eq!(log.len(), capacity.min(1));
                assert_balanced(pool.stats());
            }
        }
    }

    fn it_runs_the_stages_before_reading_on_when_no_other_worker_does() {
        let (busy, _gate) = blocked(ThreadPool::builder().threads(2));
        for pool in [&ThreadPool::single(), &busy] {
            let left = Counter::default();
            on_worker(pool, || {
                let input = (0..300).inspect(|&number| assert_eq!(left.get(), number));
                pool.pipeline(input).parallel(ok).in_order(|_| ok(_ = left.add())).run().unwrap();
            });
        }
    }

    fn an_item_never_waits_for_a_workers_later_input() {
        for (threads, capacity) in [(2, 0), (2, 9), (4, 9)] {
            let (pool, left) = (bounded(threads, capacity).build().unwrap(), Counter::default());
            on_worker(&pool, || {
                let input = (0..300).inspect(|&number| left.await_count(number));
                pool.pipeline(input).parallel(ok).in_order(|_| ok(_ = left.add())).run().unwrap();
            });
        }
    }

    fn a_worker_that_waits_joins_in() {
        let (pool, arrived) = (ThreadPool::fixed(2), Counter::default());
        pool.prestart_core_threads().unwrap();
        eventually(|| pool.stats().threads == 2);
        let meet = |_| {
            arrived.add();
            arrived.await_count(2);
            ok(())
        };
        on_worker(&pool, || pool.pipeline(0..2).parallel(meet).run().unwrap());
    }

    fn stages_have_an_interrupt_of_their_own() {
        let (pool, token) = (ThreadPool::single(), CancelToken::new());
        let outer = || {
            assert_eq!(failure(endless(pool.task(), |_| boom())), Panicked);
            assert!(!interrupt::requested());
            token.cancel();
            assert!(interrupt::requested());
            let stages = pool.pipeline(0..9).parallel(|_| {
                assert!(!interrupt::requested());
                ok(())
            });
            stages.run().unwrap();
        };
        pool.task().cancel_with(&token).scope(|scope| drop(scope.submit(outer))).unwrap();
    }

    fn pipelines_nest() {
        for (threads, capacity) in [(1, 0), (1, 1), (2, 0), (3, 1), (3, 99)] {
            let pool = bounded(threads, capacity).build().unwrap();
            assert_eq!(nest(&pool, 4).unwrap(), 256);
        }
    }

    fn a_stages_token_carries_a_failure_to_a_nested_pipeline() {
        let (pool, inner_calls) = (ThreadPool::fixed(3), Counter::default());
        let stages = pool.pipeline(0..2).parallel(|number| {
            if number == 0 {
                inner_calls.await_count(1);
                return Err(Fault::Item(0));
            }
            let task = pool.task().cancel_with(&CancelToken::current());
            Ok(endless(task, |_| _ = inner_calls.add())?)
        });
        assert_eq!(stages.run(), Err(Fault::Item(0)));
    }

    fn a_task_lends_its_slot_even_if_that_is_the_only_one() {
        let pool = ThreadPool::fixed(2);
        let [one, two] = [1, 2].map(|limit| pool.lane("lane").max_active(limit).build().unwrap());
        let from_within = |lane: &Lane| {
            let inner = || pass_through(lane.task(), 300);
            lane.task().scope(|scope| scope.submit(inner).join().unwrap()).unwrap()
        };
        from_within(&one).unwrap();
        let gate = Gate::new();
        two.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        from_within(&two).unwrap();
    }

    fn a_worker_waits_out_a_pause() {
        let pool = ThreadPool::single();
        let lane = pool.lane("lane").max_active(1).build().unwrap();
        lane.pause();
        thread::scope(|scope| {
            scope.spawn(|| (await_waiting(&lane), lane.resume()));
            on_worker(&pool, || pass_through(lane.task(), 300).unwrap());
        });
    }
);
