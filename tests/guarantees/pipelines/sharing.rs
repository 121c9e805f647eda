//! G40: a pipeline beside other work, in a full pool and in a lane.

use Overflow::*;

use super::*;

/// Runs `test` while an endless pipeline is at work.
fn beside_a_pipeline(task: TaskBuilder, test: impl FnOnce() + Send) {
    let (token, calls) = (CancelToken::new(), Counter::default());
    thread::scope(|scope| {
        scope.spawn(|| {
            let _end = on_drop(|| token.cancel());
            calls.await_count(100);
            test();
            calls.await_count(calls.get() + 100);
        });
        // The stage is slower than the input, so the pipeline never runs dry.
        let outcome = endless(task.cancel_with(&token), |_| {
            calls.add();
            thread::yield_now();
        });
        assert_eq!(failure(outcome), Cancelled);
    });
}

watched!(
    fn it_gives_way_to_tasks_that_are_queued_or_wait_for_room() {
        for (threads, capacity) in [(1, 0), (1, 1), (1, 99), (2, 0), (2, 1), (2, 99)] {
            let pool = bounded(threads, capacity).overflow(Block).build().unwrap();
            beside_a_pipeline(pool.task(), || {
                (0..20).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
            });
        }
    }

    fn it_gives_way_after_one_slow_call() {
        let (pool, log, read) = (ThreadPool::single(), Log::new(), Counter::default());
        let input = (0..3).inspect(|_| _ = read.add());
        let stages = pool.pipeline(input).window(3).parallel(|_| {
            read.await_count(3);
            log.push("stage");
            pool.execute(log.task("other")).unwrap();
            interrupt::sleep(MS).map_err(|_| TaskError::from(Cancelled))
        });
        stages.run().unwrap();
        pool.wait_idle();
        assert_eq!(log.events(), ["stage", "other"].repeat(3));
    }

    fn two_pipelines_share_one_worker() {
        let pool = ThreadPool::single();
        beside_a_pipeline(pool.task(), || pass_through(pool.task(), 1_000).unwrap());
    }

    fn it_gives_up_a_thread_that_the_pool_no_longer_wants() {
        let pool = ThreadPool::fixed(3);
        beside_a_pipeline(pool.task(), || {
            pool.reconfigure(|config| (config.core_threads, config.max_threads) = (1, 1)).unwrap();
            eventually(|| pool.stats().threads == 1);
        });
    }

    fn it_waits_for_room_whatever_the_policy() {
        for policy in [Reject, CallerRuns, Discard, DiscardOldest, Block] {
            for capacity in [0, 1] {
                let (pool, gate) = blocked(bounded(1, capacity).overflow(policy));
                let queued = Vec::from_iter((0..capacity).map(|_| pool.submit(|| ()).unwrap()));
                let (caller, calls) = (thread::current().id(), Counter::default());
                // The second item is asked for once the first one's task has been submitted.
                let input = (0..500).inspect(|&number| _ = (number == 1).then(|| gate.open()));
                let stages = pool.pipeline(input).parallel(|_| {
                    assert_ne!(thread::current().id(), caller);
                    ok(_ = calls.add())
                });
                stages.run().unwrap();
                queued.into_iter().for_each(|task| task.join().unwrap());
                let Stats { rejected, discarded, caller_runs, .. } = pool.stats();
                assert_eq!((calls.get(), rejected, discarded, caller_runs), (500, 0, 0, 0));
            }
        }
    }

    fn its_queued_task_is_never_evicted() {
        let (pool, gate) = blocked(bounded(1, 1).overflow(DiscardOldest));
        let input = (0..9).inspect(|&number| {
            if number == 1 {
                assert_eq!(failure(pool.submit(|| ()).unwrap().join()), Discarded);
                gate.open();
            }
        });
        pool.pipeline(input).parallel(|_| ok(())).run().unwrap();
    }

    fn it_keeps_to_its_lanes_limit() {
        for (limit, capacity) in [(1, 0), (1, 9), (2, 0), (2, 9)] {
            let (pool, crowd) = (bounded(4, capacity).build().unwrap(), Crowd::default());
            let lane = pool.lane("lane").max_active(limit).build().unwrap();
            let visit = |_| {
                let _inside = crowd.enter(limit);
                thread::yield_now();
                ok(())
            };
            lane.task()
                .pipeline(std::iter::repeat_n((), 500))
                .parallel(visit)
                .in_order(visit)
                .run()
                .unwrap();
            pool.wait_idle();
            assert_eq!(lane.stats().completed, pool.stats().completed);
        }
    }

    fn it_gives_way_within_a_sequence() {
        let pool = ThreadPool::fixed(3);
        let lane = pool.lane("keys").max_active_per_key(1).build_keyed().unwrap();
        beside_a_pipeline(lane.key(7), || {
            (0..20).for_each(|_| lane.key(7).submit(|| ()).unwrap().join().unwrap());
        });
    }

    fn a_paused_lane_starts_no_stage_until_it_resumes() {
        let (pool, resumed) = (ThreadPool::fixed(2), Counter::default());
        let lane = pool.lane("lane").build().unwrap();
        lane.pause();
        thread::scope(|scope| {
            scope.spawn(|| (await_waiting(&lane), resumed.add(), lane.resume()));
            let stages = lane.task().pipeline(0..100).parallel(|_| {
                assert_eq!(resumed.get(), 1);
                ok(())
            });
            stages.run().unwrap();
        });
    }

    fn a_pause_brings_a_running_pipeline_to_rest() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("lane").build().unwrap();
        beside_a_pipeline(lane.task(), || {
            lane.pause();
            lane.wait_idle();
            assert_eq!(lane.stats().active, 0);
            lane.resume();
        });
    }

    fn cancel_all_ends_a_pipeline_whose_task_is_running_or_queued() {
        let (pool, started) = (ThreadPool::fixed(2), Counter::default());
        let lane = pool.lane("lane").max_active(1).build().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| (started.await_count(1), lane.cancel_all()));
            let outcome = endless(lane.task(), |_| (started.add(), await_interrupt()).1);
            assert_eq!((failure(outcome), started.get()), (Cancelled, 1));
        });
        lane.pause();
        thread::scope(|scope| {
            scope.spawn(|| (await_waiting(&lane), lane.cancel_all()));
            assert_eq!(failure(endless(lane.task(), |_| unreachable!())), Cancelled);
        });
        lane.resume();
        pass_through(lane.task(), 100).unwrap();
    }
);
