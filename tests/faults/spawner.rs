//! The spawner fails at each of its calls in turn, on every path that starts a thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use futures::executor::block_on;
use shiftwork::*;

use crate::support::*;

/// A workload's view of the pool, with the count of tasks that ran and that were said to.
struct Script {
    pool: ThreadPool,
    gate: Gate,
    ran: Log<()>,
    succeeded: usize,
    handles: Vec<TaskHandle<()>>,
}

impl Script {
    fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let (wait, note) = (self.gate.task(), self.ran.task(()));
        move || {
            wait();
            note();
        }
    }

    fn keep(&mut self, outcome: Result<TaskHandle<()>, impl Into<TaskError>>) {
        match outcome.map_err(Into::into) {
            Ok(handle) => self.handles.push(handle),
            Err(error) if error.kind() == ErrorKind::Saturated => {}
            Err(error) => self.settle(Err(error)),
        }
    }

    fn submit(&mut self, count: usize) {
        (0..count).for_each(|_| self.keep(self.pool.submit(self.task())));
    }

    fn settle(&mut self, outcome: Result<(), TaskError>) {
        let Err(error) = outcome else { return self.succeeded += 1 };
        assert_eq!(error.kind(), ErrorKind::SpawnFailed);
        assert!(std::error::Error::source(&error).unwrap().is::<io::Error>());
    }

    fn settle_all(&mut self, outcomes: Vec<Result<(), TaskError>>) {
        outcomes.into_iter().for_each(|outcome| self.settle(outcome));
    }

    fn set_threads(&self, count: usize) {
        let edit = |config: &mut Config| (config.core_threads, config.max_threads) = (count, count);
        self.pool.reconfigure(edit).unwrap();
    }
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Error,
    Panic,
}

/// Returns how many starts failed.
fn attempt(
    builder: Builder,
    workload: fn(&mut Script),
    fault: Fault,
    first: u64,
    last: u64,
) -> u64 {
    let [calls, failed] = [(); 2].map(|()| Arc::new(AtomicU64::new(0)));
    let (count, failures) = (calls.clone(), failed.clone());
    let builder = builder.spawner(move |thread, work| {
        if !(first..=last).contains(&count.fetch_add(1, SeqCst)) {
            return thread.spawn(work);
        }
        failures.fetch_add(1, SeqCst);
        matches!(fault, Fault::Panic).then(boom);
        Err(io::Error::from_raw_os_error(Outage::ERRNO))
    });
    let (pool, gate, ran) = (builder.build().unwrap(), Gate::new(), Log::new());
    let mut script = Script { pool, gate, ran, succeeded: 0, handles: Vec::new() };
    workload(&mut script);
    script.gate.open();
    let outcomes = script.handles.drain(..).map(TaskHandle::join).collect();
    script.settle_all(outcomes);
    script.pool.wait_idle();
    assert!(calls.load(SeqCst) < 100, "G9: a retry loop");

    // The outage ends, and the pool must have kept all of its room.
    calls.store(1 << 32, SeqCst);
    let (again, max) = (Gate::new(), script.pool.config().max_threads);
    script.set_threads(max);
    (0..max).for_each(|_| drop(again.hold(&script.pool)));
    again.open();

    let pool = script.pool.handle();
    script.pool.close();
    let stats = pool.stats();
    assert_balanced(stats);
    assert_eq!(script.ran.len(), script.succeeded);
    assert_eq!((stats.threads, stats.spawn_failures), (0, failed.load(SeqCst)));
    assert!(stats.largest_threads <= max);
    stats.spawn_failures
}

fn at_every_call(builder: fn() -> Builder, workload: fn(&mut Script)) {
    for fault in [Fault::Error, Fault::Panic] {
        for lasting in [false, true] {
            for first in 0.. {
                let (last, failures) =
                    (if lasting { u64::from(u32::MAX) } else { first }, Log::new());
                let log = failures.clone();
                crate::case(format!("{fault:?} in calls {first}..={last}"), move || {
                    log.push(attempt(builder(), workload, fault, first, last));
                });
                if failures.events() == [0] {
                    assert!(first > 0, "the workload starts no thread");
                    break;
                }
            }
        }
    }
}

fn growing(capacity: usize) -> Builder {
    ThreadPool::builder().core_threads(0).max_threads(3).queue_capacity(capacity)
}

#[test]
fn below_core() {
    at_every_call(|| bounded(3, 2), |script| script.submit(6));
}

#[test]
fn extra_threads() {
    at_every_call(|| growing(1), |script| script.submit(6));
    at_every_call(|| growing(0), |script| script.submit(4));
    at_every_call(|| growing(2).growth(Growth::ThreadsFirst), |script| script.submit(6));
    at_every_call(
        || growing(0).overflow(Overflow::CallerRuns),
        |script| {
            script.gate.open();
            script.submit(6);
        },
    );
}

#[test]
fn prestart() {
    at_every_call(
        || bounded(3, 2),
        |script| {
            let one = script.pool.prestart_core_thread();
            let rest = script.pool.prestart_core_threads();
            assert_eq!(one.is_ok() && rest.is_ok(), script.pool.stats().spawn_failures == 0);
            script.submit(3);
        },
    );
}

#[test]
fn reconfigure() {
    at_every_call(
        || bounded(1, 8),
        |script| {
            script.submit(6);
            script.set_threads(4);
        },
    );
}

#[test]
fn waiters() {
    at_every_call(
        || bounded(1, 0),
        |script| {
            script.submit(1);
            let mut waiters: Vec<_> = (0..4)
                .map(|_| Box::pin(futures::future::maybe_done(script.pool.run(script.task()))))
                .collect();
            waiters.iter_mut().for_each(|waiter| _ = poll(waiter));
            script.set_threads(3);
            script.gate.open();
            for mut waiter in waiters {
                block_on(&mut waiter);
                script.settle(waiter.as_mut().take_output().unwrap());
            }
        },
    );
    at_every_call(
        || growing(0).overflow(Overflow::Block),
        |script| {
            script.gate.open();
            script.submit(6);
            script.keep(script.pool.submit_timeout(script.task(), HOUR));
        },
    );
}

#[test]
fn permits() {
    let workload = |script: &mut Script| {
        let permits: Vec<_> = (0..3).map(|_| script.pool.try_reserve().unwrap()).collect();
        for permit in permits {
            script.handles.push(permit.submit(script.task()));
        }
    };
    at_every_call(|| growing(0), workload);
    at_every_call(|| bounded(2, 1), workload);
}

#[test]
fn due_timers() {
    let workload = |script: &mut Script| {
        (0..4).for_each(|_| script.keep(script.pool.schedule(MS, script.task())));
    };
    at_every_call(|| growing(0), workload);
    at_every_call(|| bounded(3, 1), workload);
}

#[test]
fn scopes_maps_and_batches() {
    at_every_call(
        || bounded(3, 0),
        |script| {
            script.gate.open();
            let task = script.task();
            let outcomes = script.pool.scope(|scope| {
                let handles: Vec<_> = (0..5).map(|_| scope.submit(&task)).collect();
                handles.into_iter().map(ScopedHandle::join).collect()
            });
            script.settle_all(outcomes.unwrap());
        },
    );
    at_every_call(
        || bounded(3, 1),
        |script| {
            script.gate.open();
            let task = script.task();
            script.settle_all(script.pool.map(0..5, move |_| task()).collect());
        },
    );
    at_every_call(
        || bounded(3, 1),
        |script| {
            script.gate.open();
            script.settle_all(script.pool.invoke_all(vec![script.task(); 5]));
        },
    );
}

crate::watched! {
    fn a_slow_start_is_room_for_only_one_permit() {
        let (starting, running) = (Gate::new(), Gate::new());
        let wait = starting.task();
        let builder = bounded(1, 0).spawner(move |thread, work| {
            wait();
            thread.spawn(work)
        });
        let pool = builder.build().unwrap();
        let handle = pool.handle();
        let prestart = std::thread::spawn(move || handle.prestart_core_thread().unwrap());
        starting.await_arrivals(1);
        let permits = (0..10).map_while(|_| pool.try_reserve().ok());
        let tasks: Vec<_> = permits.map(|permit| permit.submit(running.task())).collect();
        let (accepted, queued) = (tasks.len(), pool.stats().queued);
        starting.open();
        running.open();
        assert!(prestart.join().unwrap());
        assert!(accepted <= 1, "one thread and no queue took {accepted} tasks");
        assert_eq!(queued, 0, "a task that a starting thread will take uses no capacity");
    }
}
