//! More work than the pool can serve.

use shiftwork::Growth;

use crate::pools::{Pool, Shiftwork, Tokio};
use crate::row::{Row, entrant, row};
use crate::work::overload;

pub fn rows() -> Vec<Row> {
    let offered = |times: u32| {
        let entrants = vec![
            entrant("shiftwork, shed_delay 5 ms", move || {
                overload::overloaded(overload::shedding(Growth::QueueFirst), times)
            }),
            entrant("shiftwork, also adaptive", move || {
                overload::overloaded(overload::shedding(Growth::Adaptive), times)
            }),
            entrant("unshed queue", move || {
                overload::overloaded(Shiftwork::new(overload::SHED_WORKERS), times)
            }),
            entrant("tokio", move || {
                overload::overloaded(Tokio::new(overload::SHED_WORKERS), times)
            }),
        ];
        let measures = &["µs/served task", "ms of wait, p99", "KiB of heap gained"];
        row(
            format!("shed-{times}x"),
            format!("{times}× the capacity of 4 workers, in 2 ms tasks"),
            measures,
            entrants,
        )
        .once()
    };
    [2, 10].map(offered).into()
}
