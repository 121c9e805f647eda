//! What a pool uses besides time: memory, CPU, threads.

use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, thread};

use cpu_time::{ProcessTime, ThreadTime};

use super::flood::warm;
use super::tasks::{capturing, tiny_task};
use crate::heap;
use crate::machine::cores;
use crate::pools::Pool;
use crate::tally;

/// `most`, or fewer if their closures would take more than 128 MB.
pub fn affordable(most: u64, words: usize) -> u64 {
    most.min(16_000_000 / words as u64)
}

pub fn allocations<const WORDS: usize>(pool: &impl Pool) -> Vec<f64> {
    let tasks = 500_000;
    warm(pool);
    heap::start_counting();
    tally::time(tasks, || pool.execute_all((0..tasks).map(capturing::<WORDS>)));
    vec![heap::allocations() / tasks as f64]
}

/// CPU time and wake-ups of the pool's threads, over a second with nothing to do.
pub fn idle(pool: &impl Pool) -> Vec<f64> {
    warm(pool);
    thread::sleep(Duration::from_millis(100));
    let wakeups = other_threads_sleeps();
    let (mine, all) = (ThreadTime::now(), ProcessTime::now());
    thread::sleep(Duration::from_secs(1));
    let cpu = all.elapsed().saturating_sub(mine.elapsed());
    vec![cpu.as_secs_f64() * 1e6, other_threads_sleeps().saturating_sub(wakeups) as f64]
}

/// The `status` of every thread but the main one.
pub fn other_threads() -> impl Iterator<Item = String> {
    let threads = fs::read_dir("/proc/self/task").expect("this row needs Linux").flatten();
    threads
        .filter(|thread| thread.file_name() != *std::process::id().to_string())
        .filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok())
}

fn other_threads_sleeps() -> u64 {
    let sleeps = |status: String| {
        status.lines().find_map(|line| {
            line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok()
        })
    };
    other_threads().filter_map(sleeps).sum()
}

/// Keeps `workers` of the pool's threads busy until the result is dropped.
pub fn occupy(pool: &impl Pool, workers: usize) -> crossbeam_channel::Sender<()> {
    let ((release, released), started) =
        (crossbeam_channel::bounded::<()>(0), Arc::new(Barrier::new(workers + 1)));
    for _ in 0..workers {
        let (released, started) = (released.clone(), started.clone());
        pool.execute(move || {
            started.wait();
            _ = released.recv();
        });
    }
    started.wait();
    release
}

pub fn queued_bytes<const WORDS: usize>(pool: &impl Pool) -> Vec<f64> {
    let tasks = affordable(1_000_000, WORDS);
    let (gate, mut queued) = (occupy(pool, cores()), 0.0);
    heap::start_counting();
    tally::time(tasks, || {
        (0..tasks).for_each(|number| pool.execute(capturing::<WORDS>(number)));
        queued = heap::bytes();
        drop(gate);
    });
    thread::sleep(Duration::from_millis(50));
    vec![queued / tasks as f64, heap::bytes().max(0.0) / 1024.0]
}

pub fn threads_after_trickle<P: Pool>() -> Vec<f64> {
    let pool = P::elastic(64);
    drop(occupy(&pool, 64));
    tally::time(120, || {
        for number in 0..120 {
            thread::sleep(Duration::from_millis(10));
            pool.execute(tiny_task(number));
        }
    });
    vec![other_threads().count() as f64]
}
