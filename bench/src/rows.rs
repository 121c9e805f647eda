//! What is measured, and on which pools. In every measure, less is better.

use scheduled_thread_pool::ScheduledThreadPool;

use crate::pools::{Blocking, Crossbeam, Pool, Rayon, Shiftwork, Threadpool, Tokio};
use crate::work::{overhead, streams, thrift, timers};

pub struct Row {
    pub name: String,
    pub title: String,
    pub measures: &'static [&'static str],
    pub entrants: Vec<Entrant>,
}

pub struct Entrant {
    pub name: &'static str,
    pub sample: Box<dyn Fn() -> Vec<f64>>,
}

fn row(
    name: impl Into<String>,
    title: impl Into<String>,
    measures: &'static [&str],
    entrants: Vec<Entrant>,
) -> Row {
    Row { name: name.into(), title: title.into(), measures, entrants }
}

fn entrant(name: &'static str, sample: impl Fn() -> Vec<f64> + 'static) -> Entrant {
    Entrant { name, sample: Box::new(sample) }
}

/// Enters every Rust pool, with so many workers, for the same work.
macro_rules! every_pool {
    ($workers:expr, |$pool:ident| $work:expr) => {
        every_pool!($workers, |$pool| $work; Shiftwork, Threadpool, Rayon, Tokio, Blocking, Crossbeam)
    };
    ($workers:expr, |$pool:ident| $work:expr; $($type:ident),*) => {
        vec![$(entrant($type::NAME, move || { let $pool = &$type::new($workers); $work })),*]
    };
}

pub fn all() -> Vec<Row> {
    let mut rows = Vec::new();
    for (producers, workers) in [(1, 2), (4, 2), (4, 64)] {
        rows.push(row(
            format!("tiny-{producers}x{workers}"),
            format!("Tiny tasks, {producers} submitting to {workers} workers"),
            &["ns/task"],
            every_pool!(workers, |pool| overhead::tiny(pool, producers)),
        ));
    }
    rows.extend([
        row(
            "round-trip",
            "Submit then join, one at a time",
            &["µs"],
            every_pool!(2, |pool| overhead::round_trip(pool)),
        ),
        row(
            "allocations",
            "Allocations for a closure of 24 bytes",
            &["per task"],
            every_pool!(2, |pool| thrift::allocations(pool)),
        ),
        row(
            "idle",
            "An idle pool, for a second",
            &["µs of CPU", "wake-ups"],
            every_pool!(2, |pool| thrift::idle(pool)),
        ),
        row(
            "async",
            "Awaiting tiny tasks from 64 tokio tasks",
            &["ns/call"],
            vec![
                entrant("shiftwork", streams::run),
                entrant("spawn_blocking + Semaphore", streams::spawn_blocking),
            ],
        ),
        row(
            "map",
            "Ordered map of 100,000 items of 20 µs on 2 workers",
            &["µs/item", "% short of ideal"],
            vec![
                entrant("shiftwork, window 256", || streams::map(Some(256))),
                entrant("shiftwork, default window", || streams::map(None)),
                entrant("rayon par_bridge", streams::par_bridge),
                entrant("pariter, window 256", || streams::pariter(256)),
                entrant("pariter, default window", || streams::pariter(4)),
            ],
        ),
        row(
            "endless-map",
            "Peak heap of a map over an endless input",
            &["KiB by 1 million", "KiB by 10 million"],
            vec![entrant("shiftwork", streams::endless_map)],
        ),
        row(
            "timer-churn",
            "Schedule then cancel, among pending timers",
            &["ns at 100,000", "ns at 1,000,000"],
            vec![
                entrant("shiftwork", timers::churn::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::churn::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-memory",
            "Heap held after cancelling 1,000,000 timers",
            &["KiB"],
            vec![
                entrant("shiftwork", timers::memory::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::memory::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-lateness",
            "Lateness of 1,000 timers spread over a second",
            &["µs p50", "µs p99"],
            vec![
                entrant("shiftwork", timers::lateness::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::lateness::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-drift",
            "Median lateness of run n against first + n ms, over 10 s",
            &["µs in the first second", "µs in the last"],
            vec![entrant("shiftwork", timers::drift)],
        ),
    ]);
    rows
}
