//! G36: a dependant's way from acceptance to its run.

use super::*;

watched!(
    fn inputs_of_every_shape_and_pool_give_their_values_in_order() {
        let (pool, other) = (ThreadPool::fixed(2), ThreadPool::single());
        let of = |number: u32| [&pool, &other][number as usize % 2].submit(move || number).unwrap();
        let eight = (of(0), of(1), of(2), of(3), of(4), of(5), of(6), of(7));
        assert_eq!(
            pool.after(eight).submit(<[u32; 8]>::from).join().unwrap(),
            [0, 1, 2, 3, 4, 5, 6, 7]
        );
        let twice = of(9).shared();
        let nested = (vec![(of(1), twice.clone()), (of(2), twice)], of(3));
        assert_eq!(
            pool.after(nested).submit(|values| values).join().unwrap(),
            (vec![(1, Arc::new(9)), (2, Arc::new(9))], 3)
        );
        let none = Vec::<TaskHandle<u32>>::new();
        assert_eq!(pool.after(none).submit(|values| values).join().unwrap(), [0u32; 0]);
    }

    fn a_dependant_holds_no_thread_and_no_room_until_its_inputs_end() {
        let (other, gate) = (ThreadPool::single(), Gate::new());
        let pool = bounded(1, 0).build().unwrap();
        let dependant = pool.after(gate.hold(&other)).submit(|()| 7);
        let Stats { accepted, threads, active, queued, waiting, .. } = pool.stats();
        assert_eq!((accepted, threads, active, queued, waiting), (1, 0, 0, 0, 0));
        pool.try_submit(|| ()).unwrap().join().unwrap();
        assert!(!dependant.is_finished());
        gate.open();
        assert_eq!(dependant.join().unwrap(), 7);
        assert_balanced(pool.stats());
    }

    fn it_waits_for_room_whatever_the_policy_and_runs_on_a_worker() {
        let other = ThreadPool::single();
        for (policy, capacity) in POLICIES.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
            let (pool, gate) = blocked(bounded(1, capacity).name("home").overflow(policy));
            let ended = other.submit(|| ()).unwrap().shared();
            ended.join().unwrap();
            let handles = [(); 3].map(|()| pool.after(ended.clone()).submit(|_| thread_name()));
            assert_eq!((pool.stats().queued, pool.stats().waiting), (capacity, 3 - capacity));
            if policy == Overflow::DiscardOldest {
                assert_eq!(failure(pool.submit(|| ()).unwrap().join()), Discarded);
            }
            gate.open();
            assert_eq!(handles.map(|handle| handle.join().unwrap()), ["home-1"; 3]);
            assert_eq!((pool.stats().rejected, pool.stats().caller_runs), (0, 0));
        }
    }

    fn it_is_a_task_of_its_own_with_hooks_a_priority_and_an_interrupt() {
        let log = Log::new();
        let note = log.clone();
        let hook = move |task: &TaskInfo| note.push(task.name().map(str::to_owned));
        let (pool, gate) = (bounded(1, 9).before_task(hook).build().unwrap(), Gate::new());
        let input = gate.hold(&pool).shared();
        let handles = [("low", 0), ("high", 1)].map(|(name, priority)| {
            let task = pool.task().name(name).priority(priority);
            task.after(input.clone()).submit(|_| interrupt::requested())
        });
        assert_eq!(input.cancel(), Cancel::Requested);
        gate.open();
        assert_eq!(handles.map(|handle| handle.join().unwrap()), [false; 2]);
        assert_eq!(log.events(), [None, Some("high".into()), Some("low".into())]);
    }

    fn start_within_begins_when_the_inputs_have_ended() {
        let ((pool, _busy), other, gate) =
            (blocked(bounded(1, 1)), ThreadPool::single(), Gate::new());
        let input = gate.hold(&other).shared();
        let hasty = || pool.task().start_within(MS).after(input.clone()).submit(drop);
        let handles = [hasty(), hasty()];
        let later = pool.task().start_within(2 * MS).submit(|| ()).unwrap();
        assert_eq!(failure(later.join()), Expired);
        assert!(!handles.iter().any(TaskHandle::is_finished));
        gate.open();
        assert_eq!(handles.map(|handle| failure(handle.join())), [Expired; 2]);
        assert_balanced(pool.stats());
    }

    fn a_refusal_goes_to_the_handle_and_counts_as_rejected() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let [first, second, third] = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        pool.shutdown();
        let capture = on_drop(log.task("dropped"));
        assert_eq!(failure(pool.after(first).submit(|()| drop(capture)).join()), ShutDown);
        assert_eq!(failure(second.then_submit(drop).join()), ShutDown);
        assert_eq!(failure(third.on_result(drop).join()), ShutDown);
        assert_eq!((pool.stats().rejected, pool.stats().accepted, log.len()), (3, 3, 1));
    }

    fn a_dependant_that_finds_no_thread_fails_and_is_not_left_pending() {
        let (outage, other, gate) = (Outage::default(), ThreadPool::single(), Gate::new());
        for capacity in [0, 1] {
            let pool = outage.afflict(bounded(1, capacity)).build().unwrap();
            let input = other.submit(gate.task()).unwrap();
            let first = pool.after(input).submit(drop).shared();
            let second = pool.after(first.clone()).submit(drop);
            outage.set(true);
            gate.open();
            assert_eq!(failure(first.join()), SpawnFailed);
            assert_eq!(origin(&second.join().unwrap_err()).kind(), SpawnFailed);
            assert_balanced(pool.stats());
        }
    }

    fn a_graceful_shutdown_waits_for_another_pool_and_starts_a_thread() {
        for stop in [PoolHandle::shutdown, PoolHandle::wind_down] {
            let (pool, other, gate) = (ThreadPool::single(), ThreadPool::single(), Gate::new());
            let last = pool.after(gate.hold(&other)).submit(|()| 1).then_submit(|it| it + 1);
            stop(&pool);
            assert_eq!((pool.state(), pool.stats().threads), (RunState::Shutdown, 0));
            gate.open();
            pool.close();
            assert_eq!(last.try_join().unwrap().unwrap(), 2);
        }
    }

    fn a_pool_that_is_shut_down_ends_when_its_last_dependant_fails_or_is_cancelled() {
        let other = ThreadPool::single();
        for kind in [InputFailed, Cancelled] {
            let (pool, input) = (ThreadPool::single(), distant(&other).shared());
            let dependant = pool.after(input.clone()).submit(drop);
            pool.shutdown();
            _ = if kind == Cancelled { dependant.cancel() } else { input.cancel() };
            pool.close();
            assert_eq!(failure(dependant.try_join().unwrap()), kind);
        }
    }

    fn on_result_hears_of_a_timer_that_a_graceful_shutdown_drops() {
        let pool = ThreadPool::single();
        let heard = distant(&pool).on_result(failure);
        pool.close();
        assert_eq!(heard.try_join().unwrap().unwrap(), ShutDown);
    }

    fn shutdown_now_returns_the_queued_and_resolves_the_others() {
        let ((pool, gate), other) = (blocked(bounded(1, 1)), ThreadPool::single());
        let ready = || pool.after(Vec::<TaskHandle<()>>::new()).submit(|_| 5);
        let (queued, waiting) = (ready().shared(), ready());
        let behind = pool.after(queued.clone()).submit(drop);
        let abroad = other.after(queued.clone()).submit(|five| *five + 1);
        let unheard = pool.after(distant(&other)).submit(drop).on_result(drop);
        let jobs = pool.shutdown_now();
        assert_eq!((jobs.len(), pool.stats().drained), (1, 5));
        assert_eq!(failure(waiting.try_join().unwrap()), ShutDown);
        assert_eq!([behind, unheard].map(|it| failure(it.try_join().unwrap())), [ShutDown; 2]);
        gate.open();
        assert!(pool.await_termination(HOUR));
        jobs.into_iter().for_each(Job::run);
        assert_eq!((*queued.join().unwrap(), abroad.join().unwrap()), (5, 6));
        assert_balanced(pool.stats());
    }

    fn a_discarded_input_releases_its_dependants_when_its_job_is_run_or_dropped() {
        let (sender, jobs) = std::sync::mpsc::channel();
        let builder = bounded(1, 0).overflow(Overflow::Discard);
        let (pool, gate) = blocked(builder.on_discard(move |job| sender.send(job).unwrap()));
        let [run, dropped] = [(); 2].map(|()| pool.submit(|| 1).unwrap().then_submit(|it| it + 1));
        jobs.recv().unwrap().run();
        drop(jobs.recv().unwrap());
        gate.open();
        assert_eq!(run.join().unwrap(), 2);
        assert_eq!(origin(&dropped.join().unwrap_err()).kind(), Discarded);
    }

    fn a_dependant_in_a_lane_obeys_it_and_after_on_the_pool_leaves_it() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("paused").max_active(1).build().unwrap();
        let first = lane.submit(|| 1).unwrap();
        lane.wait_idle();
        lane.pause();
        let outside = pool.after(first).submit(|it| it + 1);
        let inside = lane.task().after(outside).submit(|it| it + 1);
        pool.wait_idle();
        assert_eq!(
            (lane.stats().queued, lane.stats().accepted, inside.is_finished()),
            (1, 2, false)
        );
        lane.resume();
        assert_eq!(inside.join().unwrap(), 3);
    }

    fn a_dependant_keeps_its_lane_and_key_but_not_its_place_in_the_sequence() {
        let (pool, gate, log) = (ThreadPool::fixed(2), Gate::new(), Log::new());
        let lane = pool.lane("accounts").max_active_per_key(1).build_keyed().unwrap();
        let note = log.task("dependant");
        let dependant = lane.key(1).after(gate.hold(&pool)).submit(move |()| note());
        lane.key(1).submit(log.task("later")).unwrap().join().unwrap();
        lane.pause();
        drop(lane);
        gate.open();
        dependant.join().unwrap();
        assert_eq!(log.events(), ["later", "dependant"]);
    }

    fn async_code_awaits_a_graph_without_blocking_its_only_thread() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let root = gate.hold(&pool).then_submit(|()| 2).shared();
        let sum = pool.after((root.clone(), root.clone())).submit(|(a, b)| *a + *b);
        let (root, sum) = (runtime.spawn(root), runtime.spawn(sum));
        runtime.block_on(async {
            tokio::task::yield_now().await;
            gate.open();
            assert_eq!((*root.await.unwrap().unwrap(), sum.await.unwrap().unwrap()), (2, 4));
        });
    }

    fn after_a_shutdown_dependants_still_run_side_by_side() {
        for pool in [ThreadPool::fixed(3), ThreadPool::elastic(3), ThreadPool::cached()] {
            let (first, second) = (Gate::new(), Gate::new());
            let input = first.hold(&pool).shared();
            for wait in [(); 3].map(|()| second.task()) {
                drop(pool.after(input.clone()).submit(move |_| wait()));
            }
            pool.shutdown();
            first.open();
            second.await_arrivals(3);
        }
    }

    fn one_whose_inputs_have_ended_keeps_its_options() {
        let ((pool, _gate), token) = (blocked(bounded(1, 9)), CancelToken::new());
        let ready = |task: TaskBuilder| task.after(Vec::<TaskHandle<()>>::new()).submit(drop);
        let (tied, late) =
            (ready(pool.task().cancel_with(&token)), ready(pool.task().start_within(MS)));
        token.cancel();
        assert_eq!([failure(tied.join()), failure(late.join())], [Cancelled, Expired]);
    }

    fn one_that_is_cancelled_while_it_waits_for_room_is_counted() {
        let (pool, _gate) = blocked(bounded(1, 0));
        let dependant = pool.after(Vec::<TaskHandle<()>>::new()).submit(drop);
        assert!(pool.dump().waiting == 1 && dependant.cancel_if_queued());
        assert_eq!(pool.stats().cancelled, 1);
    }
);
