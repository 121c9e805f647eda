//! Shiftwork with each option on, against peers with none.

use super::entrants::{every_pool, with_jdk};
use crate::machine::{Shape, cores};
use crate::row::{Row, entrant, row};
use crate::work::flood;
use crate::work::options::Options;
use crate::work::tasks::tiny_task;

pub fn rows() -> Vec<Row> {
    let shape = Shape::one_submitter(cores());
    let Shape { submitters, workers } = shape;
    let mut entrants = Vec::from(
        Options::ALL.map(|options| entrant(options.entrant(), move || options.flood(shape))),
    );
    entrants.extend(every_pool!(|P| flood::execute(&P::new(workers), submitters, tiny_task)));
    let entrants = with_jdk(entrants, workers, &format!("capture {submitters} 24"));
    let title = format!("Tiny tasks, {}", shape.in_words());
    vec![row(format!("options-{shape}"), title, &["ns/task"], entrants).at_most(3)]
}
