//! G19: wherever the pool runs a user's code, that has the stack which a worker would give.

use std::hint::black_box;
use std::sync::mpsc;

use shiftwork::*;

use crate::support::*;
use crate::watched;

/// Calls `code` beneath some `kilobytes` of stack.
fn beneath<R>(kilobytes: usize, code: impl FnOnce() -> R) -> R {
    let buffer = black_box([0u8; 16 << 10]);
    let top = std::ptr::from_ref(&buffer).addr();
    fn descend<R>(floor: usize, code: impl FnOnce() -> R) -> R {
        let buffer = black_box([0u8; 16 << 10]);
        let is_deep = std::ptr::from_ref(&buffer).addr() < floor;
        let result = if is_deep { code() } else { descend(floor, code) };
        black_box(&buffer);
        result
    }
    descend(top - (kilobytes << 10), code)
}

/// The pool is not told the size.
fn with_stacks_of(size: usize) -> Builder {
    bounded(1, 1).spawner(move |thread, work| thread.stack_size(size).spawn(work))
}

watched!(
    fn a_joined_task_has_the_stack_that_a_spawner_chose() {
        let pool = with_stacks_of(32 << 20).build().unwrap();
        for depth in [300, 8_000] {
            let own = pool.handle();
            let inner = move || own.submit(|| beneath(16_000, || 7)).unwrap().join().unwrap();
            assert_eq!(pool.submit(move || beneath(depth, inner)).unwrap().join().unwrap(), 7);
        }
    }

    fn joins_nest_deeply_on_a_small_stack_that_a_spawner_chose() {
        fn nest(pool: PoolHandle, left: u32) -> u32 {
            let own = pool.clone();
            if left == 0 {
                0
            } else {
                pool.submit(move || nest(own, left - 1)).unwrap().join().unwrap() + 1
            }
        }
        let pool = with_stacks_of(256 << 10).build().unwrap();
        assert_eq!(nest(pool.handle(), depth()), depth());
    }

    fn a_caller_a_jobs_holder_and_a_helper_have_it_too() {
        let (pool, _gate) = blocked(with_stacks_of(32 << 20).overflow(Overflow::CallerRuns));
        let (dropped, drops) = mpsc::channel();
        let capture = on_drop(move || beneath(16_000, || dropped.send(()).unwrap()));
        pool.task().start_within(MS).execute(holding(capture)).unwrap();
        drops.recv().unwrap();

        let handles = [(); 2].map(|()| pool.submit(|| beneath(16_000, || 7)).unwrap());
        assert_eq!(pool.stats().caller_runs, 1);
        pool.shutdown_now().into_iter().for_each(Job::run);
        assert_eq!(handles.map(|handle| handle.join().unwrap()), [7, 7]);
    }
);
