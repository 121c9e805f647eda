//! How soon tasks start on a pool that is mostly idle.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::flood::warm;
use crate::pools::Pool;
use crate::spread::{quantile, sorted};
use crate::tally;

const TASKS: u32 = 1_000;
const GAP: Duration = Duration::from_millis(1);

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
pub fn sparse(pool: &impl Pool) -> Vec<f64> {
    let delays = &*Vec::leak((0..TASKS).map(|_| AtomicU64::new(0)).collect());
    warm(pool);
    std::thread::sleep(Duration::from_millis(20));
    let (start, cpu) = (Instant::now(), ProcessTime::now());
    tally::time(TASKS.into(), || {
        pool.execute_all((1..).zip(delays).map(|(number, delay)| {
            std::thread::sleep(start + GAP * number - Instant::now());
            noting(delay)
        }));
    });
    let cpu = cpu.elapsed() / TASKS;
    let [median, p99] = percentiles(delays);
    vec![median, p99, cpu.as_secs_f64() * 1e6]
}
