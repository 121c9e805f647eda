//! G25: periodic tasks.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::*;

/// The seconds at which runs start over a minute, when the first takes 25 s and the period is 10 s.
fn starts(series: impl FnOnce(&PoolHandle) -> Periodic<'_>) -> Vec<u64> {
    let ((pool, clock), log) = (on_manual_clock(bounded(2, 0)), Log::new());
    let (origin, hands, note) = (clock.now(), clock.clone(), log.clone());
    let run = move || {
        note.push((hands.now() - origin).as_secs());
        if note.len() == 1 {
            spend(25 * SECOND);
        }
    };
    series(&pool).start(run).unwrap();
    clock.advance(60 * SECOND);
    log.events()
}

/// A task that notes the second at which it runs.
fn stamping(clock: &ManualClock) -> (impl Fn() + Send + use<>, Log<u64>) {
    let (origin, hands, log) = (clock.now(), clock.clone(), Log::new());
    let note = log.clone();
    (move || note.push((hands.now() - origin).as_secs()), log)
}

watched!(
    fn each_cadence_meets_an_overrun_in_its_own_way() {
        const PERIOD: Duration = Duration::from_secs(10);
        assert_eq!(starts(|pool| pool.fixed_rate(PERIOD)), [10, 40, 50, 60]);
        assert_eq!(
            starts(|pool| pool.fixed_rate(PERIOD).missed_runs(MissedRuns::CatchUp)),
            [10, 35, 35, 40, 50, 60]
        );
        assert_eq!(
            starts(|pool| pool.fixed_rate(PERIOD).missed_runs(MissedRuns::Shift)),
            [10, 35, 45, 55]
        );
        assert_eq!(
            starts(|pool| pool.fixed_delay(PERIOD).initial_delay(2 * SECOND)),
            [2, 37, 47, 57]
        );
    }

    fn a_panic_is_reported_and_the_series_goes_on_unless_told_to_stop() {
        for (choice, panics, end) in [
            (AfterPanic::Continue, 3, SeriesEnd::ShutDown),
            (AfterPanic::Stop, 1, SeriesEnd::Panicked),
        ] {
            let log = Log::new();
            let note = log.clone();
            let (pool, clock) = on_manual_clock(
                bounded(1, 0).on_panic(move |panic| note.push(panic.task_name() == Some("tick"))),
            );
            let series = pool
                .fixed_rate(SECOND)
                .name("tick")
                .priority(1)
                .after_panic(choice)
                .start(boom)
                .unwrap();
            clock.advance(3 * SECOND);
            pool.shutdown();
            assert_eq!(
                (series.join(), log.events(), pool.stats().panicked),
                (end, vec![true; panics], panics as u64)
            );
            assert_balanced(pool.stats());
        }
    }

    fn a_task_can_end_its_own_series() {
        let ((pool, clock), token) = (on_manual_clock(bounded(1, 0)), Arc::new(()));
        let (held, mut runs) = (token.clone(), 0);
        let task = move || {
            (_, runs) = (&held, runs + 1);
            if runs == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let series = pool.fixed_delay(SECOND).start_until(task).unwrap();
        clock.advance(SECOND);
        assert!(!series.wait_timeout(Duration::ZERO));
        clock.advance(SECOND);
        assert!(series.wait_timeout(Duration::MAX) && series.is_finished());
        assert_eq!(
            (series.cancel(), Arc::strong_count(&token), pool.stats().completed),
            (Cancel::TooLate, 1, 2)
        );
        assert_eq!(futures::executor::block_on(series), SeriesEnd::Finished);
    }

    fn cancelling_frees_a_waiting_series_and_interrupts_a_running_one() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(2, 0)), Gate::new());
        let waiting = pool.fixed_rate(Duration::MAX).start(|| ()).unwrap();
        assert_eq!(
            (waiting.cancel(), waiting.is_finished(), pool.stats().cancelled),
            (Cancel::Prevented, true, 1)
        );
        let arrive = gate.task();
        gate.open();
        let running = pool
            .fixed_rate(SECOND)
            .missed_runs(MissedRuns::CatchUp)
            .start(move || _ = (arrive(), interrupt::sleep(HOUR)))
            .unwrap();
        clock.advance(HOUR);
        assert_eq!(
            (running.cancel(), running.join(), gate.arrived()),
            (Cancel::Requested, SeriesEnd::Cancelled, 1)
        );
    }

    fn a_kept_series_outlasts_shutdown_but_not_shutdown_now() {
        let ((pool, clock), log) = (on_manual_clock(bounded(1, 0)), Log::new());
        let series =
            pool.task().keep_timer_on_shutdown().fixed_rate(SECOND).start(log.task(())).unwrap();
        pool.shutdown();
        clock.advance(3 * SECOND);
        pool.shutdown_now();
        assert_eq!((series.join(), log.len()), (SeriesEnd::ShutDown, 3));
        assert_eq!(failure(pool.fixed_rate(SECOND).start(|| ())), ErrorKind::ShutDown);
    }

    fn a_run_that_expires_is_only_left_out() {
        let ((pool, clock), gate, log) = (on_manual_clock(bounded(1, 0)), Gate::new(), Log::new());
        gate.hold(&pool);
        pool.task().start_within(SECOND).fixed_rate(10 * SECOND).start(log.task(())).unwrap();
        clock.advance(11 * SECOND);
        assert_eq!(pool.stats().accepted, 3);
        gate.open();
        clock.advance(9 * SECOND);
        assert_eq!((pool.stats().expired, log.len()), (1, 1));
    }

    fn repeat_runs_now_and_then_after_each_delay_from_the_runs_end() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (stamp, log) = stamping(&clock);
        let mut delays = [2, 0, 5].map(Duration::from_secs).into_iter();
        let run = move || {
            stamp();
            spend(10 * SECOND);
            delays.next()
        };
        let series = pool.repeat(run).unwrap();
        clock.advance(HOUR);
        assert_eq!((series.join(), log.events()), (SeriesEnd::Finished, vec![0, 12, 22, 37]));
        assert_balanced(pool.stats());
    }

    fn a_panic_ends_repeat_and_is_reported() {
        let log = Log::new();
        let note = log.task(());
        let (pool, _clock) = on_manual_clock(bounded(1, 0).on_panic(move |_| note()));
        let series = pool.repeat(|| (boom(), Some(Duration::ZERO)).1).unwrap();
        assert_eq!(futures::executor::block_on(series), SeriesEnd::Panicked);
        pool.close();
        assert_eq!(log.len(), 1);
    }

    fn repeat_obeys_its_lane_and_does_not_starve_the_queue() {
        let (pool, _clock) = on_manual_clock(bounded(1, 1));
        let lane = pool.lane("sequence").max_active(1).build().unwrap();
        lane.pause();
        let series = lane.task().repeat(|| Some(Duration::ZERO)).unwrap();
        eventually(|| lane.stats().queued == 1);
        lane.resume();
        futures::executor::block_on(lane.run(|| ())).unwrap();
        series.stop();
        assert!(series.join() == SeriesEnd::Cancelled && lane.stats().completed >= 2);
    }

    fn stop_lets_a_run_finish_undisturbed_unless_cancel_follows() {
        for cancels in [false, true] {
            let ((pool, _clock), gate, log) =
                (on_manual_clock(bounded(1, 0)), Gate::new(), Log::new());
            let (wait, note) = (gate.task(), log.clone());
            let run = move || (wait(), note.push(interrupt::requested()), Some(Duration::ZERO)).2;
            let series = pool.repeat(run).unwrap();
            gate.await_arrivals(1);
            series.run_now();
            assert_eq!((series.stop(), series.is_finished()), (Cancel::Requested, false));
            if cancels {
                assert_eq!(series.cancel(), Cancel::Requested);
            }
            gate.open();
            assert_eq!((series.join(), log.events()), (SeriesEnd::Cancelled, vec![cancels]));
        }
    }

    fn nothing_revives_a_series_that_has_ended() {
        let ((pool, clock), log) = (on_manual_clock(bounded(1, 0)), Log::new());
        let series = pool.fixed_rate(HOUR).start(log.task(())).unwrap();
        assert_eq!((series.stop(), series.is_finished()), (Cancel::Prevented, true));
        series.run_now();
        series.set_period(SECOND);
        clock.advance(HOUR);
        assert_eq!(
            (series.stop(), series.join(), log.len()),
            (Cancel::TooLate, SeriesEnd::Cancelled, 0)
        );
        assert_balanced(pool.stats());
    }

    fn run_now_brings_the_next_run_forward_and_later_ones_count_from_it() {
        for cadence in [PoolHandle::fixed_rate, PoolHandle::fixed_delay] {
            let (pool, clock) = on_manual_clock(bounded(1, 0));
            let (stamp, log) = stamping(&clock);
            let series = cadence(&pool, 10 * SECOND).start(stamp).unwrap();
            clock.advance(3 * SECOND);
            series.run_now();
            clock.advance(20 * SECOND);
            assert_eq!(log.events(), [3, 13, 23]);
        }
    }

    fn calls_of_run_now_during_a_run_make_one_more() {
        let ((pool, _clock), gate) = (on_manual_clock(bounded(2, 0)), Gate::new());
        let wait = gate.task();
        let series = pool.repeat(move || (wait(), Some(HOUR)).1).unwrap();
        gate.await_arrivals(1);
        (0..3).for_each(|_| series.run_now());
        gate.open();
        pool.wait_idle();
        assert_eq!(gate.arrived(), 2);
    }

    fn run_now_is_never_lost_as_a_run_ends() {
        let ((pool, _clock), log) = (on_manual_clock(bounded(2, 0)), Log::new());
        let series = pool.fixed_delay(HOUR).start(log.task(())).unwrap();
        for runs in 1..=2_000 {
            series.run_now();
            while log.len() < runs {
                std::thread::yield_now();
            }
        }
        pool.wait_idle();
        assert_eq!(log.len(), 2_000);
    }

    fn set_period_moves_the_waiting_run_to_one_period_after_the_last() {
        for cadence in [PoolHandle::fixed_rate, PoolHandle::fixed_delay] {
            let (pool, clock) = on_manual_clock(bounded(1, 0));
            let (stamp, log) = stamping(&clock);
            let series = cadence(&pool, 10 * SECOND).start(stamp).unwrap();
            for (wait, period) in [(12, 5), (9, 20), (29, 3)] {
                clock.advance(wait * SECOND);
                series.set_period(period * SECOND);
            }
            clock.advance(4 * SECOND);
            assert_eq!(log.events(), [10, 15, 20, 40, 50, 53]);
        }
    }

    fn set_period_does_nothing_to_repeat() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let (stamp, log) = stamping(&clock);
        let series = pool.repeat(move || (stamp(), Some(5 * SECOND)).1).unwrap();
        clock.advance(SECOND);
        series.set_period(SECOND);
        clock.advance(9 * SECOND);
        assert_eq!(log.events(), [0, 5, 10]);
    }

    fn a_lone_worker_that_joins_a_series_follows_its_timer_as_it_moves() {
        let ((pool, clock), log) = (on_manual_clock(bounded(1, 0)), Log::new());
        let note = log.clone();
        let run = move || (note.push(()), (note.len() < 200).then_some(HOUR)).1;
        let fixed = Arc::new(pool.fixed_rate(HOUR).start_until(|| ControlFlow::Break(())).unwrap());
        let (sender, receiver) = std::sync::mpsc::channel::<Arc<PeriodicHandle>>();
        let joiner = pool.submit(move || Vec::from_iter(receiver.iter().map(|it| it.join())));
        let repeated = Arc::new(pool.repeat(run).unwrap());
        [&repeated, &fixed].into_iter().for_each(|series| sender.send(series.clone()).unwrap());
        drop(sender);
        for runs in 1..200 {
            eventually(|| log.len() == runs);
            repeated.run_now();
        }
        eventually(|| repeated.is_finished());
        fixed.set_period(SECOND);
        clock.jump(SECOND);
        assert_eq!(joiner.unwrap().join().unwrap(), [SeriesEnd::Finished; 2]);
    }

    #[should_panic(expected = "period")]
    fn setting_a_zero_period_panics() {
        ThreadPool::single().fixed_delay(HOUR).start(|| ()).unwrap().set_period(Duration::ZERO);
    }

    #[should_panic(expected = "period")]
    fn a_zero_period_panics() {
        drop(ThreadPool::single().fixed_delay(Duration::ZERO));
    }

    fn a_run_that_a_shutdown_prevents_is_not_a_rejected_call() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let own = pool.handle();
        let series = pool.fixed_rate(SECOND).start(move || own.shutdown()).unwrap();
        clock.advance(HOUR);
        assert_eq!((series.is_finished(), pool.stats().rejected), (true, 0));
    }
);
