//! G16-G18: shutting down and closing.

use std::cell::RefCell;

use super::*;

watched!(
    fn shutdown_finishes_accepted_work_and_the_state_only_advances() {
        let ending = Gate::new();
        let (pool, gate) = blocked(ThreadPool::builder().threads(1).on_terminated(ending.task()));
        let queued = pool.submit(interrupt::requested).unwrap();
        assert_eq!(pool.state(), RunState::Running);
        pool.shutdown();
        pool.shutdown();
        assert_eq!(pool.state(), RunState::Shutdown);
        gate.open();
        assert!(!queued.join().unwrap());
        ending.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
        assert_eq!(
            (pool.state(), pool.await_termination(Duration::ZERO)),
            (RunState::Tidying, false)
        );
        ending.open();
        assert!(pool.await_termination(HOUR));
        pool.shutdown();
        assert_eq!(
            (pool.state(), ending.arrived(), pool.stats().threads),
            (RunState::Terminated, 1, 0)
        );
    }

    fn an_unused_pool_terminates_within_shutdown() {
        let pool = ThreadPool::fixed(2);
        pool.shutdown();
        assert_eq!(
            (pool.state(), pool.prestart_core_threads().unwrap()),
            (RunState::Terminated, 0)
        );
    }

    fn shutdown_now_returns_the_queue_in_order_and_interrupts() {
        let (pool, gate, log) = (ThreadPool::single(), Gate::new(), Log::new());
        let (wait, note) = (gate.task(), log.clone());
        pool.execute(move || (wait(), note.push(-i32::from(interrupt::requested()))).1).unwrap();
        (0..100).for_each(|number| pool.execute(log.task(number)).unwrap());
        let jobs = pool.shutdown_now();
        pool.shutdown();
        assert_eq!(
            (pool.state(), pool.stats().drained, pool.shutdown_now().len()),
            (RunState::Stop, 100, 0)
        );
        gate.open();
        assert!(pool.await_termination(HOUR));
        jobs.into_iter().for_each(Job::run);
        assert_eq!(log.events(), Vec::from_iter(-1..100));
        assert_balanced(pool.stats());
    }

    fn a_job_settles_its_handle_without_hooks_or_counters() {
        let hooks = Log::new();
        let hook = hooks.task(());
        let (pool, _gate) = blocked(bounded(1, 9).before_task(move |_| hook()));
        let [run, dropped, cancelled] =
            [(); 3].map(|()| pool.submit(interrupt::requested).unwrap());
        let [first, second, third] = pool.shutdown_now().try_into().unwrap();
        let stats = pool.stats();
        assert_eq!(cancelled.cancel(), Cancel::Prevented);
        first.run();
        drop(second);
        third.run();
        assert_eq!(
            (run.join().unwrap(), failure(dropped.join()), failure(cancelled.join())),
            (false, ShutDown, Cancelled)
        );
        assert_eq!((pool.stats(), hooks.len()), (stats, 1));
    }

    fn a_task_handed_to_a_worker_runs_interrupted_rather_than_come_back() {
        let starting = Gate::new();
        let pool = bounded(1, 0).on_thread_start(starting.task()).build().unwrap();
        pool.prestart_core_thread().unwrap();
        let task = pool.submit(interrupt::requested).unwrap();
        assert!(pool.shutdown_now().is_empty());
        starting.open();
        assert!(task.join().unwrap());
    }

    fn racing_shutdown_each_task_is_refused_run_or_returned() {
        for round in 0..100 {
            let (pool, ran) = (ThreadPool::fixed(2), Log::new());
            let submit = || (0..200).filter(|_| pool.execute(ran.task(())).is_err()).count();
            let (refused, returned) = thread::scope(|scope| {
                let submitters = [(); 3].map(|()| scope.spawn(submit));
                eventually(|| pool.stats().accepted >= round);
                let returned = pool.shutdown_now().len();
                (submitters.map(|thread| thread.join().unwrap()).iter().sum::<usize>(), returned)
            });
            pool.close();
            assert_eq!(refused + ran.len() + returned, 600);
        }
    }

    fn close_joins_every_thread_ever_started() {
        thread_local!(static FLUSH: RefCell<Option<Box<dyn std::any::Any>>> = const { RefCell::new(None) });
        let log = Log::new();
        let flush = log.task("flush");
        let pool =
            (bounded(4, 0).core_threads(0).keep_alive(Duration::ZERO).overflow(Overflow::Block))
                .on_thread_start(move || {
                    let flush = flush.clone();
                    FLUSH.set(Some(Box::new(on_drop(move || (thread::yield_now(), flush()).1))));
                })
                .on_thread_stop(log.task("stop"))
                .on_terminated(log.task("end"))
                .build()
                .unwrap();
        (0..100).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        pool.close();
        let (flushes, hooks): (Vec<_>, Vec<_>) =
            log.events().into_iter().partition(|&event| event == "flush");
        assert_eq!((flushes.len(), hooks.len(), hooks.last()), (100, 101, Some(&"end")));
    }

    fn dropping_the_owner_finishes_the_queue() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let (log, handle) = (Log::new(), pool.handle());
        (0..100).for_each(|_| pool.execute(log.task(())).unwrap());
        thread::spawn(move || (eventually(|| handle.state() == RunState::Shutdown), gate.open()));
        drop(pool);
        assert_eq!(log.len(), 100);
    }

    fn dropping_the_owner_does_not_wait_after_shutdown_now_or_in_a_panic() {
        let (pool, _first) = blocked(bounded(1, 0));
        pool.shutdown_now();
        drop(pool);
        let (pool, _second) = blocked(bounded(1, 0));
        let handle = pool.handle();
        thread::spawn(move || (&pool, boom()).1).join().unwrap_err();
        assert_eq!(handle.state(), RunState::Shutdown);
    }

    fn a_task_may_drop_or_close_its_own_pool() {
        let closers: [fn(ThreadPool); 3] =
            [drop, ThreadPool::close, |pool| pool.close_within(HOUR, HOUR).unwrap()];
        for close in closers {
            let pool = ThreadPool::single();
            let handle = pool.handle();
            let task = handle.submit(move || {
                (close(pool), PoolHandle::current().unwrap().await_termination(HOUR)).1
            });
            assert!(!task.unwrap().join().unwrap());
            assert!(handle.await_termination(HOUR));
        }
    }

    fn close_within_names_the_task_that_never_returns() {
        let (pool, gate) = (bounded(2, 1).name("db").build().unwrap(), Gate::new());
        pool.task().name("vacuum\n").execute(gate.task()).unwrap();
        pool.execute(gate.task()).unwrap();
        gate.await_arrivals(2);
        let queued = pool.submit(|| ()).unwrap();
        let message = pool.close_within(MS, MS).unwrap_err().to_string();
        assert_eq!(
            message,
            r#"pool "db" did not close in time; db-1: task "vacuum\n"; db-2: an unnamed task"#
        );
        assert_eq!(failure(queued.join()), ShutDown);
    }

    fn close_within_succeeds_if_the_interrupt_is_heeded() {
        let pool = ThreadPool::single();
        let task = pool.submit(|| interrupt::sleep(HOUR)).unwrap();
        pool.close_within(MS, HOUR).unwrap();
        assert!(task.join().unwrap().is_err());
    }

    fn a_detached_pool_shuts_down_with_its_last_handle() {
        let log = Log::new();
        let first = ThreadPool::builder().on_terminated(log.task("end")).build().unwrap().detach();
        let second = first.clone();
        drop(first);
        let task = second.submit(log.task("task")).unwrap();
        drop(second);
        eventually(|| log.events() == ["task", "end"]);
        task.join().unwrap();
    }

    fn wait_idle_waits_for_every_handle_and_panics_on_a_worker() {
        let pool = ThreadPool::fixed(2);
        pool.wait_idle();
        for _ in 0..200 {
            let tasks = [(); 5].map(|()| pool.submit(thread::yield_now).unwrap());
            pool.wait_idle();
            assert!(tasks.iter().all(TaskHandle::is_finished));
        }
        let error =
            pool.submit(|| PoolHandle::current().unwrap().wait_idle()).unwrap().join().unwrap_err();
        assert!(error.to_string().contains("own workers"), "{error}");
        assert!(PoolHandle::current().is_none());
    }

    fn a_shutdown_finishes_the_backlog_on_the_threads_that_it_has() {
        let (pool, gate) = blocked(bounded(1, 3).name("p"));
        let names = [0, 1, 2].map(|rank| pool.task().priority(rank).submit(thread_name).unwrap());
        pool.shutdown();
        gate.open();
        assert_eq!(names.map(|name| name.join().unwrap()), ["p-1"; 3]);
    }
);
