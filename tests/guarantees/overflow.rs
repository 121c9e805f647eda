//! G5, G6: the five overflow policies.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

const POLICIES: [Overflow; 5] = [
    Overflow::Reject,
    Overflow::CallerRuns,
    Overflow::Discard,
    Overflow::DiscardOldest,
    Overflow::Block,
];

watched!(
    fn discard_resolves_the_handle_at_once() {
        let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::Discard));
        assert_eq!(failure(pool.submit(|| ()).unwrap().join()), Discarded);
        let stats = pool.stats();
        assert_eq!((stats.accepted, stats.discarded, stats.rejected), (2, 1, 0));
    }

    fn discard_oldest_evicts_the_oldest_of_the_lowest_priority() {
        let evicted = Log::new();
        let log = evicted.clone();
        let builder = bounded(1, 3).overflow(Overflow::DiscardOldest);
        let (pool, _gate) = blocked(
            builder
                .on_discard(move |job| log.push((job.name().unwrap().to_owned(), job.priority()))),
        );
        for (name, priority) in [
            ("a", 1),
            ("b", 0),
            ("c", 0),
            ("d", 0),
            ("e", -1),
            ("f", 2),
            ("g", 2),
            ("h", 0),
            ("i", 1),
        ] {
            pool.task().name(name).priority(priority).execute(|| ()).unwrap();
        }
        let expected = [("b", 0), ("e", -1), ("c", 0), ("d", 0), ("h", 0), ("a", 1)];
        assert_eq!(evicted.events(), expected.map(|(name, priority)| (name.to_owned(), priority)));
        assert_eq!((pool.stats().queued, pool.stats().discarded), (3, 6));
        assert_balanced(pool.stats());
    }

    fn discard_oldest_spares_a_task_that_an_idle_worker_was_about_to_take() {
        let starting = Gate::new();
        let pool = bounded(1, 0)
            .overflow(Overflow::DiscardOldest)
            .on_thread_start(starting.task())
            .build()
            .unwrap();
        pool.prestart_core_thread().unwrap();
        let (first, second) = (pool.submit(|| 1).unwrap(), pool.submit(|| 2).unwrap());
        starting.open();
        assert_eq!((first.join().unwrap(), failure(second.join())), (1, Discarded));
    }

    fn on_discard_may_run_the_job_or_keep_it_for_cancelling() {
        let (sender, jobs) = std::sync::mpsc::channel();
        let (pool, _gate) = blocked(
            bounded(1, 0)
                .overflow(Overflow::Discard)
                .on_discard(move |job| sender.send(job).unwrap()),
        );
        let (kept, cancelled) = (pool.submit(|| 1).unwrap(), pool.submit(|| 2).unwrap());
        assert!(!kept.is_finished());
        assert_eq!(cancelled.cancel(), Cancel::Prevented);
        jobs.try_iter().for_each(Job::run);
        assert_eq!((kept.join().unwrap(), failure(cancelled.join())), (1, Cancelled));
        let stats = pool.stats();
        assert_eq!((stats.discarded, stats.completed, stats.cancelled), (2, 0, 0));
    }

    fn caller_runs_skips_hooks_and_counters_and_never_unwinds() {
        let log = Log::new();
        let (before, panicked) = (log.task("before"), log.task("panic"));
        let builder = bounded(1, 0).overflow(Overflow::CallerRuns);
        let (pool, _gate) =
            blocked(builder.before_task(move |_| before()).on_panic(move |_| panicked()));
        assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), thread_name());
        assert_eq!(failure(pool.submit(boom).unwrap().join()), Panicked);
        pool.execute(boom).unwrap();
        assert_eq!(log.events(), ["before", "panic"]);
        let stats = pool.stats();
        assert_eq!(
            (stats.caller_runs, stats.accepted, stats.completed, stats.panicked),
            (3, 1, 0, 0)
        );
    }

    fn immediate_and_timed_calls_ignore_the_policy() {
        for policy in POLICIES {
            let (pool, _gate) = blocked(bounded(1, 0).overflow(policy));
            assert_eq!(failure(pool.try_submit(|| ())), Saturated);
            assert_eq!(failure(pool.submit_timeout(|| (), Duration::ZERO)), Saturated);
            assert_eq!(pool.stats().rejected, 2);
        }
    }

    fn after_shutdown_every_policy_and_call_fails() {
        for policy in POLICIES {
            let (pool, _gate) = blocked(bounded(1, 1).overflow(policy).on_discard(|job| job.run()));
            let queued = pool.submit(|| ()).unwrap();
            pool.shutdown();
            assert_eq!(failure(pool.execute(|| unreachable!())), ShutDown);
            assert_eq!(failure(pool.submit(|| ())), ShutDown);
            assert_eq!(failure(pool.try_submit(|| ())), ShutDown);
            assert_eq!(failure(pool.submit_timeout(|| (), HOUR)), ShutDown);
            assert!(!queued.is_finished());
        }
    }

    fn block_bounds_the_closures_in_existence() {
        static ALIVE: AtomicUsize = AtomicUsize::new(0);
        let pool = bounded(2, 8).overflow(Overflow::Block).build().unwrap();
        for _ in 0..sized(5_000, 100_000) {
            assert!(ALIVE.fetch_add(1, SeqCst) < 11);
            pool.execute(holding(([0u8; 1024], on_drop(|| _ = ALIVE.fetch_sub(1, SeqCst)))))
                .unwrap();
        }
        pool.close();
        assert_eq!(ALIVE.load(SeqCst), 0);
    }

    fn a_worker_runs_the_task_rather_than_block_on_its_own_pool() {
        let pool = bounded(1, 0).overflow(Overflow::Block).build().unwrap();
        let parent = pool.submit(|| {
            let pool = PoolHandle::current().unwrap();
            let timed = failure(pool.submit_timeout(|| (), MS));
            (pool.submit(|| 1).unwrap().join().unwrap(), timed)
        });
        assert_eq!(parent.unwrap().join().unwrap(), (1, Saturated));
        assert_eq!(pool.stats().caller_runs, 1);
    }
);

watched!(
    fn calls_that_find_no_room_show_whatever_becomes_of_them() {
        for policy in POLICIES.into_iter().filter(|&policy| policy != Overflow::Block) {
            let (pool, _gate) = blocked(bounded(1, 0).overflow(policy));
            let (mut run, mut reserve) = (pool.run(|| ()), pool.reserve());
            assert!(poll(&mut run).is_pending() && poll(&mut reserve).is_pending());
            _ = pool.execute(|| ());
            assert_eq!((pool.stats().waiting, pool.stats().saturated), (2, 3));
            drop((run, reserve));
            assert_eq!((pool.stats().waiting, pool.stats().saturated), (0, 3));
        }
    }
);
