//! Shiftwork with each option on, against peers with none.

use super::entrants::{every_pool, with_jdk};
use crate::machine::{Shape, cores};
use crate::row::{Entrant, Row, entrant, row};
use crate::work::flood;
use crate::work::options::Options;
use crate::work::tasks::{large_task, tiny_task};

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::from(Shape::usual().map(|shape| {
        let title = format!("Tiny tasks, {}", shape.in_words());
        row(format!("options-{shape}"), title, &["ns/task"], entrants(shape, tiny_task))
    }));
    let shape = Shape::one_submitter(cores());
    let title = format!("Closures of 128 bytes with an Arc, {}", shape.in_words());
    rows.push(row(
        format!("options-large-{shape}"),
        title,
        &["ns/task"],
        entrants(shape, large_task),
    ));
    rows
}

fn entrants<F: FnOnce() + Send + 'static>(
    shape: Shape,
    task: impl Fn(u64) -> F + Copy + Sync + 'static,
) -> Vec<Entrant> {
    let Shape { submitters, workers } = shape;
    let mut entrants = Vec::from(
        Options::ALL.map(|options| entrant(options.entrant(), move || options.flood(shape, task))),
    );
    entrants.extend(every_pool!(|P| flood::execute(&P::new(workers), submitters, task)));
    with_jdk(entrants, workers, &format!("capture {submitters} {}", size_of::<F>()))
}
