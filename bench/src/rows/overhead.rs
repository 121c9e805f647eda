//! What a pool adds to tasks that take time, or that come one by one.

use super::entrants::{every_pool, with_jdk};
use crate::machine::cores;
use crate::pools::{Pool, Rayon};
use crate::row::{Row, entrant, row};
use crate::work::{checksum, overhead, paced};

fn sized(nanos: u64) -> Row {
    let micros = nanos as f64 / 1e3;
    let entrants = every_pool!(|P| overhead::sized(&P::new(cores()), nanos));
    row(
        format!("size-{micros}us"),
        format!("Tasks of {micros} µs on {} workers", cores()),
        &["ns/task", "% short of ideal"],
        with_jdk(entrants, cores(), &format!("sized {nanos}")),
    )
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::from([100, 2_000, 20_000, 200_000].map(|nanos| sized(nanos).at_most(3)));
    rows.extend([
        row(
            "paced-1000",
            "Submit-to-start delay and process CPU at 1,000 tasks a second",
            &["µs p50", "µs p99", "µs of CPU/task"],
            with_jdk(every_pool!(|P| paced::sparse(&P::new(cores()))), cores(), "paced 1000"),
        ),
        row(
            "paced-50000",
            "Submit-to-start delay at 50,000 tasks a second",
            &["µs p50", "µs p99"],
            with_jdk(every_pool!(|P| paced::dense(&P::new(cores()))), cores(), "paced 50000"),
        ),
        row(
            "cold-start",
            "1,000 tasks that sleep 10 ms, from no threads to at most 256",
            &["ms"],
            with_jdk(every_pool!(|P| overhead::cold_start::<P>()), 256, "cold-start"),
        ),
        row(
            "checksum",
            "Hashing a tree of 20,000 small files",
            &["ms"],
            vec![
                entrant("shiftwork, default window", || checksum::on_shiftwork(None)),
                entrant("shiftwork, window 256", || checksum::on_shiftwork(Some(256))),
                entrant(Rayon::NAME, checksum::on_rayon),
            ],
        ),
    ]);
    rows
}
