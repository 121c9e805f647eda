//! G10-G12: panics, re-entry, and the order of events on a worker.

use std::sync::OnceLock;

use super::*;

fn reporting(log: &Log<String>) -> Builder {
    let log = log.clone();
    let report = move |panic: &Panic| log.push(panic.to_string());
    ThreadPool::builder().threads(1).on_panic(report)
}

watched!(
    fn a_thousand_panics_cost_no_thread() {
        let log = Log::new();
        let pool = reporting(&log).build().unwrap();
        let worker = || pool.submit(|| thread::current().id()).unwrap().join().unwrap();
        let before = worker();
        (0..1_000).for_each(|_| pool.execute(boom).unwrap());
        assert_eq!((worker(), log.len(), pool.stats().panicked), (before, 1_000, 1_000));
    }

    fn a_panic_reaches_its_handle_or_else_on_panic() {
        let log = Log::new();
        let (pool, gate) = blocked(reporting(&log));
        drop(pool.task().name("early").submit(boom).unwrap());
        let late = pool.task().name("late").submit(|| panic!("{}", 7)).unwrap();
        let joined = pool.submit(|| std::panic::panic_any(9u8)).unwrap();
        gate.open();
        let payload = joined.join().unwrap_err().into_panic().unwrap();
        assert_eq!(payload.downcast_ref(), Some(&9u8));
        drop(late);
        assert_eq!(log.events(), [r#"task "early" panicked: boom"#, r#"task "late" panicked: 7"#]);
    }

    fn panicking_hooks_cost_no_task() {
        let pool =
            (bounded(1, 9).before_task(|_| boom()).after_task(|_| boom()).on_panic(|_| boom()))
                .on_thread_start(boom)
                .on_thread_stop(boom)
                .on_terminated(boom)
                .build()
                .unwrap();
        pool.execute(boom).unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
        let handle = pool.handle();
        pool.close();
        assert_eq!((handle.state(), handle.stats().largest_threads), (RunState::Terminated, 1));
    }

    fn panicking_destructors_and_wakers_cost_no_task() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let cancelled = pool.submit(holding(on_drop(boom))).unwrap();
        assert_eq!(cancelled.cancel(), Cancel::Prevented);
        drop(pool.submit(|| on_drop(boom)).unwrap());
        pool.execute(|| std::panic::resume_unwind(Box::new(on_drop(boom)))).unwrap();
        let mut awaited = pool.submit(|| 1).unwrap();
        assert!(poll_with(&mut awaited, &waker(boom)).is_pending());
        gate.open();
        assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
        assert_eq!((failure(cancelled.join()), block_on(awaited).unwrap()), (Cancelled, 1));
    }

    fn a_destructor_may_submit_while_its_task_is_cancelled_evicted_or_drained() {
        let (pool, _gate) = blocked(bounded(1, 1).overflow(Overflow::DiscardOldest));
        let log = Log::new();
        let reentrant = || {
            let (pool, log) = (pool.handle(), log.clone());
            holding(on_drop(move || {
                log.push(
                    pool.try_submit(|| ()).map(|task| task.cancel()).map_err(|error| error.kind()),
                )
            }))
        };
        pool.submit(reentrant()).unwrap().cancel();
        pool.execute(reentrant()).unwrap();
        pool.execute(reentrant()).unwrap();
        drop(pool.shutdown_now());
        assert_eq!(log.events(), [Ok(Cancel::Prevented), Err(Saturated), Err(ShutDown)]);
    }

    fn every_hook_and_the_spawner_may_call_the_pool() {
        static POOL: OnceLock<PoolHandle> = OnceLock::new();
        let log = Log::new();
        let visit = |name| {
            let log = log.clone();
            move || {
                let pool = POOL.get().unwrap();
                pool.reconfigure(|_| ()).unwrap();
                log.push((name, pool.stats().threads <= 1 && !pool.await_termination(HOUR)));
            }
        };
        let [spawner, before, after, panic, discard] =
            ["spawner", "before", "after", "panic", "discard"].map(visit);
        let pool = (bounded(1, 0).overflow(Overflow::Discard))
            .spawner(move |thread, work| (spawner(), thread.spawn(work)).1)
            .before_task(move |_| before())
            .after_task(move |_| after())
            .on_panic(move |_| panic())
            .on_discard(move |_| discard())
            .on_thread_start(visit("start"))
            .on_thread_stop(visit("stop"))
            .on_terminated(visit("end"))
            .build()
            .unwrap();
        POOL.set(pool.handle()).unwrap();
        let gate = Gate::new();
        let wait = gate.task();
        pool.execute(move || (wait(), boom()).1).unwrap();
        gate.await_arrivals(1);
        pool.execute(|| ()).unwrap();
        gate.open();
        pool.close();
        let names = ["spawner", "start", "before", "discard", "after", "panic", "stop", "end"];
        assert_eq!(log.events(), names.map(|name| (name, true)));
    }

    fn hooks_then_counters_then_the_handle() {
        let (log, after) = (Log::new(), Gate::new());
        let (before_log, after_log, wait) = (log.clone(), log.clone(), after.task());
        let pool = (ThreadPool::builder())
            .before_task(move |task| {
                before_log.push(format!("before {:?} {}", task.name(), task.priority()))
            })
            .after_task(move |task| {
                after_log.push(format!(
                    "after {:?} {} {}",
                    task.name(),
                    task.priority(),
                    task.panicked()
                ));
                wait();
            })
            .build()
            .unwrap();
        let task = pool
            .task()
            .name("t")
            .priority(3)
            .submit(holding(on_drop(log.task("dropped".to_owned()))))
            .unwrap();
        after.await_arrivals(1);
        assert_eq!(
            (task.is_finished(), pool.stats().completed, pool.stats().active),
            (false, 0, 1)
        );
        after.open();
        task.join().unwrap();
        assert_eq!((pool.stats().completed, pool.stats().active), (1, 0));
        pool.execute(boom).unwrap();
        pool.wait_idle();
        let expected = [
            r#"before Some("t") 3"#,
            "dropped",
            r#"after Some("t") 3 false"#,
            "before None 0",
            "after None 0 true",
        ];
        assert_eq!(log.events(), expected);
    }

    fn either_task_hook_alone_sees_every_task_of_a_backlog() {
        let log = Log::new();
        let (before, after) = (log.task(()), log.task(()));
        for builder in [
            bounded(1, 9).before_task(move |_| before()),
            bounded(1, 9).after_task(move |_| after()),
        ] {
            let (pool, gate) = blocked(builder);
            (0..9).for_each(|_| pool.execute(|| ()).unwrap());
            gate.open();
        }
        assert_eq!(log.len(), 20);
    }

    fn a_panic_shows_its_task_and_message_when_debugged() {
        let log = Log::new();
        let note = log.clone();
        let pool = bounded(1, 0).on_panic(move |panic| note.push(format!("{panic:?}")));
        pool.build().unwrap().task().name("flush").execute(boom).unwrap();
        assert_eq!(log.events(), [r#"Panic { task_name: Some("flush"), message: Some("boom") }"#]);
    }
);
