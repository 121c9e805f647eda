//! Tasks spread over many keys.

use super::flood;
use super::tasks::tiny_task;
use crate::machine::Shape;
use crate::sequences::Sequences;

const KEYS: usize = 1_000;

/// One of the keys, evenly but in no simple order.
fn scatter(number: u64) -> usize {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % KEYS
}

pub fn scattered<S: Sequences>(shape: Shape) -> Vec<f64> {
    let sequences = S::new(shape.workers, KEYS);
    flood::time(shape.submitters, &|numbers| {
        numbers.for_each(|number| sequences.execute(scatter(number), tiny_task(number)));
    })
}
