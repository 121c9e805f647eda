//! Small calls that no guarantee names.

use std::error::Error;
use std::sync::OnceLock;

use super::*;

watched!(
    fn try_execute_fails_at_once_whatever_the_policy() {
        for policy in [Overflow::Block, Overflow::CallerRuns, Overflow::DiscardOldest] {
            let ((pool, gate), log) = (blocked(bounded(1, 1).overflow(policy)), Log::new());
            let lane = pool.lane("lane").build().unwrap();
            pool.try_execute(log.task("queued")).unwrap();
            lane.try_execute(log.task("queued")).unwrap();
            assert_eq!(failure(lane.try_execute(log.task("lost"))), Saturated);
            pool.try_execute(log.task("returned")).unwrap_err().into_inner()();
            gate.open();
            pool.close();
            assert_eq!(log.events(), ["returned", "queued", "queued"]);
        }
    }

    fn try_join_gives_the_handle_back_until_the_task_has_ended() {
        let pool = ThreadPool::single();
        let early =
            || PoolHandle::current().unwrap().submit(|| 3).unwrap().cancel_on_drop().try_join();
        let handle = pool.submit(early).unwrap().join().unwrap().unwrap_err();
        pool.wait_idle();
        assert_eq!(handle.try_join().unwrap().unwrap(), 3);
    }

    fn try_into_panic_keeps_any_other_error() {
        let pool = ThreadPool::single();
        let payload = pool.submit(boom).unwrap().join().unwrap_err().try_into_panic().unwrap();
        assert_eq!(payload.downcast_ref(), Some(&"boom"));
        let error = pool.submit(boom).unwrap().then_submit(drop).join().unwrap_err();
        let kept = error.try_into_panic().unwrap_err();
        assert_eq!((kept.kind(), kept.source().is_some()), (InputFailed, true));
    }

    fn a_config_error_tells_which_rule_was_broken() {
        use ConfigErrorKind::*;
        let new = ThreadPool::builder;
        for (builder, kind) in [
            (new().threads(0), NoThreads),
            (new().core_threads(2).max_threads(1), CoreAboveMax),
            (new().core_timeout(true).keep_alive(Duration::ZERO), InstantCoreTimeout),
            (new().core_threads(1).max_threads(2), UnreachableMax),
        ] {
            assert_eq!(builder.build().unwrap_err().kind(), kind);
        }
        let pool = ThreadPool::fixed(4);
        let new = || pool.lane("lane");
        for (builder, kind) in [
            (new().weight(0), NoWeight),
            (new().max_active(0), NoSlots),
            (new().max_active_per_key(1), NoKeys),
            (new().max_active(1).reserved_threads(2), ReserveAboveLimit),
            (new().reserved_threads(4), AllReserved),
        ] {
            assert_eq!(builder.build().unwrap_err().kind(), kind);
        }
    }

    fn an_invoke_failure_is_an_error() {
        let tasks: [fn() -> Result<(), String>; 2] =
            [|| Err("no route".into()), || (boom(), Ok(())).1];
        let failures = ThreadPool::single().invoke_any(tasks).unwrap_err().into_failures();
        let texts =
            Vec::from_iter(failures.into_iter().map(|it| anyhow::Error::new(it).to_string()));
        assert_eq!(texts, ["no route", "the task panicked: boom"]);
    }

    fn a_weak_handle_in_a_hook_does_not_keep_a_detached_pool_open() {
        let (weak, log) = (Arc::new(OnceLock::<WeakPoolHandle>::new()), Log::new());
        let (own, note) = (weak.clone(), log.clone());
        let hook =
            move |_: &TaskInfo| note.push(own.get().unwrap().upgrade().unwrap().name().to_owned());
        let builder = bounded(1, 1).name("weak").before_task(hook);
        let pool = builder.on_terminated(log.task("ended".into())).build().unwrap().detach();
        weak.set(pool.downgrade()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        drop(pool);
        eventually(|| log.events() == ["weak", "ended"]);
        assert!(weak.get().unwrap().upgrade().is_none());
    }

    fn a_worker_locals_failure_is_returned_and_not_kept() {
        let tries = Log::new();
        let note = tries.clone();
        let local = WorkerLocal::try_new(move || {
            note.push(());
            if note.len() < 3 { Err(note.len()) } else { Ok(note.len()) }
        });
        assert_eq!([(); 4].map(|()| local.try_with(|it| *it)), [Err(1), Err(2), Ok(3), Ok(3)]);
        assert_eq!(tries.len(), 3);
    }

    fn discard_drops_only_this_threads_value_even_while_it_is_in_use() {
        let (pool, drops) = (ThreadPool::single(), Log::new());
        let note = drops.task(());
        let local = WorkerLocal::new(move || (0, on_drop(note.clone())));
        let count = |local: &WorkerLocal<(u32, _)>| local.with(|(uses, _)| (*uses += 1, *uses).1);
        assert_eq!(count(&local), 1);
        let own = local.clone();
        let task = move || {
            own.discard();
            assert_eq!([count(&own), count(&own)], [1, 2]);
            own.discard();
            assert_eq!((drops.len(), count(&own)), (1, 1));
            own.with(|_| (own.discard(), assert_eq!(drops.len(), 1)));
            assert_eq!((drops.len(), count(&own), count(&own)), (2, 1, 2));
        };
        pool.submit(task).unwrap().join().unwrap();
        assert_eq!(count(&local), 2);
    }
);
