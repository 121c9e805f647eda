//! Work stays with its request: executors, parts, follow-ups, tokens and time limits, through the public interface alone.
#![allow(clippy::unit_arg, reason = "a stage that only acts is shortest as `Ok(act())`")]

#[path = "../support/mod.rs"]
mod support;

mod executors;
mod follow_ups;
mod interrupts;
mod own_slot;
mod pipelines;
mod siblings;
#[cfg(feature = "test-util")]
mod time_limits;
mod tokens;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use shiftwork::ErrorKind::*;
use shiftwork::*;
use support::*;

/// Blocks until the calling task is interrupted.
fn await_interrupt() {
    interrupt::sleep(Duration::MAX).unwrap_err();
}

/// A task that records its start, and then waits for its interrupt.
fn sleeper(started: &Log<()>) -> impl Fn() + Clone + Send + Sync + use<> {
    let note = started.task(());
    move || {
        note();
        await_interrupt();
    }
}

fn sequence(pool: &PoolHandle) -> Lane {
    pool.lane("sequence").max_active(1).build().unwrap()
}

/// A lane in which each key is a sequence.
fn accounts(pool: &PoolHandle) -> KeyedLane<u32> {
    pool.lane("accounts").max_active_per_key(1).build_keyed().unwrap()
}

fn here() -> Executor {
    Executor::current().expect("this is a task")
}

/// Runs `code` with too little stack to recurse over a large tree.
fn on_small_stack(code: impl FnOnce() + Send) {
    thread::scope(|scope| {
        thread::Builder::new().stack_size(128 << 10).spawn_scoped(scope, code).unwrap();
    });
}

/// A call whose tasks are parts of its caller.
#[derive(Clone, Copy, Debug)]
enum Call {
    Scope,
    ScopedMap,
    Map,
    UnorderedMap,
    InvokeAll,
    InvokeAny,
    Pipeline,
}

impl Call {
    const ALL: [Self; 7] = [
        Self::Scope,
        Self::ScopedMap,
        Self::Map,
        Self::UnorderedMap,
        Self::InvokeAll,
        Self::InvokeAny,
        Self::Pipeline,
    ];

    /// Calls `part` with each number below `count`, and panics unless every call returns.
    fn run(self, on: &Executor, count: usize, part: impl Fn(usize) + Send + Sync + 'static) {
        let part = Arc::new(part);
        let tasks = (0..count).map(|number| {
            let part = part.clone();
            move || part(number)
        });
        match self {
            Self::Scope => on.scope(|scope| tasks.for_each(|it| drop(scope.submit(it)))).unwrap(),
            Self::ScopedMap => {
                on.scope(|scope| scope.map(tasks, |it| it()).for_each(Result::unwrap)).unwrap()
            }
            Self::Map => on.map(tasks, |it| it()).for_each(Result::unwrap),
            Self::UnorderedMap => on.map(tasks, |it| it()).unordered().for_each(Result::unwrap),
            Self::InvokeAll => on.invoke_all(tasks).into_iter().for_each(Result::unwrap),
            Self::InvokeAny => {
                let error = on.invoke_any(tasks.map(|it| move || Err::<(), ()>(it()))).unwrap_err();
                let has_returned = |it: &_| matches!(it, InvokeFailure::Returned(()));
                assert!(error.failures().iter().all(has_returned), "{error:?}");
            }
            Self::Pipeline => {
                on.pipeline(tasks).parallel(|it| Ok::<_, TaskError>(it())).run().unwrap()
            }
        }
    }
}
