//! G52: a permit is room that nobody else was promised, and holding one bends no other rule.

use std::task::Poll;

use super::*;
use crate::ErrorKind::*;

/// A pool whose threads have all started, and one whose threads have yet to.
fn warm_and_unused(threads: usize, capacity: usize) -> [(ThreadPool, ManualClock); 2] {
    let pools = [(); 2].map(|()| on_manual_clock(bounded(threads, capacity)));
    pools[0].0.prestart_core_threads().unwrap();
    pools[0].1.settle();
    pools
}

/// Polls the line until no more of it gets a permit. The others stay in it.
fn collect(clock: &ManualClock, line: &mut Vec<Reserve>) -> Vec<Permit> {
    let mut permits = Vec::new();
    let mut rounds_in_vain = 0;
    // A first poll may only join the line.
    while rounds_in_vain < 2 {
        let before = permits.len();
        line.retain_mut(|it| poll(it).map(|permit| permits.push(permit.unwrap())).is_pending());
        clock.settle();
        rounds_in_vain = if permits.len() == before { rounds_in_vain + 1 } else { 0 };
    }
    permits
}

/// How many of `keys` get a permit from the lane.
fn granted(clock: &ManualClock, lane: LaneBuilder, keys: u32) -> usize {
    let lane = lane.build_keyed().unwrap();
    collect(clock, &mut Vec::from_iter((0..keys).map(|key| lane.key(key).reserve()))).len()
}

/// When a task starts that `submit` makes due at half a second, on two threads with no queue that
/// another lane keeps busy with tasks of a second. First with no permit held, and then with one.
fn starts_beside_a_backlog(
    submit: impl Fn(&PoolHandle, &ManualClock, Box<dyn FnOnce() + Send>) -> Option<Box<dyn Send>>,
) -> [Vec<Duration>; 2] {
    [false, true].map(|holds_permit| {
        let ((pool, clock), log) = (on_manual_clock(bounded(2, 0)), Log::new());
        let _permit = holds_permit.then(|| pool.try_reserve().unwrap());
        let busy = pool.lane("busy").queue_capacity(200).build().unwrap();
        (0..200).for_each(|_| busy.execute(|| spend(SECOND)).unwrap());
        let (seen, hands) = (log.clone(), clock.clone());
        let _kept = submit(&pool, &clock, Box::new(move || seen.push(hands.elapsed())));
        clock.advance(HOUR);
        log.events()
    })
}

fn adaptive_with_no_queue() -> (ThreadPool, ManualClock) {
    let builder = ThreadPool::builder().growth(Growth::Adaptive).core_threads(1).max_threads(8);
    on_manual_clock(builder.queue_capacity(0))
}

/// Polls `future` while up to a minute passes.
#[track_caller]
fn in_time<F: Future + Unpin>(clock: &ManualClock, mut future: F) -> F::Output {
    for _ in 0..1_200 {
        match poll(&mut future) {
            Poll::Ready(output) => return output,
            Poll::Pending => clock.advance(50 * MS),
        }
    }
    panic!("it still waits after a minute");
}

/// Ends an input on the only thread, with no queue, while a `reserve` waits ahead of its dependant.
fn end_input_behind_a_reserve<'a>(
    clock: &ManualClock,
    task: impl Fn() -> TaskBuilder<'a>,
) -> (Reserve, TaskHandle<()>) {
    let gate = Gate::new();
    let input = task().submit(gate.task()).unwrap();
    let (mut reserve, dependant) = (task().reserve(), task().after(input).submit(drop));
    clock.settle();
    assert!(poll(&mut reserve).is_pending());
    gate.open();
    clock.settle();
    (reserve, dependant)
}

watched!(
    fn many_keys_together_get_no_more_permits_than_their_lane_has_room() {
        let counts = warm_and_unused(1, 9)
            .map(|(pool, clock)| granted(&clock, pool.lane("keys").queue_capacity(2), 1_000));
        assert_eq!(counts, [3, 3]);
    }

    fn keys_with_no_queue_get_one_permit_for_each_thread() {
        let counts = warm_and_unused(2, 9).map(|(pool, clock)| {
            let lanes =
                [pool.lane("lane").queue_capacity(0), pool.lane("keys").queue_capacity_per_key(0)];
            lanes.map(|lane| granted(&clock, lane, 20))
        });
        assert_eq!(counts, [[2, 2]; 2]);
    }

    fn permits_count_only_on_the_threads_that_their_lanes_limit_allows() {
        let counts = warm_and_unused(4, 9).map(|(pool, clock)| {
            granted(&clock, pool.lane("limited").max_active(1).queue_capacity(2), 20)
        });
        assert_eq!(counts, [3, 3]);
    }

    fn permits_of_different_lanes_never_count_on_the_same_thread() {
        for capacity in [0, 2] {
            let counts = warm_and_unused(1, capacity).map(|(pool, clock)| {
                let lanes = [(); 3].map(|()| pool.lane("lane").build().unwrap());
                let line = lanes.iter().cycle().take(30).map(|lane| lane.task().reserve());
                collect(&clock, &mut line.collect()).len()
            });
            assert_eq!(counts, [3 * capacity + 1; 2]);
        }
    }

    fn try_reserve_is_refused_the_thread_that_another_lanes_permit_holds() {
        for (pool, _clock) in warm_and_unused(1, 0) {
            let lane = pool.lane("lane").build().unwrap();
            let permit = pool.try_reserve().unwrap();
            assert_eq!(failure(lane.task().try_reserve()), Saturated);
            drop(permit);
            let _permit = lane.task().try_reserve().unwrap();
            assert_eq!(failure(pool.try_reserve()), Saturated);
        }
    }

    fn a_permit_that_is_given_back_goes_to_just_one_of_the_waiting_keys() {
        for (pool, clock) in warm_and_unused(1, 9) {
            let lane = pool.lane("keys").queue_capacity(2).build_keyed().unwrap();
            let mut line = Vec::from_iter((0..20).map(|key| lane.key(key).reserve()));
            let mut permits = collect(&clock, &mut line);
            drop(permits.pop());
            assert_eq!((permits.len(), collect(&clock, &mut line).len()), (2, 1));
        }
    }

    fn a_collected_permit_keeps_its_room_however_long_it_is_held() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 0)), Gate::new());
        gate.hold(&pool);
        let mut line = vec![pool.reserve()];
        assert!(collect(&clock, &mut line).is_empty());
        gate.open();
        let permit = collect(&clock, &mut line).pop().unwrap();
        clock.advance(HOUR);
        assert_eq!(failure(pool.try_execute(|| ())), Saturated);
        assert_eq!(permit.submit(|| 7).join().unwrap(), 7);
    }

    fn a_permit_whose_thread_another_lane_took_queues_its_task_past_the_capacity() {
        for (pool, clock) in warm_and_unused(1, 0) {
            let (other, gate) =
                (pool.lane("other").queue_capacity(1).build().unwrap(), Gate::new());
            let permit = pool.try_reserve().unwrap();
            other.execute(gate.task()).unwrap();
            clock.settle();
            let task = permit.submit(|| 7);
            assert_eq!((gate.arrived(), pool.stats().queued, pool.stats().waiting), (1, 1, 0));
            gate.open();
            assert_eq!(task.join().unwrap(), 7);
        }
    }

    fn a_permit_does_not_put_a_due_timer_behind_another_lanes_backlog() {
        let starts = starts_beside_a_backlog(|pool, _, task| {
            pool.schedule(500 * MS, task).unwrap();
            None
        });
        assert_eq!(starts, [[SECOND]; 2]);
    }

    fn a_permit_does_not_put_a_waiting_run_behind_another_lanes_backlog() {
        let starts = starts_beside_a_backlog(|pool, clock, task| {
            clock.advance(500 * MS);
            let mut run = pool.run(task);
            assert!(poll(&mut run).is_pending());
            Some(Box::new(run))
        });
        assert_eq!(starts, [[SECOND]; 2]);
    }

    fn a_permit_does_not_put_a_dependant_behind_another_lanes_backlog() {
        let starts = starts_beside_a_backlog(|pool, clock, task| {
            let elsewhere = callers(clock);
            pool.after(elsewhere.schedule(500 * MS, || ()).unwrap()).submit(|()| task());
            Some(Box::new(elsewhere))
        });
        assert_eq!(starts, [[SECOND]; 2]);
    }

    fn an_unused_adaptive_pool_grows_for_a_second_permit() {
        let (pool, clock) = adaptive_with_no_queue();
        let _first = pool.try_reserve().unwrap();
        assert_eq!(in_time(&clock, pool.reserve()).unwrap().submit(|| 7).join().unwrap(), 7);
    }

    fn an_unused_adaptive_pool_grows_for_a_lanes_second_permit() {
        let (pool, clock) = adaptive_with_no_queue();
        let lane = pool.lane("lane").build().unwrap();
        let _first = lane.task().try_reserve().unwrap();
        let second = in_time(&clock, lane.task().reserve()).unwrap();
        assert_eq!(second.submit(|| 7).join().unwrap(), 7);
    }

    fn an_unused_adaptive_pool_grows_for_a_run_that_waits_behind_a_permit() {
        let (pool, clock) = adaptive_with_no_queue();
        let _permit = pool.try_reserve().unwrap();
        assert_eq!(in_time(&clock, pool.run(|| 7)).unwrap(), 7);
    }

    fn an_adaptive_pool_grows_when_a_permit_holds_its_one_idle_thread() {
        let (pool, clock) = adaptive_with_no_queue();
        pool.submit(|| ()).unwrap().join().unwrap();
        let _first = pool.try_reserve().unwrap();
        assert_eq!(in_time(&clock, pool.reserve()).unwrap().submit(|| 7).join().unwrap(), 7);
    }

    fn a_pool_is_not_idle_while_a_dependant_waits_behind_an_uncollected_reserve() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (_parked, dependant) = end_input_behind_a_reserve(&clock, || pool.task());
        assert_eq!(pool.wait_idle_timeout(Duration::ZERO), dependant.is_finished());
        clock.advance(SECOND);
        assert!(dependant.is_finished() && pool.wait_idle_timeout(Duration::ZERO));
    }

    fn a_pool_is_not_idle_while_a_dependant_waits_behind_a_permit() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (reserve, dependant) = end_input_behind_a_reserve(&clock, || pool.task());
        let (permit, mut idle) = (in_time(&clock, reserve).unwrap(), pool.idle());
        assert!(poll(&mut idle).is_pending() && !dependant.is_finished());
        drop(permit);
        clock.settle();
        assert!(poll(&mut idle).is_ready() && dependant.is_finished());
    }

    fn a_lane_is_not_idle_while_its_dependant_waits_behind_a_permit() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let lane = pool.lane("lane").build().unwrap();
        let (reserve, dependant) = end_input_behind_a_reserve(&clock, || lane.task());
        let permit = in_time(&clock, reserve).unwrap();
        let idle =
            || [lane.wait_idle_timeout(Duration::ZERO), pool.wait_idle_timeout(Duration::ZERO)];
        assert_eq!((idle(), dependant.is_finished()), ([false; 2], false));
        drop(permit);
        clock.settle();
        assert_eq!((idle(), dependant.is_finished()), ([true; 2], true));
    }
);
