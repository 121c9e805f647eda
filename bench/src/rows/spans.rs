//! Tasks that run in their submitter's `tracing` span.

use super::entrants::{every_peer, these_pools};
use crate::machine::Shape;
use crate::row::{Row, row};
use crate::work::spans;

pub fn rows() -> Vec<Row> {
    Shape::usual().map(in_span).into()
}

fn in_span(shape: Shape) -> Row {
    let Shape { submitters, workers } = shape;
    let mut entrants =
        these_pools!([Shiftwork], |P| spans::carried_by_pool(&P::new(workers), submitters));
    entrants.extend(every_peer!(|P| spans::carried_by_task(&P::new(workers), submitters)));
    let title = format!("Tiny tasks in a span that every pool carries, {}", shape.in_words());
    row(format!("span-{shape}"), title, &["ns/task"], entrants)
}
