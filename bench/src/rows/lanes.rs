//! One pool, shared through lanes.

use std::time::Duration;

use super::entrants::these_pools;
use crate::machine::{Machine, Shape, cores};
use crate::pools::{Pool, Shiftwork};
use crate::row::{Row, entrant, row};
use crate::sequences::{
    Desync, Keyed, KeyedByText, MapOfQueues, Sequences, ThreadForHash, TokioMutex, TokioMutexInline,
};
use crate::work::shares::{self, Load};
use crate::work::tasks::{large_task, tiny_task};
use crate::work::{flood, keys, tenants};

/// Enters each kind of `Sequences` that is listed. The work knows the type by the name given.
macro_rules! these_sequences {
    ([$($type:ident),*], |$alias:ident| $work:expr) => {
        vec![$({
            type $alias = $type;
            entrant($alias::NAME, move || $work)
        }),*]
    };
}

pub fn rows() -> Vec<Row> {
    let (long, short) = (Duration::from_millis(20), Duration::from_micros(200));
    let mut rows = vec![
        two_tenants(),
        weights("long-short", long, short),
        weights("short-long", short, long),
        reserved(),
    ];
    for shape in Shape::usual() {
        rows.extend(floods("", "Tiny tasks", shape, tiny_task));
    }
    let [shape, ..] = Shape::usual();
    rows.extend(floods("large-", "Closures of 128 bytes", shape, large_task));
    let busy = floods("busy-", "With every core busy, tiny tasks", shape, tiny_task);
    rows.extend(busy.map(|row| row.on(Machine::Busy { threads: cores() })));
    rows.push(beside_a_lane(shape));
    rows.extend([skewed(), many_keys(), many_lanes()]);
    rows.extend([memory("trickle", 1_000), memory("burst", 1_000_000)]);
    rows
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

/// In a limited lane, and in sequences.
fn floods<F: FnOnce() + Send + 'static>(
    variant: &str,
    tasks: &str,
    shape: Shape,
    task: impl Fn(u64) -> F + Copy + Sync + 'static,
) -> [Row; 2] {
    let limited = row(
        format!("lanes-limited-{variant}{shape}"),
        format!("{tasks} in a lane limited to half its pool, {}", shape.in_words()),
        &["ns/task"],
        these_pools!([InLane, Crossbeam], |P| {
            flood::execute(&P::new(shape.workers), shape.submitters, task)
        }),
    );
    let sequences = row(
        format!("lanes-sequences-{variant}{shape}"),
        format!("{tasks} in sequences over 1,000 keys, {}", shape.in_words()),
        &["ns/task"],
        these_sequences!(
            [Keyed, KeyedByText, Desync, TokioMutex, TokioMutexInline, MapOfQueues],
            |S| keys::scattered::<S, F>(shape, task)
        ),
    );
    [limited, sequences]
}

fn beside_a_lane(shape: Shape) -> Row {
    let sample = move |lanes| {
        let pool = Shiftwork::new(shape.workers);
        let _idle = Vec::from_iter((0..lanes).map(|_| pool.0.lane("idle").build().unwrap()));
        flood::execute(&pool, shape.submitters, tiny_task)
    };
    row(
        format!("lanes-beside-{shape}"),
        format!("Tiny tasks that name no lane, in a pool that has one, {}", shape.in_words()),
        &["ns/task"],
        vec![entrant("shiftwork", move || sample(1)), entrant("no lane", move || sample(0))],
    )
}

fn skewed() -> Row {
    row(
        "lanes-zipf",
        format!("Tasks of 100 µs in sequences over 1,000 Zipf keys, on {} workers", cores()),
        &["µs/task", "% short of the best possible"],
        these_sequences!(
            [Keyed, ThreadForHash, Desync, TokioMutex, TokioMutexInline, MapOfQueues],
            |S| keys::skewed::<S>()
        ),
    )
}

const COSTS: &[&str] = &["ns/task, flowing", "ns/task, backlogged"];

fn many_keys() -> Row {
    let entrants = vec![
        entrant("shiftwork", || keys::among_keys(100_000)),
        entrant("10 keys", || keys::among_keys(10)),
    ];
    row("lanes-many-keys", "Tiny tasks in sequences over 100,000 keys", COSTS, entrants)
}

fn many_lanes() -> Row {
    let entrants = vec![
        entrant("shiftwork", || keys::among_lanes(100_000)),
        entrant("10 lanes", || keys::among_lanes(10)),
    ];
    row("lanes-many-lanes", "Tiny tasks over 100,000 lanes", COSTS, entrants)
}

/// The same tasks under one key show what the pool keeps whatever the keys.
fn memory(name: &str, at_once: usize) -> Row {
    row(
        format!("lanes-memory-{name}"),
        format!("Left after a million keys have come and gone, {at_once} at a time"),
        &["KiB of heap", "keys"],
        vec![
            entrant("shiftwork", move || keys::memory_left(1_000_000, at_once)),
            entrant("one key", move || keys::memory_left(1, at_once)),
        ],
    )
    .once()
}
