//! Counts the tasks that ran, without making them share a cache line.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

type Counter = &'static CachePadded<AtomicU64>;

static COUNTERS: Mutex<Vec<Counter>> = Mutex::new(Vec::new());

thread_local! {
    static MINE: Counter = {
        let counter = Box::leak(Box::default());
        COUNTERS.lock().unwrap().push(counter);
        counter
    };
}

#[inline]
pub fn count() {
    MINE.with(|counter| counter.store(counter.load(Ordering::Relaxed) + 1, Ordering::Release));
}

pub fn total() -> u64 {
    COUNTERS.lock().unwrap().iter().map(|counter| counter.load(Ordering::Acquire)).sum()
}

/// Runs `submit`, waits until exactly `tasks` more have run, and returns how long all that took.
pub fn time(tasks: u64, submit: impl FnOnce()) -> Duration {
    let expected = total() + tasks;
    let start = Instant::now();
    submit();
    while total() < expected {
        assert!(start.elapsed() < Duration::from_secs(120), "tasks were lost");
        thread::sleep(Duration::from_micros(250));
    }
    let elapsed = start.elapsed();
    assert_eq!(total(), expected, "tasks ran twice");
    elapsed
}
