//! Async callers, and parallel maps.

use crate::machine::cores;
use crate::row::{Row, entrant, row};
use crate::work::streams;

pub fn rows() -> Vec<Row> {
    vec![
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
            "async-observed",
            "Awaiting tiny tasks from 64 tokio tasks, with timings and shedding on",
            &["ns/call"],
            vec![
                entrant("shiftwork", streams::run_observed),
                entrant("spawn_blocking + Semaphore", streams::spawn_blocking),
            ],
        ),
        row(
            "map",
            format!("Ordered map of 100,000 items of 20 µs on {} workers", cores()),
            &["µs/item", "% short of ideal"],
            vec![
                entrant("shiftwork, window 256", || streams::map(Some(256))),
                entrant("shiftwork, default window", || streams::map(None)),
                entrant("rayon par_bridge", streams::par_bridge),
                entrant("pariter, window 256", || streams::pariter(256)),
                entrant("pariter, default window", || streams::pariter(2 * cores())),
            ],
        )
        .at_most(3),
        row(
            "endless-map",
            "Peak heap of a map over an endless input",
            &["KiB by 1 million", "KiB by 10 million"],
            vec![entrant("shiftwork", streams::endless_map)],
        )
        .once(),
    ]
}
