//! Tasks spread over many keys, or many lanes.

use std::thread;
use std::time::Duration;

use super::effort::Effort;
use super::flood;
use super::tasks::tiny_task;
use super::thrift::occupy;
use crate::machine::{Shape, cores};
use crate::pools::{Pool, Shiftwork};
use crate::sequences::{Keyed, Sequences};
use crate::{heap, tally};

const KEYS: usize = 1_000;

/// One of `count` places, evenly but in no simple order.
fn scatter(number: u64, count: usize) -> usize {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % count
}

pub fn scattered<S: Sequences, F: FnOnce() + Send + 'static>(
    shape: Shape,
    task: impl Fn(u64) -> F + Sync,
) -> Vec<f64> {
    let sequences = S::new(shape.workers, KEYS);
    flood::time(shape.submitters, &|numbers| {
        numbers.for_each(|number| sequences.execute(scatter(number, KEYS), task(number)));
    })
}

/// Keys by Zipf's law: the one of rank `n` comes `1/n` times as often as the first.
fn zipf(tasks: usize) -> Vec<usize> {
    let mut total = 0.0;
    let bounds = Vec::from_iter((1..=KEYS).map(|rank| {
        total += 1.0 / rank as f64;
        total
    }));
    let mut random = fastrand::Rng::with_seed(1);
    let points = std::iter::repeat_with(|| random.f64() * total).take(tasks);
    points.map(|point| bounds.partition_point(|bound| *bound < point)).collect()
}

/// Microseconds for each task of 100 µs, and the shortfall from the best possible.
pub fn skewed<S: Sequences>() -> Vec<f64> {
    let effort = Effort::of(Duration::from_micros(100));
    let keys = zipf(4_000 * cores());
    // No schedule beats all cores kept busy, or the hottest key's tasks run end to end.
    let hottest = keys.iter().filter(|key| **key == 0).count();
    let best = effort.ideal_on_all_cores() * keys.len().max(hottest * cores()) as f64;

    let (sequences, tasks) = (S::new(cores(), KEYS), keys.len() as u64);
    tally::time(tasks, || keys.iter().for_each(|&key| sequences.execute(key, tiny_task(0))));
    let task = move || {
        effort.spend_on(0);
        tally::count();
    };
    let time = tally::time(tasks, || keys.iter().for_each(|&key| sequences.execute(key, task)));
    vec![time.as_secs_f64() * 1e6 / tasks as f64, 100.0 * (1.0 - best / time.as_secs_f64())]
}

pub fn among_keys(count: usize) -> Vec<f64> {
    let keyed = Keyed::new(cores(), count);
    cost(&keyed.pool, |number| keyed.execute(scatter(number, count), tiny_task(number)))
}

pub fn among_lanes(count: usize) -> Vec<f64> {
    let pool = Shiftwork::new(cores());
    let lanes = Vec::from_iter((0..count).map(|_| pool.0.lane("many").build().unwrap()));
    cost(&pool, |number| lanes[scatter(number, count)].execute(tiny_task(number)).unwrap())
}

/// Nanoseconds for each task when workers take them as they come, and when all are queued first.
/// Only the second makes sure that every key or lane has tasks at once.
fn cost(pool: &Shiftwork, submit: impl Fn(u64) + Sync) -> Vec<f64> {
    const BACKLOG: u64 = 300_000;
    let flowing = flood::time(1, &|numbers| numbers.for_each(&submit))[0];
    let gate = occupy(pool, cores());
    let backlogged = tally::nanos_each(BACKLOG, || {
        (0..BACKLOG).for_each(&submit);
        drop(gate);
    });
    vec![flowing, backlogged]
}

/// KiB of heap still held after a million tasks over so many `keys`, queued `at_once` at a time.
pub fn memory_left(keys: usize, at_once: usize) -> Vec<f64> {
    let keyed = Keyed::new(cores(), keys);
    flood::warm(&keyed.pool);
    heap::start_counting();
    for first in (0..1_000_000).step_by(at_once) {
        keyed.lane.pause();
        tally::time(at_once as u64, || {
            (first..first + at_once).for_each(|number| keyed.execute(number % keys, tiny_task(0)));
            keyed.lane.resume();
        });
    }
    // Idle workers free what they kept for the burst, which takes the allocator a while.
    thread::sleep(Duration::from_secs(1));
    vec![heap::bytes().max(0.0) / 1024.0, keyed.lane.stats().keys as f64]
}
