//! Delayed and periodic tasks.

use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use scheduled_thread_pool::ScheduledThreadPool;
use shiftwork::{MissedRuns, PoolHandle, TaskSet, ThreadPool};

use super::tasks::tiny_task;
use crate::heap;
use crate::machine::cores;
use crate::pools::{Pool, Shiftwork};
use crate::spread::{quantile, sorted};
use crate::tally;

pub trait Scheduler: Sized + 'static {
    /// With a worker for each core, and never dropped: one peer would wait for its timers.
    fn start() -> &'static Self;

    /// Returns the way to cancel.
    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> impl FnOnce();
}

impl Scheduler for Shiftwork {
    fn start() -> &'static Self {
        Box::leak(Box::new(Self::new(cores())))
    }

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> impl FnOnce() {
        let handle = self.0.schedule(delay, task).unwrap();
        move || assert!(handle.cancel_if_queued())
    }
}

impl Scheduler for ScheduledThreadPool {
    fn start() -> &'static Self {
        Box::leak(Box::new(Self::new(cores())))
    }

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> impl FnOnce() {
        let handle = self.execute_after(delay, task);
        move || handle.cancel()
    }
}

/// Some time in the hour after next.
fn far_off() -> Duration {
    Duration::from_millis(fastrand::u64(3_600_000..7_200_000))
}

pub fn churn<S: Scheduler>() -> Vec<f64> {
    const ROUNDS: u64 = 300_000;
    fastrand::seed(1);
    let at = |pending| {
        let pool = S::start();
        (0..pending).for_each(|number| drop(pool.schedule(far_off(), tiny_task(number))));
        let start = Instant::now();
        (0..ROUNDS).for_each(|number| pool.schedule(far_off(), tiny_task(number))());
        start.elapsed().as_nanos() as f64 / ROUNDS as f64
    };
    vec![at(100_000), at(1_000_000)]
}

pub fn memory<S: Scheduler>() -> Vec<f64> {
    let pool = S::start();
    heap::start_counting();
    let timers: Vec<_> =
        (0..1_000_000).map(|number| pool.schedule(far_off(), tiny_task(number))).collect();
    timers.into_iter().for_each(|cancel| cancel());
    vec![heap::bytes() / 1024.0]
}

fn micros_late(due: Instant) -> f64 {
    Instant::now().checked_duration_since(due).expect("a timer fired early").as_secs_f64() * 1e6
}

pub fn lateness<S: Scheduler>() -> Vec<f64> {
    let (pool, (sender, results)) = (S::start(), mpsc::channel());
    for millis in 20..1_020 {
        let (sender, delay) = (sender.clone(), Duration::from_millis(millis));
        let due = Instant::now() + delay;
        drop(pool.schedule(delay, move || sender.send(micros_late(due)).unwrap()));
    }
    std::thread::sleep(Duration::from_millis(1_050));
    let late = sorted(results.iter().take(1_000));
    vec![quantile(&late, 0.5), quantile(&late, 0.99)]
}

pub fn drift() -> Vec<f64> {
    const PERIOD: Duration = Duration::from_millis(1);
    let (pool, (sender, results)) = (ThreadPool::fixed(cores()), mpsc::channel());
    let (start, mut runs) = (Instant::now(), 0);
    let series = pool.fixed_rate(PERIOD).missed_runs(MissedRuns::CatchUp).start_until(move || {
        runs += 1;
        sender.send(micros_late(start + PERIOD * runs)).unwrap();
        if runs < 10_000 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    series.unwrap().join();
    let late: Vec<_> = results.iter().collect();
    [&late[..1_000], &late[9_000..]]
        .map(|second| quantile(&sorted(second.iter().copied()), 0.5))
        .into()
}

/// A pool with `timers` that are all due at the same instant, which is still to come.
fn due_together(timers: u64) -> ThreadPool {
    let mut notice = Duration::from_secs(1);
    loop {
        let (pool, due) = (ThreadPool::fixed(cores()), Instant::now() + notice);
        for number in 0..timers {
            drop(pool.schedule_at(due, tiny_task(number)).unwrap());
        }
        if Instant::now() + Duration::from_millis(50) < due {
            return pool;
        }
        drop(pool.shutdown_now());
        pool.close();
        notice *= 2;
    }
}

/// The slowest `execute`, in milliseconds, from before a million timers fall due until all have run.
pub fn stall() -> Vec<f64> {
    const TIMERS: u64 = 1_000_000;
    let pool = due_together(TIMERS);
    let (start, expected, mut slowest) = (Instant::now(), tally::total() + TIMERS, Duration::ZERO);
    while tally::total() < expected {
        assert!(start.elapsed() < Duration::from_secs(120), "timers were lost");
        let called = Instant::now();
        pool.execute(|| ()).unwrap();
        slowest = slowest.max(called.elapsed());
        std::thread::sleep(Duration::from_micros(200));
    }
    vec![slowest.as_secs_f64() * 1e3]
}

/// Process CPU, in milliseconds, while a worker waits for ten timers spread over half a second.
pub fn awaited_in_set(workers: usize) -> f64 {
    Shiftwork::new(workers).call(|| {
        let pool = PoolHandle::current().unwrap();
        let timer = |step| pool.schedule(Duration::from_millis(50) * step, || ()).unwrap();
        let set: TaskSet<()> = (1..=10).map(timer).collect();
        let cpu = ProcessTime::now();
        set.for_each(Result::unwrap);
        cpu.elapsed().as_secs_f64() * 1e3
    })
}
