//! Delayed tasks.

use scheduled_thread_pool::ScheduledThreadPool;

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
        )
        .at_most(3),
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
        )
        .at_most(3),
    ]
}
