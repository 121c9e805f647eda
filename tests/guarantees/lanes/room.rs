//! G33: each lane and key has its own room.

use super::*;

fn limited(pool: &PoolHandle, capacity: usize, overflow: Overflow) -> Lane {
    pool.lane("limited").max_active(1).queue_capacity(capacity).overflow(overflow).build().unwrap()
}

watched!(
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
        let pool = ThreadPool::cached();
        let lane = sequence(&pool);
        let _gate = occupy(lane.task());
        assert_eq!(failure(lane.try_submit(|| ())), Saturated);
    }

    fn under_queue_first_a_full_lane_starts_a_thread_for_its_next_task() {
        let builder = ThreadPool::builder().core_threads(1).max_threads(2);
        let (pool, _gate) = blocked(builder.growth(Growth::QueueFirst).queue_capacity(1));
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
);
