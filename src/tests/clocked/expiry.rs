//! G26: `start_within`.

use std::sync::Arc;

use super::*;
use crate::ErrorKind::*;

watched!(
    fn a_task_expires_and_frees_its_place_while_every_worker_is_blocked() {
        let ((pool, clock), gate, token) =
            (on_manual_clock(bounded(1, 2)), Gate::new(), Arc::new(()));
        gate.hold(&pool);
        let hasty = pool.task().start_within(SECOND).submit(holding(token.clone())).unwrap();
        let patient = pool.task().start_within(Duration::MAX).submit(|| ()).unwrap();
        clock.advance(SECOND - MS);
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        clock.advance(MS);
        assert_eq!(
            (failure(hasty.join()), Arc::strong_count(&token), pool.stats().expired),
            (Expired, 1, 1)
        );
        pool.execute(|| ()).unwrap();
        gate.open();
        patient.join().unwrap();
    }

    fn the_wait_for_room_counts() {
        let ((pool, clock), gate) =
            (on_manual_clock(bounded(1, 0).overflow(Overflow::Block)), Gate::new());
        gate.hold(&pool);
        let mut run = pool.task().start_within(2 * SECOND).run(|| ());
        clock.advance(SECOND);
        assert!(poll(&mut run).is_pending());
        std::thread::scope(|threads| {
            let blocked = threads
                .spawn(|| failure(pool.task().start_within(SECOND).submit(|| ()).unwrap().join()));
            let scoped = threads.spawn(|| {
                failure(pool.scope(|scope| drop(scope.task().start_within(SECOND).submit(|| ()))))
            });
            eventually(|| pool.stats().waiting == 3);
            clock.advance(SECOND);
            assert_eq!([blocked, scoped].map(|thread| thread.join().unwrap()), [Expired; 2]);
        });
        assert_eq!((failure(futures::executor::block_on(run)), pool.stats().expired), (Expired, 3));
        assert_balanced(pool.stats());
    }

    fn a_late_task_never_starts_and_a_started_one_never_expires() {
        let (pool, clock) = on_manual_clock(bounded(1, 9));
        for _ in 0..100 {
            let gate = Gate::new();
            let running = pool.task().start_within(SECOND).submit(gate.task()).unwrap();
            gate.await_arrivals(1);
            let late = pool.task().start_within(SECOND).submit(|| ()).unwrap();
            clock.jump(SECOND);
            gate.open();
            assert_eq!((running.join().unwrap(), failure(late.join())), ((), Expired));
        }
    }

    fn a_task_expires_while_its_thread_starts() {
        let starting = Gate::new();
        let (pool, clock) = on_manual_clock(bounded(1, 0).on_thread_start(starting.task()));
        let task = pool.task().start_within(SECOND).submit(|| ()).unwrap();
        clock.advance(SECOND);
        assert_eq!(failure(task.join()), Expired);
        starting.open();
    }

    fn a_timers_allowance_runs_from_its_due_time() {
        let ((pool, clock), gate) = (on_manual_clock(bounded(1, 9)), Gate::new());
        gate.hold(&pool);
        let timer = pool.task().start_within(SECOND).schedule(HOUR, || ()).unwrap();
        clock.advance(HOUR);
        assert_eq!(pool.stats().queued, 1);
        clock.advance(SECOND);
        assert_eq!(failure(timer.join()), Expired);
    }

    fn a_stuck_destructor_delays_no_other_timer() {
        let (pool, clock) = on_manual_clock(bounded(1, 9));
        let (worker, destructor) = (Gate::new(), Gate::new());
        worker.hold(&pool);
        let stuck =
            pool.task().start_within(SECOND).submit(holding(on_drop(destructor.task()))).unwrap();
        let next = pool.task().start_within(SECOND).submit(holding(Arc::new(()))).unwrap();
        let timer = pool.schedule(2 * SECOND, || ()).unwrap();
        clock.advance(SECOND);
        destructor.await_arrivals(1);
        assert_eq!(failure(next.join()), Expired);
        worker.open();
        clock.advance(SECOND);
        timer.join().unwrap();
        assert!(!stuck.is_finished());
        destructor.open();
        pool.close();
        assert!(stuck.is_finished());
    }

    fn close_joins_the_thread_that_dropped_an_expired_task() {
        thread_local!(static HELD: std::cell::Cell<Option<Arc<()>>> = Default::default());
        let ((pool, clock), gate, token) =
            (on_manual_clock(bounded(1, 1)), Gate::new(), Arc::new(()));
        gate.hold(&pool);
        let held = token.clone();
        let capture = on_drop(move || HELD.set(Some(held)));
        let task = pool.task().start_within(SECOND).submit(holding(capture)).unwrap();
        clock.advance(SECOND);
        assert_eq!(failure(task.join()), Expired);
        gate.open();
        pool.close();
        assert_eq!(Arc::strong_count(&token), 1);
    }
);
