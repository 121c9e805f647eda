//! Faults seen in other pools, at the size and in the shape in which they were seen.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use shiftwork::*;

use crate::support::*;
use crate::watched;

watched!(
    fn a_flood_of_large_closures_never_numbers_more_than_eleven() {
        let pool = bounded(2, 8).overflow(Overflow::Block).build().unwrap();
        let alive = Arc::new(AtomicUsize::new(0));
        for _ in 0..sized(5_000, 1_000_000) {
            assert!(alive.fetch_add(1, SeqCst) < 11);
            let alive = alive.clone();
            let capture = (on_drop(move || _ = alive.fetch_sub(1, SeqCst)), [1u8; 1024]);
            pool.execute(move || drop(std::hint::black_box(capture))).unwrap();
        }
        pool.close();
        assert_eq!(alive.load(SeqCst), 0);
    }

    fn the_longest_times_do_not_hold_up_an_ordinary_timer() {
        let never = Duration::MAX;
        let pool =
            ThreadPool::builder().threads(1).core_timeout(true).keep_alive(never).build().unwrap();
        let far = pool.schedule(never, || ()).unwrap();
        let series = [
            pool.fixed_rate(never),
            pool.fixed_delay(never),
            pool.fixed_rate(never).initial_delay(MS),
        ];
        let series = series.map(|series| series.start(|| ()).unwrap());
        assert!(
            pool.task()
                .start_within(never)
                .submit_timeout(|| (), never)
                .unwrap()
                .wait_timeout(never)
        );
        pool.task().start_within(never).schedule(2 * MS, || ()).unwrap().join().unwrap();
        pool.close_within(never, never).unwrap();
        assert_eq!(failure(far.join()), ErrorKind::ShutDown);
        assert!(series.iter().all(|series| series.join() == SeriesEnd::ShutDown));
    }

    fn callers_that_time_out_and_cancel_free_their_places_at_once() {
        let (pool, _gate) = blocked(bounded(1, 4));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..200 {
                        let task = pool.try_submit(|| ()).unwrap();
                        assert!(!task.wait_timeout(Duration::from_micros(10)));
                        assert_eq!(task.cancel(), Cancel::Prevented);
                    }
                });
            }
        });
        assert_eq!((pool.stats().queued, pool.stats().cancelled), (0, 800));
    }

    fn no_reader_sees_core_above_max_while_both_move() {
        let pool =
            ThreadPool::builder().core_threads(2).max_threads(4).queue_capacity(1).build().unwrap();
        std::thread::scope(|scope| {
            let mover = scope.spawn(|| {
                for limits in [(8, 16), (2, 4)].repeat(1_000) {
                    pool.reconfigure(|config| (config.core_threads, config.max_threads) = limits)
                        .unwrap();
                }
            });
            while !mover.is_finished() {
                let config = pool.config();
                assert!(matches!((config.core_threads, config.max_threads), (2, 4) | (8, 16)));
            }
        });
    }

    fn every_worker_joins_a_child_at_the_same_time() {
        let (pool, gate) = (ThreadPool::fixed(4), Gate::new());
        let parents = [0, 1, 2, 3].map(|number| {
            let (wait, own) = (gate.task(), pool.handle());
            pool.submit(move || {
                wait();
                own.submit(move || number).unwrap().join().unwrap()
            })
        });
        gate.await_arrivals(4);
        gate.open();
        assert_eq!(parents.map(|parent| parent.unwrap().join().unwrap()), [0, 1, 2, 3]);
    }

    fn closing_does_not_wait_for_a_timer_an_hour_away() {
        let pool = ThreadPool::single();
        let timer = pool.schedule(HOUR, || ()).unwrap();
        pool.close();
        assert_eq!(failure(timer.join()), ErrorKind::ShutDown);
    }
);
