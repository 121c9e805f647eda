//! `Executor`.

use std::ops::ControlFlow;
use std::time::Instant;

use super::*;

/// Makes every call that submits, each on a fresh `$target`.
macro_rules! make_every_call {
    ($target:expr) => {{
        let one = || 1;
        let ok = || Ok::<_, ()>(1);
        $target.execute(|| ()).unwrap();
        $target.try_execute(|| ()).unwrap();
        let handles = [
            $target.submit(one).unwrap(),
            $target.try_submit(one).unwrap(),
            $target.submit_timeout(one, HOUR).unwrap(),
            $target.task().submit(one).unwrap(),
            $target.executor().submit(one).unwrap(),
            $target.try_reserve().unwrap().submit(one),
            block_on($target.reserve()).unwrap().submit(one),
            $target.schedule(Duration::ZERO, one).unwrap(),
            $target.schedule_at(Instant::now(), one).unwrap(),
            $target.after($target.submit(one).unwrap()).submit(|it| it),
            $target.invoke_all_timeout([one], HOUR).remove(0),
        ];
        let results = handles.map(TaskHandle::join).into_iter().chain([
            block_on($target.run(one)),
            block_on($target.try_run(one)),
            $target.scope(|scope| scope.submit(one).join()).unwrap(),
            $target.map([1], |it| it).next().unwrap(),
            $target.invoke_all([one]).remove(0),
            Ok($target.invoke_any([ok]).unwrap()),
            Ok($target.invoke_any_timeout([ok], HOUR).unwrap()),
        ]);
        results.for_each(|result| assert_eq!(result.unwrap(), 1));
        $target.pipeline([()]).parallel(Ok::<_, TaskError>).run().unwrap();
        for series in [
            $target.fixed_rate(MS).start_until(|| ControlFlow::Break(())).unwrap(),
            $target.fixed_delay(MS).start_until(|| ControlFlow::Break(())).unwrap(),
            $target.repeat(|| None).unwrap(),
        ] {
            assert_eq!(series.join(), SeriesEnd::Finished);
        }
        #[cfg(feature = "tower")]
        assert_eq!(
            block_on(tower::ServiceExt::oneshot($target.service(Ok::<_, TaskError>), 1)).unwrap(),
            1
        );
    }};
}

/// A pool that records each task's name and priority.
fn observed() -> (ThreadPool, Log<(Option<String>, i32)>) {
    let log = Log::new();
    let seen = log.clone();
    let builder = bounded(2, 64)
        .before_task(move |it| seen.push((it.name().map(String::from), it.priority())));
    (builder.build().unwrap(), log)
}

watched!(
    fn a_pool_a_lane_a_key_and_an_executor_have_every_call() {
        let (pool, log) = observed();
        make_every_call!(pool);
        make_every_call!(pool.executor());
        pool.wait_idle();
        let (before, lane, keyed) =
            (log.len(), pool.lane("lane").build().unwrap(), accounts(&pool));
        make_every_call!(lane);
        make_every_call!(lane.executor());
        make_every_call!(keyed.key(1));
        make_every_call!(keyed.key(1).executor());
        pool.wait_idle();
        assert_eq!((log.len() - before) as u64, lane.stats().completed + keyed.stats().completed);
    }

    fn every_call_has_the_executors_lane_and_options() {
        let (pool, log) = observed();
        let lane = accounts(&pool);
        let executor = lane.key(1).name("store").priority(-3).executor();
        make_every_call!(executor);
        pool.wait_idle();
        assert_eq!(log.events(), vec![(Some("store".into()), -3); lane.stats().completed as usize]);
    }

    fn a_calls_options_do_not_change_the_executor() {
        let (pool, log) = observed();
        let executor = pool.task().name("store").priority(1).executor();
        executor.task().priority(2).submit(|| ()).unwrap().join().unwrap();
        executor.clone().submit(|| ()).unwrap().join().unwrap();
        assert_eq!(log.events(), [2, 1].map(|priority| (Some("store".into()), priority)));
    }

    fn it_can_be_kept_and_shared() {
        fn check(it: impl Clone + std::fmt::Debug + Send + Sync + 'static) -> String {
            format!("{it:?}")
        }
        assert!(check(bounded(1, 1).name("disk").build().unwrap().executor()).contains("disk"));
    }

    fn it_keeps_its_key() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let lane = pool.lane("names").max_active_per_key(1).build_keyed::<String>().unwrap();
        let executor = lane.key("acme".into()).executor();
        (0..3).for_each(|_| executor.execute(gate.task()).unwrap());
        gate.await_arrivals(1);
        let stats = lane.key_stats("acme");
        assert_eq!((stats.active, stats.queued), (1, 2));
    }

    fn a_second_token_adds_to_the_executors() {
        for cancelled in 0..3 {
            let ((pool, gate), tokens) =
                (blocked(bounded(1, 8)), [(); 3].map(|()| CancelToken::new()));
            let executor = pool.task().cancel_with(&tokens[0]).executor();
            let second = || executor.task().cancel_with(&tokens[1]);
            let tasks = [
                executor.task(),
                second(),
                second().cancel_with(&tokens[2]),
                second().executor().task().cancel_with(&tokens[2]),
            ]
            .map(|task| task.submit(|| ()).unwrap());
            tokens[cancelled].cancel();
            gate.open();
            let expected = [[true; 4], [false, true, false, true], [false, false, true, true]];
            assert_eq!(tasks.map(|task| task.join().is_err()), expected[cancelled]);
            assert_balanced(pool.stats());
        }
    }

    fn either_token_interrupts_and_a_task_is_cancelled_once() {
        for first in 0..2 {
            let (pool, tokens, started) =
                (ThreadPool::single(), [(); 2].map(|()| CancelToken::new()), Log::new());
            let executor = pool.task().cancel_with(&tokens[0]).executor();
            let submit =
                || executor.task().cancel_with(&tokens[1]).submit(sleeper(&started)).unwrap();
            let (running, queued) = (submit(), submit());
            eventually(|| started.len() == 1);
            tokens[first].cancel();
            running.join().unwrap();
            tokens[1 - first].cancel();
            assert_eq!((failure(queued.join()), pool.stats().cancelled), (Cancelled, 1));
        }
    }

    fn it_keeps_its_lane_but_not_its_pause() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let lane = sequence(&pool);
        let executor = lane.executor();
        lane.pause();
        let held = executor.submit(|| ()).unwrap();
        assert_eq!(lane.stats().queued, 1);
        drop(lane);
        held.join().unwrap();
        pool.wait_idle();

        (0..2).for_each(|_| executor.execute(gate.task()).unwrap());
        gate.await_arrivals(1);
        assert_eq!((pool.stats().active, pool.stats().queued), (1, 1));
    }

    fn it_is_a_handle_of_a_detached_pool() {
        let ended = Log::new();
        let executor =
            bounded(1, 1).on_terminated(ended.task(())).build().unwrap().detach().executor();
        executor.submit(|| ()).unwrap().join().unwrap();
        let from_task = executor.submit(here).unwrap().join().unwrap();
        drop(executor);
        from_task.submit(|| ()).unwrap().join().unwrap();
        drop(from_task);
        eventually(|| ended.len() == 1);
    }

    fn it_does_not_keep_an_owned_pool_open() {
        let executor = ThreadPool::single().executor();
        assert_eq!(failure(executor.submit(|| ())), ShutDown);
    }

    fn there_is_no_current_executor_outside_a_task() {
        let seen = Log::new();
        let note = seen.clone();
        let builder =
            bounded(1, 1).on_thread_start(move || note.push(Executor::current().is_some()));
        let pool = builder.build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        seen.push(Executor::current().is_some());
        seen.push(pool.scope(|_| Executor::current().is_some()).unwrap());
        let input = std::iter::once_with(|| seen.push(Executor::current().is_some()));
        pool.pipeline(input).parallel(Ok::<_, TaskError>).run().unwrap();
        assert_eq!(seen.events(), [false; 4]);
    }

    fn current_has_the_tasks_lane_key_priority_and_token() {
        let ((pool, log), token) = (observed(), CancelToken::new());
        let lane = accounts(&pool);
        let task = lane.key(7).name("first").priority(5).cancel_with(&token);
        let executor = task.submit(here).unwrap().join().unwrap();
        executor.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(log.events()[1], (None, 5));
        lane.pause();
        let queued = executor.task().cancel_with(&CancelToken::new()).submit(|| ()).unwrap();
        assert_eq!(lane.key_stats(&7).queued, 1);
        token.cancel();
        assert_eq!(failure(queued.join()), Cancelled);
    }

    fn current_is_not_the_last_tasks() {
        let (pool, token) = (ThreadPool::single(), CancelToken::new());
        let lane = sequence(&pool);
        lane.task().cancel_with(&token).submit(|| ()).unwrap().join().unwrap();
        token.cancel();
        let executor = pool.submit(here).unwrap().join().unwrap();
        executor.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(lane.stats().accepted, 1);
    }

    fn current_is_the_innermost_tasks() {
        let pool = ThreadPool::single();
        let (other, _gate) = blocked(bounded(1, 0).name("other").overflow(Overflow::CallerRuns));
        let [outer, inner] = ["outer", "inner"].map(|name| pool.lane(name).build().unwrap());
        let (nested, abroad) = (inner.executor(), other.executor());
        let task = outer.submit(move || {
            let joined = nested.submit(here).unwrap().join().unwrap();
            (joined, abroad.submit(here).unwrap().join().unwrap(), here())
        });
        let (joined, abroad, afterwards) = task.unwrap().join().unwrap();
        assert!(format!("{abroad:?}").contains("other"));
        joined.execute(|| ()).unwrap();
        assert_eq!((outer.stats().accepted, inner.stats().accepted), (1, 2));
        afterwards.execute(|| ()).unwrap();
        assert_eq!((outer.stats().accepted, inner.stats().accepted), (2, 2));
    }

    fn current_keeps_a_lane_that_only_its_task_held() {
        let (pool, gate, later) = (ThreadPool::fixed(2), Gate::new(), Gate::new());
        let wait = gate.task();
        let task = sequence(&pool).submit(move || (wait(), here()).1).unwrap();
        gate.open();
        let executor = task.join().unwrap();
        pool.wait_idle();
        (0..2).for_each(|_| executor.execute(later.task()).unwrap());
        later.await_arrivals(1);
        assert_eq!((pool.stats().active, pool.stats().queued), (1, 1));
    }

    fn parts_made_through_current_stay_within_their_keys_limit() {
        for call in Call::ALL {
            let (pool, peak) = (ThreadPool::fixed(6), Log::new());
            let lane = pool.lane("tenants").max_active_per_key(2).build_keyed::<u32>().unwrap();
            let (gate, seen) = (Gate::new(), peak.clone());
            let (wait, inside) = (gate.task(), Arc::new(()));
            let part = move |_| {
                let inside = inside.clone();
                wait();
                seen.push(Arc::strong_count(&inside) - 1);
            };
            let task = lane.key(1).submit(move || call.run(&here(), 40, part)).unwrap();
            gate.await_arrivals(1);
            gate.open();
            task.join().unwrap();
            pool.wait_idle();
            assert_eq!(peak.len(), 40);
            assert!(peak.events().iter().all(|&at_once| at_once <= 2), "{call:?}");
            assert_eq!(lane.stats().accepted, pool.stats().accepted, "{call:?}");
        }
    }
);
