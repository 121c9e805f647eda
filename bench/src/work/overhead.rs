//! What a pool costs when its tasks cost nothing.

use std::thread;
use std::time::{Duration, Instant};

use crate::pools::Pool;
use crate::tally::{self, tiny_task};

/// Starts the pool's threads and warms its allocator.
pub fn warm(pool: &impl Pool) {
    tally::time(20_000, || (0..20_000).for_each(|number| pool.execute(tiny_task(number))));
}

pub const TINY_TASKS: u64 = 2_000_000;

pub fn tiny(pool: &impl Pool, producers: u64) -> Vec<f64> {
    warm(pool);
    let produce = || (0..TINY_TASKS / producers).for_each(|number| pool.execute(tiny_task(number)));
    vec![tally::nanos_each(TINY_TASKS, || {
        thread::scope(|scope| (0..producers).for_each(|_| drop(scope.spawn(produce))));
    })]
}

pub fn round_trip(pool: &impl Pool) -> Vec<f64> {
    warm(pool);
    let (start, mut calls) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_millis(400) {
        for number in calls..calls + 100 {
            let captures = [number; 3];
            assert_eq!(pool.call(move || captures.iter().sum::<u64>()), 3 * number);
        }
        calls += 100;
    }
    vec![start.elapsed().as_secs_f64() * 1e6 / calls as f64]
}
