//! G40: what an item may wait for, and how many are in flight.

use std::cell::Cell;
use std::rc::Rc;

use super::*;

/// Holds the last stage until `expected` items have been read, and checks that no more ever are ahead.
fn check_read_ahead(pool: &PoolHandle, window: Option<usize>, expected: usize) {
    let (read, left) = (Counter::default(), Counter::default());
    let input = (0..expected + 3).inspect(|_| assert!(read.add() <= left.get() + expected));
    let pipeline = pool.pipeline(input);
    let pipeline = if let Some(items) = window { pipeline.window(items) } else { pipeline };
    let stages = pipeline.parallel(ok).in_order(|number| {
        read.await_count(expected + number.min(3));
        // The default window depends on the time that an item takes.
        if window.is_none() {
            interrupt::sleep(2 * MS).unwrap();
        }
        left.add();
        Ok(())
    });
    stages.run().unwrap();
    assert_eq!(left.get(), expected + 3);
}

watched!(
    fn items_come_out_in_order() {
        for threads in [1, 2, 5] {
            let pool = ThreadPool::fixed(threads);
            for count in [0, 1, 2, 20_000] {
                pass_through(pool.task(), count).unwrap();
            }
            pool.wait_idle();
            assert_balanced(pool.stats());
        }
    }

    fn the_input_stays_on_the_caller_and_stages_on_workers() {
        let (pool, caller) = (ThreadPool::fixed(2), thread::current().id());
        let calls = Rc::new(Cell::new(0));
        // It is neither `Send` nor fused.
        let input = std::iter::from_fn(|| {
            assert_eq!(thread::current().id(), caller);
            Some(calls.replace(calls.get() + 1)).filter(|&call| call != 100)
        });
        let (sized, seen) = (Rc::new(Cell::new(0)), Counter::default());
        let on_a_worker = |number| {
            assert!(thread::current().id() != caller && PoolHandle::current().is_some());
            seen.add();
            ok(number)
        };
        let pipeline = pool.pipeline(input).budget(50, |_| sized.replace(sized.get() + 1));
        let stages = pipeline.in_order(on_a_worker).parallel(on_a_worker);
        stages.parallel(|_| Ok(())).run().unwrap();
        assert_eq!((calls.get(), sized.get(), seen.get()), (101, 100, 200));
    }

    fn items_and_stages_may_borrow() {
        let (pool, mut numbers, factor) = (ThreadPool::fixed(2), [1, 2, 3, 4, 5], 10);
        // `Cell` is not `Sync`, which an `in_order` stage need not be.
        let sum = Cell::new(0);
        let stages = pool.pipeline(&mut numbers).parallel(|number| ok((*number * factor, number)));
        let accumulate = move |(scaled, place): (i32, &mut i32)| {
            sum.set(sum.get() + scaled);
            *place = sum.get();
            Ok(())
        };
        stages.in_order(accumulate).run().unwrap();
        assert_eq!(numbers, [10, 30, 60, 100, 150]);
    }

    fn an_item_never_waits_for_later_input() {
        for threads in [1, 3] {
            let (pool, left) = (ThreadPool::fixed(threads), Counter::default());
            // Bursts widen the window and the batches, and each ends in a wait for its last item.
            let input = (0..3_000).inspect(|&number| {
                if number % 500 < 20 {
                    left.await_count(number);
                }
            });
            let stages = pool.pipeline(input).parallel(ok).in_order(ok).parallel(ok);
            stages.in_order(|_| ok(_ = left.add())).run().unwrap();
            assert_eq!(left.get(), 3_000);
        }
    }

    fn a_call_that_blocks_holds_up_no_other_item_of_its_batch() {
        let pool = ThreadPool::fixed(2);
        for stuck in [0, 1, 777, 2_000, 2_001] {
            let (passed, left) = (Counter::default(), Counter::default());
            let stages = pool.pipeline(0..3_000).window(3_000).parallel(|number| {
                if number == stuck {
                    passed.await_count(2_999);
                    left.await_count(stuck);
                }
                ok(_ = passed.add())
            });
            stages.in_order(|()| ok(_ = left.add())).run().unwrap();
        }
    }

    fn an_in_order_stage_that_blocks_has_passed_on_what_came_before() {
        let (pool, left) = (ThreadPool::fixed(2), Counter::default());
        let stages = pool.pipeline(0..3_000).in_order(|number| {
            if number % 701 == 0 {
                left.await_count(number);
            }
            ok(())
        });
        stages.in_order(|()| ok(_ = left.add())).run().unwrap();
    }

    fn a_last_stage_that_blocks_has_freed_the_room_of_what_came_before() {
        let (pool, read) = (ThreadPool::fixed(2), Counter::default());
        let input = (0..3_000).inspect(|_| _ = read.add());
        let stages = pool.pipeline(input).window(100).in_order(|number| {
            if number % 333 == 0 {
                read.await_count((number + 100).min(3_000));
            }
            ok(())
        });
        stages.run().unwrap();
    }

    fn a_parallel_stage_gets_every_thread_that_could_start() {
        let growing = ThreadPool::builder().core_threads(0).max_threads(4);
        for pool in [ThreadPool::fixed(4), growing.growth(Growth::ThreadsFirst).build().unwrap()] {
            let arrived = Counter::default();
            let meet = |_| {
                arrived.add();
                arrived.await_count(4);
                ok(())
            };
            pool.pipeline(0..4).parallel(meet).run().unwrap();
        }
    }

    fn an_in_order_stage_takes_one_item_at_a_time() {
        let (pool, crowd, mut next) = (ThreadPool::fixed(4), Crowd::default(), 0..);
        let stages = pool.pipeline(0..2_000).parallel(ok).in_order(|number| {
            let _inside = crowd.enter(1);
            thread::yield_now();
            assert_eq!(Some(number), next.next());
            Ok(())
        });
        stages.run().unwrap();
        assert_eq!(next.next(), Some(2_000));
    }

    fn the_window_is_filled_and_never_passed() {
        let pool = ThreadPool::fixed(2);
        [1, 2, 7, 5_000].into_iter().for_each(|items| check_read_ahead(&pool, Some(items), items));
    }

    fn slow_items_get_a_maps_window() {
        check_read_ahead(&ThreadPool::fixed(3), None, 6);
        check_read_ahead(&ThreadPool::fixed(200), None, 256);
    }

    fn the_default_window_never_passes_4096() {
        let (pool, left) = (ThreadPool::fixed(2), Counter::default());
        let input = (0..100_000).inspect(|number| assert!(number - left.get() < 4_096));
        pool.pipeline(input).parallel(ok).in_order(|_| ok(_ = left.add())).run().unwrap();
    }

    #[should_panic(expected = "at least 1 item")]
    fn an_empty_window_is_refused() {
        drop(ThreadPool::single().pipeline(0..1).window(0));
    }

    fn an_item_that_does_not_fit_waits_until_it_does_or_is_alone() {
        let (pool, read, left) = (ThreadPool::fixed(4), Counter::default(), Counter::default());
        let sizes = [4, 6, 3, usize::MAX, 0, 10, 0];
        // How many must have left before each may start, and so before the next is read.
        let ahead = [0, 0, 1, 3, 4, 4, 4];
        let input = (0..sizes.len()).inspect(|&index| {
            assert!(left.get() >= ahead[index.saturating_sub(1)]);
            read.add();
        });
        let started = Counter::default();
        let stages = pool.pipeline(input).budget(10, |&index| sizes[index]).parallel(|index| {
            assert!(left.get() >= ahead[index]);
            started.add();
            ok(index)
        });
        let last = stages.in_order(|index| {
            // All that fit beside it start, and one more is read.
            let fitting = ahead.iter().filter(|&&ahead| ahead <= index).count();
            started.await_count(fitting);
            read.await_count((fitting + 1).min(sizes.len()));
            ok(_ = left.add())
        });
        last.run().unwrap();
    }

    fn hooks_and_counters_see_named_tasks_that_end_when_idle() {
        let (names, left) = (Log::new(), Counter::default());
        let log = names.clone();
        let hook = move |task: &TaskInfo| log.push(task.name().map(str::to_owned));
        let pool = ThreadPool::builder().threads(1).before_task(hook).build().unwrap();
        let input = (0..3).inspect(|&number| {
            left.await_count(number);
            pool.wait_idle();
        });
        let stages = pool.task().name("line").pipeline(input).parallel(ok).parallel(ok);
        stages.in_order(|_| ok(_ = left.add())).run().unwrap();
        pool.wait_idle();
        assert_eq!(names.events(), vec![Some("line".to_owned()); 3]);
        assert_eq!(pool.stats().completed, 3);
    }
);
