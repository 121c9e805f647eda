//! G51.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

/// Has a task wait at a new gate with a resource, and returns once it does.
fn borrow<R: Send + 'static>(lane: &ResourceLane<R>) -> Gate {
    let gate = Gate::new();
    let wait = gate.task();
    lane.execute(move |_| wait()).unwrap();
    gate.await_arrivals(1);
    gate
}

/// A resource that logs the thread that drops it.
fn traced(log: &Log<String>) -> impl Send + use<> {
    let log = log.clone();
    on_drop(move || log.push(thread_name()))
}

watched!(
    fn one_resource_makes_a_sequence_that_owns_its_state() {
        let pool = ThreadPool::fixed(4);
        let lane = pool.lane("journal").build_with([Vec::new()]).unwrap();
        (0..500).for_each(|line| lane.execute(move |lines| lines.push(line)).unwrap());
        assert_eq!(block_on(lane.run(std::mem::take)).unwrap(), Vec::from_iter(0..500));
    }

    fn a_task_waits_for_a_resource_without_a_thread() {
        let pool = ThreadPool::fixed(3);
        let lane = pool.lane("readers").build_with(["a", "b"]).unwrap();
        let (_a, b) = (borrow(&lane), borrow(&lane));
        let third = lane.submit(|name| *name).unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        assert_eq!((lane.stats().active, lane.stats().queued), (2, 1));
        b.open();
        assert_eq!(third.join().unwrap(), "b");
    }

    fn the_resource_used_last_is_used_next() {
        let pool = ThreadPool::fixed(3);
        let lane = pool.lane("readers").build_with([0, 1, 2]).unwrap();
        let gates = [borrow(&lane), borrow(&lane), borrow(&lane)];
        for (ended, number) in [2, 0, 1].into_iter().enumerate() {
            gates[number].open();
            eventually(|| lane.stats().completed > ended as u64);
        }
        for _ in 0..20 {
            assert_eq!(lane.submit(|number| *number).unwrap().join().unwrap(), 1);
        }
    }

    fn a_resource_stays_as_a_panic_left_it() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("counter").build_with([0]).unwrap();
        let half_done = lane.submit(|count| {
            *count += 1;
            boom();
        });
        assert_eq!(failure(half_done.unwrap().join()), Panicked);
        assert_eq!(lane.submit(|count| *count).unwrap().join().unwrap(), 1);
    }

    fn the_limit_is_at_most_the_number_of_resources() {
        let pool = ThreadPool::fixed(4);
        let empty = pool.lane("none").build_with(Vec::<u8>::new()).unwrap_err();
        assert_eq!(empty.kind(), ConfigErrorKind::NoResources);
        let high = pool.lane("two").max_active(3).build_with([1, 2]).unwrap_err();
        assert_eq!(high.kind(), ConfigErrorKind::LimitAboveResources);
        let keyed = pool.lane("two").max_active_per_key(1).build_with([1, 2]).unwrap_err();
        assert_eq!(keyed.kind(), ConfigErrorKind::NoKeys);

        let lane = pool.lane("two").build_with([1, 2]).unwrap();
        assert_eq!(lane.config().max_active, Some(2));
        let raised = lane.reconfigure(|config| config.max_active = Some(3)).unwrap_err();
        assert_eq!(raised.kind(), ConfigErrorKind::LimitAboveResources);
        lane.reconfigure(|config| config.max_active = None).unwrap();
        let _gates = (borrow(&lane), borrow(&lane));
        lane.execute(|_| ()).unwrap();
        assert_eq!(lane.stats().queued, 1);
    }

    fn a_refused_closure_comes_back() {
        let pool = ThreadPool::fixed(2);
        let lane = pool.lane("full").queue_capacity(0).build_with([1]).unwrap();
        let (_gate, text) = (borrow(&lane), String::from("kept"));
        let refused = lane.try_submit(move |number| format!("{text} {number}")).unwrap_err();
        assert_eq!(refused.kind(), Saturated);
        assert_eq!(refused.into_inner()(&mut 7), "kept 7");
        assert_eq!(failure(block_on(lane.try_run(|_| ()))), Saturated);

        pool.shutdown();
        let (mut number, tied) = (0, lane.task().cancel_with(&CancelToken::new()));
        tied.execute(|number| *number = 9).unwrap_err().into_inner()(&mut number);
        assert_eq!(number, 9);
    }

    fn a_join_takes_another_resource_and_fails_once_its_thread_has_them_all() {
        fn descend(lane: ResourceLane<u8>) -> Result<Vec<u8>, ErrorKind> {
            let inner = lane.clone();
            let task = lane.submit(|number| match descend(inner) {
                Ok(numbers) => [vec![*number], numbers].concat(),
                Err(kind) => vec![*number, u8::from(kind == WouldDeadlock) * 99],
            });
            task.unwrap().join().map_err(|error| error.kind())
        }
        let pool = ThreadPool::fixed(1);
        assert_eq!(descend(pool.lane("one").build_with([1]).unwrap()), Ok(vec![1, 99]));
        assert_eq!(descend(pool.lane("three").build_with(1..=3).unwrap()), Ok(vec![1, 2, 3, 99]));
    }

    fn a_join_waits_for_the_resource_that_another_thread_has() {
        let pool = ThreadPool::fixed(3);
        let lane = pool.lane("two").build_with(["a", "b"]).unwrap();
        let (gate, inner) = (borrow(&lane), lane.clone());
        let outer = lane.submit(move |own| (*own, inner.submit(|name| *name).unwrap().join()));
        eventually(|| lane.stats().queued == 1 && lane.stats().active == 2);
        gate.open();
        let (own, joined) = outer.unwrap().join().unwrap();
        assert_eq!((own, joined.unwrap()), ("b", "a"));
    }

    fn a_worker_that_finds_the_lane_full_never_runs_a_task_without_a_resource() {
        let pool = bounded(1, 0).overflow(Overflow::CallerRuns).build().unwrap();
        let lane = pool.lane("two").build_with([1, 2]).unwrap();
        let (second, third) = (lane.clone(), lane.clone());
        let outer = lane.submit(move |first| {
            let inner = second.submit(move |number| (*number, failure(third.execute(|_| ()))));
            (*first, inner.unwrap().join().unwrap())
        });
        assert_eq!(outer.unwrap().join().unwrap(), (1, (2, Saturated)));
    }

    fn follow_ups_and_the_current_executor_take_a_slot_and_no_resource() {
        let pool = ThreadPool::fixed(4);
        let lane = pool.lane("one").build_with([10]).unwrap();
        let sum = lane.submit(|number| {
            let parts = Executor::current().unwrap().map(1..=3, |part| part);
            *number + parts.map(Result::unwrap).sum::<i32>()
        });
        let gate = Gate::new();
        let wait = gate.task();
        let follow_up = sum.unwrap().then_submit(move |sum| (wait(), sum).1);
        gate.await_arrivals(1);
        let next = lane.submit(|number| *number).unwrap();
        assert_eq!((lane.stats().active, lane.stats().queued), (1, 1));
        gate.open();
        assert_eq!((follow_up.join().unwrap(), next.join().unwrap()), (16, 10));
    }

    fn its_tasks_never_leave_as_jobs() {
        let jobs = Log::new();
        let note = jobs.task(());
        let builder = bounded(1, 1).overflow(Overflow::DiscardOldest).on_discard(move |_| note());
        let pool = builder.build().unwrap();
        let lane = pool.lane("one").build_with([()]).unwrap();
        let _gate = borrow(&lane);
        let [oldest, newest] = [(); 2].map(|()| lane.submit(|()| ()).unwrap());
        assert_eq!(failure(oldest.join()), Discarded);
        assert!(pool.shutdown_now().is_empty());
        assert_eq!((failure(newest.join()), jobs.len()), (ShutDown, 0));
        assert_eq!((lane.stats().discarded, lane.stats().drained), (1, 1));
    }

    fn resources_go_on_a_thread_of_the_pools_after_the_last_clone_and_task() {
        for has_task in [false, true] {
            let (pool, log) = (bounded(2, 8).name("db").build().unwrap(), Log::new());
            let lane = pool.lane("two").build_with([traced(&log), traced(&log)]).unwrap();
            let gate = has_task.then(|| borrow(&lane));
            drop(lane);
            assert!(!has_task || log.len() == 0);
            drop(gate);
            eventually(|| log.len() == 2);
            assert!(log.events().iter().all(|thread| thread.starts_with("db-")));
        }
    }

    fn a_resource_that_is_slow_to_close_or_panics_holds_up_nothing_else() {
        let (pool, closing, log) = (ThreadPool::fixed(1), Gate::new(), Log::new());
        let resources: [Box<dyn Send>; 4] = [
            Box::new(on_drop(boom)),
            Box::new(on_drop(closing.task())),
            Box::new(on_drop(boom)),
            Box::new(traced(&log)),
        ];
        drop(pool.lane("slow").build_with(resources).unwrap());
        closing.await_arrivals(1);
        pool.submit(|| ()).unwrap().join().unwrap();
        closing.open();
        drop(pool);
        assert_eq!(log.len(), 1);
    }

    fn resources_go_before_the_pool_ends_though_clones_remain() {
        let (log, before_end) = (Log::new(), Arc::new(AtomicUsize::new(0)));
        let (seen, count) = (log.clone(), before_end.clone());
        let builder =
            bounded(1, 1).name("db").on_terminated(move || count.store(seen.len(), SeqCst));
        let pool = builder.build().unwrap();
        let (handle, lane) = (pool.handle(), pool.lane("one").build_with([traced(&log)]).unwrap());
        drop(pool);
        assert_eq!(before_end.load(SeqCst), 1);
        assert!(log.events()[0].starts_with("db-"));
        assert_eq!(failure(lane.execute(|_| ())), ShutDown);

        let _late = handle.lane("late").build_with([traced(&log)]).unwrap();
        handle.lane("bad").weight(0).build_with([traced(&log)]).unwrap_err();
        assert_eq!(log.events()[1..], [thread_name(), thread_name()]);
    }
);
