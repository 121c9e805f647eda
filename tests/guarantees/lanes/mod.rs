//! G29 to G35, G43 and G51. Shares and shedding need a clock, and are tested in `src/tests/clocked`.

mod backlogs;
mod calls;
mod joining;
mod limits;
mod pausing;
mod reserves;
mod resources;
mod room;
mod tenants;

use super::*;

fn sequence(pool: &PoolHandle) -> Lane {
    pool.lane("sequence").max_active(1).build().unwrap()
}

fn sequences(pool: &PoolHandle) -> KeyedLane<u32> {
    pool.lane("sequences").max_active_per_key(1).build_keyed().unwrap()
}

/// Has a task wait at a new gate, and returns once it does.
fn occupy(task: TaskBuilder) -> Gate {
    let gate = Gate::new();
    task.execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    gate
}
