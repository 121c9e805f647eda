//! G27, G28: shedding and adaptive growth on a live pool. `policy` tests the decisions themselves.

use super::*;
use crate::ErrorKind::*;

const TARGET: Duration = Duration::from_millis(5);

fn shedding(builder: Builder) -> (ThreadPool, ManualClock, Gate) {
    let ((pool, clock), gate) = (on_manual_clock(builder.shed_delay(TARGET)), Gate::new());
    gate.hold(&pool);
    (pool, clock, gate)
}

fn adaptive(max: usize) -> Builder {
    ThreadPool::builder().growth(Growth::Adaptive).core_threads(1).max_threads(max)
}

/// Lets time pass, a sample at a time, until `condition` holds.
#[track_caller]
fn in_time(clock: &ManualClock, condition: impl Fn() -> bool) {
    eventually(|| (clock.advance(10 * MS), condition()).1);
}

watched!(
    fn a_submit_sheds_late_tasks_while_every_worker_is_blocked() {
        let (pool, clock, gate) = shedding(bounded(1, 4));
        pool.execute(|| unreachable!()).unwrap();
        let late = pool.submit(|| ()).unwrap();
        clock.advance(100 * MS);
        let just_in_time = pool.submit(|| ()).unwrap();
        clock.advance(4 * MS);
        let fresh = pool.submit(|| ()).unwrap();
        assert_eq!((failure(pool.execute(|| ())), pool.stats().shed), (Saturated, 0));
        clock.advance(MS);
        pool.execute(|| ()).unwrap();
        assert_eq!((failure(late.join()), pool.stats().shed), (Shed, 2));
        gate.open();
        assert!(just_in_time.join().is_ok() && fresh.join().is_ok());
        pool.wait_idle();
        assert_balanced(pool.stats());
    }

    fn a_dequeue_sheds_too_but_a_burst_within_the_interval_loses_nothing() {
        for (waited, shed) in [(104, 0), (105, 50)] {
            let (pool, clock, gate) = shedding(bounded(1, 50));
            (0..50).for_each(|_| pool.execute(|| ()).unwrap());
            clock.advance(waited * MS);
            gate.open();
            pool.wait_idle();
            assert_eq!((pool.stats().shed, pool.stats().completed), (shed, 51 - shed));
        }
    }

    fn tasks_that_have_run_do_not_count_as_waiting() {
        let (pool, clock, gate) = shedding(bounded(1, 9));
        pool.execute(|| ()).unwrap();
        gate.open();
        pool.wait_idle();
        clock.advance(HOUR);
        let second = Gate::new();
        second.hold(&pool);
        let task = pool.submit(|| ()).unwrap();
        clock.advance(50 * MS);
        second.open();
        task.join().unwrap();
    }

    fn urgent_work_that_is_served_in_time_is_not_shed() {
        let (pool, clock, gate) = shedding(bounded(1, 9));
        let low = pool.task().priority(-1).submit(|| ()).unwrap();
        clock.advance(HOUR);
        let urgent = pool.task().priority(1).submit(|| ()).unwrap();
        clock.advance(TARGET);
        gate.open();
        assert_eq!((urgent.join().unwrap(), failure(low.join())), ((), Shed));
    }

    fn only_single_tasks_submitted_under_the_setting_are_shed() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 9)), Gate::new());
        gate.hold(&pool);
        pool.execute(|| ()).unwrap();
        pool.reconfigure(|config| config.shed_delay = Some(TARGET)).unwrap();
        pool.schedule(Duration::ZERO, || ()).unwrap();
        pool.execute(|| ()).unwrap();
        eventually(|| pool.stats().queued == 3);
        pool.scope(|scope| (scope.submit(|| ()), clock.advance(HOUR), gate.open()).2).unwrap();
        pool.wait_idle();
        assert_eq!((pool.stats().shed, pool.stats().completed), (1, 4));
    }

    fn nothing_is_shed_once_the_setting_is_removed_or_endless() {
        for setting in [None, Some(Duration::MAX)] {
            let (pool, clock, gate) = shedding(bounded(1, 9));
            let task = pool.submit(|| ()).unwrap();
            pool.reconfigure(|config| config.shed_delay = setting).unwrap();
            clock.advance(HOUR);
            gate.open();
            task.join().unwrap();
        }
    }

    fn an_adaptive_pool_grows_for_stuck_tasks_up_to_max_and_shrinks_when_they_end() {
        let ((pool, clock), gate) = (on_manual_clock(adaptive(12)), Gate::new());
        (0..20).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!((pool.stats().threads, pool.stats().target_threads), (1, 1));
        in_time(&clock, || gate.arrived() == 12);
        pool.reconfigure(|config| config.overflow = Overflow::Block).unwrap();
        assert_eq!((pool.stats().threads, pool.stats().target_threads), (12, 12));
        pool.reconfigure(|config| config.max_threads = 5).unwrap();
        assert_eq!(pool.stats().target_threads, 5);
        gate.open();
        pool.wait_idle();
        in_time(&clock, || matches!(pool.stats(), Stats { threads: 1, target_threads: 1, .. }));
    }

    fn the_target_caps_growth_on_a_full_queue_and_refusals_raise_it() {
        let ((pool, clock), gate) = (on_manual_clock(adaptive(4).queue_capacity(0)), Gate::new());
        gate.hold(&pool);
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        in_time(&clock, || pool.execute(|| ()).is_ok());
    }

    fn a_pool_made_adaptive_unblocks_its_backlog_even_while_shutting_down() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 9).max_threads(4)), Gate::new());
        gate.hold(&pool);
        pool.execute(holding(gate)).unwrap();
        pool.shutdown();
        pool.reconfigure(|config| config.growth = Growth::Adaptive).unwrap();
        in_time(&clock, || pool.state() == RunState::Terminated);
    }

    fn a_task_that_had_a_free_worker_all_along_is_not_shed() {
        let starting = Gate::new();
        let (pool, clock) =
            on_manual_clock(bounded(1, 9).shed_delay(TARGET).on_thread_start(starting.task()));
        pool.prestart_core_thread().unwrap();
        let task = pool.submit(|| ()).unwrap();
        clock.advance(HOUR);
        starting.open();
        task.join().unwrap();
    }

    fn an_adaptive_pool_grows_to_a_max_that_has_been_raised() {
        let ((pool, clock), gate) = (on_manual_clock(adaptive(2)), Gate::new());
        pool.reconfigure(|config| config.max_threads = 4).unwrap();
        (0..9).for_each(|_| pool.execute(gate.task()).unwrap());
        in_time(&clock, || gate.arrived() == 4);
    }

    fn a_lanes_refusals_raise_the_target_only_if_a_thread_would_help() {
        let (pool, clock) = on_manual_clock(adaptive(4).queue_capacity(0));
        let lanes = [pool.lane("limited").max_active(1), pool.lane("unlimited")];
        let ([limited, unlimited], gate) = (lanes.map(|lane| lane.build().unwrap()), Gate::new());
        limited.execute(gate.task()).unwrap();
        for _ in 0..200 {
            assert_eq!(failure(limited.execute(|| ())), Saturated);
            clock.advance(10 * MS);
        }
        assert_eq!(pool.stats().target_threads, 1);
        in_time(&clock, || unlimited.execute(|| ()).is_ok());
    }
);
