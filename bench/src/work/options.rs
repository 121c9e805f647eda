//! Shiftwork with its options on.

use std::hint::black_box;
use std::time::Duration;

use shiftwork::{Overflow, ThreadPool};

use super::flood;
use super::tasks::tiny_task;
use crate::machine::Shape;

/// A limit that a service might set, and that no task here reaches.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Options {
    Name,
    MixedPriorities,
    RareUrgent,
    Timings,
    ShedDelay,
    StartWithin,
    Hooks,
    /// Timings, shedding, a blocking queue of 1,024, a name, mixed priorities and a deadline.
    Everything,
}

impl Options {
    pub const ALL: [Self; 8] = [
        Self::Name,
        Self::MixedPriorities,
        Self::RareUrgent,
        Self::Timings,
        Self::ShedDelay,
        Self::StartWithin,
        Self::Hooks,
        Self::Everything,
    ];

    pub fn entrant(self) -> &'static str {
        match self {
            Self::Name => "shiftwork + name",
            Self::MixedPriorities => "shiftwork + 3 priorities",
            Self::RareUrgent => "shiftwork + 1 urgent in 100",
            Self::Timings => "shiftwork + timings",
            Self::ShedDelay => "shiftwork + shed_delay",
            Self::StartWithin => "shiftwork + start_within",
            Self::Hooks => "shiftwork + hooks",
            Self::Everything => "shiftwork + everything",
        }
    }

    pub fn flood(self, shape: Shape) -> Vec<f64> {
        let pool = self.pool(shape.workers);
        flood::time(shape.submitters, &|numbers| {
            numbers.for_each(|number| self.execute(&pool, number, tiny_task(number)));
        })
    }

    fn pool(self, workers: usize) -> ThreadPool {
        let builder = ThreadPool::builder().threads(workers);
        let builder = match self {
            Self::Name | Self::MixedPriorities | Self::RareUrgent | Self::StartWithin => builder,
            Self::Timings => builder.record_timings(),
            Self::ShedDelay => builder.shed_delay(PATIENCE),
            Self::Hooks => builder
                .before_task(|task| _ = black_box(task))
                .after_task(|report| _ = black_box(report)),
            Self::Everything => builder
                .record_timings()
                .shed_delay(PATIENCE)
                .queue_capacity(1024)
                .overflow(Overflow::Block),
        };
        builder.build().unwrap()
    }

    #[inline]
    fn execute(self, pool: &ThreadPool, number: u64, task: impl FnOnce() + Send + 'static) {
        let level = (number % 3) as i32;
        let accepted = match self {
            Self::Name => pool.task().name("request").execute(task),
            Self::MixedPriorities => pool.task().priority(level).execute(task),
            Self::RareUrgent if number.is_multiple_of(100) => pool.task().priority(1).execute(task),
            Self::StartWithin => pool.task().start_within(PATIENCE).execute(task),
            Self::Everything => {
                pool.task().name("request").priority(level).start_within(PATIENCE).execute(task)
            }
            Self::RareUrgent | Self::Timings | Self::ShedDelay | Self::Hooks => pool.execute(task),
        };
        accepted.unwrap();
    }
}
