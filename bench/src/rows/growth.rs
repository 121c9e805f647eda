//! Costs that should not grow with what the pool holds.

use crate::pools::{Pool, Shiftwork};
use crate::row::{Row, entrant, row};
use crate::work::growth;

pub fn rows() -> Vec<Row> {
    let grown = |name: &str, title: &str, sizes: [u64; 2], cost: fn(u64) -> f64| {
        let sample = move || {
            let [small, large] = sizes.map(cost);
            vec![small, large, large / small]
        };
        Row {
            most_samples: 3,
            ..row(
                format!("growth-{name}"),
                title,
                &["ns, small", "ns, large", "ratio"],
                vec![entrant(Shiftwork::NAME, sample)],
            )
        }
    };
    const BACKLOGS: [u64; 2] = [100_000, 10_000_000];
    vec![
        grown(
            "backlog",
            "Queueing and running a task, in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::backlog,
        ),
        grown(
            "cancel",
            "Cancelling a task deep in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::cancel,
        ),
        grown(
            "join",
            "A worker joining a task deep in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::join,
        ),
        grown(
            "priorities",
            "Queueing and running a task, among 10 or 10,000 priorities",
            [10, 10_000],
            growth::priorities,
        ),
        grown(
            "waiters",
            "Admitting and running a task, among 100 or 10,000 waiting submitters",
            [100, 10_000],
            growth::waiters,
        ),
        grown(
            "stall",
            "The slowest single execute on the way to a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::slowest_execute,
        ),
        grown(
            "discard-oldest",
            "An execute under DiscardOldest, with 1,000 or 100,000 due timers queued",
            [1_000, 100_000],
            growth::discard_oldest,
        ),
        grown(
            "worker-locals",
            "The first use of a WorkerLocal, among 2,000 or 20,000",
            [2_000, 20_000],
            growth::worker_locals,
        ),
    ]
}
