//! Tasks submitted inside a `tracing` span, with a subscriber that only keeps spans.

use super::flood;
use super::tasks::tiny_task;
use crate::pools::{Pool, Shiftwork};

fn in_span<F: FnOnce() + Send + 'static>(
    pool: &impl Pool,
    submitters: usize,
    task: impl Fn(u64) -> F + Sync,
) -> Vec<f64> {
    tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
    flood::time(submitters, &|numbers| {
        tracing::info_span!("request").in_scope(|| pool.execute_all(numbers.map(&task)));
    })
}

pub fn carried_by_pool(pool: &Shiftwork, submitters: usize) -> Vec<f64> {
    in_span(pool, submitters, tiny_task)
}

/// A peer knows nothing of spans, so each closure takes the span along and enters it.
pub fn carried_by_task(pool: &impl Pool, submitters: usize) -> Vec<f64> {
    in_span(pool, submitters, |number| {
        let (span, task) = (tracing::Span::current(), tiny_task(number));
        move || span.in_scope(task)
    })
}
