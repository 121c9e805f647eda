//! `execute` at full speed: by closure size, and through a bounded queue.

use super::entrants::{every_pool, jdk, with_jdk};
use crate::java::Jdk;
use crate::machine::{Shape, cores};
use crate::pools::{Crossbeam, Pool, Shiftwork, StdChannel};
use crate::row::{Row, entrant, row};
use crate::work::flood;
use crate::work::tasks::{capturing, tiny_task};

pub fn rows() -> Vec<Row> {
    let (one, many) = (Shape::one_submitter(cores()), Shape::many_submitters(cores()));
    vec![
        capture::<3>(one),
        capture::<8>(one),
        capture::<16>(one),
        capture::<32>(one),
        capture::<3>(many),
        bounded(one, 1024),
    ]
}

fn capture<const WORDS: usize>(shape: Shape) -> Row {
    let (bytes, Shape { submitters, workers }) = (8 * WORDS, shape);
    let entrants =
        every_pool!(|P| flood::execute(&P::new(workers), submitters, capturing::<WORDS>));
    row(
        format!("capture-{bytes}-{shape}"),
        format!("Closures of {bytes} bytes, {}", shape.in_words()),
        &["ns/task"],
        with_jdk(entrants, workers, &format!("capture {submitters} {bytes}")),
    )
}

fn bounded(shape: Shape, capacity: usize) -> Row {
    let Shape { submitters, workers } = shape;
    let entrants = vec![
        entrant(Shiftwork::NAME, move || {
            flood::execute(&Shiftwork::bounded(workers, capacity), submitters, tiny_task)
        }),
        entrant(Crossbeam::NAME, move || {
            let pool = Crossbeam::on(crossbeam_channel::bounded(capacity), workers);
            flood::execute(&pool, submitters, tiny_task)
        }),
        entrant(StdChannel::NAME, move || {
            let pool = StdChannel::bounded(workers, capacity);
            flood::time(submitters, &|numbers| {
                numbers.for_each(|number| pool.execute(tiny_task(number)))
            })
        }),
        jdk(Jdk::ThreadPoolExecutor, workers, &format!("bounded {submitters} {capacity}")),
    ];
    row(
        format!("bounded-{shape}"),
        format!("Tiny tasks through a blocking queue of {capacity}, {}", shape.in_words()),
        &["ns/task"],
        entrants,
    )
}
