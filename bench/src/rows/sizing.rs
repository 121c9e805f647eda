//! The pool that sizes itself. These rows take long: `--skip adaptive` leaves them out.

use std::time::Duration;

use crate::pools::{Pool, Shiftwork, Tokio};
use crate::row::{Row, entrant, row};
use crate::work::overload::{self, Job};

pub fn rows() -> Vec<Row> {
    let mixed = Job::Mixed { cpu: Duration::from_millis(1), asleep: Duration::from_millis(9) };
    let service = Job::Service { knee: 16, latency: Duration::from_millis(10) };
    vec![
        standing("mixed", "1 ms of CPU, then 9 ms asleep", mixed),
        standing(
            "service",
            "A 10 ms service that slows with the square of its load past 16",
            service,
        ),
    ]
}

fn standing(name: &str, title: &str, job: Job) -> Row {
    let entrants = vec![
        entrant("shiftwork, adaptive", move || overload::standing(overload::adaptive(), job)),
        entrant("best fixed size", move || {
            overload::standing(Shiftwork::new(overload::best_fixed(job)), job)
        }),
        entrant("tokio, max 256", move || overload::standing(Tokio::new(256), job)),
    ];
    let measures = &["µs/task", "threads, mean", "threads, most"];
    row(format!("adaptive-{name}"), title, measures, entrants).once()
}
