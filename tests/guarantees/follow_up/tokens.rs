//! G38: cancel tokens.

use super::*;

fn cancelled_token() -> CancelToken {
    let token = CancelToken::new();
    token.cancel();
    token
}

watched!(
    fn cancellation_goes_down_the_tree_even_through_a_dropped_token() {
        let root = CancelToken::new();
        let (child, grandchild) = (root.child(), root.child().child());
        assert!(!grandchild.is_cancelled());
        child.clone().cancel();
        assert_eq!(
            [&root, &child, &grandchild].map(CancelToken::is_cancelled),
            [false, true, false]
        );
        root.cancel();
        assert!(grandchild.is_cancelled() && root.child().is_cancelled());
    }

    fn it_cancels_every_kind_of_work_with_or_without_a_handle() {
        let (pool, other, root) =
            (bounded(1, 9).build().unwrap(), ThreadPool::single(), CancelToken::new());
        let (lane, gate, capture) = (pool.lane("lane").build().unwrap(), Gate::new(), Arc::new(()));
        let tied = || pool.task().cancel_with(&root.child());
        let arrive = gate.task();
        gate.open();
        let running = tied().submit(move || (arrive(), interrupt::sleep(HOUR)).1).unwrap();
        gate.await_arrivals(1);
        tied().execute(holding(capture.clone())).unwrap();
        lane.task().cancel_with(&root).try_execute(holding(capture.clone())).unwrap();
        let handles = [
            tied().submit(|| ()).unwrap(),
            tied().after(distant(&other)).submit(drop),
            other.task().cancel_with(&root).schedule(HOUR, || ()).unwrap(),
        ];
        let series = tied().fixed_rate(HOUR).start(|| ()).unwrap();
        let untied = pool.submit(interrupt::requested).unwrap();
        root.cancel();
        assert_eq!((Arc::strong_count(&capture), pool.stats().cancelled), (1, 5));
        assert_eq!(handles.map(|it| failure(it.try_join().unwrap())), [Cancelled; 3]);
        assert_eq!((series.is_finished(), series.join()), (true, SeriesEnd::Cancelled));
        assert!(running.join().unwrap().is_err() && !untied.join().unwrap());
        assert_balanced(pool.stats());
    }

    fn a_dropped_token_cancels_nothing() {
        let (pool, gate) = blocked(bounded(1, 9));
        let task = pool.task().cancel_with(&CancelToken::new()).submit(interrupt::requested);
        gate.open();
        assert!(!task.unwrap().join().unwrap());
    }

    fn under_a_cancelled_token_every_call_is_accepted_without_room() {
        for policy in POLICIES {
            let (pool, _gate) = blocked(bounded(1, 0).overflow(policy));
            let lane = pool.lane("lane").build_keyed().unwrap();
            let (token, log) = (cancelled_token(), Log::new());
            for task in [pool.task().cancel_with(&token), lane.key(1).cancel_with(&token)] {
                let (task, work) = (|| task.clone(), || log.task(()));
                task().execute(work()).unwrap();
                task().try_execute(work()).unwrap();
                let handles = [
                    task().submit(work()).unwrap(),
                    task().try_submit(work()).unwrap(),
                    task().submit_timeout(work(), HOUR).unwrap(),
                    task().schedule(HOUR, work()).unwrap(),
                    task().after(Vec::<TaskHandle<()>>::new()).submit(drop),
                ];
                assert_eq!(handles.map(|it| failure(it.try_join().unwrap())), [Cancelled; 5]);
                assert_eq!(failure(block_on(task().run(work()))), Cancelled);
                assert_eq!(failure(block_on(task().try_run(work()))), Cancelled);
                assert_eq!(task().repeat(|| None).unwrap().join(), SeriesEnd::Cancelled);
            }
            let Stats { accepted, cancelled, rejected, .. } = pool.stats();
            assert_eq!((accepted, cancelled, rejected, log.len()), (21, 20, 0, 0));
        }
    }

    fn a_permit_used_under_a_cancelled_token_gives_its_room_back() {
        let ((pool, _gate), token) = (blocked(bounded(1, 1)), CancelToken::new());
        let permit = pool.task().cancel_with(&token).try_reserve().unwrap();
        token.cancel();
        assert_eq!(failure(permit.submit(|| ()).try_join().unwrap()), Cancelled);
        pool.try_execute(|| ()).unwrap();
    }

    fn those_that_wait_for_room_are_accepted_and_cancelled() {
        let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::Block));
        let (lane, token) = (pool.lane("lane").build().unwrap(), CancelToken::new());
        let [own, laned] = [pool.task(), lane.task()].map(|task| task.cancel_with(&token));
        let mut run = own.clone().run(|| ());
        assert!(poll(&mut run).is_pending());
        thread::scope(|scope| {
            let submitter = scope.spawn(|| own.submit(|| ()).unwrap());
            scope.spawn(|| laned.execute(|| ()).unwrap());
            eventually(|| pool.stats().waiting == 3);
            token.cancel();
            assert_eq!(failure(submitter.join().unwrap().join()), Cancelled);
        });
        assert_eq!(failure(block_on(run)), Cancelled);
        let Stats { accepted, cancelled, waiting, rejected, .. } = pool.stats();
        assert_eq!((accepted, cancelled, waiting, rejected), (4, 3, 0, 0));
    }

    fn it_reaches_a_task_that_has_left_as_a_job() {
        let ((pool, _gate), token, log) = (blocked(bounded(1, 1)), CancelToken::new(), Log::new());
        pool.task().cancel_with(&token).execute(log.task(())).unwrap();
        let job = pool.shutdown_now().pop().unwrap();
        token.cancel();
        job.run();
        assert_eq!(log.len(), 0);
    }

    fn it_interrupts_a_task_that_its_caller_runs() {
        let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::CallerRuns));
        let token = CancelToken::new();
        let own = token.clone();
        let task = move || (own.cancel(), interrupt::requested()).1;
        assert!(pool.task().cancel_with(&token).submit(task).unwrap().join().unwrap());
    }

    fn it_interrupts_and_ends_a_running_series() {
        let (pool, token, log) = (ThreadPool::single(), CancelToken::new(), Log::new());
        let note = log.task(());
        let run = move || (note(), interrupt::sleep(HOUR), Some(Duration::ZERO)).2;
        let series = pool.task().cancel_with(&token).repeat(run).unwrap();
        eventually(|| log.len() == 1);
        token.cancel();
        assert_eq!((series.join(), log.len()), (SeriesEnd::Cancelled, 1));
    }

    fn a_scope_fails_only_if_an_unjoined_task_was_kept_from_starting() {
        let ((pool, gate), token) = (blocked(bounded(1, 1)), CancelToken::new());
        let tied = pool.task().cancel_with(&token);
        let queued = tied.clone().scope(|scope| (drop(scope.submit(|| ())), token.cancel()));
        assert_eq!(failure(queued), Cancelled);
        assert_eq!(failure(tied.clone().scope(|scope| drop(scope.submit(|| ())))), Cancelled);
        let joined = tied.scope(|scope| failure(scope.submit(|| ()).join()));
        assert_eq!(joined.unwrap(), Cancelled);
        gate.open();
        let token = CancelToken::new();
        let started =
            pool.task().cancel_with(&token).scope(|it| drop(it.submit(|| token.cancel())));
        started.unwrap();
    }

    fn a_map_yields_up_to_the_first_cancelled_task_then_one_error() {
        let pool = ThreadPool::single();
        let kinds = |result: Result<u32, TaskError>| result.map_err(|error| error.kind());
        for window in [1, 2, 8] {
            let token = CancelToken::new();
            let own = token.clone();
            let step = move |n| ((n == 2).then(|| own.cancel()), n).1;
            let map = pool.task().cancel_with(&token).map(0.., step).window(window);
            assert_eq!(Vec::from_iter(map.map(kinds)), [Ok(0), Ok(1), Ok(2), Err(Cancelled)]);
        }
        let tied = || pool.task().cancel_with(&cancelled_token());
        assert_eq!(Vec::from_iter(tied().map(0.., |n| n).unordered().map(kinds)), [Err(Cancelled)]);
        let scoped = tied().scope(|scope| Vec::from_iter(scope.map(0.., |n| n).map(kinds)));
        assert_eq!(scoped.unwrap(), [Err(Cancelled)]);
    }

    fn invoke_all_gives_an_error_for_each() {
        let (pool, token) = (bounded(1, 1).build().unwrap(), CancelToken::new());
        let tasks = [(); 4].map(|()| token.clone()).map(|token| move || token.cancel());
        let results = pool.task().cancel_with(&token).invoke_all(tasks);
        let kinds = Vec::from_iter(results.into_iter().map(|it| it.err().map(|it| it.kind())));
        assert_eq!(kinds, [None, Some(Cancelled), Some(Cancelled), Some(Cancelled)]);
    }

    fn children_tied_to_the_current_token_stop_with_their_parent() {
        let stops: [fn(&PoolHandle, &TaskHandle<ErrorKind>); 2] =
            [|_, parent| _ = parent.cancel(), |pool, _| drop(pool.shutdown_now())];
        for stop in stops {
            let (pool, other) = (ThreadPool::single(), ThreadPool::single());
            let abroad = other.handle();
            let parent = pool.submit(move || {
                let child =
                    abroad.task().cancel_with(&CancelToken::current()).schedule(HOUR, || ());
                failure(child.unwrap().join())
            });
            let parent = parent.unwrap();
            eventually(|| other.stats().accepted == 1);
            stop(&pool, &parent);
            assert_eq!(parent.join().unwrap(), Cancelled);
        }
    }

    fn the_current_token_is_new_each_time_and_does_not_interrupt_its_task() {
        assert!(!CancelToken::current().is_cancelled());
        let (pool, outer) = (ThreadPool::single(), CancelToken::new());
        let own = outer.clone();
        let task = move || {
            CancelToken::current().cancel();
            let before = [interrupt::requested(), CancelToken::current().is_cancelled()];
            own.cancel();
            (before, CancelToken::current().is_cancelled())
        };
        let seen = pool.task().cancel_with(&outer).submit(task).unwrap().join().unwrap();
        assert_eq!(seen, ([false; 2], true));
    }

    fn the_current_token_is_not_cancelled_after_its_task_or_by_another() {
        let (pool, outer) = (ThreadPool::single(), CancelToken::new());
        let ended = on_worker(&pool, |_| CancelToken::current());
        let (own, home) = (outer.clone(), pool.handle());
        let task = move || {
            let before = CancelToken::current();
            let nested = on_worker(&home, |_| CancelToken::current());
            let after = CancelToken::current();
            own.cancel();
            [before, nested, after]
        };
        let tokens = pool.task().cancel_with(&outer).submit(task).unwrap().join().unwrap();
        pool.shutdown_now();
        assert_eq!(tokens.map(|token| token.is_cancelled()), [true, false, true]);
        assert!(!ended.is_cancelled());
    }

    fn the_current_token_of_a_task_run_in_place_ends_with_it() {
        let pool = bounded(1, 0).overflow(Overflow::CallerRuns).build().unwrap();
        let token = on_worker(&pool, |pool| {
            let token = pool.scope(|scope| scope.submit(CancelToken::current).join());
            pool.shutdown_now();
            token.unwrap().unwrap()
        });
        assert!(!token.is_cancelled());
    }

    fn no_task_escapes_a_cancellation_that_races_its_submission() {
        let pool = bounded(2, 1).overflow(Overflow::Block).build().unwrap();
        for _ in 0..300 {
            let token = CancelToken::new();
            thread::scope(|scope| {
                scope.spawn(|| token.cancel());
                let tied = || pool.task().cancel_with(&token.child());
                (0..4).for_each(|_| tied().execute(|| _ = interrupt::sleep(HOUR)).unwrap());
                tied().schedule(HOUR, || ()).unwrap();
            });
            pool.wait_idle();
        }
        assert_balanced(pool.stats());
    }

    fn cancelling_the_first_of_a_long_line_of_parents_does_not_overflow_the_stack() {
        fn descend(depth: u32, bottom: Log<()>) -> bool {
            if depth == 0 {
                bottom.push(());
                return interrupt::sleep(HOUR).is_err();
            }
            let pool = PoolHandle::current().unwrap();
            let child = pool.task().cancel_with(&CancelToken::current());
            child.submit(move || descend(depth - 1, bottom)).unwrap().join().unwrap()
        }
        let (pool, bottom) = (ThreadPool::single(), Log::new());
        let note = bottom.clone();
        let first = pool.submit(|| descend(10_000, note)).unwrap();
        eventually(|| bottom.len() == 1);
        first.cancel();
        assert!(first.join().unwrap());
    }

    fn a_token_that_is_cancelled_while_a_thread_starts_stops_that_threads_task() {
        let token = CancelToken::new();
        let own = token.clone();
        let builder =
            bounded(1, 0).spawner(move |thread, work| (own.cancel(), thread.spawn(work)).1);
        let pool = builder.build().unwrap();
        let task = pool.task().cancel_with(&token).submit(|| ()).unwrap();
        assert_eq!(failure(task.join()), Cancelled);
    }
);
