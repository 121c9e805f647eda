//! Delayed tasks.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use scheduled_thread_pool::ScheduledThreadPool;

use super::tasks::tiny_task;
use crate::heap;
use crate::machine::cores;
use crate::pools::{Pool, Shiftwork};
use crate::spread::{quantile, sorted};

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
