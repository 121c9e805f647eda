//! G39: a shutdown that lets work finish what it leads to.

use super::*;

/// Submits itself until it has run `tries` times.
fn retry(tries: u32, log: Log<u32>) {
    log.push(tries);
    if tries > 1 {
        PoolHandle::current().unwrap().execute(move || retry(tries - 1, log)).unwrap();
    }
}

/// Has a worker run `task` once the pool is winding down.
fn while_winding_down<T: Send + 'static>(
    pool: &PoolHandle,
    task: impl FnOnce(PoolHandle) -> T + Send + 'static,
) -> T {
    on_worker(pool, |pool| (pool.wind_down(), task(pool)).1)
}

watched!(
    fn a_retry_gets_all_its_tries_however_the_pool_is_then_closed() {
        let closes: [fn(ThreadPool); 3] =
            [ThreadPool::close, |pool| (pool.shutdown(), block_on(pool.terminated())).1, drop];
        for close in closes {
            let ((pool, gate), log) = (blocked(bounded(1, 9)), Log::new());
            let (note, handle) = (log.clone(), pool.handle());
            pool.execute(move || retry(4, note)).unwrap();
            pool.wind_down();
            assert_eq!(pool.state(), RunState::Shutdown);
            pool.shutdown();
            gate.open();
            close(pool);
            assert_eq!((log.events(), handle.state()), (vec![4, 3, 2, 1], RunState::Terminated));
            assert_balanced(handle.stats());
        }
    }

    fn outsiders_are_refused_and_waiters_and_timers_resolved() {
        let ((pool, _gate), other) = (blocked(bounded(1, 0)), ThreadPool::single());
        let (timer, mut waiter) = (distant(&pool), pool.run(|| ()));
        assert!(poll(&mut waiter).is_pending());
        pool.wind_down();
        assert_eq!([failure(timer.join()), failure(block_on(waiter))], [ShutDown; 2]);
        assert_eq!(failure(pool.execute(|| ())), ShutDown);
        assert_eq!(failure(pool.after(distant(&other)).submit(drop).join()), ShutDown);
        let home = pool.handle();
        assert_eq!(on_worker(&other, move |_| failure(home.submit(|| ()))), ShutDown);
    }

    fn workers_may_submit_tasks_and_dependants_but_not_timers_or_series() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("lane").max_active(1).build().unwrap();
        let handles = while_winding_down(&pool, move |pool| {
            assert_eq!(failure(pool.schedule(Duration::ZERO, || ())), ShutDown);
            assert_eq!(failure(pool.fixed_rate(MS).start(|| ())), ShutDown);
            assert_eq!(failure(pool.repeat(|| None)), ShutDown);
            assert_eq!(block_on(pool.run(|| 0)).unwrap(), 0);
            assert_eq!(pool.map(0..4, |n| n).map(Result::unwrap).sum::<u32>(), 6);
            [
                pool.try_submit(|| 1).unwrap(),
                lane.submit(|| 1).unwrap().then_submit(|it| it + 1),
                pool.try_reserve().unwrap().submit(|| 3),
                pool.task().start_within(HOUR).submit(|| 4).unwrap(),
            ]
        });
        assert!(pool.await_termination(HOUR));
        assert_eq!(handles.map(|it| it.try_join().unwrap().unwrap()), [1, 2, 3, 4]);
    }

    fn threads_start_as_usual() {
        for pool in [ThreadPool::fixed(3), ThreadPool::elastic(3), ThreadPool::cached()] {
            while_winding_down(&pool, |pool| {
                let gate = Gate::new();
                (0..2).for_each(|_| drop(gate.hold(&pool)));
            });
            assert!(pool.await_termination(HOUR));
            assert_eq!(pool.stats().largest_threads, 3);
        }
    }

    fn a_workers_submission_still_follows_the_policy() {
        let outcomes = POLICIES.map(|policy| {
            while_winding_down(&bounded(1, 0).overflow(policy).build().unwrap(), |pool| {
                let outcome =
                    pool.submit(|| ()).map_err(TaskError::from).and_then(TaskHandle::join);
                outcome.err().map(|error| error.kind())
            })
        });
        assert_eq!(outcomes, [Some(Saturated), None, Some(Discarded), Some(Discarded), None]);
    }

    fn a_dependant_of_another_pool_or_a_kept_timer_may_lead_to_more() {
        let (other, gate, log) = (ThreadPool::single(), Gate::new(), Log::new());
        let (pool, [first, second]) = (ThreadPool::single(), [log.clone(), log.clone()]);
        drop(pool.after(gate.hold(&other)).submit(|()| retry(2, first)));
        pool.task().keep_timer_on_shutdown().schedule(5 * MS, || retry(2, second)).unwrap();
        pool.wind_down();
        eventually(|| log.len() == 2);
        gate.open();
        pool.close();
        assert_eq!(log.events(), [2, 1, 2, 1]);
    }

    fn an_unused_or_idle_pool_terminates_and_its_stop_hooks_cannot_revive_it() {
        let unused = ThreadPool::single();
        unused.wind_down();
        assert!(unused.await_termination(HOUR));
        let log = Log::new();
        let note = log.clone();
        let hook = move || note.push(failure(PoolHandle::current().unwrap().execute(|| ())));
        let pool = bounded(2, 9).on_thread_stop(hook).build().unwrap();
        pool.prestart_core_threads().unwrap();
        pool.wind_down();
        assert!(pool.await_termination(HOUR));
        assert_eq!(log.events(), [ShutDown; 2]);
    }

    fn it_does_nothing_after_a_shutdown_and_shutdown_now_ends_it() {
        let late = on_worker(&ThreadPool::single(), |pool| {
            pool.shutdown();
            pool.wind_down();
            failure(pool.execute(|| ()))
        });
        let stopped = while_winding_down(&ThreadPool::single(), |pool| {
            pool.execute(|| ()).unwrap();
            let jobs = pool.shutdown_now().len();
            pool.wind_down();
            (jobs, failure(pool.execute(|| ())), pool.state())
        });
        assert_eq!((late, stopped), (ShutDown, (1, ShutDown, RunState::Stop)));
    }

    fn it_resumes_a_paused_lane_and_ends_a_series() {
        let pool = ThreadPool::single();
        let (lane, log) = (pool.lane("paused").build().unwrap(), Log::new());
        let series = pool.repeat(|| Some(Duration::ZERO)).unwrap();
        lane.pause();
        lane.execute(log.task(())).unwrap();
        pool.wind_down();
        assert!(pool.await_termination(HOUR));
        assert_eq!((log.len(), series.join()), (1, SeriesEnd::ShutDown));
    }

    fn a_worker_that_already_waits_for_room_keeps_its_place() {
        let calls: [fn(PoolHandle) -> Result<(), TaskError>; 3] = [
            |pool| pool.submit_timeout(|| (), HOUR)?.join(),
            |pool| block_on(pool.run(|| ())),
            |pool| block_on(pool.reserve())?.submit(|| ()).join(),
        ];
        for call in calls {
            let (pool, gate) = blocked(bounded(2, 0));
            let waiter = pool.submit(move || call(PoolHandle::current().unwrap())).unwrap();
            eventually(|| pool.stats().waiting == 1);
            pool.wind_down();
            gate.open();
            waiter.join().unwrap().unwrap();
            assert!(pool.await_termination(HOUR));
        }
    }

    fn a_workers_permit_keeps_its_place() {
        let (pool, log) = (bounded(1, 1).build().unwrap(), Log::new());
        let task = log.task("permitted");
        let refusal = on_worker(&pool, |pool| {
            let permit = pool.try_reserve().unwrap();
            pool.wind_down();
            let refusal = failure(pool.execute(|| ()));
            permit.submit(task);
            refusal
        });
        pool.close();
        assert_eq!((refusal, log.events()), (Saturated, vec!["permitted"]));
    }
);
