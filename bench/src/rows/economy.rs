//! Memory, idle CPU and threads.

use super::entrants::{every_pool, these_pools, with_jdk};
use crate::machine::cores;
use crate::row::{Row, row};
use crate::work::{paced, thrift};

pub fn rows() -> Vec<Row> {
    let rows = [
        allocations::<3>(),
        allocations::<32>(),
        queued_bytes::<3>(),
        queued_bytes::<32>(),
        row(
            "idle",
            "An idle pool, for a second",
            &["µs of CPU", "wake-ups"],
            every_pool!(|P| thrift::idle(&P::new(cores()))),
        ),
        row(
            "trickle",
            "Threads left after a burst to 64 and then 100 tasks a second",
            &["threads"],
            with_jdk(every_pool!(|P| thrift::threads_after_trickle::<P>()), 64, "trickle"),
        ),
    ];
    rows.map(Row::once).into_iter().chain([sparse()]).collect()
}

fn sparse() -> Row {
    row(
        "paced-1000",
        "Submit-to-start delay and process CPU at 1,000 tasks a second",
        &["µs p50", "µs p99", "µs of CPU/task"],
        with_jdk(every_pool!(|P| paced::sparse(&P::new(cores()))), cores(), "paced 1000"),
    )
    .at_most(3)
}

fn allocations<const WORDS: usize>() -> Row {
    let bytes = 8 * WORDS;
    row(
        format!("allocations-{bytes}"),
        format!("Allocations for a closure of {bytes} bytes"),
        &["per task"],
        every_pool!(|P| thrift::allocations::<WORDS>(&P::new(cores()))),
    )
}

/// Without affinitypool, which cannot queue a task that has no handle unless it leaks.
fn queued_bytes<const WORDS: usize>() -> Row {
    let (bytes, tasks) = (8 * WORDS, thrift::affordable(1_000_000, WORDS));
    row(
        format!("queued-bytes-{bytes}"),
        format!("Heap for {tasks} queued tasks of {bytes} bytes"),
        &["bytes/task", "KiB kept after draining"],
        these_pools!([Shiftwork, Threadpool, Rayon, Tokio, Blocking, Crossbeam], |P| {
            thrift::queued_bytes::<WORDS>(&P::new(cores()))
        }),
    )
}
