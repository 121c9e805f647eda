//! G17, G23: `WorkerLocal`.

use std::rc::Rc;

use super::*;

watched!(
    fn a_worker_drops_its_value_before_its_next_task_once_every_clone_is_gone() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let note = log.clone();
        let local = WorkerLocal::new(move || {
            let note = note.clone();
            on_drop(move || note.push(thread_name()))
        });
        let worker = pool.submit(move || local.with(|_| thread_name())).unwrap().join().unwrap();
        assert_eq!(pool.submit(move || log.events()).unwrap().join().unwrap(), [worker]);
    }

    fn a_value_lives_and_dies_on_its_thread_before_termination() {
        let log = Log::new();
        let note = log.clone();
        let local = WorkerLocal::new(move || {
            let (note, home) = (note.clone(), thread_name());
            (
                Rc::new(on_drop(move || {
                    (note.push(format!("{home} on {}", thread_name())), boom()).1
                })),
                0,
            )
        });
        let pool =
            bounded(2, 0).name("p").on_terminated(log.task("end".to_owned())).build().unwrap();
        let count = |local: WorkerLocal<(_, u8)>| {
            pool.submit(move || local.with(|value| (value.1 += 1, value.1).1))
        };
        assert_eq!([(); 4].map(|()| count(local.clone()).unwrap().join().unwrap()), [1, 1, 2, 3]);
        pool.close();
        let mut events = log.events();
        events[..2].sort();
        assert_eq!(events, ["p-1 on p-1", "p-2 on p-2", "end"]);
    }

    fn a_panic_drops_the_value_and_nested_uses_get_their_own() {
        let (local, other) = (WorkerLocal::new(|| 0), WorkerLocal::new(|| 9));
        local.with(|outer| {
            *outer = 1;
            assert_eq!((local.with(|inner| *inner), other.with(|value| *value)), (0, 9));
        });
        assert_eq!(local.with(|value| *value), 1);
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| local.with(|_| boom())))
            .unwrap_err();
        assert_eq!(local.with(|value| *value), 0);
    }

    fn values_of_dropped_locals_do_not_pile_up() {
        let token = Arc::new(());
        for _ in 0..100 {
            let weak = Arc::downgrade(&token);
            WorkerLocal::new(move || weak.upgrade()).with(|_| ());
        }
        assert_eq!(Arc::strong_count(&token), 2);
    }
);
