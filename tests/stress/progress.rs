//! A pool that has been through a wave of calls must still give every thread that it promises.
//!
//! A lost wake-up, or a thread, slot or permit that is still counted as taken, leaves one task short of a meeting.

use std::sync::atomic::Ordering::SeqCst;

use shiftwork::{Growth, PoolHandle, TaskBuilder};

use crate::lanes::either;
use crate::ledger::Ledger;
use crate::settings::KEYS;
use crate::support::Gate;

/// The pool must be open and at rest, and able to start threads.
pub fn check(pool: &PoolHandle, ledger: &Ledger) {
    let (before, lanes) = (pool.config(), ledger.lanes.all());
    pool.reconfigure(|config| {
        config.growth = Growth::ThreadsFirst;
        (config.queue_capacity, config.shed_delay) = (Some(0), None);
    })
    .unwrap();
    let configs = Vec::from_iter(lanes.iter().map(|target| either!(&target.lane, config())));
    let reserved: usize = configs.iter().map(|config| config.reserved_threads).sum();
    let unreserved = before.max_threads - reserved;
    meet(pool, ledger, (0..unreserved).map(|_| pool.task()));
    for (lane, config) in lanes.iter().map(|target| &target.lane).zip(configs) {
        either!(lane, reconfigure(|it| it.shed_delay = None)).unwrap();
        let threads =
            config.max_active.unwrap_or(usize::MAX).min(unreserved + config.reserved_threads);
        // New keys, which are quiet and so may have the spare threads.
        meet(pool, ledger, (KEYS..KEYS + threads).map(|key| lane.task(key)));
        either!(lane, reconfigure(|it| *it = config.clone())).unwrap();
    }
    pool.reconfigure(|config| *config = before.clone()).unwrap();
}

/// A task from each builder is accepted at once, and all run at the same time.
fn meet<'a>(pool: &PoolHandle, ledger: &Ledger, tasks: impl Iterator<Item = TaskBuilder<'a>>) {
    let gate = Gate::new();
    let count = tasks.map(|task| task.try_execute(gate.task()).unwrap()).count();
    ledger.runs.fetch_add(count as u64, SeqCst);
    gate.await_arrivals(count);
    gate.open();
    pool.wait_idle();
}
