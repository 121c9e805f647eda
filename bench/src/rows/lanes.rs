//! One pool, shared through lanes.

use std::time::Duration;

use super::entrants::these_pools;
use crate::machine::{Shape, cores};
use crate::pools::{Pool, Shiftwork};
use crate::row::{Entrant, Row, entrant, row};
use crate::sequences::{
    Desync, Keyed, KeyedByText, MapOfQueues, Sequences, TokioMutex, TokioMutexInline,
};
use crate::work::shares::{self, Load};
use crate::work::tasks::tiny_task;
use crate::work::{flood, keys};

pub fn rows() -> Vec<Row> {
    let (long, short) = (Duration::from_millis(20), Duration::from_micros(200));
    let shape = Shape::one_submitter(cores());
    let slow = [weights("long-short", long, short), weights("short-long", short, long), reserved()];
    [sequences(shape), limited(shape)].into_iter().chain(slow.map(|row| row.at_most(3))).collect()
}

fn weights(name: &str, light: Duration, heavy: Duration) -> Row {
    let loads = [Load { weight: 1, task: light }, Load { weight: 3, task: heavy }];
    row(
        format!("lanes-weights-{name}"),
        format!("Backlogged lanes: weight 1 with tasks of {light:?}, and weight 3 with {heavy:?}"),
        &["% off the due share of time"],
        vec![entrant("shiftwork", move || shares::weighted(loads))],
    )
}

fn reserved() -> Row {
    row(
        "lanes-reserved",
        "Submit-to-start delay with a reserved thread, while all others block",
        &["µs p50", "µs p99"],
        vec![
            entrant("shiftwork", shares::reserved),
            entrant("idle pool", || shares::start_delay(&Shiftwork::new(shares::WORKERS))),
        ],
    )
}

fn limited(shape: Shape) -> Row {
    row(
        format!("lanes-limited-{shape}"),
        format!("Tiny tasks in a lane limited to half its pool, {}", shape.in_words()),
        &["ns/task"],
        these_pools!([InLane, Crossbeam], |P| {
            flood::execute(&P::new(shape.workers), shape.submitters, tiny_task)
        }),
    )
}

fn sequences(shape: Shape) -> Row {
    fn enter<S: Sequences>(shape: Shape) -> Entrant {
        entrant(S::NAME, move || keys::scattered::<S>(shape))
    }
    let entrants = [
        enter::<Keyed>,
        enter::<KeyedByText>,
        enter::<Desync>,
        enter::<TokioMutex>,
        enter::<TokioMutexInline>,
        enter::<MapOfQueues>,
    ];
    row(
        format!("lanes-sequences-{shape}"),
        format!("Tiny tasks in sequences over 1,000 keys, {}", shape.in_words()),
        &["ns/task"],
        entrants.map(|enter| enter(shape)).into(),
    )
}
