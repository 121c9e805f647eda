//! G34: workers that wait for tasks in lanes.

use super::*;

fn on<T: Send + 'static>(task: TaskBuilder, code: impl FnOnce() -> T + Send + 'static) -> T {
    task.submit(code).unwrap().join().unwrap()
}

watched!(
    fn a_worker_runs_those_ahead_in_the_sequence_and_no_others() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let (lane, seen) = (sequences(&pool), log.clone());
        let seen = on(pool.task(), move || {
            let submit = |key, name| lane.key(key).submit(seen.task(name)).unwrap();
            let [_, _, awaited, _] =
                [submit(1, 'a'), submit(2, 'x'), submit(1, 'b'), submit(1, 'c')];
            awaited.join().unwrap();
            seen.events()
        });
        assert_eq!(seen, ['a', 'b']);
    }

    fn a_worker_waits_for_the_slot_that_another_thread_holds() {
        let (pool, log) = (ThreadPool::fixed(2), Log::new());
        let lane = sequence(&pool);
        let (gate, child, inner) = (occupy(lane.task()), log.task("child"), lane.clone());
        let parent = pool.submit(move || inner.submit(child).unwrap().join().unwrap()).unwrap();
        eventually(|| lane.stats().queued == 1);
        log.push("holder");
        gate.open();
        parent.join().unwrap();
        assert_eq!(log.events(), ["holder", "child"]);
    }

    fn a_waiting_task_lends_its_slot() {
        fn tree(lane: Lane, depth: u32) -> u32 {
            let child = |lane: Lane| lane.clone().submit(move || tree(lane, depth - 1)).unwrap();
            let children = Vec::from_iter((0..depth.min(2)).map(|_| child(lane.clone())));
            1 + children.into_iter().map(|child| child.join().unwrap()).sum::<u32>()
        }
        let pool = ThreadPool::fixed(4);
        let lane = pool.lane("two").max_active(2).build().unwrap();
        let inner = lane.clone();
        assert_eq!(on(lane.task(), move || tree(inner, 8)), 383);
    }

    fn a_limit_of_one_is_never_lent_even_from_beneath() {
        let pool = ThreadPool::single();
        let (lane, handle) = (sequences(&pool), pool.handle());
        let inner = lane.clone();
        let outcomes = on(lane.key(1), move || {
            on(handle.task(), move || {
                [1, 2]
                    .map(|key| inner.key(key).submit(|| ()).unwrap().join().map_err(|it| it.kind()))
            })
        });
        assert_eq!((outcomes, lane.stats().cancelled), ([Err(WouldDeadlock), Ok(())], 1));
    }

    fn scopes_maps_and_batches_run_in_their_own_sequence() {
        for capacity in [0, 9] {
            let pool = bounded(2, capacity).build().unwrap();
            let lane = sequence(&pool);
            let inner = lane.clone();
            let results = on(lane.task(), move || {
                let scoped = inner.task().scope(|scope| scope.submit(|| 1).join().unwrap());
                let mapped = inner.task().map([1], |item| item).next().unwrap();
                let invoked = inner.task().invoke_all([|| 1]).remove(0);
                [scoped, mapped, invoked].map(Result::unwrap)
            });
            assert_eq!(results, [1; 3]);
            assert_balanced(pool.stats());
        }
    }

    fn a_worker_that_waits_for_a_paused_task_runs_it_on_resume() {
        let pool = ThreadPool::single();
        let lane = pool.lane("paused").build().unwrap();
        lane.pause();
        let inner = lane.clone();
        let parent = pool.submit(move || inner.submit(|| 7).unwrap().join().unwrap()).unwrap();
        eventually(|| lane.stats().queued == 1);
        lane.resume();
        assert_eq!(parent.join().unwrap(), 7);
    }

    fn outside_a_sequence_a_worker_runs_only_what_it_awaits() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let (lane, seen) = (pool.lane("two").max_active(2).build().unwrap(), log.clone());
        let seen = on(pool.task(), move || {
            lane.execute(seen.task("earlier")).unwrap();
            lane.submit(seen.task("awaited")).unwrap().join().unwrap();
            seen.events()
        });
        assert_eq!(seen, ["awaited"]);
    }

    fn a_worker_that_waits_for_a_keys_slot_takes_one_that_is_added() {
        let pool = ThreadPool::fixed(2);
        let lane = sequences(&pool);
        let (_gate, inner) = (occupy(lane.key(1)), lane.clone());
        let parent = pool.submit(move || on(inner.key(1), || 7)).unwrap();
        assert!(!parent.wait_timeout(20 * MS));
        lane.reconfigure(|config| config.max_active_per_key = Some(2)).unwrap();
        assert_eq!(parent.join().unwrap(), 7);
    }
);
