//! How soon tasks start on a pool that is mostly idle.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::flood::warm;
use super::tasks::tiny_task;
use crate::pools::Pool;
use crate::spread::{quantile, sorted};
use crate::tally;

fn blank_delays(tasks: u32) -> &'static [AtomicU64] {
    Vec::leak((0..tasks).map(|_| AtomicU64::new(0)).collect())
}

/// A task that notes the nanoseconds from now to its start.
fn noting(delay: &'static AtomicU64) -> impl FnOnce() + Send + 'static {
    let submitted = Instant::now();
    move || {
        delay.store(submitted.elapsed().as_nanos() as u64, Relaxed);
        tally::count();
    }
}

fn percentiles(delays: &[AtomicU64]) -> [f64; 2] {
    let micros = sorted(delays.iter().map(|nanos| nanos.load(Relaxed) as f64 / 1e3));
    [0.5, 0.99].map(|share| quantile(&micros, share))
}

/// The median and 99th percentile of the delay, and the CPU for each task, all in microseconds.
fn paced(pool: &impl Pool, tasks: u32, gap: Duration, wait_until: impl Fn(Instant)) -> Vec<f64> {
    let delays = blank_delays(tasks);
    warm(pool);
    std::thread::sleep(Duration::from_millis(20));
    let (start, cpu) = (Instant::now(), ProcessTime::now());
    tally::time(tasks.into(), || {
        pool.execute_all((1..).zip(delays).map(|(number, delay)| {
            wait_until(start + gap * number);
            noting(delay)
        }));
    });
    let cpu = cpu.elapsed() / tasks;
    let [median, p99] = percentiles(delays);
    vec![median, p99, cpu.as_secs_f64() * 1e6]
}

pub fn sparse(pool: &impl Pool) -> Vec<f64> {
    paced(pool, 1_000, Duration::from_millis(1), |time| std::thread::sleep(time - Instant::now()))
}

/// No sleep is short enough for this rate, so the submitter spins, and CPU time says nothing.
pub fn dense(pool: &impl Pool) -> Vec<f64> {
    paced(pool, 20_000, Duration::from_micros(20), |time| while Instant::now() < time {})[..2]
        .into()
}

/// The delay of a task that comes just after a burst has run, while workers may still look for more.
pub fn lone_after_burst(pool: &impl Pool) -> Vec<f64> {
    const BURST: u64 = 100;
    let delays = blank_delays(300);
    warm(pool);
    for delay in delays {
        tally::time(BURST, || pool.execute_all((0..BURST).map(tiny_task)));
        tally::time(1, || pool.execute_all(std::iter::once(delay).map(noting)));
    }
    percentiles(delays).into()
}
