//! Loom models of the shipped code: every interleaving up to a few preemptions, with weak memory.
//! A lost wake-up shows as a deadlock. `checks/planted-faults` shows what each model catches.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use loom::cell::UnsafeCell;

use super::on_manual_clock;
use crate::event::Event;
use crate::sync::{AtomicUsize, Ordering::Relaxed, thread};
use crate::task::cell::{AnyCell, Interest, Promise, Yields};
use crate::time::clock::Time;
use crate::*;

/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 20_000;
    model.check(body);
}

fn threads(count: usize) -> Builder {
    ThreadPool::builder().threads(count)
}

/// A pool whose workers have yet to take their first step. The search begins here.
fn prestarted(builder: Builder) -> ThreadPool {
    loom::stop_exploring();
    let (pool, _) = on_manual_clock(builder);
    pool.prestart_core_threads().unwrap();
    loom::explore();
    pool
}

/// Closes a pool in one way only, for a model that is not about closing.
fn finish(pool: ThreadPool) {
    loom::skip_branch();
    pool.close();
}

/// A task that blocks, and the task that frees it.
fn dependent_pair() -> (impl FnOnce() + Send, impl FnOnce() + Send) {
    let event = Arc::new(Event::default());
    let setter = event.clone();
    (move || event.wait(), move || setter.set())
}

fn block_on<F: Future + Unpin>(mut future: F) -> F::Output {
    let poll =
        |waker: &Waker| std::pin::Pin::new(&mut future).poll(&mut Context::from_waker(waker));
    crate::event::block_on(&Default::default(), Time::NEVER, poll).unwrap()
}

/// Counts its drops.
struct Token(Arc<AtomicUsize>);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn wake_up_reaches_a_worker_on_its_way_to_sleep() {
    model(3, || {
        let pool = prestarted(threads(1));
        for number in 0..2 {
            assert_eq!(pool.submit(move || number).unwrap().join().unwrap(), number);
        }
        finish(pool);
    });
}

#[test]
fn wake_up_passes_to_a_successor_before_the_searcher_blocks() {
    model(2, || {
        let pool = prestarted(threads(2));
        thread::yield_now();
        let (blocks, frees) = dependent_pair();
        let blocked = pool.submit(blocks).unwrap();
        pool.execute(frees).unwrap();
        blocked.join().unwrap();
        finish(pool);
    });
}

#[test]
fn wake_up_reaches_a_sleeper_while_the_other_worker_is_in_a_waker() {
    struct Blocks(Arc<Event>);
    impl std::task::Wake for Blocks {
        fn wake(self: Arc<Self>) {
            self.0.wait();
        }
    }
    model(2, || {
        let (pool, released) = (prestarted(threads(2)), Arc::new(Event::default()));
        let (mut awaited, waker) =
            (pool.run(|| ()), Waker::from(Arc::new(Blocks(released.clone()))));
        _ = std::pin::Pin::new(&mut awaited).poll(&mut Context::from_waker(&waker));
        pool.submit(move || released.set()).unwrap().join().unwrap();
        finish(pool);
    });
}

#[test]
fn two_callers_and_two_workers_contending_for_the_lock_lose_nothing() {
    model(1, || {
        let pool = prestarted(threads(2).queue_capacity(0));
        let handle = pool.handle();
        let other = thread::spawn(move || block_on(handle.try_run(|| 1)).unwrap());
        assert_eq!((block_on(pool.try_run(|| 2)).unwrap(), other.join().unwrap()), (2, 1));
        assert_eq!((pool.stats().completed, pool.stats().active), (2, 0));
        finish(pool);
    });
}

#[test]
fn cell_wakes_the_latest_waker_however_it_races_with_the_end() {
    model(4, || {
        let promise = Promise::new(0, Interest::Wanted, Some(Waker::noop().clone()));
        let cell = promise.cell().clone();
        let runner = thread::spawn(move || end(promise, 7));
        let poll = |waker: &Waker| cell.header().poll(waker);
        crate::event::block_on(&Default::default(), Time::NEVER, poll).unwrap();
        assert_eq!(cell.take().unwrap().unwrap(), 7);
        runner.join().unwrap();
    });
}

#[test]
fn cell_gives_its_value_to_one_taker_and_its_end_to_every_watcher() {
    model(3, || {
        let promise = Promise::new(0, Interest::Wanted, None);
        let watchers = [(); 2].map(|()| {
            let cell = promise.cell().clone();
            thread::spawn(move || (cell.header().wait(), cell.take().is_some()).1)
        });
        end(promise, 7);
        assert_eq!(watchers.map(|it| it.join().unwrap()).iter().filter(|took| **took).count(), 1);
    });
}

fn end(promise: Promise<u8>, value: u8) {
    let (cell, _) = promise.store(Ok(value));
    cell.header().mark_done().tell(cell.clone());
}

#[test]
fn offer_lapsing_against_its_collection_gives_the_room_to_one() {
    model(1, || {
        let (pool, clock) = on_manual_clock(threads(1).queue_capacity(0));
        let (first, mut reserve) = (pool.try_reserve().unwrap(), pool.reserve());
        let mut poll =
            || std::pin::Pin::new(&mut reserve).poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll().is_pending());
        drop(first);
        clock.jump(Duration::from_secs(1));
        let (other, collected) = (pool.try_reserve(), poll());
        assert_ne!(other.is_ok(), collected.is_ready());
        assert_eq!(pool.dump().permits, 1);
        drop((other, collected, reserve));
        finish(pool);
    });
}

#[test]
fn idle_worker_is_claimed_only_once() {
    model(2, || {
        let pool = prestarted(threads(2).core_threads(1).growth(Growth::ThreadsFirst));
        let (blocks, frees) = dependent_pair();
        let blocked = pool.submit(blocks).unwrap();
        pool.execute(frees).unwrap();
        blocked.join().unwrap();
        finish(pool);
    });
}

#[test]
fn backlog_keeps_order_counts_and_capacity_exact() {
    model(2, || {
        let pool = prestarted(threads(1).queue_capacity(2));
        let turn = Arc::new(AtomicUsize::new(0));
        let submit = || {
            pool.submit({
                let turn = turn.clone();
                move || turn.fetch_add(1, Relaxed)
            })
            .unwrap()
        };
        let [first, second, third] = [(); 3].map(|()| submit());
        assert_eq!((second.join().unwrap(), first.join().unwrap()), (1, 0));
        assert!(pool.stats().completed >= 2);
        let [_, last] = [(); 2].map(|()| submit());
        assert_eq!(
            (last.join().unwrap(), third.join().unwrap(), pool.stats().completed),
            (4, 2, 5)
        );
        finish(pool);
    });
}

#[test]
fn backlog_is_overtaken_by_a_higher_priority() {
    model(2, || {
        let (pool, turn) = (prestarted(threads(1)), Arc::new(AtomicUsize::new(0)));
        let take_turn = || {
            let turn = turn.clone();
            move || turn.fetch_add(1, Relaxed)
        };
        let (blocks, frees) = dependent_pair();
        pool.execute(blocks).unwrap();
        let [_, last] = [(); 2].map(|()| pool.submit(take_turn()).unwrap());
        let urgent = pool.task().priority(1).submit(take_turn()).unwrap();
        frees();
        assert_eq!((urgent.join().unwrap(), last.join().unwrap()), (0, 2));
        finish(pool);
    });
}

#[test]
fn hand_off_finds_the_worker_free_once_its_handle_resolves() {
    model(3, || {
        let (pool, _) = on_manual_clock(threads(1).queue_capacity(0));
        for done in 1..=2 {
            pool.submit(|| ()).unwrap().join().unwrap();
            assert_eq!(pool.stats().completed, done);
        }
        finish(pool);
    });
}

#[test]
fn last_worker_retiring_strands_no_task() {
    model(2, || {
        let (pool, clock) = on_manual_clock(threads(1).core_threads(0));
        pool.submit(|| ()).unwrap().join().unwrap();
        clock.jump(Duration::from_secs(60));
        pool.submit(|| ()).unwrap().join().unwrap();
        finish(pool);
    });
}

#[test]
fn result_cell_publishes_the_tasks_writes() {
    model(3, || {
        let pool = prestarted(threads(1));
        let written = Arc::new(AtomicUsize::new(0));
        let writer = written.clone();
        let task = pool.submit(move || writer.store(1, Relaxed)).unwrap();
        // After a yield, loom shows a thread no value that it has seen before. So a new thread looks.
        let reader = thread::spawn(move || {
            while !task.is_finished() {
                thread::yield_now();
            }
            assert_eq!(written.load(Relaxed), 1);
        });
        reader.join().unwrap();
        finish(pool);
    });
}

#[test]
fn result_cell_drops_an_unwanted_result_once_and_in_time() {
    model(3, || {
        let (pool, drops) = (prestarted(threads(1)), Arc::new(AtomicUsize::new(0)));
        let token = Token(drops.clone());
        let task = pool.submit(|| token).unwrap();
        let _keeps_the_cell = task.canceller();
        drop(task);
        pool.wait_idle();
        assert_eq!(drops.load(Relaxed), 1);
        finish(pool);
    });
}

#[test]
fn waking_worker_counts_as_free_and_holds_no_task() {
    model(2, || {
        let pool = prestarted(threads(1).queue_capacity(2));
        let mut tasks = [(); 3].map(|()| pool.submit(|| ()).unwrap());
        block_on(&mut tasks[0]).unwrap();
        let last = pool.submit(|| ()).unwrap();
        block_on(last).unwrap();
        assert_eq!(pool.stats().active, 0);
        finish(pool);
    });
}

#[test]
fn cancel_against_start_and_finish_gives_one_fate() {
    model(3, || {
        let pool = prestarted(threads(1));
        pool.execute(|| ()).unwrap();
        let task = pool.submit(|| interrupt::sleep(Duration::MAX)).unwrap();
        let (quick, verdict) = (pool.submit(interrupt::requested).unwrap(), task.cancel());
        assert_eq!(task.join().is_err(), verdict == Cancel::Prevented);
        match (quick.cancel(), quick.join()) {
            (Cancel::Prevented, Err(_))
            | (Cancel::Requested, Ok(_))
            | (Cancel::TooLate, Ok(false)) => {}
            other => panic!("{other:?}"),
        }
        finish(pool);
    });
}

#[test]
fn cancel_against_a_job_gives_one_fate() {
    model(3, || {
        let (sender, jobs) = std::sync::mpsc::channel();
        let builder = threads(1).queue_capacity(0).overflow(Overflow::Discard);
        let (pool, _) = on_manual_clock(builder.on_discard(move |job| sender.send(job).unwrap()));
        let _fills_the_pool = pool.try_reserve().unwrap();
        let (task, job) = (pool.submit(|| ()).unwrap(), jobs.try_recv().unwrap());
        let runner = thread::spawn(|| job.run());
        assert_eq!(task.cancel_if_queued(), task.join().is_err());
        runner.join().unwrap();
    });
}

#[test]
fn waiter_hand_over_survives_a_dropped_waiter() {
    model(2, || {
        let pool = prestarted(threads(1).queue_capacity(0).overflow(Overflow::Block));
        pool.execute(|| ()).unwrap();
        let mut reserve = pool.reserve();
        let granted =
            std::pin::Pin::new(&mut reserve).poll(&mut Context::from_waker(Waker::noop()));
        let dropper = thread::spawn(|| drop((reserve, granted)));
        pool.submit(|| ()).unwrap().join().unwrap();
        dropper.join().unwrap();
        finish(pool);
    });
}

#[test]
fn shutdown_against_submit_gives_one_fate() {
    for stops_now in [false, true] {
        model(2, move || {
            let pool = prestarted(threads(1));
            let (handle, (blocks, frees)) = (pool.handle(), dependent_pair());
            pool.execute(blocks).unwrap();
            let submitter = thread::spawn(move || {
                let (was_open, submitted) =
                    (handle.state() == RunState::Running, handle.submit(|| ()));
                assert!(was_open || submitted.is_err());
                frees();
                submitted.map(TaskHandle::join).map_err(drop)
            });
            let returned =
                if stops_now { pool.shutdown_now().len() } else { (pool.shutdown(), 0).1 };
            let fate = submitter.join().unwrap();
            assert_eq!(matches!(fate, Ok(Err(_))), returned == 1);
            pool.close();
        });
    }
}

#[test]
fn timer_set_while_its_thread_goes_to_sleep_still_fires() {
    model(2, || {
        let (pool, clock) = on_manual_clock(threads(1));
        let [_, timer] =
            [9, 1].map(|seconds| pool.schedule(Duration::from_secs(seconds), || ()).unwrap());
        clock.jump(Duration::from_secs(1));
        timer.join().unwrap();
        finish(pool);
    });
}

#[test]
fn scope_latch_waits_for_a_task_that_a_task_submits() {
    /// Loom reports any access that is not ordered before the next.
    struct Borrowed(std::sync::Mutex<UnsafeCell<()>>, AtomicUsize);
    model(3, || {
        let pool = prestarted(threads(1));
        let borrowed = Borrowed(UnsafeCell::new(()).into(), AtomicUsize::new(0));
        let touch =
            || (borrowed.0.lock().unwrap().with_mut(drop), borrowed.1.fetch_add(1, Relaxed)).1;
        pool.scope(|scope| drop(scope.submit(|| drop(scope.submit(touch))))).unwrap();
        assert_eq!(touch(), 1);
        finish(pool);
    });
}

#[test]
fn freed_slot_reaches_a_joiner_when_its_worker_goes_elsewhere() {
    model(1, || {
        let (pool, turn) = (prestarted(threads(2)), Arc::new(AtomicUsize::new(0)));
        let sequence = pool.lane("sequence").max_active(1).build().unwrap();
        let elsewhere = pool.lane("elsewhere").build().unwrap();
        let [(holds, releases), (blocks, frees)] = [(); 2].map(|()| dependent_pair());
        let first_turn = turn.clone();
        sequence.execute(move || (holds(), first_turn.store(1, Relaxed)).1).unwrap();
        let second = sequence.submit(move || (frees(), turn.load(Relaxed)).1).unwrap();
        let joiner = pool.submit(|| second.join().unwrap()).unwrap();
        // A new lane goes first, so the worker that frees the slot takes this and not `second`.
        elsewhere.execute(blocks).unwrap();
        releases();
        assert_eq!(joiner.join().unwrap(), 1);
        finish(pool);
    });
}

#[test]
fn sequence_is_served_in_order_until_a_pause() {
    model(2, || {
        let (pool, turn) = (prestarted(threads(1)), Arc::new(AtomicUsize::new(0)));
        let lane = pool.lane("sequence").max_active(1).build().unwrap();
        let submit = || {
            let turn = turn.clone();
            lane.submit(move || turn.fetch_add(1, Relaxed)).unwrap()
        };
        let [first, _, _] = [(); 3].map(|()| submit());
        first.join().unwrap();
        let last = submit();
        lane.pause();
        let LaneStats { queued, .. } = lane.stats();
        lane.wait_idle();
        assert_eq!((lane.stats().completed as usize, turn.load(Relaxed)), (4 - queued, 4 - queued));
        lane.resume();
        assert_eq!(last.join().unwrap(), 3);
        drop(lane);
        finish(pool);
    });
}

#[test]
fn input_returning_against_attach_releases_its_dependant() {
    model(3, || {
        let pool = prestarted(threads(1));
        let input = pool.submit(|| 1).unwrap();

        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        let dependant = input.then_submit(|value| value + 1);
        pool.wait_idle();
        assert_eq!(dependant.try_join().unwrap().unwrap(), 2);
        finish(pool);
    });
    // With a second worker busy on the same queue.
    model(2, || {
        let pool = prestarted(threads(2));
        loom::stop_exploring();
        let ((held, release), (await_input, announce)) = (dependent_pair(), dependent_pair());
        pool.execute(held).unwrap();
        let input = pool.submit(|| {
            loom::explore();
            announce();
            1
        });
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        await_input();
        let dependant = input.unwrap().then_submit(|value| value + 1);
        release();
        pool.wait_idle();
        assert_eq!(dependant.try_join().unwrap().unwrap(), 2);
        finish(pool);
    });
}

#[test]
fn input_failing_against_attach_fails_its_dependant_before_rest() {
    model(3, || {
        let (pool, _) = on_manual_clock(threads(1).queue_capacity(0).overflow(Overflow::Block));
        // The input can only be cancelled, and no thread is needed.
        let _fills_the_pool = pool.try_reserve().unwrap();
        let input = pool.after(Vec::<TaskHandle<()>>::new()).submit(drop);
        let canceller = input.canceller();
        let canceller = thread::spawn(move || assert!(canceller.cancel_if_queued()));
        let dependant = input.then_submit(drop);
        let has_ended = pool.stats().cancelled > 0;
        pool.wait_idle();
        assert!(dependant.is_finished() || !has_ended);
        assert_eq!(dependant.join().unwrap_err().kind(), ErrorKind::InputFailed);
        canceller.join().unwrap();
        finish(pool);
    });
}

#[test]
fn input_ending_against_cancel_gives_one_fate_and_releases_no_other() {
    for is_abroad in [false, true] {
        model(3, move || {
            let (pool, (other, _)) = (prestarted(threads(1)), on_manual_clock(threads(1)));
            let home = if is_abroad { &other } else { &pool };
            // In the other pool a permit takes the only room, so nothing there needs a thread.
            other.reconfigure(|config| config.queue_capacity = Some(0)).unwrap();
            let _fills_the_other = other.try_reserve().unwrap();
            let never = other.after(Vec::<TaskHandle<()>>::new()).submit(drop);
            let drops = Arc::new(AtomicUsize::new(0));
            let token = Token(drops.clone());
            let dependant = home.after(pool.submit(|| token).unwrap()).submit(drop);
            let verdict = dependant.cancel();
            // It may take over the first one's edge, with news of that still on its way.
            let next = home.after(never).submit(drop);
            pool.wait_idle();
            assert_eq!(dependant.join().is_err(), verdict == Cancel::Prevented);
            assert_eq!((drops.load(Relaxed), home.dump().dependants), (1, 1));
            loom::skip_branch();
            drop((other.shutdown_now(), next));
            pool.close();
        });
    }
}

fn cancel_a_token_during_a_submit(pool: ThreadPool) {
    let parent = CancelToken::new();
    let token = parent.child();
    let canceller = thread::spawn(move || parent.cancel());
    let task = pool.task().cancel_with(&token).submit(|| interrupt::sleep(Duration::MAX));
    match task.unwrap().join() {
        Ok(slept) => assert!(slept.is_err()),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Cancelled),
    }
    canceller.join().unwrap();
    finish(pool);
}

#[test]
fn token_against_submit_leaves_no_task_behind() {
    model(2, || cancel_a_token_during_a_submit(on_manual_clock(threads(1)).0));
}

#[test]
fn token_leaves_no_task_behind_in_the_queue() {
    model(1, || cancel_a_token_during_a_submit(prestarted(threads(1))));
}

#[test]
fn token_tree_reads_as_cancelled_when_either_of_two_cancels_returns() {
    // The second cancellation is of the same token, or of its child.
    for second in 0..2 {
        model(2, move || {
            let parent = CancelToken::new();
            let child = parent.child();
            let line = [parent, child.clone(), child.child()];
            let cancellers = [0, second].map(|top| {
                let line = line.clone();
                thread::spawn(move || {
                    line[top].cancel();
                    assert!(line[top..].iter().all(CancelToken::is_cancelled));
                    assert!(line[2].child().is_cancelled());
                })
            });
            let newcomer = line[2].child();
            if line[0].is_cancelled() {
                assert!(newcomer.is_cancelled());
            }
            cancellers.into_iter().for_each(|canceller| canceller.join().unwrap());
            assert!(newcomer.is_cancelled());
        });
    }
}

#[test]
fn wind_down_against_a_first_task_lets_it_follow_up() {
    model(1, || {
        let (pool, _) = on_manual_clock(threads(1));
        let (own, closer) = (pool.handle(), pool.handle());
        let closer = thread::spawn(move || closer.wind_down());
        if let Ok(parent) = pool.submit(move || own.submit(|| ()).ok()) {
            parent.join().unwrap().expect("a worker was refused").join().unwrap();
        }
        closer.join().unwrap();
        assert!(pool.await_termination(Duration::MAX));
        finish(pool);
    });
}

#[test]
fn wind_down_keeps_a_permits_task_within_the_capacity() {
    model(1, || {
        let pool = prestarted(threads(1).queue_capacity(1));
        let own = pool.handle();
        let parent = pool.submit(move || {
            let permit = own.try_reserve().unwrap();
            own.wind_down();
            let dependant = own.after(Vec::<TaskHandle<()>>::new()).submit(drop);
            ([dependant, permit.submit(|| ())], own.stats().queued)
        });
        let (tasks, queued) = parent.unwrap().join().unwrap();
        assert_eq!(queued, 1);
        tasks.into_iter().for_each(|task| task.join().unwrap());
        finish(pool);
    });
}
