//! Delayed and periodic tasks.

use scheduled_thread_pool::ScheduledThreadPool;

use crate::machine::cores;
use crate::pools::Shiftwork;
use crate::row::{Row, entrant, row};
use crate::work::timers;

pub fn rows() -> Vec<Row> {
    vec![
        row(
            "timer-churn",
            "Schedule then cancel, among pending timers",
            &["ns at 100,000", "ns at 1,000,000"],
            vec![
                entrant("shiftwork", timers::churn::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::churn::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-memory",
            "Heap held after cancelling 1,000,000 timers",
            &["KiB"],
            vec![
                entrant("shiftwork", timers::memory::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::memory::<ScheduledThreadPool>),
            ],
        )
        .once(),
        row(
            "timer-lateness",
            "Lateness of 1,000 timers spread over a second",
            &["µs p50", "µs p99"],
            vec![
                entrant("shiftwork", timers::lateness::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::lateness::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-drift",
            "Median lateness of run n against first + n ms, over 10 s",
            &["µs in the first second", "µs in the last"],
            vec![entrant("shiftwork", timers::drift)],
        )
        .once(),
        row(
            "timer-stall",
            "The slowest execute while 1,000,000 timers fall due together",
            &["ms"],
            vec![entrant("shiftwork", timers::stall)],
        )
        .at_most(3),
        row(
            "timer-set-wait",
            "Process CPU while a worker waits half a second on a TaskSet of timers",
            &["ms, the only worker", "ms, a worker for each core"],
            vec![entrant("shiftwork", || [1, cores()].map(timers::awaited_in_set).into())],
        )
        .at_most(3),
    ]
}
