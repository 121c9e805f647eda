//! Tasks whose results are waited for.

use std::hint::black_box;
use std::time::Instant;

use cpu_time::ProcessTime;

use super::flood::{Budget, warm};
use crate::pools::{Pool, Rayon, Shiftwork};

const BATCH: u64 = 5_000;

/// Captures 24 bytes.
fn summing(number: u64) -> impl FnOnce() -> u64 + Send + 'static {
    let captures = [number; 3];
    move || captures.iter().sum()
}

fn check(sums: impl Iterator<Item = u64>) {
    assert!(sums.map(black_box).eq((0..BATCH).map(|number| 3 * number)));
}

/// Repeats a round of so many tasks. Returns the seconds that pass, and of CPU, for each task.
fn repeat(tasks_in_round: u64, mut round: impl FnMut()) -> [f64; 2] {
    round();
    let (start, cpu, mut tasks) = (Instant::now(), ProcessTime::now(), 0);
    while !Budget::SAMPLE.is_spent(tasks, start.elapsed()) {
        round();
        tasks += tasks_in_round;
    }
    [start.elapsed(), cpu.elapsed()].map(|time| time.as_secs_f64() / tasks as f64)
}

pub fn round_trip(pool: &impl Pool) -> Vec<f64> {
    const CALLS: u64 = 100;
    warm(pool);
    let round = || {
        for number in 0..CALLS {
            assert_eq!(pool.call(summing(number)), 3 * number);
        }
    };
    repeat(CALLS, round).map(|seconds| seconds * 1e6).into()
}

fn batches(pool: &impl Pool, batch: impl FnMut()) -> Vec<f64> {
    warm(pool);
    let [each, _cpu] = repeat(BATCH, batch);
    vec![each * 1e9]
}

pub fn batch(pool: &impl Pool) -> Vec<f64> {
    batches(pool, || {
        let joins: Vec<_> = (0..BATCH).map(|number| pool.submit(summing(number))).collect();
        check(joins.into_iter().map(|join| join()));
    })
}

pub fn scoped(pool: &Shiftwork) -> Vec<f64> {
    batches(pool, || {
        let ended = pool.0.scope(|scope| {
            let handles: Vec<_> = (0..BATCH).map(|number| scope.submit(summing(number))).collect();
            check(handles.into_iter().map(|handle| handle.join().unwrap()));
        });
        ended.unwrap();
    })
}

/// Where the body of a rayon scope runs.
#[derive(Clone, Copy)]
pub enum Body {
    OnWorker,
    InPlace,
}

/// Rayon's scoped tasks have no handles, so each writes its result to a borrowed slot.
pub fn rayon_scoped(pool: &Rayon, body: Body) -> Vec<f64> {
    fn spawn_all<'scope>(scope: &rayon::Scope<'scope>, slots: &'scope mut [u64]) {
        for (number, slot) in (0..).zip(slots) {
            let task = summing(number);
            scope.spawn(move |_| *slot = task());
        }
    }
    batches(pool, || {
        let mut results = vec![0; BATCH as usize];
        let slots = &mut results[..];
        match body {
            Body::OnWorker => pool.0.scope(move |scope| spawn_all(scope, slots)),
            Body::InPlace => pool.0.in_place_scope(move |scope| spawn_all(scope, slots)),
        }
        check(results.into_iter());
    })
}
