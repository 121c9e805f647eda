//! G9: threads that cannot start.

use std::error::Error;
use std::io;

use super::*;

fn errno(error: &dyn Error) -> Option<i32> {
    error.source()?.downcast_ref::<io::Error>()?.raw_os_error()
}

watched!(
    fn the_first_thread_failing_returns_the_closure_under_every_policy() {
        for policy in [Overflow::Reject, Overflow::CallerRuns, Overflow::Discard, Overflow::Block] {
            let outage = Outage::default();
            let pool = outage.afflict(bounded(2, 9).overflow(policy).name("p")).build().unwrap();
            outage.set(true);
            let rejected = pool.submit(thread_name).unwrap_err();
            assert_eq!((rejected.kind(), errno(&rejected)), (SpawnFailed, Some(Outage::ERRNO)));
            assert_eq!(
                pool.prestart_core_threads().unwrap_err().raw_os_error(),
                Some(Outage::ERRNO)
            );
            let stats = pool.stats();
            assert_eq!(
                (stats.threads, stats.largest_threads, stats.spawn_failures, stats.rejected),
                (0, 0, 2, 1)
            );
            outage.set(false);
            assert_eq!(pool.submit(rejected.into_inner()).unwrap().join().unwrap(), "p-1");
        }
    }

    fn while_others_work_tasks_queue_and_then_meet_the_policy() {
        let outage = Outage::default();
        let (pool, gate) = blocked(outage.afflict(bounded(4, 2)));
        gate.hold(&pool);
        outage.set(true);
        let queued = [1, 2].map(|number| pool.submit(move || number).unwrap());
        assert_eq!(failure(pool.submit(|| ())), SpawnFailed);
        pool.reconfigure(|config| config.overflow = Overflow::CallerRuns).unwrap();
        assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), thread_name());
        let attempts = pool.stats().spawn_failures;
        gate.open();
        assert_eq!(queued.map(|task| task.join().unwrap()), [1, 2]);
        assert_eq!((attempts, pool.stats().spawn_failures, pool.stats().threads), (5, 5, 2));
    }

    fn tasks_queued_behind_the_only_start_fail_with_it() {
        let spawning = Gate::new();
        let wait = spawning.task();
        let spawner = move |_, _| (wait(), Err(io::Error::from_raw_os_error(Outage::ERRNO))).1;
        let pool = ThreadPool::builder().threads(1).spawner(spawner).build().unwrap();
        thread::scope(|scope| {
            let first = scope.spawn(|| failure(pool.execute(|| ())));
            spawning.await_arrivals(1);
            let second = pool.submit(|| ()).unwrap();
            spawning.open();
            let error = second.join().unwrap_err();
            assert_eq!(
                (first.join().unwrap(), error.kind(), errno(&error)),
                (SpawnFailed, SpawnFailed, Some(Outage::ERRNO))
            );
        });
        assert_eq!(pool.stats().discarded, 1);
        assert_balanced(pool.stats());
    }

    fn a_spawner_that_misbehaves_is_a_failed_start() {
        type Spawner =
            fn(thread::Builder, Box<dyn FnOnce() + Send>) -> io::Result<thread::JoinHandle<()>>;
        let spawners: [Spawner; 5] = [
            |_, _| panic!("spawner"),
            |thread, work| thread.spawn(work).and(Err(io::Error::other("after starting"))),
            |thread, _| thread.spawn(|| ()),
            |thread, work| thread.spawn(holding(work)),
            |thread, work| (work(), thread.spawn(|| ())).1,
        ];
        for spawner in spawners {
            let pool = ThreadPool::builder().spawner(spawner).build().unwrap();
            let outcome = pool.submit(|| ()).map_err(TaskError::from).and_then(TaskHandle::join);
            assert_eq!(failure(outcome), SpawnFailed);
            assert_eq!((pool.stats().threads, pool.stats().spawn_failures), (0, 1));
            pool.close();
        }
    }

    fn a_thread_that_its_spawner_disowns_does_no_work() {
        let (disowned, starts) = (std::sync::mpsc::channel(), Log::new());
        let builder =
            bounded(1, 0).on_thread_start(starts.task(())).spawner(move |thread, work| {
                disowned.0.send(thread.spawn(work)?).unwrap();
                Err(std::io::Error::other("changed my mind"))
            });
        assert_eq!(failure(builder.build().unwrap().execute(|| ())), SpawnFailed);
        assert!(disowned.1.recv().unwrap().join().is_ok() && starts.len() == 0);
    }

    fn a_call_that_cannot_wait_tries_a_thread_of_its_own_behind_a_waiter() {
        let outage = Outage::default();
        let (pool, _gate) = blocked(outage.afflict(bounded(1, 0).max_threads(3)));
        outage.set(true);
        let mut waiter = pool.run(|| ());
        assert!(poll(&mut waiter).is_pending());
        outage.set(false);
        pool.try_submit(|| ()).unwrap().join().unwrap();
    }

    fn after_a_shutdown_a_thread_is_prestarted_only_for_queued_tasks() {
        for backlog in [0, 1] {
            let outage = Outage::default();
            let (pool, _gate) = blocked(outage.afflict(bounded(2, 1)));
            outage.set(true);
            (0..backlog).for_each(|_| pool.execute(|| ()).unwrap());
            pool.shutdown();
            outage.set(false);
            assert_eq!(pool.prestart_core_thread().unwrap(), backlog > 0);
        }
    }
);
