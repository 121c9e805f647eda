//! Async callers, and parallel maps.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pariter::IteratorExt;
use rayon::iter::{ParallelBridge, ParallelIterator};
use shiftwork::{Builder, ThreadPool};
use tokio::sync::Semaphore;

use super::effort::Effort;
use super::tasks::tiny_task;
use crate::heap;
use crate::machine::cores;
use crate::pools::{Pool, Rayon};
use crate::tally;

const CALLERS: u64 = 64;
const CALLS: u64 = 4_000;

/// Runs `CALLERS` tokio tasks that each await `CALLS` calls in turn.
fn callers<F: Future<Output = ()> + Send>(
    call: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Vec<f64> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().max_blocking_threads(cores()).build().unwrap();
    let caller = |_| {
        let call = call.clone();
        runtime.spawn(async move {
            for number in 0..CALLS {
                call(number).await;
            }
        })
    };
    vec![tally::nanos_each(CALLERS * CALLS, || {
        let callers: Vec<_> = (0..CALLERS).map(caller).collect();
        callers.into_iter().for_each(|caller| runtime.block_on(caller).unwrap());
    })]
}

pub fn run() -> Vec<f64> {
    run_on(ThreadPool::builder())
}

/// With timings, and a shedding target that no task here reaches.
pub fn run_observed() -> Vec<f64> {
    run_on(ThreadPool::builder().record_timings().shed_delay(Duration::from_secs(10)))
}

fn run_on(builder: Builder) -> Vec<f64> {
    // With the running tasks, as many places as the peer's semaphore has permits.
    let capacity = (CALLERS as usize).saturating_sub(cores());
    let pool = builder.threads(cores()).queue_capacity(capacity).build().unwrap().detach();
    callers(move |number| {
        let run = pool.run(tiny_task(number));
        async { run.await.unwrap() }
    })
}

pub fn spawn_blocking() -> Vec<f64> {
    let semaphore = Arc::new(Semaphore::new(CALLERS as usize));
    callers(move |number| {
        let semaphore = semaphore.clone();
        async move {
            let _permit = semaphore.acquire().await.unwrap();
            tokio::task::spawn_blocking(tiny_task(number)).await.unwrap();
        }
    })
}

const ITEMS: u64 = 100_000;

/// Times a map of 20 µs items, against the ideal on all cores.
fn mapping(map: impl FnOnce(Effort) -> Vec<u64>) -> Vec<f64> {
    let effort = Effort::of(Duration::from_micros(20));
    let ideal = effort.ideal_on_all_cores();
    let start = Instant::now();
    let results = map(effort);
    let each = start.elapsed().as_secs_f64() / ITEMS as f64;
    assert!(results.into_iter().eq(0..ITEMS));
    vec![each * 1e6, 100.0 * (1.0 - ideal / each)]
}

pub fn map(window: Option<usize>) -> Vec<f64> {
    let pool = ThreadPool::fixed(cores());
    mapping(|effort| {
        let map = pool.map(0..ITEMS, move |item| effort.spend_on(item));
        match window {
            Some(window) => map.window(window),
            None => map,
        }
        .map(Result::unwrap)
        .collect()
    })
}

/// It keeps no order and no bound, so the results are sorted afterwards.
pub fn par_bridge() -> Vec<f64> {
    let pool = Rayon::new(cores());
    mapping(|effort| {
        let mut results: Vec<_> =
            pool.0.install(|| (0..ITEMS).par_bridge().map(|item| effort.spend_on(item)).collect());
        results.sort_unstable();
        results
    })
}

pub fn pariter(window: usize) -> Vec<f64> {
    mapping(|effort| {
        (0..ITEMS)
            .parallel_map_custom(
                |options| options.threads(cores()).buffer_size(window),
                move |item| effort.spend_on(item),
            )
            .collect()
    })
}

/// The most heap in use after each million items: over the first, and over all ten.
pub fn endless_map() -> Vec<f64> {
    let pool = ThreadPool::fixed(cores());
    heap::start_counting();
    let mut map = pool.map(0u64.., black_box).window(256);
    let mut peak_over = |items| {
        let mut peak = 0.0;
        for item in map.by_ref().take(items) {
            item.unwrap();
            peak = heap::bytes().max(peak);
        }
        peak / 1024.0
    };
    let first = peak_over(1_000_000);
    vec![first, peak_over(9_000_000).max(first)]
}
