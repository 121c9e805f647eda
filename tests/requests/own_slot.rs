//! G48: parts do not wait for their own task, and `WouldDeadlock` is left for waits that nothing could end.

use super::*;

/// Runs a task that makes `call` in its own flow once `meanwhile` has returned, and gives what its parts record.
fn with_parts(
    on: &Executor,
    call: Call,
    log: &Log<usize>,
    meanwhile: impl FnOnce(),
) -> TaskHandle<()> {
    let (gate, log) = (Gate::new(), log.clone());
    let wait = gate.task();
    let task = on.submit(move || {
        wait();
        call.run(&here(), 6, move |number| log.push(number));
    });
    gate.await_arrivals(1);
    meanwhile();
    task.unwrap()
}

watched!(
    fn parts_run_in_order_and_ahead_of_their_sequences_queue() {
        for (call, capacity) in Call::ALL.into_iter().flat_map(|it| [(it, 1), (it, 3), (it, 64)]) {
            let pool = ThreadPool::fixed(3);
            let lane = pool.lane("one").max_active(1).queue_capacity(capacity).build().unwrap();
            let keyed = pool.lane("keyed").max_active_per_key(1).queue_capacity_per_key(capacity);
            let keyed = keyed.build_keyed().unwrap();
            for executor in [lane.executor(), keyed.key(1).executor()] {
                let log = Log::new();
                let later = || executor.execute(log.task(99)).unwrap();
                with_parts(&executor, call, &log, later).join().unwrap();
                pool.wait_idle();
                assert_eq!(log.events(), [0, 1, 2, 3, 4, 5, 99], "{call:?}, capacity {capacity}");
            }
            assert_balanced(pool.stats());
        }
    }

    fn a_pause_does_not_hold_up_a_running_tasks_parts() {
        for (limit, capacity) in
            [(1, 1), (1, 64), (2, 1), (2, 64), (usize::MAX, 1), (usize::MAX, 64)]
        {
            for call in Call::ALL {
                let (pool, log) = (ThreadPool::fixed(3), Log::new());
                let lane =
                    pool.lane("lane").max_active(limit).queue_capacity(capacity).build().unwrap();
                let task = with_parts(&lane.executor(), call, &log, || {
                    lane.pause();
                    lane.execute(log.task(99)).unwrap();
                });
                lane.wait_idle();
                task.join().unwrap();
                assert_eq!(log.events(), [0, 1, 2, 3, 4, 5], "{call:?}, {limit}, {capacity}");
                lane.resume();
                lane.wait_idle();
                assert_eq!(log.len(), 7);
            }
        }
    }

    fn a_pause_still_holds_the_parts_of_a_task_outside_the_lane() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let lane = pool.lane("lane").build().unwrap();
        lane.pause();
        let (executor, part) = (lane.executor(), log.task(()));
        let task = pool.submit(move || Call::Scope.run(&executor, 2, move |_| part())).unwrap();
        eventually(|| lane.stats().queued == 2);
        lane.wait_idle();
        assert_eq!(log.len(), 0);
        lane.resume();
        task.join().unwrap();
    }

    fn joining_a_later_part_runs_the_earlier_ones_first() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let seen = log.clone();
        let task = sequence(&pool).submit(move || {
            here().execute(seen.task(99)).unwrap();
            here().scope(|scope| {
                let [_, _, third, _] = [0, 1, 2, 3].map(|it| scope.submit(seen.task(it)));
                third.join().unwrap();
                seen.events()
            })
        });
        assert_eq!(task.unwrap().join().unwrap().unwrap(), [0, 1, 2]);
        pool.wait_idle();
        assert_eq!(log.events(), [0, 1, 2, 3, 99]);
    }

    fn parts_of_parts_run_in_a_sequence() {
        for (outer, inner) in
            Call::ALL.into_iter().flat_map(|it| Call::ALL.map(|inner| (it, inner)))
        {
            let (pool, log) = (ThreadPool::fixed(2), Log::new());
            let seen = log.clone();
            let branch = move |tens| {
                let seen = seen.clone();
                inner.run(&here(), 2, move |units| seen.push(10 * tens + units));
            };
            let task = sequence(&pool).submit(move || outer.run(&here(), 2, branch));
            task.unwrap().join().unwrap();
            assert_eq!(log.events(), [0, 1, 10, 11], "{inner:?} in {outer:?}");
        }
    }

    fn another_keys_limit_and_order_still_hold() {
        for is_paused in [false, true] {
            let (pool, log, gate, start) =
                (ThreadPool::fixed(3), Log::new(), Gate::new(), Gate::new());
            let lane = accounts(&pool);
            let (wait, note) = (gate.task(), log.task("running"));
            lane.key(2).execute(move || _ = (wait(), note())).unwrap();
            let (other, part, wait) = (lane.key(2).executor(), log.task("part"), start.task());
            let task =
                lane.key(1).submit(move || (wait(), Call::Scope.run(&other, 1, move |_| part())));
            gate.await_arrivals(1);
            start.await_arrivals(1);
            lane.key(2).execute(log.task("queued")).unwrap();
            if is_paused {
                lane.pause();
            }
            start.open();
            eventually(|| lane.key_stats(&2).queued == 2);
            gate.open();
            task.unwrap().join().unwrap();
            let expected: &[_] =
                if is_paused { &["running", "part"] } else { &["running", "queued", "part"] };
            assert_eq!(log.events(), expected);
        }
    }

    fn a_join_of_a_plain_task_of_the_same_sequence_would_deadlock() {
        let pool = ThreadPool::fixed(2);
        let task = sequence(&pool).submit(|| {
            let join = || failure(here().submit(|| ()).unwrap().join());
            [join(), here().invoke_all([join]).remove(0).unwrap()]
        });
        assert_eq!(task.unwrap().join().unwrap(), [WouldDeadlock; 2]);
    }

    fn a_set_gives_the_result_of_a_member_that_can_end() {
        for threads in [1, 2] {
            let (pool, other) = (ThreadPool::fixed(threads), ThreadPool::single());
            for elsewhere in [pool.lane("reads").build().unwrap().executor(), other.executor()] {
                let task = sequence(&pool).submit(move || {
                    let write = here().submit(|| "write").unwrap();
                    let read = elsewhere.schedule(MS, || "read").unwrap();
                    let mut set = TaskSet::from_iter([write, read]);
                    (set.join_next().unwrap().unwrap(), set)
                });
                let (first, mut set) = task.unwrap().join().unwrap();
                assert_eq!((first, set.join_next().unwrap().unwrap()), ("read", "write"));
            }
        }
    }

    fn a_set_fails_one_member_at_a_time_when_none_can_end() {
        let pool = ThreadPool::fixed(2);
        let elsewhere = pool.executor();
        let task = sequence(&pool).submit(move || {
            let mut set =
                TaskSet::from_iter([here(), here(), elsewhere].map(|it| it.submit(|| ()).unwrap()));
            set.join_next().unwrap().unwrap();
            (failure(set.join_next().unwrap()), set)
        });
        let (kind, mut set) = task.unwrap().join().unwrap();
        assert_eq!(kind, WouldDeadlock);
        set.join_next().unwrap().unwrap();
    }

    fn a_set_spares_the_input_of_a_member_while_another_can_end() {
        let pool = ThreadPool::fixed(2);
        let elsewhere = pool.executor();
        let task = sequence(&pool).submit(move || {
            let after_write = elsewhere.after(here().submit(|| "write").unwrap()).submit(|it| it);
            let mut set =
                TaskSet::from_iter([after_write, elsewhere.schedule(MS, || "read").unwrap()]);
            (set.join_next().unwrap().unwrap(), set)
        });
        let (first, mut set) = task.unwrap().join().unwrap();
        assert_eq!((first, set.join_next().unwrap().unwrap()), ("read", "write"));
    }

    fn a_task_may_wait_for_another_lane_to_be_idle() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let (lane, own) = (sequence(&pool), pool.lane("own").build().unwrap());
        lane.execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        let task = own.submit(move || {
            let early = lane.wait_idle_timeout(Duration::ZERO);
            gate.open();
            (early, lane.wait_idle_timeout(HOUR))
        });
        assert_eq!(task.unwrap().join().unwrap(), (false, true));
    }

    fn a_task_may_not_wait_for_its_own_lane_to_be_idle() {
        let pool = ThreadPool::fixed(2);
        let lane = sequence(&pool);
        let own = lane.clone();
        assert_eq!(
            failure(lane.submit(move || own.wait_idle_timeout(HOUR)).unwrap().join()),
            Panicked
        );
    }
);
