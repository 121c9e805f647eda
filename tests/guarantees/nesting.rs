//! G19: workers that wait for their own pool.

use std::sync::Mutex;

use super::*;

fn here() -> PoolHandle {
    PoolHandle::current().unwrap()
}

fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    [1, 2]
        .map(|back| here().submit(move || fibonacci(n - back)).unwrap())
        .map(|task| task.join().unwrap())
        .iter()
        .sum()
}

fn leaves(depth: u32) -> u32 {
    let mut counts = [1, 0];
    if depth > 0 {
        here()
            .scope(|scope| {
                counts
                    .iter_mut()
                    .for_each(|count| drop(scope.submit(|| *count = leaves(depth - 1))))
            })
            .unwrap();
    }
    counts.iter().sum()
}

/// Every way for a worker to wait for a group of its own tasks.
fn groups() -> [u32; 5] {
    let closures = || (1..=4).map(|number| move || number);
    let mut set: TaskSet<_> = closures().map(|task| here().submit(task).unwrap()).collect();
    [
        here().map(1..=4, |number| number).map(Result::unwrap).sum(),
        here().map(1..=4, |number| number).unordered().map(Result::unwrap).sum(),
        here().invoke_all(closures()).into_iter().map(Result::unwrap).sum(),
        here().invoke_any([Err(()), Err(()), Ok(10)].map(|outcome| move || outcome)).unwrap(),
        std::iter::from_fn(|| set.join_next()).map(Result::unwrap).sum(),
    ]
}

watched!(
    fn recursion_finishes_on_the_smallest_pools() {
        for (threads, capacity) in [(1, 0), (1, 1), (1, 1_000), (2, 1), (4, 1_000)] {
            let pool = bounded(threads, capacity).overflow(Overflow::Block).build().unwrap();
            let all = pool.submit(|| (fibonacci(12), leaves(7), groups())).unwrap();
            assert_eq!(all.join().unwrap(), (144, 128, [10; 5]));
            pool.wait_idle();
            assert_balanced(pool.stats());
        }
    }

    fn a_joiner_never_runs_an_unrelated_task() {
        let (pool, lock) = (ThreadPool::single(), Arc::new(Mutex::new(())));
        let parent = pool.submit(move || {
            let (_held, lock) = (lock.lock().unwrap(), lock.clone());
            here().execute(move || drop(lock.lock())).unwrap();
            (here().submit(|| 1).unwrap().join().unwrap(), leaves(2), groups())
        });
        assert_eq!(parent.unwrap().join().unwrap(), (1, 4, [10; 5]));
    }

    fn a_helped_task_has_its_own_hooks_and_interrupt() {
        let (hooks, gate) = (Log::new(), Gate::new());
        let (note, wait) = (hooks.clone(), gate.task());
        let pool =
            bounded(1, 1).before_task(move |task| note.push(task.priority())).build().unwrap();
        let parent = pool.submit(move || {
            wait();
            let child = here()
                .task()
                .priority(7)
                .submit(|| (interrupt::requested(), here().stats().active))
                .unwrap();
            (child.wait_timeout(MS), child.join().unwrap(), interrupt::requested())
        });
        let parent = parent.unwrap();
        gate.await_arrivals(1);
        parent.cancel();
        gate.open();
        assert_eq!(parent.join().unwrap(), (false, (false, 2), true));
        assert_eq!((hooks.events(), pool.stats().completed), (vec![0, 7], 2));
    }

    fn a_timed_batch_on_a_full_pools_worker_runs_in_place() {
        let pool = bounded(1, 0).build().unwrap();
        let task = pool.submit(|| {
            (
                here().invoke_all_timeout([|| 1], HOUR).remove(0).join(),
                here().map([2], |two| two).next(),
            )
        });
        assert!(matches!(task.unwrap().join(), Ok((Ok(1), Some(Ok(2))))));
        assert_eq!(pool.stats().caller_runs, 2);
    }

    fn a_worker_of_another_pool_only_waits() {
        let (pool, gate) = blocked(ThreadPool::builder().threads(1).name("home"));
        let task = pool.submit(thread_name).unwrap();
        let other = ThreadPool::single();
        let joiner = other.submit(|| task.join().unwrap()).unwrap();
        assert!(!joiner.wait_timeout(10 * MS));
        gate.open();
        assert_eq!(joiner.join().unwrap(), "home-1");
    }

    fn a_worker_waiting_in_a_scope_runs_tasks_that_come_later() {
        let pool = ThreadPool::fixed(2);
        let outer = pool.submit(|| {
            let (started, inner) = (Gate::new(), Gate::new());
            started.open();
            here().scope(|scope| {
                scope
                    .submit(|| (started.task()(), scope.submit(|| inner.open()), inner.task()()).2);
                started.await_arrivals(1);
            })
        });
        outer.unwrap().join().unwrap().unwrap();
    }

    fn structured_work_on_a_worker_runs_in_place_during_shutdown_and_hears_shutdown_now() {
        let pool = ThreadPool::single();
        let task = pool.submit(|| {
            here().shutdown();
            let sum = leaves(2);
            let stopped = here().scope(|scope| {
                scope.submit(|| (here().shutdown_now(), interrupt::requested()).1).join()
            });
            (
                sum,
                stopped.unwrap().unwrap(),
                failure(here().scope(|scope| drop(scope.submit(|| ())))),
            )
        });
        assert_eq!(task.unwrap().join().unwrap(), (4, true, ShutDown));
        assert_eq!(pool.stats().caller_runs, 7);
    }

    fn a_start_hook_may_join_the_task_that_started_its_thread() {
        let (sender, receiver) = std::sync::mpsc::channel::<TaskHandle<u8>>();
        let (receiver, log) = (std::sync::Mutex::new(receiver), Log::new());
        let note = log.clone();
        let join = move || note.push(receiver.lock().unwrap().recv().unwrap().join().unwrap());
        let pool = bounded(1, 0).on_thread_start(join).build().unwrap();
        sender.send(pool.submit(|| 7).unwrap()).unwrap();
        pool.close();
        assert_eq!(log.events(), [7]);
    }
);
