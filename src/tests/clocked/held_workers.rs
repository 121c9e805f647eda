//! G1, G32: a worker that is held in a destructor or a hook is not free.

use std::sync::{Arc, OnceLock};

use super::*;

/// Has a worker fail a dependant, whose capture waits at the gate as it is dropped.
fn hold_in_a_failed_dependant<'a>(task: impl Fn() -> TaskBuilder<'a>, gate: &Gate) {
    let (start, capture) = (Gate::new(), on_drop(gate.task()));
    let wait = start.task();
    let input = task().submit(move || (wait(), boom()).1).unwrap();
    task().after(input).submit(|()| drop(capture));
    start.open();
}

/// Checks that a reserved task starts on two threads, when `hold` has one and other tasks want both.
#[track_caller]
fn assert_reserve_is_kept(builder: Builder, hold: impl FnOnce(&PoolHandle, &Gate)) {
    let (pool, clock) = on_manual_clock(builder.max_threads(2).queue_capacity(9));
    let (held, other) = (Gate::new(), Gate::new());
    let flush = pool.lane("flush").reserved_threads(1).build().unwrap();
    hold(&pool, &held);
    held.await_arrivals(1);
    (0..2).for_each(|_| pool.execute(other.task()).unwrap());
    clock.settle();
    let flushed = flush.submit(|| ()).unwrap();
    clock.settle();
    assert!(flushed.is_finished(), "the reserved task has not started");
    assert!(other.arrived() < 2, "another task took the reserved thread");
}

watched!(
    fn a_reserve_is_kept_while_a_failed_dependants_capture_blocks_a_worker() {
        assert_reserve_is_kept(ThreadPool::builder().core_threads(2), |pool, gate| {
            hold_in_a_failed_dependant(|| pool.task(), gate);
        });
    }

    fn a_reserve_is_kept_in_every_growth_mode_while_a_lanes_failed_dependant_blocks_a_worker() {
        for growth in [Growth::ThreadsFirst, Growth::QueueFirst, Growth::Adaptive] {
            let builder = ThreadPool::builder().core_threads(1).growth(growth);
            assert_reserve_is_kept(builder, |pool, gate| {
                let lane = pool.lane("sequence").max_active(1).build().unwrap();
                hold_in_a_failed_dependant(|| lane.task(), gate);
            });
        }
    }

    fn a_reserve_is_kept_while_an_unwanted_result_blocks_a_worker() {
        assert_reserve_is_kept(ThreadPool::builder().core_threads(2), |pool, gate| {
            let (start, result) = (Gate::new(), on_drop(gate.task()));
            let wait = start.task();
            drop(pool.submit(move || (wait(), result).1).unwrap());
            start.open();
        });
    }

    fn a_reserve_is_kept_while_the_panic_hook_blocks_a_worker() {
        let hook = Arc::new(OnceLock::<Box<dyn Fn() + Send + Sync>>::new());
        let armed = hook.clone();
        let builder =
            ThreadPool::builder().core_threads(2).on_panic(move |_| armed.get().unwrap()());
        assert_reserve_is_kept(builder, |pool, gate| {
            hook.get_or_init(|| Box::new(gate.task()));
            pool.execute(boom).unwrap();
        });
    }

    fn a_task_starts_a_thread_while_a_failed_dependants_capture_blocks_the_only_worker() {
        let builder = ThreadPool::builder().core_threads(1).max_threads(2).queue_capacity(9);
        let ((pool, clock), gate) =
            (on_manual_clock(builder.growth(Growth::ThreadsFirst)), Gate::new());
        hold_in_a_failed_dependant(|| pool.task(), &gate);
        gate.await_arrivals(1);
        let task = pool.submit(|| ()).unwrap();
        clock.settle();
        assert!(task.is_finished(), "it waits for the blocked worker");
    }
);
