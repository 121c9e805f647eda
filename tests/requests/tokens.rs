//! G38: the order of a cancellation's steps, and who hears of it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

use super::*;

const MANY: usize = 20_000;

fn spin_until_cancelled(token: &CancelToken) {
    while !token.is_cancelled() {
        thread::yield_now();
    }
}

/// The worker comes free as soon as `root` reads as cancelled, with `MANY` tasks still queued.
fn none_starts(root: &CancelToken, token_of_task: impl Fn() -> CancelToken) {
    let (pool, started) = (bounded(1, MANY).build().unwrap(), Arc::new(AtomicUsize::new(0)));
    let (gate, watched) = (Gate::new(), root.clone());
    let wait = gate.task();
    pool.execute(move || _ = (wait(), spin_until_cancelled(&watched))).unwrap();
    gate.await_arrivals(1);
    for _ in 0..MANY {
        let (task, started) = (pool.task().cancel_with(&token_of_task()), started.clone());
        task.execute(move || _ = started.fetch_add(1, SeqCst)).unwrap();
    }
    gate.open();
    root.cancel();
    pool.wait_idle();
    assert_eq!((started.load(SeqCst), pool.stats().cancelled), (0, MANY as u64));
    assert_balanced(pool.stats());
}

/// A task that holds a lock until it is interrupted, and a value whose destructor takes that lock.
fn rivals(started: &Log<()>) -> (impl FnOnce() + Send + use<>, impl Send + use<>) {
    let (lock, sleep) = (Arc::new(Mutex::new(())), sleeper(started));
    let held = lock.clone();
    let holder = move || {
        let _held = held.lock().unwrap();
        sleep();
    };
    (holder, on_drop(move || drop(lock.lock())))
}

watched!(
    fn no_queued_task_starts_once_its_token_reads_as_cancelled() {
        let token = CancelToken::new();
        none_starts(&token, || token.clone());
    }

    fn no_queued_task_starts_once_its_tokens_ancestor_reads_as_cancelled() {
        let token = CancelToken::new();
        none_starts(&token, || token.child().child());
    }

    fn a_join_does_not_run_a_task_whose_token_reads_as_cancelled() {
        let (pool, token, gate) =
            (bounded(1, MANY).build().unwrap(), CancelToken::new(), Gate::new());
        let (tied, seen, wait) =
            (pool.task().cancel_with(&token).executor(), token.clone(), gate.task());
        let joiner = pool.submit(move || {
            let tasks = Vec::from_iter((0..MANY).map(|_| tied.submit(|| ()).unwrap()));
            wait();
            spin_until_cancelled(&seen);
            tasks.into_iter().all(|task| failure(task.join()) == Cancelled)
        });
        gate.await_arrivals(1);
        gate.open();
        token.cancel();
        assert!(joiner.unwrap().join().unwrap());
    }

    fn a_running_task_is_interrupted_as_soon_as_its_token_reads_as_cancelled() {
        let (pool, token, gate) =
            (bounded(1, MANY).build().unwrap(), CancelToken::new(), Gate::new());
        let (seen, wait) = (token.clone(), gate.task());
        let running = pool.task().cancel_with(&token.child()).submit(move || {
            wait();
            spin_until_cancelled(&seen);
            interrupt::requested()
        });
        gate.await_arrivals(1);
        (0..MANY).for_each(|_| pool.task().cancel_with(&token).execute(|| ()).unwrap());
        gate.open();
        token.cancel();
        assert!(running.unwrap().join().unwrap());
    }

    fn a_queued_tasks_destructor_may_wait_for_a_running_task() {
        type Stop = fn(&CancelToken, &KeyedLane<u32>);
        let stops: [Stop; 3] =
            [|token, _| token.cancel(), |_, lane| lane.cancel_all(), |_, lane| lane.cancel_key(&1)];
        for (stop, call) in stops.into_iter().flat_map(|it| [(it, None), (it, Some(Call::Scope))]) {
            let (pool, other, token) =
                (ThreadPool::single(), ThreadPool::single(), CancelToken::new());
            let (lane, lock, started) = (accounts(&pool), Arc::new(Mutex::new(())), Log::new());
            let (held, sleep, abroad) = (lock.clone(), sleeper(&started), other.executor());
            let running = lane.key(1).cancel_with(&token.child()).submit(move || {
                let _held = held.lock().unwrap();
                match call {
                    Some(call) => call.run(&abroad, 1, move |_| sleep()),
                    None => sleep(),
                }
            });
            eventually(|| started.len() == 1);
            let capture = on_drop(move || drop(lock.lock()));
            let queued = lane.key(1).cancel_with(&token).submit(holding(capture)).unwrap();
            stop(&token, &lane);
            running.unwrap().join().unwrap();
            assert_eq!(failure(queued.join()), Cancelled);
        }
    }

    fn a_series_timer_or_dependants_destructor_may_wait_for_a_running_task() {
        type Later = fn(TaskBuilder<'_>, TaskHandle<()>, Box<dyn Send>);
        let waits: [Later; 3] = [
            |task, _, it| drop(task.fixed_rate(HOUR).start(move || _ = &it).unwrap()),
            |task, _, it| drop(task.schedule(HOUR, holding(it)).unwrap()),
            |task, input, it| drop(task.after(input).submit(|()| drop(it))),
        ];
        for wait in waits {
            let (pool, token, started) = (ThreadPool::single(), CancelToken::new(), Log::new());
            let (holder, capture) = rivals(&started);
            let running = pool.task().cancel_with(&token).submit(holder).unwrap();
            eventually(|| started.len() == 1);
            wait(pool.task().cancel_with(&token), running, Box::new(capture));
            token.cancel();
            pool.wait_idle();
        }
    }

    fn a_dependants_destructor_may_wait_for_a_task_that_shutdown_now_interrupts() {
        let (pool, started) = (ThreadPool::single(), Log::new());
        let (holder, capture) = rivals(&started);
        let running = pool.submit(holder).unwrap();
        eventually(|| started.len() == 1);
        let dependant = running.then_submit(|()| drop(capture));
        pool.shutdown_now();
        assert_eq!(failure(dependant.join()), ShutDown);
    }

    fn a_set_interrupts_before_it_drops() {
        let (pool, started) = (ThreadPool::single(), Log::new());
        let (holder, capture) = rivals(&started);
        let running = pool.submit(holder).unwrap();
        eventually(|| started.len() == 1);
        let set = TaskSet::from_iter([running, pool.submit(holding(capture)).unwrap()]);
        set.cancel_all();
        assert_eq!(set.filter(Result::is_err).count(), 1);
    }

    fn a_map_that_is_dropped_interrupts_before_it_drops() {
        for is_ordered in [true, false] {
            let (pool, started) = (ThreadPool::single(), Log::new());
            let (holder, capture) = rivals(&started);
            let items: [Box<dyn FnOnce() + Send>; 3] =
                [Box::new(|| ()), Box::new(holder), Box::new(holding(capture))];
            let map = pool.map(items, |item| item()).window(3);
            let mut map = if is_ordered { map } else { map.unordered() };
            map.next();
            eventually(|| started.len() == 1);
            drop(map);
        }
    }

    #[cfg(feature = "tower")]
    fn a_service_that_waits_for_room_fails_as_cancelled() {
        let ((pool, _gate), token, woken) =
            (blocked(bounded(1, 0)), CancelToken::new(), Log::new());
        let service = pool.task().cancel_with(&token).service(Ok::<(), TaskError>);
        let mut call = Box::pin(tower::ServiceExt::oneshot(service, ()));
        assert!(poll_with(&mut call, &waker(woken.task(()))).is_pending());
        token.cancel();
        assert_eq!(woken.len(), 1);
        assert_eq!(block_on(call).unwrap_err().downcast::<TaskError>().unwrap().kind(), Cancelled);
    }

    fn cancel_withdraws_then_interrupts_then_drops() {
        let (pool, token) = (ThreadPool::single(), CancelToken::new());
        let (log, gate) = (Log::new(), Gate::new());
        let (seen, handle, wait) = (log.clone(), pool.handle(), gate.task());
        let running = pool.task().cancel_with(&token).submit(move || {
            let _guard =
                interrupt::on_request(move || seen.push(("interrupt", handle.stats().queued)));
            wait();
        });
        gate.await_arrivals(1);
        for token in [token.clone(), token.child()] {
            pool.task()
                .cancel_with(&token)
                .execute(holding(on_drop(log.task(("drop", 0)))))
                .unwrap();
        }
        token.cancel();
        assert_eq!(log.events(), [("interrupt", 0), ("drop", 0), ("drop", 0)]);
        gate.open();
        running.unwrap().join().unwrap();
    }

    fn whichever_cancel_returns_every_descendant_reads_as_cancelled() {
        for _ in 0..5 {
            let (parent, start) = (CancelToken::new(), Barrier::new(2));
            let descendants = Vec::from_iter((0..MANY).map(|_| parent.child().child()));
            let check = || {
                let ends = [&descendants[0], &descendants[MANY - 1]];
                assert!(ends.into_iter().chain(&descendants).all(CancelToken::is_cancelled));
            };
            thread::scope(|scope| {
                scope.spawn(|| (start.wait(), parent.cancel(), check()));
                start.wait();
                spin_until_cancelled(&parent);
                assert!(descendants[0].child().is_cancelled());
                parent.cancel();
                check();
            });
        }
    }

    fn a_destructor_or_callback_may_cancel_the_same_token() {
        let ((pool, _gate), token) = (blocked(bounded(2, 8)), CancelToken::new());
        let (tied, started) = (pool.task().cancel_with(&token).executor(), Log::new());
        let (again, sleep) = (token.clone(), sleeper(&started));
        let running = tied.submit(move || {
            let _guard = interrupt::on_request(move || again.cancel());
            sleep();
        });
        eventually(|| started.len() == 1);
        let again = token.clone();
        let queued = tied.submit(holding(on_drop(move || again.cancel()))).unwrap();
        token.cancel();
        running.unwrap().join().unwrap();
        assert_eq!(failure(queued.join()), Cancelled);
    }

    fn a_long_line_of_tokens_is_cancelled_and_dropped_in_constant_stack() {
        on_small_stack(|| {
            let root = CancelToken::new();
            let last = (0..10 * MANY).fold(root.clone(), |token, _| token.child());
            root.cancel();
            assert!(last.is_cancelled());
            drop((root, last));
        });
    }

    fn a_wait_for_a_permit_is_woken_and_fails_as_cancelled() {
        let ((pool, gate), token, woken) = (blocked(bounded(1, 0)), CancelToken::new(), Log::new());
        let lane = pool.lane("lane").queue_capacity(0).build().unwrap();
        let mut waits =
            [pool.task(), lane.task()].map(|it| it.cancel_with(&token.child()).reserve());
        let mut untied = pool.reserve();
        for wait in &mut waits {
            assert!(poll_with(wait, &waker(woken.task(()))).is_pending());
        }
        assert!(poll(&mut untied).is_pending());
        token.cancel();
        assert_eq!((woken.len(), pool.stats().waiting), (2, 1));
        assert_eq!(waits.map(|wait| failure(block_on(wait))), [Cancelled; 2]);
        gate.open();
        block_on(untied).unwrap().submit(|| ()).join().unwrap();
    }

    fn a_cancelled_token_gets_no_permit() {
        let (pool, token) = (ThreadPool::single(), CancelToken::new());
        let tied = pool.task().cancel_with(&token).executor();
        let permit = tied.try_reserve().unwrap();
        token.cancel();
        assert_eq!(failure(tied.try_reserve()), Cancelled);
        assert_eq!(failure(block_on(tied.reserve())), Cancelled);
        assert_eq!(failure(permit.submit(|| ()).join()), Cancelled);
    }

    fn room_offered_to_a_wait_that_is_then_cancelled_is_passed_on() {
        let ((pool, gate), token, woken) = (blocked(bounded(1, 0)), CancelToken::new(), Log::new());
        let mut wait = pool.task().cancel_with(&token).reserve();
        assert!(poll_with(&mut wait, &waker(woken.task(()))).is_pending());
        gate.open();
        eventually(|| woken.len() == 1);
        token.cancel();
        assert_eq!(failure(block_on(wait)), Cancelled);
        block_on(pool.run(|| ())).unwrap();
    }

    fn cancel_all_and_cancel_key_reach_a_dependant_that_waits_for_its_input() {
        let (pool, other, gate) = (ThreadPool::fixed(2), ThreadPool::single(), Gate::new());
        let (lane, near, far) =
            (accounts(&pool), gate.hold(&pool).shared(), gate.hold(&other).shared());
        let follow = |key| [&near, &far].map(|it| lane.key(key).after(it.clone()).submit(|_| ()));
        let (first, second, outside) =
            (follow(1), follow(2), pool.after(near.clone()).submit(|_| ()));
        lane.cancel_key(&1);
        assert_eq!(first.map(|it| failure(it.join())), [Cancelled; 2]);
        assert!(!second.iter().any(TaskHandle::is_finished));
        lane.cancel_all();
        assert_eq!(second.map(|it| failure(it.join())), [Cancelled; 2]);
        gate.open();
        outside.join().unwrap();
        assert_eq!(lane.stats().cancelled, 4);
    }

    fn a_task_run_from_a_thread_locals_destructor_gets_a_token() {
        type Action = OnDrop<Box<dyn FnOnce()>>;
        thread_local!(static LAST: std::cell::Cell<Option<Action>> = const { std::cell::Cell::new(None) });
        let ((pool, _gate), log) =
            (blocked(bounded(1, 0).overflow(Overflow::CallerRuns)), Log::new());
        let (handle, seen) = (pool.handle(), log.clone());
        let caller = thread::spawn(move || {
            let later = handle.clone();
            let task = move || {
                let _guard = interrupt::on_request(|| ());
                drop(Executor::current());
                seen.push((CancelToken::current().is_cancelled(), interrupt::requested()));
            };
            LAST.set(Some(on_drop(Box::new(move || later.execute(task).unwrap()))));
            // The library's own thread-locals are made later, and so are gone sooner.
            handle.execute(|| drop(CancelToken::current())).unwrap();
        });
        caller.join().unwrap();
        assert_eq!(log.events(), [(false, false)]);
    }
);
