//! Tasks submitted as fast as a pool takes them, in numbers that suit its speed.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use super::tasks::tiny_task;
use crate::pools::Pool;
use crate::tally;

/// Work goes on until it reaches either limit.
#[derive(Clone, Copy)]
pub struct Budget {
    tasks: u64,
    time: Duration,
}

impl Budget {
    pub const SAMPLE: Self = Self { tasks: 1_000_000, time: Duration::from_millis(250) };
    const WARM_UP: Self = Self { tasks: 20_000, time: Duration::from_millis(50) };

    pub fn is_spent(self, tasks: u64, time: Duration) -> bool {
        tasks >= self.tasks || time >= self.time
    }
}

/// A smaller round would mostly time the start of its submitters.
const SMALLEST_ROUND: u64 = 1_000;

/// Starts the pool's threads and warms its allocator.
pub fn warm(pool: &impl Pool) {
    tally::time(20_000, || pool.execute_all((0..20_000).map(tiny_task)));
}

/// Nanoseconds for each of `task`'s closures.
pub fn execute<F: FnOnce() + Send + 'static>(
    pool: &impl Pool,
    submitters: usize,
    task: impl Fn(u64) -> F + Sync,
) -> Vec<f64> {
    time(submitters, &|numbers| pool.execute_all(numbers.map(&task)))
}

/// Submits a task for each of the numbers.
type Submit<'a> = &'a (dyn Fn(Range<u64>) + Sync);

/// Nanoseconds for each task, after a warm-up with the same work.
pub fn time(submitters: usize, submit: Submit) -> Vec<f64> {
    let estimate = spend(Budget::WARM_UP, f64::INFINITY, submitters, submit);
    vec![spend(Budget::SAMPLE, estimate, submitters, submit) * 1e9]
}

/// Returns the seconds for each task, of which `each` is an estimate.
///
/// Rounds are sized beforehand: a submitter that watched the clock could leave seconds of backlog.
fn spend(budget: Budget, mut each: f64, submitters: usize, submit: Submit) -> f64 {
    let (mut tasks, mut time) = (0, Duration::ZERO);
    while !budget.is_spent(tasks, time) {
        let fitting = ((budget.time - time).as_secs_f64() / each) as u64;
        let round = fitting.min(budget.tasks - tasks).max(SMALLEST_ROUND);
        let share = round.div_ceil(submitters as u64);
        let round = share * submitters as u64;
        time += tally::time(round, || {
            thread::scope(|scope| {
                for _ in 0..submitters {
                    scope.spawn(|| submit(0..share));
                }
            });
        });
        tasks += round;
        each = time.as_secs_f64() / tasks as f64;
    }
    each
}
