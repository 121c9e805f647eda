//! What a pool adds to the time that its tasks take.

use std::thread;
use std::time::{Duration, Instant};

use super::Effort;
use crate::pools::Pool;
use crate::tally::{self, tiny_task};

/// Starts the pool's threads and warms its allocator.
pub fn warm(pool: &impl Pool) {
    tally::time(20_000, || (0..20_000).for_each(|number| pool.execute(tiny_task(number))));
}

const TINY_TASKS: u64 = 1_000_000;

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

pub fn batch(pool: &impl Pool) -> Vec<f64> {
    const BATCH: u64 = 5_000;
    const ROUNDS: u64 = 60;
    warm(pool);
    let start = Instant::now();
    for _ in 0..ROUNDS {
        let submit = |number| {
            let captures = [number; 3];
            pool.submit(move || captures.iter().sum::<u64>())
        };
        let joins: Vec<_> = (0..BATCH).map(submit).collect();
        assert!(joins.into_iter().map(|join| join()).eq((0..BATCH).map(|number| 3 * number)));
    }
    vec![start.elapsed().as_nanos() as f64 / (BATCH * ROUNDS) as f64]
}

pub fn sized(pool: &impl Pool, nanos: u64) -> Vec<f64> {
    let effort = Effort::of(Duration::from_nanos(nanos));
    let (ideal, tasks) = (effort.ideal_on_two_cores() * 1e9, (600_000_000 / nanos).min(500_000));
    warm(pool);
    let task = |number| move || (effort.spend_on(number), tally::count()).1;
    let each =
        tally::nanos_each(tasks, || (0..tasks).for_each(|number| pool.execute(task(number))));
    vec![each, 100.0 * (1.0 - ideal / each)]
}

/// From no pool at all to the end of the last task.
pub fn cold_start<P: Pool>() -> Vec<f64> {
    let mut pool = None;
    let elapsed = tally::time(1_000, || {
        let pool = pool.insert(P::elastic(256));
        (0..1_000).for_each(|_| {
            pool.execute(|| (thread::sleep(Duration::from_millis(10)), tally::count()).1)
        });
    });
    vec![elapsed.as_secs_f64() * 1e3]
}

/// A pool whose submitters are inside a `tracing` span, with a subscriber that only keeps spans.
#[cfg(feature = "adapters")]
pub struct InSpan(crate::pools::Shiftwork);

#[cfg(feature = "adapters")]
impl Pool for InSpan {
    const NAME: &str = "shiftwork";

    fn new(workers: usize) -> Self {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        Self(Pool::new(workers))
    }

    fn execute(&self, task: impl FnOnce() + Send + 'static) {
        thread_local!(static SPAN: () = std::mem::forget(tracing::info_span!("request").entered()));
        SPAN.with(|()| self.0.execute(task));
    }
}
