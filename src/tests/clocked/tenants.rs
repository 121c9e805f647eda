//! G44 to G46: debts, shedding beside a flood, and spare threads. `fairness` has whole mixes of tenants.

use super::*;
use crate::ErrorKind::*;

const MINUTE: Duration = Duration::from_secs(60);
const GROWTHS: [Growth; 3] = [Growth::ThreadsFirst, Growth::QueueFirst, Growth::Adaptive];

fn fixed(threads: usize) -> (ThreadPool, ManualClock) {
    on_manual_clock(ThreadPool::builder().threads(threads))
}

/// Takes `time`, unless the pool is dropped first.
fn work(time: Duration) -> impl Fn() + Clone + Send + use<> {
    move || _ = interrupt::sleep(time)
}

fn flood(task: TaskBuilder, count: usize, length: Duration) {
    (0..count).for_each(|_| task.clone().try_execute(work(length)).unwrap());
}

/// A task that gives how long it waited.
fn probe(task: TaskBuilder, clock: &ManualClock, length: Duration) -> TaskHandle<Duration> {
    let (clock, since) = (clock.clone(), clock.elapsed());
    task.try_submit(move || (clock.elapsed() - since, work(length)()).0).unwrap()
}

#[track_caller]
fn outcome<T>(task: TaskHandle<T>) -> Result<T, ErrorKind> {
    assert!(task.is_finished(), "it has not ended");
    task.join().map_err(|error| error.kind())
}

/// Two that share a pool's time: two lanes, or two keys of one.
enum Rivals {
    Lanes([Lane; 2]),
    Keys(KeyedLane<usize>),
}

impl Rivals {
    fn of_each_kind(threads: usize, test: impl Fn(&ThreadPool, &ManualClock, Self)) {
        for has_keys in [false, true] {
            let (pool, clock) = fixed(threads);
            let rivals = match has_keys {
                true => Self::Keys(pool.lane("tenants").build_keyed().unwrap()),
                false => Self::Lanes([(); 2].map(|()| pool.lane("equal").build().unwrap())),
            };
            test(&pool, &clock, rivals);
            pool.shutdown_now();
        }
    }

    fn task(&self, who: usize) -> TaskBuilder<'_> {
        match self {
            Self::Lanes(lanes) => lanes[who].task(),
            Self::Keys(lane) => lane.key(who),
        }
    }
}

/// A lane whose pool may grow from one thread to four.
fn spare_lane(growth: Growth, spare: usize) -> (ThreadPool, ManualClock, KeyedLane<u32>) {
    let builder = ThreadPool::builder().core_threads(1).max_threads(4).queue_capacity(64);
    let (pool, clock) = on_manual_clock(builder.growth(growth));
    let lane = pool.lane("tenants").spare_threads(spare).build_keyed().unwrap();
    (pool, clock, lane)
}

/// How many of a key's tasks run, once the pool has settled.
fn active(lane: &KeyedLane<u32>, key: u32, clock: &ManualClock) -> usize {
    clock.advance(Duration::ZERO);
    lane.key_stats(&key).active
}

/// Ends what is left, since dropping a pool waits for it.
fn finish(pool: ThreadPool) {
    pool.shutdown_now();
}

/// One key floods with long tasks, and each of a hundred quiet calls must start at once.
fn call_beside_a_flood(growth: Growth) {
    let (pool, clock, lane) = spare_lane(growth, 1);
    let mut most = 0;
    for call in 0..100 {
        while lane.key(0).try_execute(work(3 * SECOND)).is_ok() {}
        clock.advance(90 * MS);
        let quiet = probe(lane.key(1 + call % 5).start_within(SECOND), &clock, MS);
        clock.advance(10 * MS);
        assert!(quiet.is_finished(), "{growth:?}, call {call}: {:?}", pool.stats());
        assert_eq!(outcome(quiet), Ok(Duration::ZERO), "{growth:?}");
        most = most.max(active(&lane, 0, &clock));
    }
    finish(pool);
    assert!(most == 3 || growth == Growth::Adaptive && most == 2, "{growth:?}: {most}");
}

// G44
watched!(
    fn a_backlog_of_short_tasks_gets_its_fifth_beside_four_keys_that_make_one_long_call_at_a_time()
    {
        let ((pool, clock), done) = (fixed(4), Log::new());
        let (lane, callers) = (pool.lane("tenants").build_keyed().unwrap(), callers(&clock));
        for _ in 0..2_000 {
            let note = done.task(());
            lane.key(0).execute(move || (work(2 * MS)(), note()).1).unwrap();
        }
        for key in 1..=4 {
            let lane = lane.clone();
            let call =
                move || lane.key(key).submit(work(100 * MS)).is_ok_and(|it| it.join().is_ok());
            callers.execute(move || while call() {}).unwrap();
        }
        clock.advance(3 * SECOND);
        let share = (2 * MS * done.len() as u32).div_duration_f64(4 * 3 * SECOND);
        finish(pool);
        assert!((0.17..0.25).contains(&share), "{share}");
    }

    fn a_debt_is_gone_after_a_span_without_waiting_as_long_as_it_took_to_build() {
        for rest in [10 * MINUTE, 24 * HOUR] {
            Rivals::of_each_kind(1, |_, clock, rivals| {
                flood(rivals.task(0), 1, 10 * MINUTE);
                clock.advance(Duration::ZERO);
                flood(rivals.task(1), 1, SECOND);
                clock.advance(10 * MINUTE + SECOND + rest);
                flood(rivals.task(1), 700, SECOND);
                clock.advance(Duration::ZERO);
                let again = probe(rivals.task(0), clock, MS);
                clock.advance(2 * SECOND);
                assert_eq!(outcome(again), Ok(SECOND));
            });
        }
    }

    fn a_debt_counts_though_its_owner_had_nothing_queued_in_between() {
        Rivals::of_each_kind(1, |_, clock, rivals| {
            flood(rivals.task(0), 1, MINUTE);
            clock.advance(Duration::ZERO);
            flood(rivals.task(1), 100, SECOND);
            clock.advance(MINUTE + 10 * SECOND);
            let again = probe(rivals.task(0), clock, MS);
            clock.advance(MINUTE);
            let waited = outcome(again).unwrap();
            assert!((48 * SECOND..=52 * SECOND).contains(&waited), "{waited:?}");
        });
    }

    fn a_running_task_counts_from_its_start() {
        Rivals::of_each_kind(2, |pool, clock, rivals| {
            let (gate, log) = (Gate::new(), Log::new());
            gate.hold(pool);
            flood(rivals.task(0), 1, SECOND);
            rivals.task(0).execute(log.task(0)).unwrap();
            clock.advance(150 * MS);
            for _ in 0..10 {
                let note = log.task(1);
                rivals.task(1).execute(move || (work(MS)(), note()).1).unwrap();
            }
            gate.open();
            clock.advance(20 * MS);
            assert_eq!(log.events(), [[1; 10].as_slice(), &[0]].concat());
        });
    }

    fn between_equals_the_one_whose_running_task_is_older_goes_last() {
        for older in [0, 1] {
            Rivals::of_each_kind(3, |pool, clock, rivals| {
                let (gate, log) = (Gate::new(), Log::new());
                gate.hold(pool);
                for who in [older, 1 - older] {
                    flood(rivals.task(who), 1, HOUR);
                    clock.advance(SECOND);
                }
                (0..2).for_each(|who| rivals.task(who).execute(log.task(who)).unwrap());
                gate.open();
                clock.advance(MS);
                assert_eq!(log.events(), [1 - older, older]);
            });
        }
    }

    fn a_debt_keeps_no_key_alive() {
        let ((pool, clock), key) = (fixed(1), std::sync::Arc::new(0));
        let lane = pool.lane("tenants").build_keyed().unwrap();
        flood(lane.key(key.clone()), 1, MINUTE);
        clock.advance(Duration::ZERO);
        flood(lane.key(1.into()), 2, SECOND);
        clock.advance(MINUTE + MS);
        assert_eq!((std::sync::Arc::strong_count(&key), lane.stats().keys), (1, 1));
        finish(pool);
    }

    fn a_big_debt_outlasts_a_crowd_of_keys_with_small_ones() {
        let (pool, clock) = fixed(1);
        let lane = pool.lane("tenants").build_keyed().unwrap();
        // Beside a backlog of this weight, no other key's debt is ever paid off.
        lane.configure_key(1, |key| key.weight = u32::MAX).unwrap();
        flood(lane.key(0), 1, HOUR);
        clock.advance(Duration::ZERO);
        flood(lane.key(1), 1_000, MINUTE);
        clock.advance(HOUR);
        for crowd in 1..=100 {
            (0..50).for_each(|key| flood(lane.key(100 * crowd + key), 1, MS));
            clock.advance(3 * MINUTE);
            assert_eq!(lane.stats().keys, 1);
        }
        let calls = [0, 2].map(|key| probe(lane.key(key), &clock, MS));
        clock.advance(10 * MINUTE);
        assert_eq!(calls.each_ref().map(TaskHandle::is_finished), [false, true]);
        finish(pool);
    }

    fn a_key_at_its_limit_keeps_its_share_beside_long_tasks() {
        let (pool, clock) = fixed(2);
        let lane = pool.lane("tenants").build_keyed().unwrap();
        lane.configure_key(0, |key| (key.weight, key.max_active) = (4, Some(1))).unwrap();
        lane.configure_key(1, |key| key.weight = 3).unwrap();
        for (key, length) in [(0, 10 * MS), (1, 100 * MS), (2, 11 * MS)] {
            flood(lane.key(key), 1_000, length);
        }
        // Its share is one whole thread.
        clock.advance(10 * SECOND);
        let left = lane.key_stats(&0).queued;
        finish(pool);
        assert!(left <= 150, "{left}");
    }

    fn keys_at_their_limits_earn_no_credit_while_nobody_waits() {
        let (pool, clock) = fixed(4);
        let lane = pool.lane("tenants").build_keyed().unwrap();
        flood(lane.key(9), 4, MINUTE);
        clock.advance(Duration::ZERO);
        for key in 0..4 {
            lane.configure_key(key, |key| key.max_active = Some(1)).unwrap();
            flood(lane.key(key), 100, SECOND);
        }
        clock.advance(MINUTE + 30 * SECOND + MS);
        let newcomer = probe(lane.key(5), &clock, MS);
        clock.advance(2 * SECOND);
        assert!(outcome(newcomer).unwrap() <= SECOND);
        finish(pool);
    }

    fn a_keys_weight_sets_its_part_of_the_time_and_changes_while_it_is_in_use() {
        let (pool, clock) = fixed(1);
        let lane = pool.lane("tenants").build_keyed().unwrap();
        lane.configure_key(0, |key| key.weight = 4).unwrap();
        (0..2).for_each(|key| flood(lane.key(key), 300, MS));
        let served_in_a_while = || {
            let before = lane.key_stats(&0).queued;
            clock.advance(100 * MS);
            before - lane.key_stats(&0).queued
        };
        assert!(served_in_a_while().abs_diff(80) <= 2);
        lane.configure_key(0, |key| *key = KeyConfig::default()).unwrap();
        assert!(served_in_a_while().abs_diff(50) <= 2);
        finish(pool);
    }
);

// G45
watched!(
    fn a_flood_of_long_tasks_gets_none_of_a_quiet_keys_calls_shed() {
        let (pool, clock) = fixed(4);
        let lane = pool.lane("tenants").shed_delay(50 * MS).queue_capacity_per_key(64);
        let (lane, mut calls) = (lane.build_keyed().unwrap(), Vec::new());
        for tick in 0..500 {
            while lane.key("flood").try_execute(work(200 * MS)).is_ok() {}
            clock.advance(10 * MS);
            calls.extend((tick % 25 == 21).then(|| probe(lane.key("quiet"), &clock, MS)));
        }
        clock.advance(SECOND);
        assert_eq!(calls.len(), 20);
        calls.into_iter().for_each(|call| assert!(outcome(call).unwrap() <= 200 * MS));
        assert!(lane.stats().shed > 64, "{:?}", lane.stats());
    }

    fn overload_that_is_spread_over_many_quiet_keys_is_still_shed() {
        let (pool, clock) = fixed(2);
        let lane = pool.lane("tenants").shed_delay(50 * MS).build_keyed().unwrap();
        // Twice what the threads can do.
        let call = |key| (probe(lane.key(key), &clock, 20 * MS), clock.advance(5 * MS)).0;
        let calls = Vec::from_iter((0..400).map(call));
        clock.advance(MINUTE);
        let waits = Vec::from_iter(calls.into_iter().skip(200).filter_map(|it| outcome(it).ok()));
        assert!((90..=110).contains(&waits.len()), "{}", waits.len());
        assert!(waits.iter().all(|&wait| wait <= 50 * MS), "{waits:?}");
    }

    fn a_quiet_keys_task_is_shed_for_time_in_which_another_lane_held_the_threads() {
        let (pool, clock) = fixed(1);
        let lane = pool.lane("tenants").shed_delay(50 * MS).build_keyed().unwrap();
        flood(pool.task(), 1, SECOND);
        clock.advance(Duration::ZERO);
        let call = probe(lane.key(1), &clock, MS);
        clock.advance(2 * SECOND);
        assert_eq!(outcome(call), Err(Shed));
    }
);

// G46
watched!(
    fn a_place_that_a_newcomer_frees_by_shedding_goes_to_another_keys_waiter() {
        let (pool, clock) = fixed(1);
        let lane = pool.lane("tenants").queue_capacity(1).shed_delay(5 * MS).build_keyed().unwrap();
        flood(pool.task(), 1, HOUR);
        clock.advance(Duration::ZERO);
        flood(lane.key(0), 1, MS);
        let mut waiter = lane.key(1).reserve();
        assert!(poll(&mut waiter).is_pending());
        clock.advance(SECOND);
        assert_eq!(failure(lane.key(2).try_submit(|| ())), Saturated);
        assert!(poll(&mut waiter).is_ready());
        finish(pool);
    }

    fn a_shed_keys_slow_destructor_holds_up_no_task() {
        #[derive(Clone)]
        struct Slow(u8, Option<std::sync::Arc<dyn Send + Sync>>);
        impl PartialEq for Slow {
            fn eq(&self, other: &Self) -> bool {
                (self.0, self.1.is_some()) == (other.0, other.1.is_some())
            }
        }
        impl Eq for Slow {}
        impl std::hash::Hash for Slow {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.hash(state);
            }
        }
        let ((pool, clock), closing) = (fixed(1), Gate::new());
        let lane = pool.lane("tenants").shed_delay(5 * MS).build_keyed().unwrap();
        flood(pool.task(), 1, SECOND);
        clock.advance(Duration::ZERO);
        flood(lane.key(Slow(0, Some(std::sync::Arc::new(on_drop(closing.task()))))), 1, MS);
        clock.advance(SECOND);
        assert_eq!((lane.stats().shed, closing.arrived()), (1, 1));
        let next = probe(pool.task(), &clock, Duration::ZERO);
        clock.advance(Duration::ZERO);
        assert_eq!(outcome(next), Ok(Duration::ZERO));
    }

    fn a_spare_thread_starts_every_quiet_call_at_once() {
        call_beside_a_flood(Growth::ThreadsFirst);
        call_beside_a_flood(Growth::QueueFirst);
    }

    fn a_spare_thread_outlasts_the_changes_of_an_adaptive_pools_target() {
        call_beside_a_flood(Growth::Adaptive);
    }

    fn a_quiet_call_starts_a_thread_though_the_queue_is_nearly_empty() {
        for growth in GROWTHS {
            let (pool, clock, lane) = spare_lane(growth, 1);
            flood(lane.key(0), 3, HOUR);
            let quiet = probe(lane.key(1), &clock, Duration::ZERO);
            clock.advance(Duration::ZERO);
            assert_eq!(outcome(quiet), Ok(Duration::ZERO), "{growth:?}");
            finish(pool);
        }
    }

    fn busy_keys_together_hold_the_usable_threads_less_the_spare_but_always_one() {
        for (limit, reserved, spare, held) in
            [(99, 0, 2, 4), (4, 0, 1, 3), (99, 2, 1, 3), (3, 2, 1, 2), (99, 4, 3, 1)]
        {
            let (pool, clock) = fixed(6);
            let _other = pool.lane("other").reserved_threads(reserved).build().unwrap();
            let lane = pool.lane("tenants").max_active(limit).spare_threads(spare);
            let lane = lane.build_keyed().unwrap();
            lane.pause();
            (0..3).for_each(|key| flood(lane.key(key), 20, SECOND));
            lane.resume();
            for _ in 0..4 {
                clock.advance(700 * MS);
                assert_eq!(lane.stats().active, held, "{limit}, {reserved}, {spare}");
            }
            finish(pool);
        }
    }

    fn a_task_that_began_as_quiet_keeps_its_thread_and_the_next_to_end_is_spare() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 1);
        flood(lane.key(0), 20, 3 * SECOND);
        flood(lane.key(1), 1, HOUR);
        clock.advance(SECOND);
        let second = probe(lane.key(2), &clock, MS);
        assert_eq!([0, 1, 2].map(|key| active(&lane, key, &clock)), [3, 1, 0]);
        clock.advance(3 * SECOND);
        assert_eq!(outcome(second), Ok(2 * SECOND));
        assert_eq!([0, 1].map(|key| active(&lane, key, &clock)), [2, 1]);
        finish(pool);
    }

    fn recent_use_is_remembered_though_nobody_waited_and_is_forgotten_in_time() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 3);
        flood(lane.key(0), 1, 48 * HOUR);
        flood(lane.key(1), 1, 10 * SECOND);
        clock.advance(10 * SECOND);
        assert_eq!(lane.stats().keys, 1);
        flood(lane.key(1), 1, SECOND);
        assert_eq!(active(&lane, 1, &clock), 0);
        lane.cancel_key(&1);
        clock.advance(HOUR);
        flood(lane.key(1), 1, SECOND);
        assert_eq!(active(&lane, 1, &clock), 1);
        finish(pool);
    }

    fn a_key_that_is_held_back_gets_the_next_thread_that_busy_keys_may_have() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 3);
        flood(lane.key(0), 20, 3 * SECOND);
        flood(lane.key(1), 1, SECOND);
        clock.advance(SECOND);
        let held = probe(lane.key(1), &clock, MS);
        clock.advance(3 * SECOND);
        assert!(outcome(held).unwrap() <= 2 * SECOND);
        finish(pool);
    }

    fn a_task_that_is_run_in_place_is_not_held_back() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 3);
        let own = lane.clone();
        let parent = lane.key(0).submit(move || {
            spend(MINUTE);
            own.key(0).submit(|| 7).unwrap().join().unwrap()
        });
        clock.advance(MINUTE);
        assert_eq!(outcome(parent.unwrap()), Ok(7));
        finish(pool);
    }

    fn spare_threads_follow_the_lanes_settings_and_the_pools_max() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 3);
        flood(lane.key(0), 20, MINUTE);
        assert_eq!(active(&lane, 0, &clock), 1);
        pool.reconfigure(|config| config.max_threads = 5).unwrap();
        assert_eq!(active(&lane, 0, &clock), 2);
        lane.reconfigure(|config| config.spare_threads = 0).unwrap();
        assert_eq!(active(&lane, 0, &clock), 5);
        lane.reconfigure(|config| config.spare_threads = 2).unwrap();
        clock.advance(MINUTE);
        assert_eq!(active(&lane, 0, &clock), 3);
        finish(pool);
    }

    fn the_pools_max_cannot_fall_to_the_spare_threads() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 3);
        let refused = pool.reconfigure(|config| config.max_threads = 3).unwrap_err();
        assert_eq!(refused.kind(), crate::ConfigErrorKind::AllSpare);
        flood(lane.key(0), 20, MINUTE);
        assert_eq!(active(&lane, 0, &clock), 1);
        finish(pool);
    }

    fn other_lanes_may_take_the_spare_threads() {
        let (pool, clock, lane) = spare_lane(Growth::ThreadsFirst, 1);
        flood(lane.key(0), 20, HOUR);
        flood(pool.task(), 1, SECOND);
        clock.advance(Duration::ZERO);
        let quiet = probe(lane.key(1), &clock, MS);
        clock.advance(2 * SECOND);
        assert_eq!(outcome(quiet), Ok(SECOND));
        finish(pool);
    }

    fn with_no_queue_a_busy_key_is_refused_the_spare_thread_and_a_quiet_one_gets_it() {
        let (pool, clock) = on_manual_clock(bounded(4, 0));
        let lane = pool.lane("tenants").spare_threads(1).build_keyed().unwrap();
        flood(lane.key(0), 3, HOUR);
        assert_eq!(failure(lane.key(0).try_execute(|| ())), Saturated);
        assert_eq!(failure(lane.key(0).try_reserve()), Saturated);
        let mut waiting = lane.key(0).run(work(HOUR));
        assert!(poll(&mut waiting).is_pending());
        for _ in 0..2 {
            let quiet = probe(lane.key(1), &clock, MS);
            clock.advance(SECOND);
            assert_eq!((outcome(quiet), lane.key_stats(&0).waiting), (Ok(Duration::ZERO), 1));
        }
        clock.advance(2 * HOUR);
        assert!(poll(&mut waiting).is_ready());
    }
);
