//! G11, G18, G20, G26: user code that blocks or panics holds up nobody who did not call it.

use std::sync::Mutex;
use std::time::Duration;
use std::{fmt, io, panic, thread};

use futures::executor::block_on;
use shiftwork::*;

use crate::support::*;
use crate::watched;

/// An error whose destructor panics.
#[derive(Debug)]
struct Bomb;

impl fmt::Display for Bomb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("no thread")
    }
}

impl std::error::Error for Bomb {}

impl Drop for Bomb {
    fn drop(&mut self) {
        boom();
    }
}

/// A pool whose owner is closed by the first waker, callback or destructor to get to it.
fn closed_by_callback(pool: ThreadPool) -> (PoolHandle, impl Fn() + Send + Sync + 'static) {
    let (handle, owner) = (pool.handle(), Mutex::new(Some(pool)));
    let close = move || {
        let owner = owner.lock().unwrap().take();
        owner.into_iter().for_each(ThreadPool::close);
    };
    (handle, close)
}

watched!(
    fn a_spawners_error_that_panics_when_dropped_does_not_cut_a_scope_short() {
        let (outage, log) = (Mutex::new(true), Log::new());
        let spawner = move |thread: thread::Builder, work| {
            let fails = std::mem::take(&mut *outage.lock().unwrap());
            if fails { Err(io::Error::other(Bomb)) } else { thread.spawn(work) }
        };
        let pool = bounded(1, 9).spawner(spawner).build().unwrap();
        let scope = || {
            pool.scope(|scope| {
                scope.submit(|| ());
                let late = on_drop(|| drop(scope.submit(|| log.push("late"))));
                forget(scope.submit(|| late));
                panic::resume_unwind(Box::new("body"))
            })
        };
        let payload = panic::catch_unwind(panic::AssertUnwindSafe(scope)).unwrap_err();
        assert_eq!((payload.downcast_ref(), log.events()), (Some(&"body"), vec!["late"]));
    }

    fn wakers_that_block_keep_no_other_task_from_expiring() {
        let (pool, _gate) = blocked(bounded(1, 0));
        let waking = Gate::new();
        // More than the threads that take such work at once.
        let mut runs: Vec<_> =
            (0..40).map(|_| pool.task().start_within(20 * MS).run(|| ())).collect();
        runs.retain_mut(|run| poll_with(run, &waker(waking.task())).is_pending());
        waking.await_arrivals(runs.len());
        let last = pool.task().start_within(MS).run(holding(String::new()));
        assert_eq!(failure(block_on(last)), ErrorKind::Expired);
    }

    fn nor_does_the_waker_of_a_permit_that_an_expiry_makes_room_for() {
        let (pool, _gate) = blocked(bounded(1, 1));
        let waking = Gate::new();
        pool.task().start_within(20 * MS).submit(|| ()).unwrap();
        let mut reserve = pool.reserve();
        let waits = poll_with(&mut reserve, &waker(waking.task())).is_pending();
        waking.await_arrivals(waits.into());
        let last = pool.task().start_within(MS).run(|| ());
        assert_eq!(failure(block_on(last)), ErrorKind::Expired);
    }

    fn a_call_that_sheds_drops_nobody_elses_closure() {
        let calls: [fn(&PoolHandle); 4] = [
            |pool| _ = poll(&mut pool.try_run(|| ())),
            |pool| _ = poll(&mut pool.run(|| ())),
            |pool| drop(pool.try_submit(|| ())),
            |pool| drop(pool.execute(|| ())),
        ];
        let pools = calls.map(|_| {
            let ((pool, gate), dropping) = (blocked(bounded(1, 1).shed_delay(MS)), Gate::new());
            pool.execute(holding(on_drop(dropping.task()))).unwrap();
            (dropping, gate, pool)
        });
        for (call, (dropping, _, pool)) in calls.iter().zip(&pools) {
            eventually(|| {
                call(pool);
                dropping.arrived() == 1
            });
        }
    }

    fn a_waker_may_close_the_pool_whoever_calls_it() {
        type Wakes = fn(&PoolHandle, TaskHandle<()>, Permit);
        let ways: [Wakes; 6] = [
            |_, task, _| _ = task.cancel(),
            |_, _, permit| drop(permit),
            |pool, _, _| pool.shutdown(),
            |pool, _, _| drop(pool.shutdown_now()),
            |pool, _, _| pool.shutdown_now().into_iter().for_each(Job::run),
            |pool, _, _| pool.reconfigure(|config| config.queue_capacity = None).unwrap(),
        ];
        for wake in ways {
            for watches_the_task in [false, true] {
                let (pool, gate) = blocked(bounded(1, 2));
                let (pool, close) = closed_by_callback(pool);
                let (mut task, permit) = (pool.submit(|| ()).unwrap(), pool.try_reserve().unwrap());
                let (mut reserve, close) = (pool.reserve(), waker(close));
                if watches_the_task {
                    assert!(poll_with(&mut task, &close).is_pending());
                } else {
                    assert!(poll_with(&mut reserve, &close).is_pending());
                }
                wake(&pool, task, permit);
                gate.open();
                drop((reserve, close));
                assert!(pool.await_termination(HOUR));
            }
        }
    }

    fn so_may_an_interrupts_callback() {
        let stops: [fn(&PoolHandle, &TaskHandle<()>); 2] =
            [|_, task| _ = task.cancel(), |pool, _| drop(pool.shutdown_now())];
        for stop in stops {
            let ((pool, close), armed) = (closed_by_callback(ThreadPool::single()), Gate::new());
            let wait = armed.task();
            let task = pool.submit(move || {
                let _guard = interrupt::on_request(close);
                wait();
            });
            armed.await_arrivals(1);
            stop(&pool, &task.unwrap());
            armed.open();
            assert!(pool.await_termination(HOUR));
        }
    }

    fn so_may_the_destructor_of_a_task_that_never_ran() {
        type Drops = fn(&PoolHandle, Box<dyn FnOnce() + Send>);
        let ways: [Drops; 4] = [
            |pool, task| _ = pool.schedule(Duration::MAX, task).unwrap().cancel(),
            |pool, task| _ = poll(&mut pool.try_run(task)),
            |pool, task| pool.execute(task).unwrap(),
            |pool, task| _ = poll(&mut pool.run(task)),
        ];
        for drop_unrun in ways {
            let (pool, gate) = blocked(bounded(1, 0).overflow(Overflow::Discard));
            let (pool, close) = closed_by_callback(pool);
            drop_unrun(&pool, Box::new(holding(on_drop(close))));
            gate.open();
            assert!(pool.await_termination(HOUR));
        }
    }
);
