//! How costs grow with the backlog. Each returns nanoseconds for one operation, at one size.

use std::task::{Context, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use shiftwork::{Overflow, PoolHandle, TaskHandle, ThreadPool, WorkerLocal};

use super::tasks::tiny_task;
use super::thrift::occupy;
use crate::pools::{Pool, Shiftwork};
use crate::tally;

/// Queues `tasks` behind a busy worker, and lets it run them.
fn fill_and_drain(tasks: u64, submit: impl Fn(&Shiftwork, u64)) -> f64 {
    let pool = Shiftwork::new(1);
    let gate = occupy(&pool, 1);
    tally::nanos_each(tasks, || {
        (0..tasks).for_each(|number| submit(&pool, number));
        drop(gate);
    })
}

pub fn backlog(tasks: u64) -> f64 {
    fill_and_drain(tasks, |pool, number| pool.execute(tiny_task(number)))
}

pub fn priorities(distinct: u64) -> f64 {
    let priority = || fastrand::i32(1..=distinct as i32);
    fill_and_drain(200_000, |pool, number| {
        pool.0.task().priority(priority()).execute(tiny_task(number)).unwrap()
    })
}

pub fn slowest_execute(tasks: u64) -> f64 {
    let slowest = std::cell::Cell::new(0);
    fill_and_drain(tasks, |pool, number| {
        let start = Instant::now();
        pool.execute(tiny_task(number));
        slowest.set(slowest.get().max(start.elapsed().as_nanos()));
    });
    slowest.get() as f64
}

/// From the only worker, queues `tasks`, and times `action` on 10,000 spread among them, in random order.
fn reach_into(tasks: u64, action: fn(TaskHandle<()>)) -> f64 {
    const PICKED: u64 = 10_000;
    let (pool, mut each) = (Shiftwork::new(1), 0.0);
    let measure = move || {
        let (pool, mut picked) = (PoolHandle::current().unwrap(), Vec::new());
        for number in 0..tasks {
            pool.execute(tiny_task(number)).unwrap();
            if number % (tasks / PICKED) == 0 {
                picked.push(pool.submit(|| ()).unwrap());
            }
        }
        fastrand::shuffle(&mut picked);
        let start = Instant::now();
        picked.into_iter().for_each(action);
        start.elapsed().as_nanos() as f64 / PICKED as f64
    };
    tally::time(tasks, || each = pool.call(measure));
    each
}

pub fn cancel(tasks: u64) -> f64 {
    reach_into(tasks, |task| assert!(task.cancel_if_queued()))
}

pub fn join(tasks: u64) -> f64 {
    reach_into(tasks, |task| task.join().unwrap())
}

pub fn waiters(waiting: u64) -> f64 {
    const TASKS: u64 = 200_000;
    let pool = Shiftwork::bounded(1, 1);
    // The worker lines the callers up itself, so that no wake-up is timed.
    fn round(waiting: u64, left: u64) {
        let pool = PoolHandle::current().unwrap();
        let mut runs: Vec<_> = (0..waiting).map(|number| pool.run(tiny_task(number))).collect();
        runs.iter_mut().for_each(|run| {
            assert!(run.poll(&mut Context::from_waker(Waker::noop())).is_pending())
        });
        if left > waiting {
            let mut next = pool.run(move || {
                drop(runs);
                round(waiting, left - waiting);
            });
            assert!(next.poll(&mut Context::from_waker(Waker::noop())).is_pending());
            std::mem::forget(next);
        } else {
            std::mem::forget(runs);
        }
    }
    tally::nanos_each(TASKS, || pool.execute(move || round(waiting, TASKS)))
}

/// An `execute` that evicts a task from a full queue, behind due timers that it may not evict.
pub fn discard_oldest(timers: u64) -> f64 {
    const PLAIN: u64 = 16;
    let builder = ThreadPool::builder().threads(1).queue_capacity((timers + PLAIN) as usize);
    let pool = Shiftwork(builder.overflow(Overflow::DiscardOldest).build().unwrap());
    let _gate = occupy(&pool, 1);
    for number in 0..timers {
        drop(pool.0.schedule(Duration::from_millis(1), tiny_task(number)).unwrap());
    }
    let scheduled = Instant::now();
    while pool.0.stats().queued < timers as usize {
        assert!(scheduled.elapsed() < Duration::from_secs(30), "due timers were not queued");
        thread::sleep(Duration::from_millis(1));
    }
    let execute_some = || (0..PLAIN).for_each(|number| pool.execute(tiny_task(number)));
    execute_some();
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(100) {
        execute_some();
        calls += PLAIN;
    }
    let each = start.elapsed().as_nanos() as f64 / calls as f64;
    assert_eq!(pool.0.stats().discarded, calls);
    each
}

/// The first use of a `WorkerLocal` on a worker, while so many are alive.
pub fn worker_locals(count: u64) -> f64 {
    let locals: Vec<_> = (0..count).map(|number| WorkerLocal::new(move || number)).collect();
    Shiftwork::new(1).call(move || {
        let start = Instant::now();
        assert!(locals.iter().map(|local| local.with(|number| *number)).eq(0..count));
        start.elapsed().as_nanos() as f64 / count as f64
    })
}
