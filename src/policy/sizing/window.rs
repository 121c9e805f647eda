//! Measuring throughput at one size.

use std::time::{Duration, Instant};

use super::Sample;

const SHORTEST: Duration = Duration::from_millis(40);
const THOROUGH: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    threads: usize,
    /// Tasks finished when the size was set.
    set_at: u64,
    /// Counting begins once the tasks in flight then have been replaced.
    start: Option<(Instant, u64)>,
    last_finished: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub threads: usize,
    pub elapsed: Duration,
    tasks: f64,
}

impl Window {
    pub fn new(threads: usize, sample: Sample) -> Self {
        Self {
            threads,
            set_at: sample.finished + threads.max(sample.busy) as u64,
            start: None,
            last_finished: sample.finished,
        }
    }

    /// The rate so far, once there is enough to go on.
    pub fn observe(&mut self, sample: Sample) -> Option<Rate> {
        // A window opens and closes just after a task ends, so it holds whole tasks.
        if std::mem::replace(&mut self.last_finished, sample.finished) == sample.finished
            || sample.finished < self.set_at
        {
            return None;
        }
        let (since, finished) = *self.start.get_or_insert((sample.at, sample.finished));
        let rate = Rate {
            threads: self.threads,
            elapsed: sample.at - since,
            tasks: (sample.finished - finished) as f64,
        };
        (rate.elapsed >= SHORTEST && rate.rounds() >= 2.0).then_some(rate)
    }
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.tasks / self.elapsed.as_secs_f64()
    }

    pub fn gap(self) -> Duration {
        self.elapsed.div_f64(self.tasks)
    }

    /// Tasks for each thread.
    fn rounds(self) -> f64 {
        self.tasks / self.threads as f64
    }

    /// The likely relative error: tasks vary in length, threads finish in waves, and machines stutter.
    pub fn error(self) -> f64 {
        (0.5 / self.tasks.sqrt()).max(0.25 / self.rounds()).max(0.002 / self.elapsed.as_secs_f64())
    }

    /// Whether measuring for longer would cost more than a wrong decision.
    pub fn is_thorough(self) -> bool {
        self.elapsed >= THOROUGH && self.rounds() >= 4.0
    }
}
