//! G52: room that is offered to a waiting future, which nobody polls.

use std::iter;
use std::task::Poll;

use super::*;
use crate::ErrorKind::*;

/// How long G52 keeps the room.
const KEPT: Duration = Duration::from_millis(100);

/// Fills the room that `task` has, polls `count` futures once each, and lets the pool drain.
fn park<'a>(clock: &ManualClock, count: usize, task: impl Fn() -> TaskBuilder<'a>) -> Vec<Reserve> {
    let gate = Gate::new();
    while task().try_execute(gate.task()).is_ok() {
        clock.settle();
    }
    let mut parked = Vec::from_iter((0..count).map(|_| task().reserve()));
    parked.iter_mut().for_each(|future| assert!(poll(future).is_pending()));
    gate.open();
    clock.settle();
    parked
}

/// One thread with no queue, which has just been offered to a future.
fn offered() -> (ThreadPool, ManualClock, Reserve) {
    let (pool, clock) = on_manual_clock(bounded(1, 0));
    let future = park(&clock, 1, || pool.task()).remove(0);
    (pool, clock, future)
}

/// The same, once the room is no longer kept.
fn lapsed() -> (ThreadPool, ManualClock, Reserve) {
    let (pool, clock, future) = offered();
    clock.advance(KEPT + MS);
    (pool, clock, future)
}

/// Has a task take the thread, and wait at a new gate.
#[track_caller]
fn occupy(pool: &PoolHandle, clock: &ManualClock) -> Gate {
    let gate = Gate::new();
    pool.try_execute(gate.task()).unwrap();
    clock.settle();
    gate
}

/// Whether a `run` ends within a second.
fn runs(clock: &ManualClock, task: TaskBuilder) -> bool {
    let mut run = task.run(|| ());
    let first = poll(&mut run);
    clock.advance(SECOND);
    matches!(if first.is_ready() { first } else { poll(&mut run) }, Poll::Ready(Ok(())))
}

fn room(pool: &PoolHandle) -> usize {
    Vec::from_iter(iter::from_fn(|| pool.try_reserve().ok())).len()
}

watched!(
    fn offered_room_is_kept_for_its_future_for_100_ms() {
        let (pool, clock, mut future) = offered();
        clock.advance(KEPT - MS);
        assert_eq!(failure(pool.try_execute(|| ())), Saturated);
        assert_eq!(failure(pool.try_reserve()), Saturated);
        assert!(matches!(poll(&mut future), Poll::Ready(Ok(_))));
    }

    fn a_waiter_gets_offered_room_when_the_100_ms_are_over() {
        let ((pool, clock, _parked), log) = (offered(), Log::new());
        let mut run = pool.run(log.task(()));
        assert!(poll(&mut run).is_pending());
        clock.advance(KEPT - MS);
        assert_eq!(log.len(), 0);
        clock.advance(2 * MS);
        assert_eq!(log.len(), 1);
    }

    fn the_100_ms_count_from_the_offer_and_not_from_the_first_poll() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (gate, mut future) = (occupy(&pool, &clock), pool.reserve());
        assert!(poll(&mut future).is_pending());
        clock.advance(HOUR);
        gate.open();
        clock.advance(KEPT - MS);
        assert_eq!(room(&pool), 0);
        clock.advance(2 * MS);
        assert_eq!(room(&pool), 1);
    }

    fn a_run_gets_past_futures_that_were_polled_once_and_parked() {
        let (pool, clock) = on_manual_clock(bounded(1, 2));
        let _parked = park(&clock, 8, || pool.task());
        assert!(runs(&clock, pool.task()));
    }

    fn a_thousand_parked_futures_do_not_each_add_their_100_ms() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let _parked = park(&clock, 1_000, || pool.task());
        assert!(runs(&clock, pool.task()));
    }

    fn a_thousand_parked_futures_leave_all_the_room_to_others() {
        let (pool, clock) = on_manual_clock(bounded(1, 2));
        let _parked = park(&clock, 1_000, || pool.task());
        clock.advance(SECOND);
        assert_eq!(room(&pool), 3);
    }

    fn a_run_gets_past_the_parked_futures_of_its_lane() {
        let (pool, clock) = on_manual_clock(bounded(2, 2));
        let lane = pool.lane("sequence").max_active(1).build().unwrap();
        let _parked = park(&clock, 8, || lane.task());
        assert!(runs(&clock, lane.task()));
    }

    fn a_run_gets_past_the_parked_futures_of_its_own_key_and_of_another() {
        let served = ["parked", "other"].map(|key| {
            let (pool, clock) = on_manual_clock(bounded(1, 9));
            let lane = pool.lane("keys").queue_capacity(2).queue_capacity_per_key(usize::MAX);
            let lane = lane.build_keyed().unwrap();
            let _parked = park(&clock, 8, || lane.key("parked"));
            runs(&clock, lane.key(key))
        });
        assert_eq!(served, [true; 2]);
    }

    fn a_timer_and_a_blocked_caller_get_past_a_parked_future() {
        let ((pool, clock, parked), log) = (offered(), Log::new());
        let (callers, handle, task) = (callers(&clock), pool.handle(), log.task("caller"));
        callers.execute(move || _ = handle.submit_timeout(task, HOUR)).unwrap();
        pool.schedule(MS, log.task("timer")).unwrap();
        clock.advance(KEPT + MS);
        let ran = log.events();
        drop(parked);
        assert_eq!(ran, ["caller", "timer"]);
    }

    fn no_policy_takes_a_pool_for_full_because_of_a_parked_future() {
        use Overflow::*;
        for policy in [Reject, CallerRuns, Discard, DiscardOldest, Block] {
            let (pool, clock) = on_manual_clock(bounded(1, 0).overflow(policy));
            let _parked = park(&clock, 1, || pool.task());
            clock.advance(KEPT + MS);
            let on_worker = pool.submit(|| PoolHandle::current().is_some()).unwrap().join();
            assert!(on_worker.unwrap() && pool.stats().caller_runs == 0, "{policy:?}");
        }
    }

    fn a_future_that_is_polled_late_gets_room_that_is_still_free() {
        let (pool, clock, mut future) = lapsed();
        clock.advance(HOUR);
        let Poll::Ready(permit) = poll(&mut future) else { panic!("it waits in an idle pool") };
        assert_eq!(room(&pool), 0);
        assert_eq!(permit.unwrap().submit(|| 7).join().unwrap(), 7);
    }

    fn a_future_that_is_polled_late_waits_if_its_room_has_gone_and_is_woken_again() {
        let ((pool, clock, mut future), wakes) = (lapsed(), Log::new());
        let gate = occupy(&pool, &clock);
        assert!(poll_with(&mut future, &waker(wakes.task(()))).is_pending());
        gate.open();
        clock.settle();
        assert!(wakes.len() > 0 && matches!(poll(&mut future), Poll::Ready(Ok(_))));
    }

    fn a_future_that_is_polled_late_keeps_its_turn_before_later_waiters() {
        let ((pool, clock, mut early), log) = (lapsed(), Log::new());
        let (gate, mut later) = (occupy(&pool, &clock), pool.run(log.task("later")));
        assert!(poll(&mut later).is_pending() && poll(&mut early).is_pending());
        gate.open();
        clock.settle();
        let Poll::Ready(permit) = poll(&mut early) else { panic!("it lost its turn") };
        permit.unwrap().submit(log.task("early"));
        clock.settle();
        assert_eq!(log.events(), ["early", "later"]);
    }

    fn futures_that_are_polled_late_keep_their_order_among_themselves() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let mut parked = park(&clock, 3, || pool.task());
        clock.advance(SECOND);
        let gate = occupy(&pool, &clock);
        parked.iter_mut().rev().for_each(|future| assert!(poll(future).is_pending()));
        gate.open();
        for future in &mut parked {
            clock.settle();
            assert!(matches!(poll(future), Poll::Ready(Ok(_))));
        }
    }

    fn dropping_a_future_whose_room_has_gone_gives_none_back() {
        let (pool, clock, future) = lapsed();
        let gate = occupy(&pool, &clock);
        drop(future);
        assert_eq!(room(&pool), 0);
        gate.open();
        clock.settle();
        assert_eq!((room(&pool), pool.stats().waiting), (1, 0));
    }

    fn a_shutdown_refuses_a_future_whose_room_has_gone() {
        let (pool, clock, mut future) = lapsed();
        let _gate = occupy(&pool, &clock);
        pool.shutdown();
        assert_eq!(poll(&mut future).map(failure), Poll::Ready(ShutDown));
    }
);
