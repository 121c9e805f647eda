//! G21: `map`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

watched!(
    fn map_is_ordered_and_a_failure_costs_one_item() {
        let pool = bounded(3, 0).build().unwrap();
        let results = pool.map(0..500, |number| {
            (
                if number == 7 {
                    boom()
                },
                number,
            )
                .1
        });
        assert_eq!(results.size_hint(), (500, Some(500)));
        assert!(
            results
                .map(Result::ok)
                .eq((0..500).map(|number| Some(number).filter(|&number| number != 7)))
        );
        assert_eq!(pool.map(0..0, |number| number).count(), 0);
    }

    fn map_is_lazy_and_pulls_no_more_than_its_window() {
        for (max, window, expected) in [(3, None, 6), (200, None, 256), (3, Some(10), 10)] {
            let (pool, gate, pulled) = (ThreadPool::elastic(max), Gate::new(), AtomicUsize::new(0));
            let wait = gate.task();
            let input = std::iter::repeat_with(|| pulled.fetch_add(1, SeqCst));
            let mut map = pool.map(input, move |number| {
                if number == 0 {
                    wait()
                }
            });
            if let Some(window) = window {
                map = map.window(window);
            }
            assert_eq!(pulled.load(SeqCst), 0);
            thread::scope(|scope| {
                scope.spawn(|| map.next());
                eventually(|| pool.stats().completed == expected - 1);
                gate.open();
            });
            assert_eq!(pulled.load(SeqCst) as u64, expected);
        }
    }

    fn a_ready_result_is_not_held_for_a_later_item() {
        let (pool, gate) = (ThreadPool::fixed(4), Gate::new());
        let wait = gate.task();
        let mut map = pool.map(0..4, move |number| {
            (
                if number > 0 {
                    wait()
                },
                number,
            )
                .1
        });
        assert_eq!(map.next().unwrap().unwrap(), 0);
    }

    fn an_unordered_map_passes_a_slow_item() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let wait = gate.task();
        let mut map = pool
            .map(0..50, move |number| {
                (
                    if number == 0 {
                        wait()
                    },
                    number,
                )
                    .1
            })
            .unordered();
        assert!(map.by_ref().take(49).map(Result::unwrap).eq(1..50));
        gate.open();
        assert!(map.map(Result::unwrap).eq([0]));
    }

    fn dropping_a_map_cancels_the_rest() {
        for unordered in [false, true] {
            let pool = ThreadPool::single();
            let map = pool.map(0.., |number| interrupt::sleep(HOUR * number)).window(5);
            let mut map = if unordered { map.unordered() } else { map };
            assert!(map.next().unwrap().unwrap().is_ok());
            eventually(|| pool.stats().active == 1);
            drop(map);
            pool.wait_idle();
            assert_eq!((pool.stats().completed, pool.stats().cancelled), (2, 3));
        }
    }

    fn after_shutdown_each_remaining_item_is_an_error() {
        let pool = ThreadPool::single();
        let mut map = pool.map(0..10, |number| number).window(1);
        map.next();
        pool.shutdown();
        assert_eq!(map.map(failure).collect::<Vec<_>>(), [ShutDown; 9]);
    }

    #[should_panic(expected = "window")]
    fn a_zero_window_panics() {
        drop(ThreadPool::single().map(0..1, |number| number).window(0));
    }
);
