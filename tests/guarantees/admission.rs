//! G1-G4, G8: where a task goes, and in what order tasks start.

use super::*;

fn shape(pool: &ThreadPool) -> (usize, usize) {
    let stats = pool.stats();
    (stats.threads, stats.queued)
}

watched!(
    fn core_then_queue_then_extra_threads_then_rejection() {
        let pool = bounded(2, 2).max_threads(4).build().unwrap();
        let gate = Gate::new();
        assert_eq!(shape(&pool), (0, 0));
        for expected in [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2), (4, 2)] {
            pool.execute(gate.task()).unwrap();
            assert_eq!(shape(&pool), expected);
        }
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        gate.await_arrivals(4);
        let stats = pool.stats();
        assert_eq!((stats.active, stats.accepted, stats.rejected), (4, 6, 1));
    }

    fn an_extra_thread_starts_with_the_new_task() {
        let (pool, _gate) = blocked(bounded(1, 1).max_threads(2).name("p"));
        let log = Log::new();
        let queued = pool.submit(log.task("queued")).unwrap();
        let note = log.task("new");
        let task = pool.submit(move || {
            note();
            thread_name()
        });
        assert_eq!(task.unwrap().join().unwrap(), "p-2");
        queued.join().unwrap();
        assert_eq!(log.events(), ["new", "queued"]);
    }

    fn below_core_a_task_starts_a_thread_though_others_are_idle() {
        let pool = ThreadPool::builder().threads(3).name("p").build().unwrap();
        let names = [(); 4].map(|()| pool.submit(thread_name).unwrap().join().unwrap());
        assert_eq!(names, ["p-1", "p-2", "p-3", "p-3"]);
    }

    fn threads_first_grows_before_it_queues_but_never_past_an_idle_worker() {
        let (pool, gate) = (ThreadPool::elastic(8), Gate::new());
        (0..100).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        assert_eq!(shape(&pool), (1, 0));
        (0..9).for_each(|_| pool.execute(gate.task()).unwrap());
        assert_eq!(shape(&pool), (8, 1));
    }

    fn one_idle_worker_is_not_claimed_by_two_tasks() {
        for _ in 0..200 {
            let (pool, gate) = (ThreadPool::elastic(2), Gate::new());
            pool.submit(|| ()).unwrap().join().unwrap();
            let first = pool.submit(gate.task()).unwrap();
            pool.execute(holding(gate)).unwrap();
            first.join().unwrap();
        }
    }

    fn a_pool_with_no_core_starts_a_thread_for_its_queue() {
        let pool = ThreadPool::builder().core_threads(0).build().unwrap();
        assert_eq!(pool.submit(|| 1).unwrap().join().unwrap(), 1);
    }

    fn hand_off_never_rejects_once_the_last_task_is_joined() {
        let pool = bounded(1, 0).core_threads(0).build().unwrap();
        (0..10_000).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        assert_eq!(pool.stats().completed, 10_000);
    }

    fn tasks_for_idle_workers_use_no_capacity() {
        for _ in 0..50 {
            let (pool, gate) = (bounded(4, 1).build().unwrap(), Gate::new());
            assert_eq!(pool.prestart_core_threads().unwrap(), 4);
            (0..5).for_each(|_| pool.execute(gate.task()).unwrap());
            assert_eq!(failure(pool.execute(|| ())), Saturated);
            assert_eq!(shape(&pool), (4, 1));
        }
    }

    fn capacity_is_exact_as_a_long_queue_drains() {
        let (pool, first) = blocked(bounded(1, 1_000));
        let second = Gate::new();
        (0..599).for_each(|_| pool.execute(|| ()).unwrap());
        (0..401).for_each(|_| pool.execute(second.task()).unwrap());
        first.open();
        second.await_arrivals(1);
        assert_eq!((0..).take_while(|_| pool.execute(|| ()).is_ok()).count(), 600);
    }

    fn a_prestarted_thread_is_idle_at_once() {
        let starting = Gate::new();
        let pool = bounded(1, 0).on_thread_start(starting.task()).build().unwrap();
        assert!(pool.prestart_core_thread().unwrap());
        assert!(!pool.prestart_core_thread().unwrap());
        let task = pool.submit(|| 1).unwrap();
        starting.open();
        assert_eq!(task.join().unwrap(), 1);
    }

    fn a_refused_closure_comes_back_unrun() {
        let (pool, _gate) = blocked(bounded(1, 0));
        let (log, large) = (Log::new(), [7u64; 32]);
        let small = pool.execute(log.task(1)).unwrap_err();
        let note = log.task(large[0]);
        let large = pool.execute(move || {
            note();
            assert_eq!(large, [7; 32]);
        });
        let large = large.unwrap_err();
        assert_eq!(log.len(), 0);
        small.into_inner()();
        large.into_inner()();
        assert_eq!(log.events(), [1, 7]);
        assert_eq!(pool.submit_timeout(|| 3, MS).unwrap_err().into_inner()(), 3);
    }

    fn closures_of_every_size_and_alignment_run_and_drop_once() {
        #[repr(align(64))]
        struct Aligned(Arc<()>);
        let token = Arc::new(());
        for runs in [true, false] {
            let (pool, gate) = blocked(ThreadPool::builder().threads(1));
            pool.execute(holding(())).unwrap();
            pool.execute(holding((token.clone(), 1u8))).unwrap();
            pool.execute(holding([(); 3].map(|()| token.clone()))).unwrap();
            pool.execute(holding([(); 4].map(|()| token.clone()))).unwrap();
            let aligned = Aligned(token.clone());
            pool.execute(move || {
                // Borrowed where the closure holds it, and hidden so that the check is not folded away.
                let address = std::hint::black_box(std::ptr::from_ref(&aligned)).addr();
                assert_eq!(address % 64, 0);
                assert!(Arc::strong_count(&aligned.0) > 1);
            })
            .unwrap();
            if !runs {
                assert_eq!(pool.shutdown_now().len(), 5);
            }
            gate.open();
            pool.wait_idle();
            assert_eq!(
                (Arc::strong_count(&token), pool.stats().completed),
                (1, if runs { 6 } else { 1 })
            );
        }
    }

    fn no_busy_worker_hoards_tasks() {
        let pool = ThreadPool::fixed(8);
        pool.prestart_core_threads().unwrap();
        for _ in 0..200 {
            let all = Arc::new(std::sync::Barrier::new(8));
            let meet =
                |all: Arc<std::sync::Barrier>| pool.submit(move || all.wait().is_leader()).unwrap();
            let tasks = [(); 8].map(|()| meet(all.clone()));
            assert_eq!(
                tasks.map(|task| task.join().unwrap()).iter().filter(|&&leader| leader).count(),
                1
            );
        }
    }

    fn highest_priority_first_and_in_order_within_it() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1));
        let log = Log::new();
        for (number, priority) in [0, 5, 0, 5, i32::MIN, -1, i32::MAX].into_iter().enumerate() {
            pool.task().priority(priority).execute(log.task(number)).unwrap();
        }
        gate.open();
        pool.close();
        assert_eq!(log.events(), [6, 1, 3, 0, 2, 5, 4]);
    }

    fn an_urgent_task_overtakes_a_backlog_that_is_being_served() {
        let (pool, first) = blocked(ThreadPool::builder().threads(1));
        let (second, log) = (Gate::new(), Log::new());
        pool.execute(second.task()).unwrap();
        (1..600).for_each(|number| pool.execute(log.task(number)).unwrap());
        first.open();
        second.await_arrivals(1);
        pool.task().priority(1).execute(log.task(0)).unwrap();
        second.open();
        pool.close();
        assert_eq!(log.events(), Vec::from_iter(0..600));
    }

    fn nothing_overtakes_a_task_that_an_idle_worker_was_about_to_take() {
        let (starting, log) = (Gate::new(), Log::new());
        let pool = bounded(1, 9).on_thread_start(starting.task()).build().unwrap();
        pool.prestart_core_thread().unwrap();
        for priority in [-1, 0, 1] {
            pool.task().priority(priority).execute(log.task(priority)).unwrap();
        }
        starting.open();
        pool.close();
        assert_eq!(log.events(), [-1, 1, 0]);
    }

    fn wake_order_picks_the_newest_or_the_oldest_idle_worker() {
        for (order, expected) in
            [(WakeOrder::Newest, ["p-3", "p-3"]), (WakeOrder::Oldest, ["p-1", "p-2"])]
        {
            let pool = bounded(3, 0).name("p").wake_order(order).build().unwrap();
            (0..3).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
            assert_eq!(
                [(); 2].map(|()| pool.submit(thread_name).unwrap().join().unwrap()),
                expected
            );
        }
    }

    fn a_higher_priority_overtakes_a_backlog_that_a_worker_is_going_through() {
        for level in [0, 1] {
            let (pool, first) = blocked(ThreadPool::builder().threads(1));
            let (second, log) = (Gate::new(), Log::new());
            let call = |above| pool.task().priority(level + above);
            call(0).execute(second.task()).unwrap();
            [1, 2].into_iter().for_each(|event| call(0).execute(log.task(event)).unwrap());
            first.open();
            second.await_arrivals(1);
            call(0).execute(log.task(3)).unwrap();
            call(1).execute(log.task(0)).unwrap();
            second.open();
            pool.wait_idle();
            assert_eq!(log.events(), [0, 1, 2, 3]);
        }
    }
);
