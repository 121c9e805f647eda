//! Measuring throughput at one size.

use std::time::{Duration, Instant};

use super::sample::Sample;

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
        self.elapsed >= THOROUGH && self.rounds() >= 4.0 && self.tasks >= 64.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(threads: usize, millis: u64, tasks: f64) -> Rate {
        Rate { threads, elapsed: Duration::from_millis(millis), tasks }
    }

    #[test]
    fn a_window_skips_the_tasks_in_flight_and_needs_both_time_and_tasks() {
        let origin = Instant::now();
        let at = |millis, finished| Sample {
            at: origin + Duration::from_millis(millis),
            finished,
            busy: 5,
            pressed: true,
            cpu: None,
        };
        let play = |samples: &[(u64, u64)]| {
            let mut window = Window::new(3, at(0, 100));
            let last = samples
                .iter()
                .map(|&(millis, finished)| window.observe(at(millis, finished)))
                .fold(None, |_, rate| rate);
            last.map(|rate| (rate.elapsed.as_millis(), rate.tasks))
        };
        assert_eq!(play(&[(10, 104), (20, 105), (60, 111)]), Some((40, 6.0)));
        assert_eq!(play(&[(20, 105), (59, 111)]), None);
        assert_eq!(play(&[(20, 105), (60, 110)]), None);
        assert_eq!(play(&[(20, 105), (60, 111), (70, 111)]), None);
    }

    #[test]
    fn the_error_is_that_of_the_weakest_evidence() {
        assert_eq!(
            [rate(1, 1_000, 100.0), rate(50, 1_000, 100.0), rate(1, 40, 10_000.0)].map(Rate::error),
            [0.05, 0.125, 0.05]
        );
        assert_eq!(
            [rate(16, 200, 64.0), rate(16, 199, 64.0), rate(17, 200, 64.0), rate(2, 200, 63.0)]
                .map(Rate::is_thorough),
            [true, false, false, false]
        );
        assert_eq!(
            (rate(2, 500, 4.0).per_second(), rate(2, 500, 4.0).gap().as_millis()),
            (8.0, 125)
        );
    }
}
