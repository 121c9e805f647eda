//! Awaited calls, which are what services make.
//!
//! The thread counts do not follow the machine's cores, since a service's seldom do.

use crate::awaited::{Affinitypool, Awaited, Blocking, Channel, Shiftwork, SpawnBlocking, Tenants};
use crate::machine::{Machine, cores};
use crate::row::{Entrant, Row, entrant, row};
use crate::work::callers::{self, Cost, Service};
use crate::work::requests::Work::{Hash, Metadata, Sleep, Sqlite, Tiny};
use crate::work::runtime::Scheduler;

const CURRENT: Scheduler = Scheduler::CurrentThread;
const MULTI: Scheduler = Scheduler::MultiThread { threads: 2 };

pub fn rows() -> Vec<Row> {
    let (quiet, busy) = (Machine::Quiet, Machine::Busy { threads: cores() });
    let cases = [
        (quiet, Tiny, CURRENT, 1, 2),
        (quiet, Tiny, MULTI, 1, 2),
        (quiet, Tiny, CURRENT, 64, 2),
        (quiet, Tiny, MULTI, 64, 2),
        (quiet, Tiny, MULTI, 256, 24),
        (quiet, Tiny, MULTI, 256, 96),
        (quiet, Metadata, MULTI, 64, 2),
        (quiet, Metadata, CURRENT, 256, 24),
        (quiet, Sqlite, MULTI, 64, 2),
        (quiet, Sqlite, MULTI, 256, 24),
        (quiet, Hash, MULTI, 64, 2),
        (quiet, Hash, CURRENT, 256, 96),
        (quiet, Sleep, MULTI, 256, 96),
        (busy, Tiny, CURRENT, 1, 2),
        (busy, Metadata, MULTI, 64, 2),
        (Machine::OneCore, Tiny, CURRENT, 64, 2),
        (Machine::OneCore, Metadata, CURRENT, 1, 2),
    ];
    let rows = cases.map(|(machine, work, scheduler, callers, workers)| {
        awaiting(Service { work, scheduler, callers, workers }, machine)
    });
    rows.into()
}

/// Which of a cost's figures a row shows.
type Figures = fn(Cost) -> Vec<f64>;

fn awaiting(service: Service, machine: Machine) -> Row {
    let Service { work, scheduler, callers, workers } = service;
    let (runtime, runtime_words) = match scheduler {
        Scheduler::CurrentThread => ("ct", "current-thread"),
        Scheduler::MultiThread { .. } => ("mt", "multi-thread"),
    };
    let (strain, strain_words) = match machine {
        Machine::Quiet => ("", ""),
        Machine::OneCore => ("pinned-", ", on one core"),
        Machine::Busy { .. } => ("busy-", ", with every core busy"),
    };
    let (measures, figures): (&[&str], Figures) = match machine {
        // Process CPU would count the threads that keep the cores busy.
        Machine::Busy { .. } => (&["ns/call", "µs p99"], |cost| vec![cost.nanos, cost.p99_micros]),
        Machine::Quiet | Machine::OneCore => (&["ns/call", "ns of CPU/call", "µs p99"], |cost| {
            vec![cost.nanos, cost.cpu_nanos, cost.p99_micros]
        }),
    };
    let entrants = [
        enter::<Shiftwork>,
        enter::<Tenants>,
        enter::<SpawnBlocking>,
        enter::<Blocking>,
        enter::<Affinitypool>,
        enter::<Channel>,
    ];
    row(
        format!("await-{strain}{}-{runtime}-{callers}x{workers}", work.name()),
        format!(
            "{}, {callers} awaiting {workers} workers, {runtime_words}{strain_words}",
            work.in_words()
        ),
        measures,
        entrants.map(|enter| enter(service, figures)).into(),
    )
    .on(machine)
}

fn enter<P: Awaited>(service: Service, figures: Figures) -> Entrant {
    entrant(P::NAME, move || figures(callers::measure::<P>(service)))
}
