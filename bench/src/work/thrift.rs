//! What a pool uses besides time: memory, CPU, threads.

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
