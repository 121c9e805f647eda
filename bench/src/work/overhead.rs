//! What a pool adds to the time that its tasks take.

use std::thread;
use std::time::Duration;

use super::effort::Effort;
use super::flood::warm;
use crate::machine::cores;
use crate::pools::Pool;
use crate::tally;

pub fn sized(pool: &impl Pool, nanos: u64) -> Vec<f64> {
    let effort = Effort::of(Duration::from_nanos(nanos));
    let ideal = effort.ideal_on_all_cores() * 1e9;
    // A quarter of a second on every core, unless the pool's own cost outweighs the tasks.
    let tasks = (250_000_000 * cores() as u64 / nanos).min(500_000);
    warm(pool);
    let task = |number| {
        move || {
            effort.spend_on(number);
            tally::count();
        }
    };
    let each = tally::nanos_each(tasks, || pool.execute_all((0..tasks).map(task)));
    vec![each, 100.0 * (1.0 - ideal / each)]
}

/// From no pool at all to the end of the last task.
pub fn cold_start<P: Pool>() -> Vec<f64> {
    let mut pool = None;
    let elapsed = tally::time(1_000, || {
        let pool = pool.insert(P::elastic(256));
        (0..1_000).for_each(|_| {
            pool.execute(|| {
                thread::sleep(Duration::from_millis(10));
                tally::count();
            })
        });
    });
    vec![elapsed.as_secs_f64() * 1e3]
}
