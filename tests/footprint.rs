//! Allocations, memory and wake-ups. These are counted for the whole process, so one test runs them in turn.

mod support;

use std::alloc::System;
use std::time::Duration;

use shiftwork::*;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use support::*;

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// What a pool may keep for reuse, whatever it has been through.
const SLACK: isize = 128 << 10;

/// So many that a few words kept for each would pass the slack.
fn many() -> usize {
    sized(4_000, 20_000)
}

fn bytes_held(region: &Region<System>) -> isize {
    let change = region.change();
    change.bytes_allocated as isize - change.bytes_deallocated as isize
}

fn small_closures_are_stored_inline_and_the_memory_comes_back() {
    let (pool, gate) = blocked(ThreadPool::builder().threads(1));
    let region = Region::new(HEAP);
    (0..5 * many() as u64).for_each(|number| pool.execute(holding([number; 3])).unwrap());
    assert!(region.change().allocations < many() / 20, "{:?}", region.change());
    assert!(bytes_held(&region) <= 48 * 5 * many() as isize);
    gate.open();
    pool.wait_idle();
    assert!(bytes_held(&region) < SLACK);
}

fn endless_submitting_and_cancelling_stays_flat() {
    let (pool, _gate) = blocked(ThreadPool::builder().threads(1));
    pool.execute(|| ()).unwrap();
    let region = Region::new(HEAP);
    let mut previous = pool.submit(holding([0u8; 512])).unwrap().canceller();
    for _ in 0..sized(5_000, 100_000) {
        let next = pool.submit(holding([0u8; 512])).unwrap().canceller();
        assert!(std::mem::replace(&mut previous, next).cancel_if_queued());
    }
    assert!(bytes_held(&region) < SLACK);
    let held = pool.scope(|scope| {
        assert!((0..many()).all(|_| scope.submit(|| ()).cancel_if_queued()));
        bytes_held(&region)
    });
    assert!(held.unwrap() < SLACK);
}

fn endless_maps_and_scopes_stay_flat() {
    let pool = ThreadPool::fixed(2);
    let region = Region::new(HEAP);
    let flat = |_| assert!(bytes_held(&region) < SLACK);
    pool.map(0..many(), |number| number).for_each(flat);
    pool.map(0..many(), |number| number).unordered().for_each(flat);
    pool.scope(|scope| scope.map(0..many(), |number| number).for_each(flat)).unwrap();
}

/// The most bytes that were held as an item left a pipeline of `items` blocks.
fn peak_of_pipeline(pool: &PoolHandle, items: usize, block: usize, budget: usize) -> isize {
    let (region, mut peak) = (Region::new(HEAP), 0);
    let stages = pool
        .pipeline((0..items).map(|_| vec![0u8; block]))
        .budget(budget, Vec::len)
        .parallel(Ok::<_, TaskError>)
        .in_order(|_block| {
            peak = peak.max(bytes_held(&region));
            Ok(())
        });
    stages.run().unwrap();
    assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
    peak
}

fn a_pipelines_peak_does_not_grow_with_its_input() {
    let pool = ThreadPool::fixed(2);
    // The widest window's items, with their places in queues that have grown by doubling.
    let widest = 4_096 * 256;
    for items in [1_000, 15 * many()] {
        let peak = peak_of_pipeline(&pool, items, 16, usize::MAX);
        assert!(peak < widest, "{peak} bytes for {items} items");
    }
    // One item at a time makes for the most tasks.
    let peak = peak_of_pipeline(&pool, many(), 16, 16);
    assert!(peak < SLACK, "{peak}");
    // One more has been read, and waits to fit.
    let peak = peak_of_pipeline(&pool, sized(50, 500), 1 << 20, 3 << 20);
    assert!(peak < (4 << 20) + SLACK, "{peak}");
}

fn cancelled_timers_and_met_deadlines_give_their_memory_back() {
    let pool = ThreadPool::single();
    let region = Region::new(HEAP);
    let timers: Vec<_> = (0..sized(5_000, 100_000))
        .map(|_| pool.schedule(HOUR, holding([0u8; 64])).unwrap())
        .collect();
    assert!(timers.into_iter().all(|timer| timer.cancel_if_queued()));
    (0..many() / 2).for_each(|_| pool.task().start_within(HOUR).execute(|| ()).unwrap());
    pool.wait_idle();
    assert!(bytes_held(&region) < SLACK);
}

fn keys_and_lanes_that_have_gone_leave_nothing() {
    let pool = ThreadPool::fixed(2);
    let lane = pool.lane("accounts").max_active_per_key(1).build_keyed().unwrap();
    let region = Region::new(HEAP);
    lane.pause();
    (0..many()).for_each(|key| lane.key(key).execute(|| ()).unwrap());
    lane.resume();
    let lanes = Vec::from_iter((0..many() / 4).map(|_| pool.lane("brief").build().unwrap()));
    lanes.into_iter().for_each(|lane| lane.execute(|| ()).unwrap());
    pool.wait_idle();
    assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
}

#[cfg(feature = "test-util")]
fn keys_that_leave_with_debts_take_bounded_memory() {
    let clock = testing::ManualClock::new();
    let pool = ThreadPool::builder().threads(1).clock(&clock).build().unwrap();
    let lane = pool.lane("tenants").build_keyed().unwrap();
    let task = |time| move || _ = interrupt::sleep(time);
    // Beside a backlog of this weight, no other key's debt is ever paid off.
    lane.configure_key(0, |key| key.weight = u32::MAX).unwrap();
    (0..sized(300, 40_000)).for_each(|_| lane.key(0).execute(task(HOUR)).unwrap());
    let come_and_go = |crowd: u32| {
        (0..100).for_each(|key| lane.key(100 * crowd + key).execute(task(MS)).unwrap());
        clock.advance(3 * HOUR);
        assert_eq!(lane.stats().keys, 1);
    };
    come_and_go(1);
    let region = Region::new(HEAP);
    (2..sized(60, 10_000)).for_each(come_and_go);
    let held = bytes_held(&region);
    pool.shutdown_now();
    assert!(held < SLACK, "{held}");
}

fn keys_whose_settings_are_the_default_again_leave_nothing() {
    let pool = ThreadPool::single();
    let lane = pool.lane("tenants").build_keyed().unwrap();
    let region = Region::new(HEAP);
    for weight in [2, 1] {
        (0..many()).for_each(|key| lane.configure_key(key, |key| key.weight = weight).unwrap());
    }
    assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
}

fn lanes_that_were_all_busy_at_once_leave_nothing() {
    // The smaller crowd leaves as many spare chunks as a pool at rest may keep.
    for lanes in [250, many() / 4] {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let region = Region::new(HEAP);
        (0..lanes).for_each(|_| pool.lane("brief").build().unwrap().execute(|| ()).unwrap());
        gate.open();
        pool.wait_idle();
        assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
    }
}

fn a_token_keeps_nothing_of_tasks_and_children_that_have_gone() {
    let (pool, token) = (ThreadPool::single(), CancelToken::new());
    let region = Region::new(HEAP);
    let children = Vec::from_iter((0..many()).map(|_| token.child().child()));
    let gate = Gate::new();
    gate.hold(&pool);
    children.iter().for_each(|child| pool.task().cancel_with(child).execute(|| ()).unwrap());
    (0..many()).for_each(|_| pool.task().cancel_with(&token).execute(|| ()).unwrap());
    children.into_iter().step_by(2).for_each(|child| child.cancel());
    gate.open();
    let mut runs = 0..many();
    let series =
        pool.task().cancel_with(&token).repeat(move || runs.next().map(|_| Duration::ZERO));
    assert_eq!(series.unwrap().join(), SeriesEnd::Finished);
    pool.wait_idle();
    let asker = pool.submit(move || {
        (0..many()).for_each(|_| drop(CancelToken::current()));
        bytes_held(&region)
    });
    let held = asker.unwrap().join().unwrap();
    assert!(held < SLACK, "{held}");
}

fn dependants_that_have_gone_leave_nothing_on_their_input() {
    let (pool, other) = (ThreadPool::single(), ThreadPool::single());
    let inputs = [&pool, &other].map(|home| home.schedule(HOUR, || ()).unwrap().shared());
    let region = Region::new(HEAP);
    let dependants = Vec::from_iter((0..many()).map(|_| pool.after(inputs.to_vec()).submit(drop)));
    assert!(dependants.into_iter().all(|dependant| dependant.cancel_if_queued()));
    assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
}

fn tasks_that_nested_deeply_leave_nothing_on_their_worker() {
    fn nest(pool: PoolHandle, left: u32) {
        if left > 0 {
            let own = pool.clone();
            pool.task().name("listed").submit(move || nest(own, left - 1)).unwrap().join().unwrap();
        }
    }
    let pool = ThreadPool::single();
    let region = Region::new(HEAP);
    nest(pool.handle(), depth());
    assert!(bytes_held(&region) < SLACK, "{}", bytes_held(&region));
}

/// How often the threads whose names start with `prefix` have gone to sleep, and how many there are.
#[cfg(target_os = "linux")]
fn sleeps(prefix: &str) -> (u64, usize) {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let statuses =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
    let ours: Vec<_> =
        statuses.filter(|status| status.starts_with(&format!("Name:\t{prefix}"))).collect();
    let count =
        |line: &str| line.strip_prefix("voluntary_ctxt_switches:")?.trim().parse::<u64>().ok();
    (ours.iter().flat_map(|status| status.lines()).filter_map(count).sum(), ours.len())
}

#[cfg(target_os = "linux")]
fn an_idle_pool_never_wakes_and_has_a_timer_thread_only_on_need() {
    let pool = ThreadPool::builder().name("quiet").threads(2).build().unwrap();
    (0..2).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
    assert_eq!(sleeps("quiet").1, 2);
    let timer = pool.schedule(HOUR, || ()).unwrap();
    // The threads may still be on their way to sleep, so look until they have been still for a while.
    eventually(|| {
        let before = sleeps("quiet");
        !timer.wait_timeout(300 * MS) && sleeps("quiet") == before && before.1 == 3
    });
    pool.close();
    eventually(|| sleeps("quiet").1 == 0);
}

#[test]
fn footprint() {
    watchdog(small_closures_are_stored_inline_and_the_memory_comes_back);
    watchdog(endless_submitting_and_cancelling_stays_flat);
    watchdog(endless_maps_and_scopes_stay_flat);
    watchdog(a_pipelines_peak_does_not_grow_with_its_input);
    watchdog(cancelled_timers_and_met_deadlines_give_their_memory_back);
    watchdog(keys_and_lanes_that_have_gone_leave_nothing);
    #[cfg(feature = "test-util")]
    watchdog(keys_that_leave_with_debts_take_bounded_memory);
    watchdog(keys_whose_settings_are_the_default_again_leave_nothing);
    watchdog(lanes_that_were_all_busy_at_once_leave_nothing);
    watchdog(a_token_keeps_nothing_of_tasks_and_children_that_have_gone);
    watchdog(dependants_that_have_gone_leave_nothing_on_their_input);
    watchdog(tasks_that_nested_deeply_leave_nothing_on_their_worker);
    #[cfg(target_os = "linux")]
    watchdog(an_idle_pool_never_wakes_and_has_a_timer_thread_only_on_need);
}
