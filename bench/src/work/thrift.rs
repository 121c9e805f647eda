//! What a pool uses besides time: memory, CPU, threads.

use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, thread};

use cpu_time::{ProcessTime, ThreadTime};

use super::overhead::warm;
use crate::heap;
use crate::pools::Pool;
use crate::tally::{self, tiny_task};

pub fn allocations(pool: &impl Pool) -> Vec<f64> {
    const TASKS: u64 = 500_000;
    warm(pool);
    heap::start_counting();
    tally::time(TASKS, || (0..TASKS).for_each(|number| pool.execute(tiny_task(number))));
    vec![heap::allocations() / TASKS as f64]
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
fn other_threads() -> impl Iterator<Item = String> {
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
        pool.execute(move || _ = (started.wait(), released.recv()));
    }
    started.wait();
    release
}

pub fn queued_bytes(pool: &impl Pool) -> Vec<f64> {
    const TASKS: u64 = 1_000_000;
    let (gate, mut queued) = (occupy(pool, 2), 0.0);
    heap::start_counting();
    tally::time(TASKS, || {
        (0..TASKS).for_each(|number| pool.execute(tiny_task(number)));
        queued = heap::bytes();
        drop(gate);
    });
    thread::sleep(Duration::from_millis(50));
    vec![queued / TASKS as f64, heap::bytes().max(0.0) / 1024.0]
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
