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
use crate::work::{flood, keys, tenants};

pub fn rows() -> Vec<Row> {
    let (long, short) = (Duration::from_millis(20), Duration::from_micros(200));
    let shape = Shape::one_submitter(cores());
    let slow = [
        two_tenants(),
        weights("long-short", long, short),
        weights("short-long", short, long),
        reserved(),
    ];
    [sequences(shape), limited(shape)].into_iter().chain(slow.map(|row| row.at_most(3))).collect()
}

fn two_tenants() -> Row {
    row(
        "lanes-tenants",
        "A quiet tenant with 1 caller beside a noisy one with 100, in 10 ms tasks on 4 workers",
        &["ms of wait, p99", "% refused", "ms/task"],
        vec![
            entrant("shiftwork, keyed lane", || tenants::in_lane(64)),
            entrant("plain pool", || tenants::on_plain_pool(usize::MAX)),
            entrant("plain pool, queue of 64", || tenants::on_plain_pool(64)),
            entrant("tokio", tenants::on_tokio),
            entrant("tokio, 2 permits each", || tenants::behind_semaphores(2)),
            entrant("tokio, 3 permits each", || tenants::behind_semaphores(3)),
            entrant("tokio, 4 permits each", || tenants::behind_semaphores(4)),
        ],
    )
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
