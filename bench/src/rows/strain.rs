//! Pools that do not have the machine to themselves.

use super::capture::{bounded, tiny};
use super::entrants::{every_pool, with_jdk};
use super::joins::round_trip;
use crate::machine::{Machine, Shape, cores};
use crate::row::{Row, row};
use crate::work::paced;

pub fn rows() -> Vec<Row> {
    let pinned = strained("pinned", "on one core", Machine::OneCore);
    let busy = strained("busy", "with every core busy", Machine::Busy { threads: cores() });
    pinned.chain(busy).chain(crowded()).map(|row| row.at_most(3)).collect()
}

fn strained(name: &str, words: &str, machine: Machine) -> impl Iterator<Item = Row> {
    Shape::all().map(tiny).into_iter().chain([round_trip()]).map(move |row| Row {
        name: format!("{name}-{}", row.name),
        title: format!("{}, {words}", row.title),
        // Process CPU would count the threads that keep the cores busy.
        measures: &row.measures[..1],
        ..row.on(machine)
    })
}

fn crowded() -> [Row; 3] {
    let threads = 2 * cores();
    let queue = |capacity| Row {
        name: format!("crowded-queue-{capacity}"),
        ..bounded(Shape::one_submitter(cores()), capacity)
    };
    let lone = row(
        "crowded-lone-task",
        "Start delay of a lone task after a burst",
        &["µs p50", "µs p99"],
        with_jdk(every_pool!(|P| paced::lone_after_burst(&P::new(cores()))), cores(), "lone"),
    );
    [queue(16), queue(256), lone].map(|row| Row {
        title: format!("{}, beside {threads} threads that only compute", row.title),
        ..row.on(Machine::Busy { threads })
    })
}
