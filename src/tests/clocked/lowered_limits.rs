//! G29, G32: a limit that falls reaches work that is in progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

/// Work that makes calls of a second each, for longer than any of these tests looks.
#[derive(Clone, Copy)]
enum Work {
    Pipeline,
    Backlog,
}

/// Gives `work` four threads, calls `lower`, and returns how many calls are in progress in each of
/// five seconds, from when each thread has ended the call that it was in and one more.
fn calls_after<T>(
    work: Work,
    settings: impl FnOnce(LaneBuilder) -> LaneBuilder,
    lower: impl FnOnce(&PoolHandle, &KeyedLane<u32>) -> T,
) -> [usize; 5] {
    let (pool, clock) = on_manual_clock(bounded(4, 1_000));
    let lane = settings(pool.lane("lane")).build_keyed().unwrap();
    let (callers, calls) = (callers(&clock), Arc::new(AtomicUsize::new(0)));
    let (own, count) = (lane.clone(), calls.clone());
    let call = move || {
        count.fetch_add(1, SeqCst);
        spend(SECOND);
        count.fetch_sub(1, SeqCst);
    };
    let caller = callers.submit(move || match work {
        Work::Pipeline => {
            let stages = own.key(1).pipeline(0..100).window(100);
            stages.parallel(|_| (call(), Ok::<_, TaskError>(())).1).run().unwrap();
        }
        Work::Backlog => (0..100).for_each(|_| own.key(1).execute(call.clone()).unwrap()),
    });
    clock.advance(2 * SECOND + 500 * MS);
    assert_eq!(calls.load(SeqCst), 4);
    let _kept = lower(&pool, &lane);
    clock.advance(SECOND);
    let seen = [(); 5].map(|()| (clock.advance(SECOND), calls.load(SeqCst)).1);
    clock.advance(HOUR);
    caller.unwrap().join().unwrap();
    seen
}

fn limit_lane(_: &PoolHandle, lane: &KeyedLane<u32>) {
    lane.reconfigure(|config| config.max_active = Some(1)).unwrap();
}

fn limit_keys(_: &PoolHandle, lane: &KeyedLane<u32>) {
    lane.reconfigure(|config| config.max_active_per_key = Some(1)).unwrap();
}

watched!(
    fn a_running_pipeline_keeps_to_a_lowered_limit() {
        assert_eq!(calls_after(Work::Pipeline, |lane| lane.max_active(4), limit_lane), [1; 5]);
    }

    fn a_running_pipeline_keeps_to_its_lanes_first_limit() {
        assert_eq!(calls_after(Work::Pipeline, |lane| lane, limit_lane), [1; 5]);
    }

    fn a_running_pipeline_keeps_to_a_lowered_limit_for_each_key() {
        let calls = calls_after(Work::Pipeline, |lane| lane.max_active_per_key(4), limit_keys);
        assert_eq!(calls, [1; 5]);
    }

    fn a_running_pipeline_gives_up_the_threads_of_a_new_reserve() {
        let reserve =
            |pool: &PoolHandle, _: &_| pool.lane("flush").reserved_threads(3).build().unwrap();
        assert_eq!(calls_after(Work::Pipeline, |lane| lane, reserve), [1; 5]);
    }

    fn a_backlog_keeps_to_a_lowered_limit() {
        let calls = [limit_lane, limit_keys].map(|it| calls_after(Work::Backlog, |lane| lane, it));
        assert_eq!(calls, [[1; 5]; 2]);
    }
);
