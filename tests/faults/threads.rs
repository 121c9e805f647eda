//! How threads start and end: their watch, their cores, their names and their exits.

use std::any::Any;
use std::cell::RefCell;
use std::time::Duration;

use shiftwork::*;

use crate::support::*;
use crate::watched;

thread_local!(static AT_EXIT: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });

/// Each worker waits at `gate` while its thread-locals are dropped.
fn slow_to_exit(builder: Builder, gate: &Gate) -> ThreadPool {
    let wait = gate.task();
    let arm = move || AT_EXIT.set(Some(Box::new(on_drop(wait.clone()))));
    builder.on_thread_start(arm).build().unwrap()
}

watched!(
    #[cfg_attr(windows, ignore = "the system drops thread-locals under one lock")]
    fn no_threads_exit_waits_for_anothers() {
        let exiting = Gate::new();
        let pool = slow_to_exit(bounded(32, 0), &exiting);
        pool.prestart_core_threads().unwrap();
        pool.reconfigure(|config| (config.core_threads, config.keep_alive) = (8, Duration::ZERO))
            .unwrap();
        exiting.await_arrivals(24);
        pool.shutdown();
        exiting.await_arrivals(32);
        exiting.open();
        pool.close();
    }

    fn close_within_does_not_outwait_a_thread_locals_destructor() {
        let exiting = Gate::new();
        let pool = slow_to_exit(bounded(2, 0), &exiting);
        pool.prestart_core_threads().unwrap();
        pool.shutdown();
        assert!(pool.await_termination(HOUR));
        let error = pool.close_within(MS, MS).unwrap_err();
        assert!(error.to_string().contains("thread-local"), "{error}");
    }

    fn a_stuck_task_is_reported_whichever_call_came_first() {
        let firsts: [fn(&PoolHandle); 8] = [
            |_| (),
            |pool| _ = pool.prestart_core_thread(),
            |pool| _ = pool.prestart_core_threads(),
            |pool| drop(pool.try_reserve()),
            |pool| _ = pool.dump(),
            |pool| pool.wait_idle(),
            |pool| pool.reconfigure(|_| ()).unwrap(),
            |pool| _ = pool.schedule(HOUR, || ()).unwrap().cancel(),
        ];
        for first in firsts {
            let (reported, gate) = (Log::new(), Gate::new());
            let report = reported.task(());
            let pool = bounded(1, 1).on_stuck(MS, move |_| report()).build().unwrap();
            first(&pool);
            gate.hold(&pool);
            eventually(|| reported.len() == 1);
            gate.open();
        }
    }
);

#[cfg(target_os = "linux")]
mod on_linux {
    use std::collections::BTreeSet;

    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    use super::*;

    fn cores() -> CpuSet {
        sched_getaffinity(None).unwrap()
    }

    fn pin() {
        let (allowed, mut one) = (cores(), CpuSet::new());
        one.set((0..CpuSet::MAX_CPU).find(|&core| allowed.is_set(core)).unwrap());
        sched_setaffinity(None, &one).unwrap();
    }

    watched!(
        fn a_new_worker_follows_those_that_have_been_moved() {
            let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
            let moved = pool.submit(|| (pin(), cores()).1).unwrap().join().unwrap();
            let wait = gate.task();
            let both =
                [wait.clone(), wait].map(|wait| pool.submit(move || (wait(), cores()).1).unwrap());
            gate.await_arrivals(2);
            gate.open();
            assert_eq!(both.map(|task| task.join().unwrap()), [moved; 2]);
        }

        fn workers_get_the_builders_cores_unless_told_otherwise() {
            let all = cores();
            let pinning = |thread: std::thread::Builder, work: Box<dyn FnOnce() + Send>| {
                thread.spawn(|| {
                    pin();
                    work();
                })
            };
            let [direct, timed, spawned, hooked] = [
                bounded(1, 0),
                bounded(1, 0),
                bounded(1, 0).spawner(pinning),
                bounded(1, 0).on_thread_start(pin),
            ]
            .map(|builder| builder.build().unwrap());
            pin();
            let one = cores();
            assert!(direct.submit(cores).unwrap().join().unwrap() == all);
            assert!(timed.schedule(MS, cores).unwrap().join().unwrap() == all);
            assert!(spawned.submit(cores).unwrap().join().unwrap() == one);
            assert!(hooked.submit(cores).unwrap().join().unwrap() == one);
            assert!(cores() == one);
        }

        fn long_names_stay_distinct_for_the_system() {
            for name in ["image-resizing", "画像のサイズ変更"] {
                let pool = bounded(12, 0).name(name).build().unwrap();
                let names = || (std::fs::read_to_string("/proc/thread-self/comm"), thread_name());
                let (short, whole): (BTreeSet<_>, Vec<_>) = (0..12)
                    .map(|_| pool.submit(names).unwrap().join().unwrap())
                    .map(|(short, whole)| (short.unwrap(), whole))
                    .unzip();
                assert_eq!((short.len(), &whole[11]), (12, &format!("{name}-12")));
            }
        }
    );
}
