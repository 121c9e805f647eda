//! G33: each lane and key has its own room.

use super::*;

fn limited(pool: &PoolHandle, capacity: usize, overflow: Overflow) -> Lane {
    pool.lane("limited").max_active(1).queue_capacity(capacity).overflow(overflow).build().unwrap()
}

/// Its one core thread waits at the gate, and only a full queue starts the other.
fn blocked_queue_first() -> (ThreadPool, Gate) {
    let builder = ThreadPool::builder().core_threads(1).max_threads(2);
    blocked(builder.growth(Growth::QueueFirst).queue_capacity(1))
}

watched!(
    fn a_pool_with_no_max_passes_no_capacity_of_zero_on() {
        let pool = ThreadPool::cached();
        let (accounts, open) = (sequences(&pool), pool.lane("open").build().unwrap());
        let _gates = [accounts.key(1), accounts.key(2), open.task(), open.task()].map(occupy);
        (0..100).for_each(|_| accounts.key(1).try_execute(|| ()).unwrap());
        assert_eq!((pool.stats().threads, accounts.stats().queued), (4, 100));
    }

    fn a_lane_that_outlives_its_pools_owner_says_so() {
        let lane = sequence(&ThreadPool::single());
        let errors: [TaskError; 3] = [
            lane.submit(|| ()).unwrap_err().into(),
            lane.schedule(MS, || ()).unwrap_err().into(),
            lane.try_reserve().unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ShutDown);
            assert!(error.to_string().contains("ThreadPool was dropped"), "{error}");
        }
    }

    fn a_full_lane_refuses_only_its_own() {
        let pool = bounded(2, 2).build().unwrap();
        let (full, other) = (sequence(&pool), sequence(&pool));
        let _gates = (occupy(full.task()), occupy(other.task()));
        (0..2).for_each(|_| full.execute(|| ()).unwrap());
        assert_eq!(failure(full.execute(|| ())), Saturated);
        (0..2).for_each(|_| (other.execute(|| ()).unwrap(), pool.execute(|| ()).unwrap()).0);
        assert_eq!((full.stats().rejected, other.stats().rejected), (1, 0));
        pool.reconfigure(|config| config.queue_capacity = Some(3)).unwrap();
        full.execute(|| ()).unwrap();
        full.reconfigure(|config| config.queue_capacity = Some(usize::MAX)).unwrap();
        (0..100).for_each(|_| full.execute(|| ()).unwrap());
    }

    fn a_full_key_refuses_and_blocks_only_its_own() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let lane = pool.lane("tenants").queue_capacity_per_key(1).build_keyed().unwrap();
        lane.key("noisy").execute(|| ()).unwrap();
        assert_eq!(failure(lane.key("noisy").try_submit(|| ())), Saturated);
        let mut waiting = lane.key("noisy").run(|| 1);
        assert!(poll(&mut waiting).is_pending());
        let quiet = lane.key("quiet").try_submit(|| 2).unwrap();
        assert_eq!((lane.stats().queued, lane.stats().waiting), (2, 1));
        gate.open();
        assert_eq!((block_on(waiting).unwrap(), quiet.join().unwrap()), (1, 2));
    }

    fn a_limited_lane_on_a_pool_with_no_queue_refuses_what_it_cannot_start() {
        let pool = bounded(4, 0).build().unwrap();
        let lane = sequence(&pool);
        let _gate = occupy(lane.task());
        assert_eq!(failure(lane.try_submit(|| ())), Saturated);
    }

    fn under_queue_first_a_full_lane_starts_a_thread_for_its_next_task() {
        let (pool, _gate) = blocked_queue_first();
        let (lane, log) = (pool.lane("any").build().unwrap(), Log::new());
        lane.execute(log.task(1)).unwrap();
        assert_eq!(pool.stats().threads, 1);
        lane.submit(log.task(2)).unwrap().join().unwrap();
        assert_eq!((log.events(), pool.stats().threads), (vec![1, 2], 2));
    }

    fn discard_oldest_takes_from_the_full_key_or_else_the_longest() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let lane = pool.lane("lossy").overflow(Overflow::DiscardOldest).queue_capacity(4);
        let (lane, log) = (lane.queue_capacity_per_key(3).build_keyed().unwrap(), Log::new());
        for name in ["a1", "b1", "b2", "b3", "b4", "c1"] {
            lane.key(name.as_bytes()[0]).execute(log.task(name)).unwrap();
        }
        gate.open();
        lane.wait_idle();
        let mut ran = log.events();
        ran.sort();
        assert_eq!((ran, lane.stats().discarded), (vec!["a1", "b3", "b4", "c1"], 2));
    }

    fn caller_runs_waits_in_a_lane_that_has_a_limit() {
        let pool = ThreadPool::fixed(2);
        let lane = limited(&pool, 0, Overflow::CallerRuns);
        let gate = occupy(lane.task());
        thread::scope(|scope| {
            let caller = scope.spawn(|| lane.submit(PoolHandle::current).unwrap().join().unwrap());
            eventually(|| lane.stats().waiting == 1);
            gate.open();
            assert!(caller.join().unwrap().is_some());
        });
        assert_eq!(lane.stats().caller_runs, 0);
    }

    fn a_worker_runs_the_task_itself_only_if_the_lane_could_start_it() {
        let pool = ThreadPool::fixed(1);
        let lane = limited(&pool, 0, Overflow::Block);
        let submit = |lane: Lane| move || lane.execute(|| ()).map_err(|refusal| refusal.kind());
        assert_eq!(pool.submit(submit(lane.clone())).unwrap().join().unwrap(), Ok(()));
        assert_eq!(lane.submit(submit(lane.clone())).unwrap().join().unwrap(), Err(Saturated));
        assert_eq!(lane.stats().caller_runs, 1);
    }

    fn time_held_back_counts_for_start_within() {
        let pool = ThreadPool::fixed(2);
        let lane = sequence(&pool);
        let _gate = occupy(lane.task());
        assert_eq!(failure(lane.task().start_within(MS).submit(|| ()).unwrap().join()), Expired);
        assert_eq!(lane.stats().expired, 1);
    }

    fn a_worker_does_not_run_its_task_ahead_of_a_full_sequence() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let (lane, seen) = (limited(&pool, 1, Overflow::Block), log.clone());
        let refusal = pool.submit(move || {
            lane.execute(seen.task("queued")).unwrap();
            let refusal = failure(lane.execute(seen.task("refused")));
            let body = lane.task().scope(|scope| {
                scope.submit(seen.task("scoped"));
                seen.push("body");
            });
            body.map(|()| refusal)
        });
        assert_eq!(refusal.unwrap().join().unwrap().unwrap(), Saturated);
        assert_eq!(log.events(), ["queued", "scoped", "body"]);
    }

    fn a_scope_in_its_own_full_sequence_runs_ahead_of_the_queue() {
        let pool = ThreadPool::single();
        let lane = limited(&pool, 1, Overflow::Block);
        let own = lane.clone();
        let is_ahead = lane.submit(move || {
            let queued = own.submit(|| ()).unwrap();
            own.scope(|scope| scope.submit(|| !queued.is_finished()).join().unwrap())
        });
        assert!(is_ahead.unwrap().join().unwrap().unwrap());
    }

    fn under_queue_first_a_resumed_lane_starts_a_thread_if_somebody_waits_for_its_room() {
        let (pool, _gate) = blocked_queue_first();
        let lane = pool.lane("paused").build().unwrap();
        lane.pause();
        lane.execute(|| ()).unwrap();
        let mut waiting = lane.run(|| 7);
        assert!(poll(&mut waiting).is_pending());
        assert_eq!(pool.stats().threads, 1);
        let queued = lane.stats().queued;
        lane.resume();
        eventually(|| lane.stats().completed > 0);
        assert_eq!((queued, block_on(waiting).unwrap(), pool.stats().threads), (1, 7, 2));
    }

    fn under_queue_first_a_lane_or_key_that_is_left_over_its_capacity_starts_a_thread() {
        let edits: [fn(&mut LaneConfig); 2] =
            [|it| it.queue_capacity = Some(1), |it| it.queue_capacity_per_key = Some(1)];
        for edit in edits {
            let (pool, _gate) = blocked_queue_first();
            let lane = pool.lane("shrinking").queue_capacity(2).queue_capacity_per_key(2);
            let lane = lane.build_keyed().unwrap();
            let tasks = [(); 2].map(|()| lane.key(1).submit(|| ()).unwrap());
            assert_eq!(pool.stats().threads, 1);
            lane.reconfigure(edit).unwrap();
            tasks.into_iter().for_each(|task| task.join().unwrap());
        }
    }

    fn under_queue_first_a_task_that_is_held_back_gets_room_by_starting_another_keys() {
        let (pool, core) = blocked_queue_first();
        let lane = pool.lane("sequences").max_active_per_key(1).queue_capacity(1);
        let lane = lane.queue_capacity_per_key(usize::MAX).build_keyed().unwrap();
        let (first, other) = (Gate::new(), Gate::new());
        lane.key(1).execute(first.task()).unwrap();
        core.open();
        first.await_arrivals(1);
        lane.key(2).execute(other.task()).unwrap();
        lane.key(1).try_execute(|| ()).unwrap();
        other.await_arrivals(1);
        assert_eq!((lane.stats().active, lane.stats().queued), (2, 1));
    }

    fn keys_take_turns_at_the_room_of_a_full_lane() {
        let (pool, _gate) = blocked(bounded(1, 1));
        let lane = pool.lane("tenants").queue_capacity(1).queue_capacity_per_key(usize::MAX);
        let lane = lane.build_keyed().unwrap();
        let mut place = lane.key(0).try_reserve().unwrap();
        let mut line = [1, 1, 2, 2].map(|key| lane.key(key).reserve());
        line.iter_mut().for_each(|waiter| assert!(poll(waiter).is_pending()));
        for next in [0, 2, 1, 3] {
            drop(place);
            place = block_on(&mut line[next]).unwrap();
        }
    }

    fn with_no_queue_a_waiter_gets_the_worker_that_no_permit_has_claimed() {
        let (pool, gate) = blocked(bounded(2, 0));
        let lane = pool.lane("no queue").build().unwrap();
        let _permit = lane.task().try_reserve().unwrap();
        let mut waiting = lane.run(|| 7);
        assert!(poll(&mut waiting).is_pending());
        assert_eq!(lane.stats().waiting, 1);
        gate.open();
        assert_eq!(block_on(waiting).unwrap(), 7);
    }

    fn discard_oldest_follows_the_longest_key_as_it_changes() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let lane = pool.lane("lossy").overflow(Overflow::DiscardOldest).queue_capacity(6);
        let (lane, log) = (lane.build_keyed().unwrap(), Log::new());
        for name in ["a1", "b1", "c1", "c2", "c3", "c4", "a2", "a3", "d1"] {
            lane.key(name.as_bytes()[0]).execute(log.task(name)).unwrap();
        }
        gate.open();
        lane.wait_idle();
        let mut ran = log.events();
        ran.sort();
        assert_eq!(ran, ["a2", "a3", "b1", "c3", "c4", "d1"]);
    }

    fn a_long_relay_overdraws_its_lane_or_key_by_one_task_for_each_worker() {
        /// Runs in place until a task is queued instead, and then notes how many more can be.
        fn relay(lane: KeyedLane<u32>, queued: Log<usize>) {
            let (before, next) = (lane.stats().queued, (lane.clone(), queued.clone()));
            if queued.len() == 0 {
                lane.key(1).execute(move || relay(next.0, next.1)).unwrap();
            }
            if queued.len() == 0 && lane.stats().queued > before {
                (0..5).for_each(|_| lane.key(1).execute(|| ()).unwrap());
                queued.push(lane.stats().queued);
            }
        }
        for (capacity, per_key) in [(1, 9), (9, 1)] {
            let (pool, queued) = (ThreadPool::single(), Log::new());
            let lane = pool.lane("relay").overflow(Overflow::Block).queue_capacity(capacity);
            let lane = lane.queue_capacity_per_key(per_key).build_keyed().unwrap();
            let seen = queued.clone();
            let start = move || (lane.key(1).execute(|| ()).unwrap(), relay(lane, seen)).1;
            pool.submit(start).unwrap().join().unwrap();
            assert_eq!(queued.events(), [2]);
        }
    }
);
