//! G43, and the calls on one key. G44 to G46 need a clock, and are tested in `src/tests/clocked`.

use super::*;

/// Queues a key's tasks until one is refused, and gives how many were not.
fn fill(lane: &KeyedLane<u32>, key: u32) -> usize {
    (0..).take_while(|_| lane.key(key).try_execute(|| ()).is_ok()).count()
}

/// What a refusal says was full.
fn what_is_full(task: TaskBuilder) -> &'static str {
    let errors: [TaskError; 3] = [
        task.clone().try_execute(|| ()).unwrap_err().into(),
        task.clone().submit_timeout(|| (), MS).unwrap_err().into(),
        task.try_reserve().unwrap_err(),
    ];
    let named = errors.map(|error| {
        assert_eq!(error.kind(), Saturated);
        let is_named = |word: &&str| error.to_string().contains(word);
        Vec::from_iter(["key", "lane", "pool"].into_iter().filter(is_named))
    });
    assert!(named.iter().all(|it| it.len() == 1 && *it == named[0]), "{named:?}");
    named[0][0]
}

fn gauges(stats: KeyStats) -> [usize; 3] {
    [stats.active, stats.queued, stats.waiting]
}

watched!(
    fn a_full_account_leaves_room_for_another() {
        let pool = bounded(4, 256).build().unwrap();
        let accounts = sequences(&pool);
        let _gates = (occupy(accounts.key(42)), assert_eq!(fill(&accounts, 42), 256));
        let _first = occupy(accounts.key(7));
        accounts.key(7).try_execute(|| ()).unwrap();
        assert_eq!(gauges(accounts.key_stats(&7)), [1, 1, 0]);
    }

    fn a_tenant_that_floods_gets_none_of_the_others_calls_refused() {
        let (pool, gate) = (bounded(4, 256).build().unwrap(), Gate::new());
        let lane = pool.lane("tenants").build_keyed().unwrap();
        (0..4).for_each(|_| lane.key(0).execute(gate.task()).unwrap());
        gate.await_arrivals(4);
        let mut flood = Vec::from_iter((0..400).map(|_| lane.key(0).try_run(|| ())));
        assert_eq!(flood.iter_mut().map(poll).filter(|it| it.is_pending()).count(), 256);
        let mut calls = Vec::from_iter((0..100).map(|call| lane.key(1 + call % 5).try_run(|| ())));
        assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
        gate.open();
        assert!(calls.into_iter().all(|call| block_on(call).is_ok()));
    }

    fn each_key_in_turn_may_take_half_of_the_places_that_are_left_until_the_lane_is_full() {
        let (pool, _gate) = blocked(bounded(1, 8));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        assert_eq!([0, 1, 2, 3].map(|key| fill(&lane, key)), [8, 4, 2, 1]);
        assert_eq!([0, 3].map(|key| what_is_full(lane.key(key))), ["key"; 2]);
        assert_eq!([4, 5].map(|key| fill(&lane, key)), [1, 0]);
        assert_eq!([1, 4, 5].map(|key| what_is_full(lane.key(key))), ["lane"; 3]);
        lane.cancel_key(&0);
        assert_eq!([1, 5].map(|key| fill(&lane, key)), [2, 3]);
    }

    fn the_capacities_that_a_lane_sets_decide_what_a_lone_key_gets() {
        let (pool, _gate) = blocked(bounded(1, 8));
        for (capacity, per_key, room) in [
            (None, None, 8),
            (None, Some(3), 3),
            (None, Some(usize::MAX), 8),
            (Some(10), None, 5),
            (Some(1), None, 1),
            (Some(0), None, 0),
            (Some(10), Some(7), 7),
            (Some(10), Some(usize::MAX), 10),
        ] {
            let mut config = LaneConfig::default();
            (config.queue_capacity, config.queue_capacity_per_key) = (capacity, per_key);
            let lane = pool.lane("tenants").config(config).build_keyed().unwrap();
            assert_eq!(fill(&lane, 1), room, "{capacity:?}, {per_key:?}");
        }
    }

    fn the_ration_follows_the_pools_capacity() {
        let (pool, _gate) = blocked(bounded(1, 2));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        assert_eq!(fill(&lane, 1), 2);
        pool.reconfigure(|config| config.queue_capacity = Some(5)).unwrap();
        assert_eq!(fill(&lane, 1), 3);
    }

    fn a_refusal_says_whether_the_key_the_lane_or_the_pool_was_full() {
        let (pool, _gate) = blocked(bounded(1, 0));
        let plain = pool.lane("plain").build().unwrap();
        let keyed = pool.lane("keyed").queue_capacity(3).queue_capacity_per_key(2);
        let keyed = keyed.build_keyed().unwrap();
        assert_eq!([fill(&keyed, 1), fill(&keyed, 2)], [2, 1]);
        let tasks = [pool.task(), plain.task(), keyed.key(1), keyed.key(2)];
        assert_eq!(tasks.map(what_is_full), ["pool", "lane", "key", "lane"]);
    }

    fn discard_oldest_takes_from_a_key_at_its_ration_and_from_the_longest_in_a_full_lane() {
        let (pool, gate) = blocked(bounded(1, 2).overflow(Overflow::DiscardOldest));
        let (lane, log) = (pool.lane("lossy").build_keyed().unwrap(), Log::new());
        for name in ["a1", "a2", "a3", "b1", "b2", "c1", "d1"] {
            lane.key(name.as_bytes()[0]).execute(log.task(name)).unwrap();
        }
        gate.open();
        lane.wait_idle();
        let mut ran = log.events();
        ran.sort();
        assert_eq!((ran, lane.stats().discarded), (vec!["a3", "b2", "c1", "d1"], 3));
    }

    fn no_other_policy_evicts_for_a_newcomer() {
        for overflow in [Overflow::Reject, Overflow::Discard, Overflow::CallerRuns] {
            let (pool, _gate) = blocked(bounded(1, 2).overflow(overflow));
            let lane = pool.lane("tenants").build_keyed().unwrap();
            assert_eq!([0, 1, 2].map(|key| fill(&lane, key)), [2, 1, 1]);
            _ = lane.key(3).execute(|| ());
            assert_eq!([0, 1, 2, 3].map(|key| lane.key_stats(&key).queued), [2, 1, 1, 0]);
        }
    }

    fn permits_count_towards_the_ration_and_a_waiter_at_it_keeps_no_place_from_others() {
        let (pool, _gate) = blocked(bounded(1, 2));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        let [first, _second] = [(); 2].map(|()| lane.key(1).try_reserve().unwrap());
        let mut waiting = lane.key(1).reserve();
        assert!(poll(&mut waiting).is_pending());
        let other = lane.key(2).try_reserve().unwrap();
        drop(first);
        let _third = block_on(waiting).unwrap();
        assert_eq!((fill(&lane, 1), fill(&lane, 2), drop(other)), (0, 0, ()));
    }

    fn a_waiter_is_admitted_when_another_keys_places_come_free() {
        let (pool, _gate) = blocked(bounded(1, 4));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        assert_eq!([0, 1].map(|key| fill(&lane, key)), [4, 2]);
        let mut calls = [(); 3].map(|()| lane.key(1).run(|| ()));
        assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
        assert_eq!(gauges(lane.key_stats(&1)), [0, 2, 3]);
        lane.cancel_key(&0);
        assert_eq!(gauges(lane.key_stats(&1)), [0, 4, 1]);
    }

    fn a_waiter_that_holds_few_places_is_not_stuck_behind_one_at_its_ration() {
        let (pool, _gate) = blocked(bounded(1, 2));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        assert_eq!([0, 1, 2].map(|key| fill(&lane, key)), [2, 1, 1]);
        let mut calls = [0, 3].map(|key| lane.key(key).run(|| ()));
        assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
        lane.cancel_key(&2);
        assert_eq!([0, 3].map(|key| gauges(lane.key_stats(&key))), [[0, 2, 1], [0, 1, 0]]);
    }

    fn a_keys_own_capacity_replaces_its_lanes_for_each_key_but_not_the_ration() {
        let (pool, _gate) = blocked(bounded(1, 20));
        let lane = pool.lane("tenants").queue_capacity_per_key(2).build_keyed().unwrap();
        for (key, capacity) in [(1, 0), (2, 4), (3, usize::MAX)] {
            lane.configure_key(key, |key| key.queue_capacity = Some(capacity)).unwrap();
        }
        assert_eq!([0, 1, 2, 3].map(|key| fill(&lane, key)), [2, 0, 4, 17]);
        let mut waiting = lane.key(1).run(|| ());
        assert!(poll(&mut waiting).is_pending());
        lane.configure_key(1, |key| key.queue_capacity = None).unwrap();
        assert_eq!(gauges(lane.key_stats(&1)), [0, 1, 0]);
    }

    fn a_keys_own_limit_replaces_its_lanes_for_each_key_at_once() {
        let (pool, gate) = (ThreadPool::fixed(4), Gate::new());
        let lane = sequences(&pool);
        (0..4).for_each(|_| lane.key(1).execute(gate.task()).unwrap());
        gate.await_arrivals(1);
        lane.configure_key(1, |key| key.max_active = Some(3)).unwrap();
        gate.await_arrivals(3);
        assert_eq!(gauges(lane.key_stats(&1)), [3, 1, 0]);
    }

    fn a_limit_of_one_makes_a_key_a_sequence() {
        let (pool, log) = (ThreadPool::fixed(4), Log::new());
        let lane = pool.lane("tenants").build_keyed().unwrap();
        lane.configure_key(1, |key| key.max_active = Some(1)).unwrap();
        let gate = occupy(lane.key(1));
        let tasks = Vec::from_iter((0..50).map(|it| lane.key(1).submit(log.task(it)).unwrap()));
        lane.key(2).submit(|| ()).unwrap().join().unwrap();
        assert_eq!(log.len(), 0);
        gate.open();
        tasks.into_iter().rev().for_each(|task| task.join().unwrap());
        assert_eq!(log.events(), Vec::from_iter(0..50));
    }

    fn a_zero_weight_or_limit_is_refused_and_changes_nothing() {
        let pool = ThreadPool::single();
        let lane = pool.lane("tenants").build_keyed().unwrap();
        lane.configure_key(1, |key| key.weight = 4).unwrap();
        let kind = |settings| {
            let edit = |key: &mut KeyConfig| (key.weight, key.max_active) = settings;
            lane.configure_key(1, edit).unwrap_err().kind()
        };
        assert_eq!(kind((0, Some(2))), ConfigErrorKind::NoWeight);
        assert_eq!(kind((2, Some(0))), ConfigErrorKind::NoSlots);
        lane.configure_key(1, |key| assert_eq!((key.weight, key.max_active), (4, None))).unwrap();
    }

    fn an_edit_of_a_key_is_made_again_if_another_came_between() {
        let pool = ThreadPool::single();
        let (lane, mut rival) = (pool.lane("tenants").build_keyed().unwrap(), Some(10));
        let edit = |key: &mut KeyConfig| {
            if let Some(weight) = rival.take() {
                lane.configure_key(1, |key| key.weight = weight).unwrap();
            }
            key.weight += 1;
        };
        lane.configure_key(1, edit).unwrap();
        lane.configure_key(1, |key| assert_eq!(key.weight, 11)).unwrap();
    }

    fn a_key_is_kept_only_while_its_settings_are_not_the_default_and_its_lane_lives() {
        let (pool, key) = (ThreadPool::single(), std::sync::Arc::new(1));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        let is_kept = || std::sync::Arc::strong_count(&key) > 1;
        for weight in [1, 4, 1, 4] {
            lane.configure_key(key.clone(), |key| key.weight = weight).unwrap();
            assert_eq!((is_kept(), lane.stats().keys), (weight > 1, 0));
            assert!(lane.busiest_keys(9).is_empty());
        }
        drop(lane);
        assert!(!is_kept());
    }

    fn the_busiest_keys_are_those_with_the_most_active_queued_and_waiting() {
        let pool = ThreadPool::single();
        let lane = pool.lane("tenants").queue_capacity_per_key(2).build_keyed::<String>().unwrap();
        let _gate = occupy(lane.key("running".into()));
        let names = ["pair", "pair", "flood", "flood", "flood", "flood", "running", "running"];
        let mut calls = names.map(|name| lane.key(name.into()).run(|| ()));
        assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
        let expected = [("flood", [0, 2, 2]), ("running", [1, 2, 0]), ("pair", [0, 2, 0])];
        for count in [0, 1, 2, 3, usize::MAX] {
            let busiest = lane.busiest_keys(count);
            let found = Vec::from_iter(busiest.iter().map(|it| (&*it.0, gauges(it.1))));
            assert_eq!(found, expected[..count.min(3)]);
        }
        assert!(expected.iter().all(|it| gauges(lane.key_stats(it.0)) == it.1));
        assert_eq!((gauges(lane.key_stats("unknown")), lane.stats().keys), ([0; 3], 3));
    }

    fn cancelling_a_key_ends_its_running_and_queued_tasks_and_spares_its_waiters_timers_and_others()
    {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let lane = pool.lane("tenants").queue_capacity_per_key(1).build_keyed::<String>().unwrap();
        let running = ["gone", "kept"].map(|name| {
            let (wait, before) = (gate.task(), gate.arrived());
            let task =
                lane.key(name.into()).submit(move || (wait(), interrupt::sleep(MS).is_ok()).1);
            gate.await_arrivals(before + 1);
            task.unwrap()
        });
        let [gone, kept] = ["gone", "kept"].map(|name| {
            let mut calls = [(); 2].map(|()| lane.key(name.into()).run(|| ()));
            assert!(calls.iter_mut().all(|call| poll(call).is_pending()));
            (calls, lane.key(name.into()).schedule(HOUR, || ()).unwrap())
        });
        lane.cancel_key("unknown");
        lane.cancel_key("gone");
        let [queued, waiting] = gone.0;
        assert_eq!(failure(block_on(queued)), Cancelled);
        assert!(gone.1.cancel_if_queued() && kept.1.cancel_if_queued());
        gate.open();
        assert_eq!(running.map(|task| task.join().unwrap_or(false)), [false, true]);
        assert!(kept.0.into_iter().chain([waiting]).all(|call| block_on(call).is_ok()));
        lane.key("gone".into()).submit(|| ()).unwrap().join().unwrap();
    }

    fn spare_threads_need_keys_and_must_be_below_the_lanes_limit_and_the_pools_max() {
        use ConfigErrorKind::{AllSpare, NoKeys};
        let pool = ThreadPool::fixed(4);
        let spare = |threads| pool.lane("tenants").spare_threads(threads);
        assert_eq!(spare(1).build().unwrap_err().kind(), NoKeys);
        for builder in [spare(4), spare(usize::MAX), spare(2).max_active(2)] {
            let error = builder.build_keyed::<u32>().unwrap_err();
            assert!(error.kind() == AllSpare && error.to_string().contains("spare_threads"));
        }
        let lane = spare(3).build_keyed::<u32>().unwrap();
        assert_eq!(lane.reconfigure(|it| it.max_active = Some(3)).unwrap_err().kind(), AllSpare);
        assert_eq!((lane.config().spare_threads, LaneConfig::default().spare_threads), (3, 0));
    }
);
