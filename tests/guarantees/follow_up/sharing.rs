//! One result for many holders.

use super::*;

watched!(
    fn every_clone_gets_the_one_value_which_goes_with_the_last() {
        let (pool, gate, value) = (ThreadPool::single(), Gate::new(), Arc::new(()));
        let held = value.clone();
        let shared = gate.hold(&pool).then_submit(|()| held).shared();
        let values = thread::scope(|scope| {
            let readers = [scope.spawn(|| shared.join()), scope.spawn(|| block_on(shared.clone()))];
            gate.open();
            readers.map(|reader| reader.join().unwrap().unwrap())
        });
        assert!(values.into_iter().all(|it| Arc::ptr_eq(&it, &shared.join().unwrap())));
        pool.close();
        drop(shared);
        assert_eq!(Arc::strong_count(&value), 1);
    }

    fn each_waiting_clone_is_woken_and_a_dropped_one_is_not() {
        let (pool, gate, log) = (ThreadPool::single(), Gate::new(), Log::new());
        let mut clones = vec![gate.hold(&pool).shared(); 3];
        for (number, clone) in clones.iter_mut().enumerate() {
            assert!(poll_with(clone, &waker(log.task(number))).is_pending());
        }
        clones.remove(1);
        gate.open();
        pool.close();
        let mut woken = log.events();
        woken.sort();
        assert_eq!(woken, [0, 2]);
    }

    fn each_clone_gets_the_same_error_and_one_gets_the_payload() {
        let (pool, panics) = reporting(bounded(1, 9));
        let shared = pool.submit(boom).unwrap().shared();
        let payloads = [(); 3].map(|()| {
            let error = shared.clone().join().unwrap_err();
            assert_eq!((error.kind(), &*error.to_string()), (Panicked, "the task panicked: boom"));
            error.into_panic().unwrap()
        });
        assert_eq!(payloads[0].downcast_ref(), Some(&"boom"));
        assert!(payloads[1..].iter().all(|it| it.downcast_ref::<String>().unwrap() == "boom"));
        drop(shared);
        pool.close();
        assert_eq!(panics.len(), 0);
    }

    fn a_payload_with_no_message_is_followed_by_a_string() {
        let pool = ThreadPool::single();
        let shared =
            pool.submit::<_, ()>(|| std::panic::resume_unwind(Box::new(7))).unwrap().shared();
        let [first, second] = [(); 2].map(|()| shared.join().unwrap_err().into_panic().unwrap());
        assert!(first.downcast_ref() == Some(&7) && second.is::<String>());
    }

    fn a_shared_panic_that_nobody_joins_is_reported_once() {
        let (pool, panics) = reporting(bounded(1, 9));
        let mut clones = vec![pool.submit(boom).unwrap().shared(); 3];
        pool.close();
        clones.truncate(1);
        assert_eq!(panics.len(), 0);
        drop(clones);
        assert_eq!(panics.events(), ["boom"]);
    }

    fn cancel_on_drop_waits_for_the_last_clone_even_a_dependants() {
        let pool = ThreadPool::single();
        let shared = distant(&pool).cancel_on_drop().shared();
        let dependant = pool.after(shared.clone()).submit(drop);
        drop(shared);
        assert_eq!(pool.stats().cancelled, 0);
        dependant.cancel();
        assert_eq!(pool.stats().cancelled, 2);
    }
);
