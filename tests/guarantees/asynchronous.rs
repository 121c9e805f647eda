//! G6, G22: the async calls, on tokio, on the `futures` executor, and polled by hand.

use std::task::Poll;

use super::*;

async fn many_callers(pool: PoolHandle) -> usize {
    let call = |number: usize| {
        let (pool, watcher) = (pool.clone(), pool.clone());
        async move { pool.run(move || (assert!(watcher.stats().queued <= 4), number).1).await.unwrap() }
    };
    let sum = futures::future::join_all((0..1_000).map(call)).await.into_iter().sum();
    pool.shutdown();
    pool.terminated().await;
    sum
}

fn ready<T>(poll: Poll<T>) -> T {
    let Poll::Ready(value) = poll else { panic!("pending") };
    value
}

watched!(
    fn a_thousand_callers_respect_the_capacity_on_either_executor() {
        let pool = || bounded(2, 4).build().unwrap().detach();
        assert_eq!(block_on(many_callers(pool())), 499_500);
        let tokio = tokio::runtime::Builder::new_multi_thread().build().unwrap();
        assert_eq!(tokio.block_on(tokio.spawn(many_callers(pool()))).unwrap(), 499_500);
    }

    fn waiting_never_blocks_the_polling_thread_and_keeps_arrival_order() {
        for policy in [Overflow::Block, Overflow::CallerRuns, Overflow::Discard] {
            let (pool, gate) = blocked(bounded(1, 1).overflow(policy));
            let log = Log::new();
            let mut runs: Vec<_> = (0..6).map(|number| pool.run(log.task(number))).collect();
            assert_eq!(pool.stats().accepted, 1);
            assert!(runs.iter_mut().rev().all(|run| poll(run).is_pending()));
            assert_eq!(failure(ready(poll(&mut pool.try_run(|| ())))), Saturated);
            drop(runs.remove(2));
            gate.open();
            pool.wait_idle();
            assert_eq!(log.events(), [5, 4, 3, 1, 0]);
            assert_balanced(pool.stats());
        }
    }

    fn dropping_a_run_cancels_it_but_a_running_task_keeps_its_thread() {
        let (pool, gate, log) = (bounded(1, 1).build().unwrap(), Gate::new(), Log::new());
        let (wait, note) = (gate.task(), log.clone());
        let mut running = pool.run(move || (wait(), note.push(interrupt::requested())));
        let mut queued = pool.try_run(log.task(false));
        assert!(poll(&mut running).is_pending() && poll(&mut queued).is_pending());
        gate.await_arrivals(1);
        drop((queued, running));
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queued, stats.cancelled), (1, 0, 1));
        gate.open();
        pool.close();
        assert_eq!(log.events(), [true]);
    }

    fn shutdown_wakes_async_waiters() {
        let (pool, gate) = blocked(bounded(1, 0));
        let (mut run, mut reserve, mut end, woken) =
            (pool.run(|| ()), pool.reserve(), pool.terminated(), Log::new());
        assert!(poll_with(&mut run, &waker(woken.task("run"))).is_pending());
        assert!(poll_with(&mut reserve, &waker(woken.task("reserve"))).is_pending());
        assert!(poll_with(&mut end, &waker(woken.task("end"))).is_pending());
        pool.shutdown();
        assert_eq!(
            (failure(ready(poll(&mut run))), failure(ready(poll(&mut reserve)))),
            (ShutDown, ShutDown)
        );
        assert_eq!(
            (failure(block_on(pool.reserve())), failure(pool.try_reserve())),
            (ShutDown, ShutDown)
        );
        assert_eq!((pool.stats().rejected, woken.len()), (4, 2));
        gate.open();
        pool.close();
        assert_eq!((woken.len(), poll(&mut end)), (3, Poll::Ready(())));
    }

    fn permits_hold_exactly_the_pools_room() {
        let (pool, gate) = (bounded(1, 2).max_threads(3).build().unwrap(), Gate::new());
        let mut permits: Vec<_> = std::iter::from_fn(|| pool.try_reserve().ok()).collect();
        assert_eq!((permits.len(), failure(pool.try_submit(|| ()))), (5, Saturated));
        permits.pop();
        pool.execute(gate.task()).unwrap();
        assert_eq!(failure(pool.execute(|| ())), Saturated);
        permits.into_iter().for_each(|permit| drop(permit.submit(gate.task())));
        let stats = pool.stats();
        assert_eq!((stats.threads, stats.queued, stats.accepted), (3, 2, 5));
    }

    fn a_used_permit_holds_no_more_room() {
        let (pool, _gate) = blocked(bounded(1, 5));
        drop(pool.try_reserve().unwrap().submit(|| ()));
        assert_eq!((0..).take_while(|_| pool.execute(|| ()).is_ok()).count(), 4);
    }

    fn a_dropped_waiter_or_permit_passes_its_place_on() {
        let pool = bounded(1, 0).build().unwrap();
        let permit = pool.try_reserve().unwrap();
        let [mut gone, mut granted, mut kept] = [(); 3].map(|()| pool.reserve());
        let mut run = pool.run(|| 7);
        assert!(
            [&mut gone, &mut granted, &mut kept]
                .into_iter()
                .all(|reserve| poll(reserve).is_pending())
        );
        assert!(poll(&mut run).is_pending());
        drop((gone, permit));
        assert!(poll(&mut kept).is_pending());
        drop(granted);
        let permit = ready(poll(&mut kept)).unwrap();
        assert_eq!(pool.stats().threads, 0);
        drop(permit);
        assert_eq!(block_on(run).unwrap(), 7);
    }

    fn a_permit_survives_lower_limits_but_not_shutdown_and_delays_nothing() {
        let (pool, gate) = blocked(bounded(1, 2));
        let (honoured, late) =
            (pool.task().priority(1).try_reserve().unwrap(), pool.try_reserve().unwrap());
        pool.reconfigure(|config| config.queue_capacity = Some(0)).unwrap();
        let task = honoured.submit(|| 1);
        gate.open();
        assert_eq!(task.join().unwrap(), 1);
        pool.wait_idle();
        pool.shutdown();
        assert!(pool.await_termination(HOUR));
        assert_eq!((failure(late.submit(|| ()).join()), pool.stats().rejected), (ShutDown, 1));
    }

    fn a_permit_does_not_keep_a_due_timer_from_a_closing_pool() {
        let pool = bounded(1, 0).build().unwrap();
        let (_permit, timer) =
            (pool.try_reserve().unwrap(), pool.schedule(Duration::ZERO, || 1).unwrap());
        pool.close();
        assert_eq!(timer.join().unwrap(), 1);
    }

    fn a_waiter_hears_when_no_thread_can_start() {
        let outage = Outage::default();
        let pool = outage.afflict(bounded(1, 0)).build().unwrap();
        let (permit, mut run) = (pool.try_reserve().unwrap(), pool.run(|| ()));
        assert!(poll(&mut run).is_pending());
        outage.set(true);
        drop(permit);
        assert_eq!(failure(block_on(run)), SpawnFailed);
        assert_eq!(failure(pool.try_reserve().unwrap().submit(|| ()).join()), SpawnFailed);
    }
);
