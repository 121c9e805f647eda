//! G6, G13, G16, G18: submitters that wait for room, and calls with a timeout.

use std::thread::{self, JoinHandle};

use super::*;

/// Runs a call that blocks for room on another thread, and returns once it is in the line.
fn lined_up<T: Send + 'static>(
    pool: &PoolHandle,
    call: impl FnOnce(PoolHandle) -> T + Send + 'static,
) -> JoinHandle<T> {
    let (before, handle) = (pool.stats().waiting, pool.handle());
    let thread = thread::spawn(move || call(handle));
    eventually(|| pool.stats().waiting > before);
    thread
}

watched!(
    fn blocked_submitters_are_served_in_arrival_order() {
        for capacity in [0, 1, 3] {
            let (pool, gate) = blocked(bounded(1, capacity).overflow(Overflow::Block));
            (0..capacity).for_each(|_| pool.execute(|| ()).unwrap());
            let log = Log::new();
            let submit = |number| {
                let task = log.task(number);
                lined_up(&pool, move |pool| pool.execute(task).unwrap())
            };
            let submitters: Vec<_> = (0..8).map(submit).collect();
            assert_eq!(failure(pool.try_submit(|| ())), ErrorKind::Saturated);
            gate.open();
            submitters.into_iter().for_each(|thread| thread.join().unwrap());
            pool.wait_idle();
            assert_eq!(log.events(), Vec::from_iter(0..8));
            assert_balanced(pool.stats());
        }
    }

    fn either_shutdown_wakes_every_waiter_with_its_closure() {
        for stop in
            [|pool: &ThreadPool| pool.shutdown(), |pool: &ThreadPool| drop(pool.shutdown_now())]
        {
            let (pool, _gate) = blocked(bounded(1, 0).overflow(Overflow::Block));
            let wait =
                |number| lined_up(&pool, move |pool| pool.submit(move || number).unwrap_err());
            let waiters: Vec<_> = (0..3).map(wait).collect();
            stop(&pool);
            for (number, waiter) in (0..).zip(waiters) {
                let rejected = waiter.join().unwrap();
                assert_eq!(rejected.kind(), ErrorKind::ShutDown);
                assert_eq!(rejected.into_inner()(), number);
            }
            assert_eq!(pool.stats().rejected, 3);
        }
    }

    fn a_waiter_that_times_out_passes_its_place_on() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let gate = Gate::new();
        gate.hold(&pool);
        let (callers, handle) = (callers(&clock), pool.handle());
        let hasty = callers.submit(move || failure(handle.submit_timeout(|| (), SECOND))).unwrap();
        clock.settle();
        let patient = lined_up(&pool, |pool| pool.submit_timeout(|| 7, Duration::MAX).unwrap());
        clock.advance(SECOND - MS);
        assert_eq!(pool.stats().waiting, 2);
        clock.advance(MS);
        assert_eq!(hasty.join().unwrap(), ErrorKind::Saturated);
        gate.open();
        assert_eq!(patient.join().unwrap().join().unwrap(), 7);
    }

    fn new_room_admits_waiters() {
        let raises: [fn(&mut Config); 2] =
            [|config| config.queue_capacity = Some(2), |config| config.max_threads = 3];
        for raise in raises {
            let (pool, gate) = blocked(bounded(1, 0).overflow(Overflow::Block));
            let waiters = [gate.task(), gate.task()]
                .map(|task| lined_up(&pool, |pool| pool.execute(task).unwrap()));
            pool.reconfigure(raise).unwrap();
            waiters.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(pool.stats().accepted, 3);
        }
    }

    fn a_cancelled_task_makes_room_for_a_waiter() {
        let (pool, _gate) = blocked(bounded(1, 1).overflow(Overflow::Block));
        let queued = pool.submit(|| ()).unwrap();
        let waiter = lined_up(&pool, |pool| pool.execute(|| ()).is_ok());
        queued.cancel();
        assert!(waiter.join().unwrap());
    }

    fn a_waiting_call_outlasts_a_failed_spawn_while_others_work() {
        let outage = Outage::default();
        let (pool, gate) = blocked(outage.afflict(bounded(2, 0)));
        outage.set(true);
        let waiter = lined_up(&pool, |pool| pool.submit_timeout(|| 7, HOUR).unwrap());
        gate.open();
        assert_eq!(waiter.join().unwrap().join().unwrap(), 7);
        assert_eq!(pool.stats().spawn_failures, 1);
    }

    fn timed_waits_end_on_time_and_leave_the_task_alone() {
        let (pool, clock) = on_manual_clock(bounded(1, 0));
        let gate = Gate::new();
        let task = gate.hold(&pool);
        let ended = callers(&clock).scope(|scope| {
            let waits = [
                scope.submit(|| task.wait_timeout(HOUR)),
                scope.submit(|| pool.await_termination(HOUR)),
                scope.submit(|| pool.wait_idle_timeout(HOUR)),
            ];
            clock.advance(HOUR - MS);
            assert!(!waits.iter().any(ScopedHandle::is_finished));
            clock.advance(MS);
            waits.map(|wait| wait.join().unwrap())
        });
        assert_eq!(ended.unwrap(), [false; 3]);
        gate.open();
        assert!(task.wait_timeout(Duration::MAX));
        assert_eq!(pool.state(), RunState::Running);
    }
);

watched!(
    fn timed_invoke_all_keeps_what_is_done_and_cancels_the_rest() {
        let (pool, clock) = on_manual_clock(bounded(1, 1));
        let tasks =
            [0, 3600, 0, 0, 0].map(|seconds| move || interrupt::sleep(SECOND * seconds).is_ok());
        let (callers, handle) = (callers(&clock), pool.handle());
        let call = callers.submit(move || handle.invoke_all_timeout(tasks, SECOND)).unwrap();
        clock.advance(SECOND);
        let handles = call.join().unwrap();
        let outcomes: Vec<_> =
            handles.into_iter().map(|handle| handle.join().map_err(|error| error.kind())).collect();
        use ErrorKind::{Cancelled, Saturated};
        assert_eq!(outcomes, [Ok(true), Ok(false), Err(Cancelled), Err(Saturated), Err(Cancelled)]);
    }

    fn timed_invoke_any_gives_the_failures_so_far_and_cancels_the_rest() {
        let (pool, clock) = on_manual_clock(bounded(1, 9));
        let tasks = [0, 3600, 0]
            .map(|seconds| move || Err::<(), _>(interrupt::sleep(SECOND * seconds).is_ok()));
        let (callers, handle) = (callers(&clock), pool.handle());
        let call = callers.submit(move || handle.invoke_any_timeout(tasks, SECOND)).unwrap();
        clock.advance(SECOND);
        let error = call.join().unwrap().unwrap_err();
        assert!(error.timed_out() && error.to_string().starts_with("no task succeeded in time"));
        pool.wait_idle();
        assert_eq!(pool.stats().cancelled, 1);
    }
);

watched!(
    fn waiters_of_every_kind_are_served_by_priority_and_then_in_order() {
        let ((pool, clock), gate, log) =
            (on_manual_clock(bounded(1, 0).overflow(Overflow::Block)), Gate::new(), Log::new());
        gate.hold(&pool);
        let mut runs = [1, 2].map(|_| pool.task().priority(-1).run(log.task("run")));
        assert!(runs.iter_mut().all(|run| poll(run).is_pending()));
        let task = log.task("blocked");
        let blocked = lined_up(&pool, |pool| pool.execute(task).unwrap());
        pool.task().priority(1).schedule(SECOND, log.task("timer")).unwrap();
        clock.advance(SECOND);
        assert_eq!(pool.stats().waiting, 4);
        let mut reserve = pool.task().priority(2).reserve();
        assert!(poll(&mut reserve).is_pending());
        gate.open();
        futures::executor::block_on(reserve).unwrap().submit(log.task("permit"));
        blocked.join().unwrap();
        pool.wait_idle();
        assert_eq!(log.events(), ["permit", "timer", "blocked", "run", "run"]);
    }

    fn tasks_are_shed_while_they_wait_for_room() {
        let builder = bounded(1, 0).overflow(Overflow::Block).shed_delay(20 * MS);
        let ((pool, clock), gate) = (on_manual_clock(builder), Gate::new());
        gate.hold(&pool);
        let mut late = pool.run(|| ());
        assert!(poll(&mut late).is_pending());
        let blocked = lined_up(&pool, |pool| failure(pool.submit(|| ()).unwrap().join()));
        clock.advance(110 * MS);
        let mut in_time = pool.run(|| ());
        assert!(poll(&mut in_time).is_pending());
        clock.advance(15 * MS);
        gate.open();
        assert_eq!(failure(futures::executor::block_on(late)), ErrorKind::Shed);
        assert_eq!(blocked.join().unwrap(), ErrorKind::Shed);
        futures::executor::block_on(in_time).unwrap();
        assert_balanced(pool.stats());
    }
);
