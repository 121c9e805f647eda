//! Allocations, memory and wake-ups. These are counted for the whole process, so one test runs them in turn.

mod support;

use std::alloc::System;

use shiftwork::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use support::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// What a pool may keep for reuse, whatever it has been through.
const SLACK: isize = 128 << 10;

fn bytes_held(region: &Region<System>) -> isize {
    let change = region.change();
    change.bytes_allocated as isize - change.bytes_deallocated as isize
}

fn small_closures_are_stored_inline_and_the_memory_comes_back() {
    let (pool, gate) = blocked(ThreadPool::builder().threads(1));
    let region = Region::new(HEAP);
    (0..100_000u64).for_each(|number| pool.execute(holding([number; 3])).unwrap());
    assert!(region.change().allocations < 1_000, "{:?}", region.change());
    assert!(bytes_held(&region) <= 48 * 100_000);
    gate.open();
    pool.wait_idle();
    assert!(bytes_held(&region) < SLACK);
}

fn endless_submitting_and_cancelling_stays_flat() {
    let (pool, _gate) = blocked(ThreadPool::builder().threads(1));
    pool.execute(|| ()).unwrap();
    let region = Region::new(HEAP);
    let mut previous = pool.submit(holding([0u8; 512])).unwrap().canceller();
    for _ in 0..100_000 {
        let next = pool.submit(holding([0u8; 512])).unwrap().canceller();
        assert!(std::mem::replace(&mut previous, next).cancel_if_queued());
    }
    assert!(bytes_held(&region) < SLACK);
}

fn endless_maps_and_scopes_stay_flat() {
    let pool = ThreadPool::fixed(2);
    let region = Region::new(HEAP);
    let flat = |_| assert!(bytes_held(&region) < SLACK);
    pool.map(0..20_000, |number| number).for_each(flat);
    pool.map(0..20_000, |number| number).unordered().for_each(flat);
    pool.scope(|scope| scope.map(0..20_000, |number| number).for_each(flat)).unwrap();
}

watched! {
    fn footprint() {
        small_closures_are_stored_inline_and_the_memory_comes_back();
        endless_submitting_and_cancelling_stays_flat();
        endless_maps_and_scopes_stay_flat();
    }
}
