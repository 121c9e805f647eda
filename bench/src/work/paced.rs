//! Tasks that arrive at a steady rate, to a pool that is mostly idle.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use super::overhead::warm;
use crate::pools::Pool;
use crate::report::{quantile, sorted};
use crate::tally;

/// The median and 99th percentile of the delay, and the CPU for each task, all in microseconds.
fn paced(pool: &impl Pool, tasks: u32, gap: Duration, wait_until: impl Fn(Instant)) -> Vec<f64> {
    let delays = &*Vec::leak((0..tasks).map(|_| AtomicU64::new(0)).collect());
    warm(pool);
    std::thread::sleep(Duration::from_millis(20));
    let (start, cpu) = (Instant::now(), ProcessTime::now());
    tally::time(tasks.into(), || {
        for (number, delay) in (1..).zip(delays) {
            wait_until(start + gap * number);
            let submitted = Instant::now();
            pool.execute(move || {
                (delay.store(submitted.elapsed().as_nanos() as u64, Relaxed), tally::count()).1
            });
        }
    });
    let cpu = cpu.elapsed() / tasks;
    let delays = sorted(delays.iter().map(|nanos| nanos.load(Relaxed) as f64 / 1e3));
    vec![quantile(&delays, 0.5), quantile(&delays, 0.99), cpu.as_secs_f64() * 1e6]
}

pub fn sparse(pool: &impl Pool) -> Vec<f64> {
    paced(pool, 1_000, Duration::from_millis(1), |time| std::thread::sleep(time - Instant::now()))
}

/// No sleep is short enough for this rate, so the submitter spins, and CPU time says nothing.
pub fn dense(pool: &impl Pool) -> Vec<f64> {
    paced(pool, 20_000, Duration::from_micros(20), |time| while Instant::now() < time {})[..2]
        .into()
}
