//! Calls on SQLite connections, beside the crates that are made for them.
//!
//! A peer enters twice: as its manual shows it, and tuned, with shiftwork's one writer and four readers.

use crate::connections::{Deadpool, R2d2, Shiftwork, TokioRusqlite};
use crate::row::{Row, entrant, row};
use crate::work::sqlite::{self, Access, SetUp};

/// The work knows the connections' type and their set-up by the names given.
macro_rules! entrants {
    (|$alias:ident, $set_up:ident| $work:expr) => {
        entrants!(|$alias, $set_up| $work;
            "shiftwork": Shiftwork, Split;
            "tokio-rusqlite": TokioRusqlite, Manual;
            "tokio-rusqlite, tuned": TokioRusqlite, Split;
            "deadpool-sqlite": Deadpool, Manual;
            "deadpool-sqlite, tuned": Deadpool, Split;
            "r2d2": R2d2<false>, Manual;
            "r2d2, tuned": R2d2<true>, Split
        )
    };
    (|$alias:ident, $set_up:ident| $work:expr; $($name:literal: $type:ty, $variant:ident);*) => {
        vec![$({
            type $alias = $type;
            let $set_up = SetUp::$variant;
            entrant($name, move || $work)
        }),*]
    };
}

pub fn rows() -> Vec<Row> {
    vec![
        calls(Access::Read, 1),
        calls(Access::Read, 256),
        calls(Access::Write, 1),
        calls(Access::Write, 256),
        row(
            "sqlite-threads-1000",
            "Threads with 1,000 SQLite files open, on one connection each, and all read at once",
            &["threads"],
            entrants!(|C, set_up| sqlite::threads::<C>(set_up, 1000)),
        )
        .once(),
    ]
}

fn calls(access: Access, callers: usize) -> Row {
    let (name, words) = match access {
        Access::Read => ("read", "A SQLite read by key"),
        Access::Write => ("write", "A SQLite transaction of an update and an insert"),
    };
    row(
        format!("sqlite-{name}-{callers}"),
        format!("{words}, {callers} awaiting"),
        &["ns/call", "ns of CPU/call", "µs p99"],
        entrants!(|C, set_up| {
            let cost = sqlite::calls::<C>(set_up, access, callers);
            vec![cost.nanos, cost.cpu_nanos, cost.p99_micros]
        }),
    )
}
