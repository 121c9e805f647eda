//! G47: an interrupt reaches a task's parts.

use std::io;
use std::sync::mpsc;

use super::*;

/// Makes each of `calls` inside a part of the last, on each of `executors` in turn.
fn nest(calls: &'static [Call], mut executors: [Executor; 2], leaf: Arc<dyn Fn() + Send + Sync>) {
    let Some((call, rest)) = calls.split_first() else { return leaf() };
    executors.reverse();
    call.run(&executors[0].clone(), 1, move |_| nest(rest, executors.clone(), leaf.clone()));
    assert!(interrupt::requested());
}

fn descend(levels: u32, leaf: &(dyn Fn() + Sync)) {
    if levels == 0 {
        return leaf();
    }
    here().scope(|scope| drop(scope.submit(|| descend(levels - 1, leaf)))).unwrap();
    assert!(interrupt::requested());
}

watched!(
    fn every_kind_of_interrupt_reaches_every_kind_of_part_in_another_pool() {
        type Stop = fn(&TaskHandle<()>, &CancelToken, &KeyedLane<u32>, &PoolHandle);
        let stops: [Stop; 5] = [
            |task, _, _, _| _ = task.cancel(),
            |_, token, _, _| token.cancel(),
            |_, _, lane, _| lane.cancel_all(),
            |_, _, lane, _| lane.cancel_key(&1),
            |_, _, _, pool| drop(pool.shutdown_now()),
        ];
        for (call, stop) in Call::ALL.into_iter().flat_map(|call| stops.map(|stop| (call, stop))) {
            let (pool, other, started) = (ThreadPool::single(), ThreadPool::single(), Log::new());
            let (lane, token) = (accounts(&pool), CancelToken::new());
            let (abroad, sleep) = (other.executor(), sleeper(&started));
            let task = lane.key(1).cancel_with(&token);
            let task = task.submit(move || call.run(&abroad, 10, move |_| sleep())).unwrap();
            eventually(|| started.len() == 1);
            stop(&task, &token, &lane, &pool);
            task.join().unwrap();
            assert_eq!(started.len(), 10, "{call:?}: no part is dropped");
            assert!(!other.submit(interrupt::requested).unwrap().join().unwrap());
        }
    }

    fn it_reaches_parts_in_the_same_pool_wherever_they_run() {
        for (threads, capacity) in [(1, 0), (1, 64), (3, 1), (3, 64)] {
            for call in Call::ALL {
                let (pool, started) = (bounded(threads, capacity).build().unwrap(), Log::new());
                let sleep = sleeper(&started);
                let task = pool.submit(move || call.run(&here(), 10, move |_| sleep())).unwrap();
                eventually(|| started.len() >= 1);
                task.cancel();
                task.join().unwrap();
                assert_eq!(started.len(), 10, "{call:?}");
                assert!(!block_on(pool.run(interrupt::requested)).unwrap());
            }
        }
    }

    fn parts_of_a_task_that_is_interrupted_already_start_interrupted() {
        let (pool, other, started) = (ThreadPool::fixed(2), ThreadPool::single(), Log::new());
        let (sleep, abroad) = (sleeper(&started), other.executor());
        let task = pool.submit(move || {
            sleep();
            for call in Call::ALL {
                call.run(&here(), 3, |_| assert!(interrupt::requested()));
                call.run(&abroad, 3, |_| assert!(CancelToken::current().is_cancelled()));
            }
        });
        let task = task.unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        task.join().unwrap();
    }

    fn it_passes_through_every_kind_of_call_across_two_pools() {
        let (pools, started) = ([ThreadPool::fixed(8), ThreadPool::fixed(8)], Log::new());
        let (executors, leaf) =
            (pools.each_ref().map(|it| it.executor()), Arc::new(sleeper(&started)));
        let task = pools[0].submit(move || nest(&Call::ALL, executors, leaf)).unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        task.join().unwrap();
    }

    fn dropping_runs_future_ends_the_pipeline_in_its_task() {
        let (pool, started, ended) = (ThreadPool::fixed(3), Gate::new(), Log::new());
        let (handle, note, seen) = (pool.handle(), started.task(), ended.clone());
        started.open();
        let mut future = pool.run(move || {
            let stage = |_: u64| -> io::Result<()> {
                note();
                Ok(interrupt::check()?)
            };
            seen.push(handle.pipeline(0..).parallel(stage).run().unwrap_err().to_string());
        });
        assert!(poll(&mut future).is_pending());
        started.await_arrivals(1);
        drop(future);
        pool.wait_idle();
        assert_eq!(ended.events(), ["the task was interrupted"]);
    }

    fn it_reaches_the_iterator_of_a_tasks_pipeline() {
        let (pool, started) = (ThreadPool::fixed(2), Log::new());
        let input = std::iter::once_with(sleeper(&started));
        let task =
            pool.submit(|| here().pipeline(input).parallel(Ok::<_, TaskError>).run()).unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        task.join().unwrap().unwrap();
    }

    fn a_task_that_is_only_submitted_is_no_part() {
        let (pool, started) = (ThreadPool::single(), Log::new());
        let sleep = sleeper(&started);
        let task = pool.submit(move || {
            let before = here().submit(interrupt::requested).unwrap();
            sleep();
            let follow_up = before.then_submit(|it| it || interrupt::requested());
            let in_scope = here().scope(|_| here().submit(interrupt::requested)).unwrap();
            let in_part = here().invoke_all([|| here().submit(interrupt::requested)]).remove(0);
            [follow_up, in_scope.unwrap(), in_part.unwrap().unwrap()].map(|it| it.join().unwrap())
        });
        let task = task.unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        assert_eq!(task.join().unwrap(), [false; 3]);
    }

    fn a_maps_item_is_a_part_of_the_task_whose_next_submitted_it() {
        let (pool, other, started) = (ThreadPool::single(), ThreadPool::single(), Log::new());
        let (abroad, sleep) = (other.executor(), sleeper(&started));
        let task = pool.submit(move || {
            sleep();
            let mut map = abroad.map(0..3, |_| interrupt::requested()).window(1);
            (map.next().unwrap().unwrap(), map)
        });
        let task = task.unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        let (first, mut map) = task.join().unwrap();
        let second = map.next().unwrap().unwrap();
        let third = pool.submit(move || map.next().unwrap().unwrap()).unwrap().join().unwrap();
        assert_eq!([first, second, third], [true, false, false]);
    }

    fn a_part_that_outlives_its_task_does_not_hear_the_next_tasks_interrupt() {
        let (pool, other) = (ThreadPool::single(), ThreadPool::single());
        let (gate, started) = (Gate::new(), Log::new());
        let (abroad, wait) = (other.executor(), gate.task());
        let task = pool.submit(move || {
            let item = move |number| (number == 1).then(&wait).is_some() && interrupt::requested();
            let mut map = abroad.map(0..2, item);
            map.next();
            map
        });
        let mut map = task.unwrap().join().unwrap();
        let next = pool.submit(sleeper(&started)).unwrap();
        eventually(|| started.len() == 1);
        next.cancel();
        gate.open();
        assert!(!map.next().unwrap().unwrap());
    }

    fn a_parts_interrupt_reaches_neither_its_task_nor_its_siblings() {
        let (pool, started) = (ThreadPool::fixed(2), Log::new());
        let task = pool.submit(move || {
            let sibling = here().scope(|scope| {
                let part = scope.submit(sleeper(&started));
                eventually(|| started.len() == 1);
                part.cancel();
                scope.submit(interrupt::requested).join().unwrap()
            });
            (sibling.unwrap(), interrupt::requested())
        });
        assert_eq!(task.unwrap().join().unwrap(), (false, false));
    }

    fn a_scope_reports_an_interrupted_parts_panic() {
        let (pool, started) = (ThreadPool::fixed(2), Log::new());
        let sleep = sleeper(&started);
        let task =
            pool.submit(|| here().scope(|scope| drop(scope.submit(move || (sleep(), boom())))));
        let task = task.unwrap();
        eventually(|| started.len() == 1);
        task.cancel();
        assert_eq!(failure(task.join().unwrap()), Panicked);
    }

    fn a_parts_callback_is_called_and_its_token_is_cancelled() {
        let (pool, other, (sender, tokens)) =
            (ThreadPool::single(), ThreadPool::single(), mpsc::channel());
        let abroad = other.executor();
        let part = move |_| {
            let (stop, stopped) = mpsc::channel();
            let _guard = interrupt::on_request(move || stop.send(()).unwrap());
            sender.send(CancelToken::current()).unwrap();
            stopped.recv().unwrap();
        };
        let task = pool.submit(move || Call::Scope.run(&abroad, 1, part)).unwrap();
        let token = tokens.recv().unwrap();
        let tied = other.task().cancel_with(&token).submit(|| ()).unwrap();
        task.cancel();
        assert!(token.is_cancelled());
        assert_eq!(failure(tied.join()), Cancelled);
        task.join().unwrap();
    }

    fn a_deep_tree_of_parts_is_interrupted_in_constant_stack() {
        let (pool, started) = (ThreadPool::single(), Log::new());
        let leaf = sleeper(&started);
        let task = pool.submit(move || descend(depth(), &leaf)).unwrap();
        eventually(|| started.len() == 1);
        on_small_stack(|| _ = task.cancel());
        task.join().unwrap();
    }

    fn a_deep_tree_of_tasks_and_their_tokens_is_interrupted_in_constant_stack() {
        fn tie(pool: PoolHandle, levels: u32, started: Log<()>) {
            if levels == 0 {
                return sleeper(&started)();
            }
            let (handle, task) = (pool.clone(), pool.task().cancel_with(&CancelToken::current()));
            task.submit(move || tie(handle, levels - 1, started)).unwrap().join().unwrap();
        }
        let (pool, started) = (ThreadPool::single(), Log::new());
        let (handle, log) = (pool.handle(), started.clone());
        let task = pool.submit(move || tie(handle, depth(), log)).unwrap();
        eventually(|| started.len() == 1);
        on_small_stack(|| _ = task.cancel());
        task.join().unwrap();
    }

    fn a_wide_tree_of_parts_is_interrupted() {
        const WIDTH: usize = 100;
        let (pool, started) = (ThreadPool::fixed(16), Log::new());
        let sleep = sleeper(&started);
        let branch = move |_| {
            let sleep = sleep.clone();
            Call::Scope.run(&here(), WIDTH, move |_| sleep());
        };
        let task = pool.submit(move || Call::Scope.run(&here(), WIDTH, branch)).unwrap();
        eventually(|| started.len() == 16);
        on_small_stack(|| _ = task.cancel());
        task.join().unwrap();
        assert_eq!(started.len(), WIDTH * WIDTH);
    }
);
