//! G40 and G41.

mod closing;
mod ending;
mod flow;
mod random;
mod sharing;
mod workers;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

/// A stage's result, with the error's type spelled out.
fn ok<T>(value: T) -> Result<T, TaskError> {
    Ok(value)
}

#[derive(Debug, PartialEq)]
enum Fault {
    Item(usize),
    Pool(ErrorKind),
}

impl From<TaskError> for Fault {
    fn from(error: TaskError) -> Self {
        Self::Pool(error.kind())
    }
}

#[derive(Default)]
struct Counter(AtomicUsize);

impl Counter {
    /// Returns the new count.
    fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    #[track_caller]
    fn await_count(&self, count: usize) {
        eventually(|| self.get() >= count);
    }
}

/// Counts the calls that are in progress.
#[derive(Default)]
struct Crowd(AtomicUsize);

impl Crowd {
    fn enter(&self, most: usize) -> impl Sized {
        assert!(self.0.fetch_add(1, SeqCst) < most, "more than {most} at once");
        on_drop(|| _ = self.0.fetch_sub(1, SeqCst))
    }
}

/// Sends the numbers below `count` through two stages, and checks what comes out.
fn pass_through(task: TaskBuilder, count: usize) -> Result<(), TaskError> {
    let mut output = Vec::new();
    let stages = task.pipeline(0..count).parallel(|number| ok(number * 2));
    let write = |number| {
        output.push(number);
        Ok(())
    };
    stages.in_order(write).run()?;
    assert!(output.into_iter().eq((0..count).map(|number| number * 2)));
    Ok(())
}

/// An endless pipeline whose stage calls `visit`.
fn endless(task: TaskBuilder, visit: impl Fn(usize) + Sync) -> Result<(), TaskError> {
    let stage = |number| {
        visit(number);
        Ok(())
    };
    task.pipeline(0..).parallel(stage).run()
}

fn await_interrupt() {
    assert!(interrupt::sleep(HOUR).is_err());
}

/// Runs `test` on one of the pool's workers.
fn on_worker<T: Send>(pool: &PoolHandle, test: impl FnOnce() -> T + Send) -> T {
    pool.scope(|scope| scope.submit(test).join()).unwrap().unwrap()
}

/// Waits until a task is queued or waits for room, since a pool without capacity has no queue.
fn await_waiting(lane: &Lane) {
    eventually(|| lane.stats().queued + lane.stats().waiting > 0);
}
