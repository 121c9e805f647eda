//! G29, G30: limits and order.

use std::hash::{Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

watched!(
    fn a_task_that_is_held_back_takes_no_thread_and_starts_none() {
        let (pool, gate) = (ThreadPool::fixed(8), Gate::new());
        let lane = pool.lane("two").max_active(2).build().unwrap();
        (0..6).for_each(|_| lane.execute(gate.task()).unwrap());
        gate.await_arrivals(2);
        assert_eq!((lane.stats().active, lane.stats().queued), (2, 4));
        assert_eq!((pool.stats().threads, pool.stats().queued), (2, 4));
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!(gate.arrived(), 2);
        gate.open();
        lane.wait_idle();
        assert_eq!((lane.stats().accepted, lane.stats().completed), (6, 6));
        assert_balanced(pool.stats());
    }

    fn a_higher_limit_starts_threads_for_what_was_held_back() {
        let (pool, gate) = (ThreadPool::fixed(8), Gate::new());
        let lane = sequence(&pool);
        (0..6).for_each(|_| lane.execute(gate.task()).unwrap());
        lane.reconfigure(|config| config.max_active = Some(5)).unwrap();
        gate.await_arrivals(5);
        assert_eq!((lane.stats().active, lane.stats().queued), (5, 1));
    }

    fn the_limits_of_a_lane_and_of_its_keys_both_hold() {
        let (pool, gate) = (ThreadPool::fixed(8), Gate::new());
        let lane = pool.lane("both").max_active(3).max_active_per_key(2).build_keyed().unwrap();
        (0..4).for_each(|_| lane.key('a').execute(gate.task()).unwrap());
        gate.await_arrivals(2);
        assert_eq!(lane.stats().active, 2);
        (0..4).for_each(|_| lane.key('b').execute(gate.task()).unwrap());
        gate.await_arrivals(3);
        let stats = lane.stats();
        assert_eq!((stats.active, stats.queued, stats.keys), (3, 5, 2));
        gate.open();
        lane.wait_idle();
        assert_eq!((lane.stats().completed, lane.stats().keys), (8, 0));
    }

    fn a_slot_is_kept_until_the_captures_are_dropped_though_the_caller_has_gone() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let lane = sequence(&pool);
        let mut call = lane.run(holding(on_drop(gate.task())));
        assert!(poll(&mut call).is_pending());
        gate.await_arrivals(1);
        drop(call);
        let next = lane.submit(|| ()).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert!(!next.is_finished());
        gate.open();
        next.join().unwrap();
    }

    fn a_slot_is_free_before_the_handle_resolves() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("no queue").max_active(1).queue_capacity(0).build().unwrap();
        (0..2_000).for_each(|_| lane.try_submit(|| ()).unwrap().join().unwrap());
    }

    fn each_key_runs_in_order_and_a_panic_does_not_stop_it() {
        let pool = ThreadPool::builder().threads(4).on_panic(|_| ()).build().unwrap();
        let (lane, logs) = (sequences(&pool), [(); 5].map(|()| Log::new()));
        for number in 0..2_000 {
            let record = logs[number % 5].task(number);
            let task = move || (record(), (number % 7 == 0).then(boom)).0;
            lane.key(number as u32 % 5).execute(task).unwrap();
        }
        pool.close();
        for (key, log) in logs.iter().enumerate() {
            assert_eq!(log.events(), (key..2_000).step_by(5).collect::<Vec<_>>());
        }
    }

    fn priority_holds_within_a_sequence() {
        let (pool, log) = (ThreadPool::fixed(3), Log::new());
        let lane = sequence(&pool);
        let gate = occupy(lane.task());
        for (name, priority) in [('a', 0), ('b', 5), ('c', -1), ('d', 5), ('e', 0)] {
            lane.task().priority(priority).execute(log.task(name)).unwrap();
        }
        gate.open();
        lane.wait_idle();
        assert_eq!(String::from_iter(log.events()), "bdaec");
    }

    fn keys_with_one_hash_are_still_apart_and_are_dropped_when_unused() {
        static ALIVE: AtomicUsize = AtomicUsize::new(0);
        #[derive(PartialEq, Eq)]
        struct Colliding(u8);
        fn key(number: u8) -> Colliding {
            ALIVE.fetch_add(1, SeqCst);
            Colliding(number)
        }
        impl Hash for Colliding {
            fn hash<H: Hasher>(&self, _: &mut H) {}
        }
        impl Clone for Colliding {
            fn clone(&self) -> Self {
                key(self.0)
            }
        }
        impl Drop for Colliding {
            fn drop(&mut self) {
                ALIVE.fetch_sub(1, SeqCst);
            }
        }
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("keys").max_active_per_key(1).build_keyed().unwrap();
        let gate = occupy(lane.key(key(1)));
        lane.key(key(2)).submit(|| ()).unwrap().join().unwrap();
        gate.open();
        eventually(|| ALIVE.load(SeqCst) == 0);
    }

    fn bad_settings_are_refused_by_name_and_change_nothing() {
        let pool = ThreadPool::fixed(4);
        let lane = || pool.lane("bad");
        for (field, error) in [
            ("weight", lane().weight(0).build().err()),
            ("max_active", lane().max_active(0).build().err()),
            ("reserved_threads", lane().max_active(1).reserved_threads(2).build().err()),
            ("reserved_threads", lane().reserved_threads(4).build().err()),
            ("max_active_per_key", lane().max_active_per_key(1).build().err()),
            ("queue_capacity_per_key", lane().queue_capacity_per_key(1).build().err()),
            ("max_active_per_key", lane().max_active_per_key(0).build_keyed::<u8>().err()),
        ] {
            assert!(error.as_ref().unwrap().to_string().contains(field), "{field}: {error:?}");
        }
        let good = sequence(&pool);
        let before = good.config();
        good.reconfigure(|config| (config.weight, config.max_active) = (9, Some(0))).unwrap_err();
        assert_eq!(good.config(), before);
    }
);
