//! G36 to G39. Series need a clock, and are tested in `src/tests/clocked`.

mod chains;
mod dependants;
mod failures;
mod graphs;
mod joining;
mod sharing;
mod tokens;
mod waiting_for_rest;
mod winding_down;

use std::error::Error;

use super::*;

/// A pool that logs the message of each panic that nobody collects.
fn reporting(builder: Builder) -> (ThreadPool, Log<String>) {
    let log = Log::new();
    let note = log.clone();
    let hook = move |panic: &Panic| note.push(panic.message().unwrap_or_default().to_owned());
    (builder.on_panic(hook).build().unwrap(), log)
}

/// An input that does not end unless it is cancelled.
fn distant(pool: &PoolHandle) -> TaskHandle<()> {
    pool.schedule(HOUR, || ()).unwrap()
}

/// What began an `InputFailed`.
#[track_caller]
fn origin(error: &TaskError) -> &TaskError {
    assert_eq!(error.kind(), InputFailed);
    error.source().unwrap().downcast_ref().unwrap()
}

/// Runs `task` on one of the pool's workers.
fn on_worker<T: Send + 'static>(
    pool: &PoolHandle,
    task: impl FnOnce(PoolHandle) -> T + Send + 'static,
) -> T {
    pool.submit(|| task(PoolHandle::current().unwrap())).unwrap().join().unwrap()
}

const POLICIES: [Overflow; 5] = [
    Overflow::Reject,
    Overflow::CallerRuns,
    Overflow::Discard,
    Overflow::DiscardOldest,
    Overflow::Block,
];
