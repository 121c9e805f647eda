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
            hands.advance(25 * SECOND);
        }
    };
    series(&pool).start(run).unwrap();
    while clock.now() - origin < 60 * SECOND {
        pass(SECOND, &clock, &pool);
    }
    log.events()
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
            (0..3).for_each(|_| pass(SECOND, &clock, &pool));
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
        pass(SECOND, &clock, &pool);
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
        gate.await_arrivals(1);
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
        (0..3).for_each(|_| pass(SECOND, &clock, &pool));
        pool.shutdown_now();
        assert_eq!((series.join(), log.len()), (SeriesEnd::ShutDown, 3));
        assert_eq!(failure(pool.fixed_rate(SECOND).start(|| ())), ErrorKind::ShutDown);
    }

    fn a_run_that_expires_is_only_left_out() {
        let ((pool, clock), gate, log) = (on_manual_clock(bounded(1, 0)), Gate::new(), Log::new());
        gate.hold(&pool);
        pool.task().start_within(SECOND).fixed_rate(10 * SECOND).start(log.task(())).unwrap();
        clock.advance(11 * SECOND);
        eventually(|| pool.stats().accepted == 3);
        gate.open();
        pass(9 * SECOND, &clock, &pool);
        assert_eq!((pool.stats().expired, log.len()), (1, 1));
    }

    #[should_panic(expected = "period")]
    fn a_zero_period_panics() {
        drop(ThreadPool::single().fixed_delay(Duration::ZERO));
    }
);
