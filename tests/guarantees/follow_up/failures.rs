//! G37: what a failure does to dependants, and where a panic ends up.

use super::*;

watched!(
    fn the_first_failure_resolves_a_dependant_unrun_without_a_worker() {
        let ((pool, _gate), other) = (blocked(bounded(1, 0)), ThreadPool::single());
        let inputs = (distant(&pool), other.submit(boom).unwrap());
        let error = pool.after(inputs).submit(drop).then_submit(drop).join().unwrap_err();
        assert_eq!(origin(&error).to_string(), "the task panicked: boom");
        assert_eq!((error.into_panic().is_none(), pool.stats().cancelled), (true, 2));
    }

    fn an_input_that_has_failed_already_gives_the_same_origin() {
        let pool = ThreadPool::single();
        let mut last = distant(&pool);
        last.cancel();
        for _ in 0..3 {
            last = last.then_submit(drop);
            assert!(last.is_finished());
        }
        assert_eq!(origin(&block_on(last).unwrap_err()).kind(), Cancelled);
        assert_balanced(pool.stats());
    }

    fn on_result_gets_the_value_or_the_error_with_its_payload() {
        let (pool, panics) = reporting(bounded(1, 9));
        assert_eq!(pool.submit(|| 4).unwrap().on_result(Result::ok).join().unwrap(), Some(4));
        let payload = pool.submit(boom).unwrap().on_result(|it| it.unwrap_err().into_panic());
        assert_eq!(payload.join().unwrap().unwrap().downcast_ref(), Some(&"boom"));
        pool.close();
        assert_eq!(panics.len(), 0);
    }

    fn a_panic_that_any_handle_gives_is_not_reported() {
        let collectors: [fn(TaskHandle<()>) -> ErrorKind; 4] = [
            |last| failure(last.join()),
            |last| failure(block_on(last)),
            |last| failure(last.shared().join()),
            |last| last.on_result(failure).join().unwrap(),
        ];
        for collect in collectors {
            let (pool, panics) = reporting(bounded(1, 9));
            let root = pool.submit(boom).unwrap().shared();
            drop(pool.after(root.clone()).submit(drop));
            assert_eq!(collect(pool.after(root).submit(drop).then_submit(drop)), InputFailed);
            pool.close();
            assert_eq!(panics.len(), 0);
        }
    }

    fn an_uncollected_panic_reaches_its_own_pool_once_when_the_last_handle_goes() {
        let [(pool, panics), (other, others)] = [(); 2].map(|()| reporting(bounded(1, 9)));
        let root = pool.submit(boom).unwrap().shared();
        let near = pool.after(root.clone()).submit(drop);
        let far = other.after(root).submit(drop).then_submit(drop);
        pool.close();
        other.close();
        drop(near);
        assert_eq!((far.is_finished(), panics.len()), (true, 0));
        drop(far);
        assert_eq!((panics.events(), others.len()), (vec!["boom".to_owned()], 0));
    }

    fn a_detached_chain_reports_its_panic_before_close_returns() {
        let ((pool, panics), gate) = (reporting(bounded(1, 9)), Gate::new());
        drop(gate.hold(&pool).then_submit(|()| boom()).then_submit(drop).then_submit(drop));
        gate.open();
        pool.close();
        assert_eq!(panics.events(), ["boom"]);
    }

    fn a_second_inputs_panic_is_reported_though_the_first_is_collected() {
        let (pool, panics) = reporting(bounded(1, 9));
        let second = || std::panic::resume_unwind(Box::new("second"));
        let inputs = (pool.submit(boom).unwrap(), pool.submit(second).unwrap());
        let error = pool.after(inputs).submit(|((), ())| ()).join().unwrap_err();
        assert_eq!(origin(&error).to_string(), "the task panicked: boom");
        pool.close();
        assert_eq!(panics.events(), ["second"]);
    }

    fn a_panic_is_reported_if_its_on_result_never_runs() {
        let (pool, panics) = reporting(bounded(1, 9));
        let input = pool.submit(boom).unwrap();
        pool.close();
        assert_eq!((failure(input.on_result(drop).join()), panics.len()), (ShutDown, 1));
    }

    fn a_dependant_that_fails_or_is_cancelled_lets_go_of_everything_at_once() {
        for kind in [InputFailed, Cancelled] {
            let ((pool, gate), log) = (blocked(bounded(1, 9)), Log::new());
            let owned = pool.submit(log.task("owned")).unwrap().cancel_on_drop();
            let plain = pool.submit(log.task("plain")).unwrap();
            let (doomed, capture) = (distant(&pool).shared(), on_drop(log.task("dropped")));
            let dependant = pool.after((owned, plain, doomed.clone())).submit(|_| drop(capture));
            let outcome = if kind == Cancelled { dependant.cancel() } else { doomed.cancel() };
            assert_eq!((outcome, log.events()), (Cancel::Prevented, vec!["dropped"]));
            assert_eq!((pool.stats().queued, failure(dependant.try_join().unwrap())), (1, kind));
            gate.open();
            pool.close();
            assert_eq!(log.events(), ["dropped", "plain"]);
        }
    }

    fn a_running_input_made_with_cancel_on_drop_is_interrupted() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        let arrive = gate.task();
        gate.open();
        let input = pool.submit(move || (arrive(), interrupt::sleep(HOUR))).unwrap();
        gate.await_arrivals(1);
        drop(input.cancel_on_drop().then_submit(drop).cancel_on_drop());
        pool.wait_idle();
        assert_eq!((pool.stats().completed, pool.stats().cancelled), (1, 1));
    }

    fn a_destructor_that_panics_does_not_stop_a_failure_spreading() {
        let pool = ThreadPool::single();
        let (root, capture) = (distant(&pool).shared(), on_drop(boom));
        let values = [(); 2].map(|()| pool.submit(|| on_drop(boom)).unwrap());
        pool.wait_idle();
        let last = pool.after((root.clone(), Vec::from(values))).submit(|_| drop(capture));
        let last = last.then_submit(drop);
        assert_eq!((root.cancel(), failure(last.join())), (Cancel::Prevented, InputFailed));
    }

    fn a_destructor_may_join_or_wait_for_the_failure_that_is_dropping_it() {
        let (pool, log) = (ThreadPool::single(), Log::new());
        let (home, note) = (pool.handle(), log.clone());
        let capture = on_drop(move || {
            let input = distant(&home).shared();
            let dependant = home.after(input.clone()).submit(drop).then_submit(drop);
            input.cancel();
            note.push(failure(dependant.join()));
            home.wait_idle();
        });
        let root = distant(&pool).shared();
        let last = pool.after(root.clone()).submit(|_| drop(capture)).then_submit(drop);
        root.cancel();
        assert_eq!((failure(last.join()), log.events()), (InputFailed, vec![InputFailed]));
    }

    fn a_canceller_cannot_collect_a_panic_and_so_does_not_delay_its_report() {
        let (pool, panics) = reporting(bounded(1, 9));
        let root = pool.submit(boom).unwrap();
        let first = root.canceller();
        let last = root.then_submit(drop);
        let _cancellers = (first, last.canceller());
        pool.close();
        drop(last);
        assert_eq!(panics.events(), ["boom"]);
    }
);
