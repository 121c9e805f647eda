//! G7, G13: building and reconfiguring.

use super::*;

fn resize(pool: &PoolHandle, core: usize, max: usize) {
    pool.reconfigure(|config| (config.core_threads, config.max_threads) = (core, max)).unwrap();
}

watched!(
    fn bad_settings_are_refused_with_the_fields_and_the_cure() {
        let new = ThreadPool::builder;
        let cases: [(_, &[_]); 4] = [
            (new().threads(0), &["max_threads", "at least 1"]),
            (
                new().core_threads(3).max_threads(2),
                &["core_threads (3)", "max_threads (2)", "raise"],
            ),
            (
                new().core_timeout(true).keep_alive(Duration::ZERO),
                &["core_timeout", "keep_alive", "above zero"],
            ),
            (
                new().core_threads(2).max_threads(64),
                &["max_threads (64)", "queue_capacity", "ThreadsFirst"],
            ),
        ];
        for (builder, words) in cases {
            let message = builder.build().unwrap_err().to_string();
            assert!(words.iter().all(|word| message.contains(word)), "{message}");
        }
    }

    fn a_setting_with_no_effect_is_valid_and_warned_of() {
        let new = ThreadPool::builder;
        let cases: [(_, &[_]); 7] = [
            (new().growth(Growth::Adaptive), &["growth (Adaptive)", "raise max_threads"]),
            (new().growth(Growth::Adaptive).max_threads(1), &["growth", "max_threads (1)"]),
            (new().growth(Growth::ThreadsFirst).threads(3), &["growth", "core_threads (3)"]),
            (new().keep_alive(MS), &["keep_alive", "turn core_timeout on"]),
            (new().core_threads(0).core_timeout(true), &["core_timeout", "core_threads is 0"]),
            (new().overflow(Overflow::Block), &["overflow", "set a queue_capacity"]),
            (new().threads(1).wake_order(WakeOrder::Oldest), &["wake_order", "max_threads"]),
        ];
        for (builder, words) in cases {
            let warnings = builder.build().unwrap().config().warnings();
            assert_eq!(warnings.len(), 1, "{words:?}: {warnings:?}");
            let message = warnings[0].to_string();
            assert!(words.iter().all(|word| message.contains(word)), "{message}");
        }
        let both = new().growth(Growth::Adaptive).keep_alive(MS).build().unwrap();
        assert_eq!(both.config().warnings().len(), 2);
    }

    fn presets_and_settings_that_apply_give_no_warning() {
        let new = ThreadPool::builder;
        let built = [
            new(),
            new().growth(Growth::Adaptive).max_threads(2).keep_alive(MS),
            new().core_timeout(true).keep_alive(MS),
            new().core_threads(0).keep_alive(MS),
            bounded(2, 0).overflow(Overflow::Block).wake_order(WakeOrder::Oldest),
        ]
        .map(|builder| builder.build().unwrap());
        let presets = [ThreadPool::single(), ThreadPool::cached(), ThreadPool::elastic(1)];
        for pool in built.iter().chain(&presets) {
            assert_eq!(pool.config().warnings(), []);
        }
    }

    fn a_missing_thread_count_follows_from_the_other() {
        let counts = |builder: Builder| {
            let config = builder.build().unwrap().config();
            (config.core_threads, config.max_threads)
        };
        let (new, cores) = (ThreadPool::builder, thread::available_parallelism().unwrap().get());
        assert_eq!(counts(new()), (cores, cores));
        assert_eq!(counts(new().core_threads(9)), (9, 9));
        assert_eq!(counts(new().core_threads(0)), (0, 1));
        assert_eq!(counts(new().max_threads(9)), (9, 9));
        assert_eq!(counts(new().max_threads(9).growth(Growth::ThreadsFirst)), (0, 9));
        assert_eq!(counts(new().threads(9).config(Config::default())), (cores, cores));
    }

    fn presets_have_their_documented_shape() {
        let shape = |pool: ThreadPool| {
            let config = pool.config();
            assert_eq!(config.keep_alive, Duration::from_secs(60));
            (config.core_threads, config.max_threads, config.queue_capacity, config.growth)
        };
        assert_eq!(shape(ThreadPool::fixed(3)), (3, 3, None, Growth::QueueFirst));
        assert_eq!(shape(ThreadPool::single()), (1, 1, None, Growth::QueueFirst));
        assert_eq!(shape(ThreadPool::cached()), (0, usize::MAX, Some(0), Growth::QueueFirst));
        assert_eq!(shape(ThreadPool::elastic(3)), (0, 3, None, Growth::ThreadsFirst));
        for preset in [ThreadPool::fixed, ThreadPool::elastic] {
            assert!(std::panic::catch_unwind(|| preset(0).close()).is_err());
        }
    }

    fn the_largest_values_are_valid() {
        let pool = bounded(usize::MAX, usize::MAX)
            .keep_alive(Duration::MAX)
            .core_timeout(true)
            .build()
            .unwrap();
        let task = pool.submit_timeout(|| 1, Duration::MAX).unwrap();
        assert!(task.wait_timeout(Duration::MAX));
        resize(&pool, 0, usize::MAX);
        assert_eq!(pool.submit(|| 2).unwrap().join().unwrap(), 2);
        pool.close_within(Duration::MAX, Duration::MAX).unwrap();
    }

    fn both_limits_move_in_one_step_or_not_at_all() {
        let pool = bounded(2, 1).max_threads(4).build().unwrap();
        thread::scope(|scope| {
            let mover = scope.spawn(|| {
                for _ in 0..500 {
                    resize(&pool, 8, 16);
                    resize(&pool, 2, 4);
                }
            });
            while !mover.is_finished() {
                let config = pool.config();
                assert_eq!(config.max_threads, 2 * config.core_threads);
            }
        });
        let before = pool.config();
        pool.reconfigure(|config| (config.core_threads, config.overflow) = (9, Overflow::Block))
            .unwrap_err();
        assert_eq!(pool.config(), before);
    }

    fn an_edit_is_repeated_if_another_lands_first() {
        let pool = bounded(1, 1).build().unwrap();
        let mut calls = 0;
        let edit = |config: &mut Config| {
            calls += 1;
            if calls == 1 {
                resize(&pool, 1, 5);
            }
            config.max_threads += 1;
        };
        pool.reconfigure(edit).unwrap();
        assert_eq!((calls, pool.config().max_threads), (2, 6));
    }

    fn raising_a_limit_starts_threads_only_for_queued_work() {
        for (growth, core, expected) in [
            (Growth::QueueFirst, 3, 3),
            (Growth::QueueFirst, 9, 5),
            (Growth::QueueFirst, 1, 1),
            (Growth::ThreadsFirst, 1, 5),
        ] {
            let (pool, gate) = blocked(bounded(1, 4).growth(growth));
            (0..4).for_each(|_| pool.execute(gate.task()).unwrap());
            resize(&pool, core, 9);
            assert_eq!(pool.stats().threads, expected);
            gate.await_arrivals(expected);
        }
    }

    fn lowering_max_retires_idle_workers_at_once() {
        let pool = ThreadPool::fixed(4);
        (0..4).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        resize(&pool, 1, 1);
        assert_eq!(pool.stats().threads, 1);
    }

    fn lowering_max_retires_busy_workers_even_under_a_backlog() {
        let (pool, first, second) = (ThreadPool::fixed(8), Gate::new(), Gate::new());
        (0..8).for_each(|_| drop(first.hold(&pool)));
        (0..20).for_each(|_| pool.execute(second.task()).unwrap());
        resize(&pool, 2, 2);
        first.open();
        second.await_arrivals(2);
        eventually(|| pool.stats().threads == 2);
        assert_eq!((second.arrived(), pool.stats().queued), (2, 18));
        second.open();
        pool.wait_idle();
        assert_eq!(pool.stats().completed, 28);
    }

    fn lowering_the_capacity_drops_nothing() {
        let (pool, gate) = blocked(bounded(1, 5));
        (0..3).for_each(|_| pool.execute(|| ()).unwrap());
        pool.reconfigure(|config| config.queue_capacity = Some(1)).unwrap();
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        gate.open();
        pool.wait_idle();
        assert_eq!(pool.stats().completed, 4);
    }

    fn any_name_makes_a_printable_thread_name() {
        for (name, expected) in
            [("a\0b\n\x1b[0m", r"a\0b\n\u{1b}[0m-1"), ("Zoë's \"池\"", "Zoë's \"池\"-1")]
        {
            let pool = ThreadPool::builder().name(name).build().unwrap();
            assert_eq!(pool.submit(thread_name).unwrap().join().unwrap(), expected);
            assert_eq!(pool.name(), name);
        }
    }

    fn stack_size_reaches_the_threads() {
        let pool = ThreadPool::builder().stack_size(64 << 20).build().unwrap();
        let deep = pool.submit(|| std::hint::black_box(&[1u8; 8 << 20].clone()).len());
        assert_eq!(deep.unwrap().join().unwrap(), 8 << 20);
    }
);
