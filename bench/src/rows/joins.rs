//! Submitting, and then waiting for the results.

use super::entrants::{every_peer, every_pool, with_jdk};
use crate::machine::cores;
use crate::pools::{Pool, Rayon, Shiftwork};
use crate::row::{Row, entrant, row};
use crate::work::joins::{self, Body};

pub fn rows() -> Vec<Row> {
    let plain = every_pool!(|P| joins::batch(&P::new(cores())));
    let mut scoped = vec![
        entrant(Shiftwork::NAME, || joins::scoped(&Shiftwork::new(cores()))),
        entrant("rayon scope", || joins::rayon_scoped(&Rayon::new(cores()), Body::OnWorker)),
        entrant("rayon in_place_scope", || {
            joins::rayon_scoped(&Rayon::new(cores()), Body::InPlace)
        }),
    ];
    scoped.extend(every_peer!(|P| joins::batch(&P::new(cores()))));
    let batch = |name, title, entrants| {
        row(name, title, &["ns/task"], with_jdk(entrants, cores(), "batch"))
    };
    vec![
        batch("batch", "Submit 5,000, then join them all", plain),
        batch("batch-scoped", "Submit 5,000 in a scope, then join them all", scoped),
        round_trip(),
    ]
}

fn round_trip() -> Row {
    let entrants = every_pool!(|P| joins::round_trip(&P::new(cores())));
    row(
        "round-trip",
        "Submit then join, one at a time",
        &["µs", "µs of CPU"],
        with_jdk(entrants, cores(), "round-trip"),
    )
}
