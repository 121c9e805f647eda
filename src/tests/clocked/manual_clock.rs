//! G42: the clock itself.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;

fn panic_of(call: impl FnOnce()) -> String {
    let payload = catch_unwind(AssertUnwindSafe(call)).unwrap_err();
    crate::context::contain::message(&*payload).unwrap().to_owned()
}

/// A task that records when it ran.
fn stamp(clock: &ManualClock, log: &Log<Duration>) -> impl Fn() + Clone + Send + Sync + use<> {
    let (clock, log) = (clock.clone(), log.clone());
    move || log.push(clock.elapsed())
}

watched!(
    fn a_day_of_a_one_minute_series_has_every_run_on_the_minute() {
        // The second pool starts and stops a thread for each run.
        for keep_alive in [HOUR, SECOND] {
            let builder = bounded(2, 0).core_threads(0).keep_alive(keep_alive);
            let ((pool, clock), log) = (on_manual_clock(builder), Log::new());
            pool.fixed_rate(60 * SECOND).start(stamp(&clock, &log)).unwrap();
            clock.advance(24 * HOUR);
            assert_eq!(log.events(), Vec::from_iter((1..=1_440).map(|run| run * 60 * SECOND)));
            assert_eq!(clock.elapsed(), 24 * HOUR);
        }
    }

    fn work_that_crosses_pools_is_followed_to_its_end() {
        let ((first, clock), log) = (on_manual_clock(bounded(1, 9)), Log::new());
        let (second, note) = (callers(&clock), stamp(&clock, &log));
        let mut last = first.schedule(SECOND, || ()).unwrap();
        for pool in [&second, &first].repeat(50) {
            let note = note.clone();
            last = pool.after(last).submit(move |()| (spend(MS), note()).1);
        }
        clock.advance(SECOND + 100 * MS);
        assert!(last.is_finished());
        assert_eq!(log.events(), Vec::from_iter((1..=100).map(|link| SECOND + link * MS)));
    }

    fn hooks_and_destructors_are_waited_for_on_every_kind_of_thread() {
        thread_local!(static HELD: Cell<Option<Box<dyn Send>>> = const { Cell::new(None) });
        let (clock, log) = (ManualClock::new(), Log::new());
        let note = stamp(&clock, &log);
        let slow = move || (spend(SECOND), note()).1;
        let builder = bounded(1, 9).core_threads(0).keep_alive(SECOND).clock(&clock);
        let pool =
            builder.on_thread_start(slow.clone()).on_thread_stop(slow.clone()).build().unwrap();
        let at_exit = on_drop(stamp(&clock, &log));
        pool.execute(move || (HELD.set(Some(Box::new(at_exit))), spend(10 * SECOND)).1).unwrap();
        pool.task().start_within(2 * SECOND).execute(holding(on_drop(slow))).unwrap();
        clock.advance(13 * SECOND);
        assert_eq!(log.events(), [1, 3, 13, 13].map(Duration::from_secs));
    }

    fn timeouts_are_real_on_other_threads_and_move_nothing() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let sleeper = pool.submit(|| spend(MS)).unwrap();
        assert!(!sleeper.wait_timeout(5 * MS) && !pool.wait_idle_timeout(MS));
        assert_eq!(failure(pool.submit_timeout(|| (), MS)), ErrorKind::Saturated);
        spend(MS);
        assert_eq!(clock.elapsed(), Duration::ZERO);
        assert!(pool.close_within(MS, HOUR).is_ok());
        assert_eq!(failure(sleeper.join()), ErrorKind::Panicked);
    }

    fn a_timeout_on_a_pools_thread_follows_its_clock_whatever_it_waits_for() {
        let ((pool, clock), real) = (on_manual_clock(bounded(1, 0)), ThreadPool::single());
        let never = real.schedule(Duration::MAX, || ()).unwrap();
        let wait = move || TaskSet::from_iter([never]).join_next_timeout(HOUR).is_none();
        let timed_out = pool.submit(wait).unwrap();
        clock.advance(HOUR);
        assert!(timed_out.try_join().unwrap().unwrap());
    }

    fn a_pipeline_of_slow_items_keeps_a_narrow_window() {
        let ((pool, clock), read) = (on_manual_clock(bounded(2, 9)), Log::new());
        let (callers, handle, note) = (callers(&clock), pool.handle(), read.clone());
        let run = move || {
            let items = (0..100).inspect(|&item| note.push(item));
            let sleep = |_| Ok::<_, TaskError>(interrupt::sleep(SECOND).is_ok());
            handle.pipeline(items).parallel(sleep).in_order(|_| Ok(())).run()
        };
        let outcome = callers.submit(run).unwrap();
        clock.advance(10 * SECOND);
        assert_eq!(read.len(), 20 + 4);
        clock.advance(40 * SECOND);
        outcome.try_join().unwrap().unwrap().unwrap();
    }

    fn a_thread_that_never_rests_is_named() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 0)), support::Gate::new());
        pool.task().name("wedged").execute(gate.task()).unwrap();
        gate.await_arrivals(1);
        let message = panic_of(|| clock.with_patience(MS).advance(SECOND));
        assert!(message.contains("did not settle") && message.contains("wedged"), "{message}");
        gate.open();
        clock.advance(MS);
        assert_eq!(clock.elapsed(), MS);
    }

    fn a_series_that_never_rests_is_named() {
        let (pool, clock) = on_manual_clock(bounded(1, 1));
        let series = pool.task().name("restless").repeat(|| Some(Duration::ZERO)).unwrap();
        let message = panic_of(|| clock.with_patience(MS).advance(SECOND));
        assert!(message.contains("`repeat`") && message.contains("restless"), "{message}");
        series.cancel();
    }

    fn misuse_panics_and_leaves_the_clock_usable() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        assert!(panic_of(|| clock.advance(Duration::MAX)).contains("last instant"));
        let inside = clock.clone();
        let message = pool.submit(move || panic_of(|| inside.advance(MS))).unwrap().join();
        assert!(message.unwrap().contains("own pool's thread"));
        let before = clock.now();
        clock.advance(SECOND);
        assert_eq!(clock.now() - before, SECOND);
    }
);
