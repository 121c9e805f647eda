//! What tokio expects of code that runs on its threads: to return, to yield, and to keep paused time still.

use std::sync::mpsc;

use futures::FutureExt;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{sleep, timeout};

use super::*;

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

/// Real time that a paused runtime would skip, unless it is held.
fn linger() {
    std::thread::park_timeout(5 * MS);
}

watched!(
    fn dropping_the_owner_on_a_runtimes_only_thread_returns_and_accepted_work_finishes() {
        let one_worker = Builder::new_multi_thread().worker_threads(1).enable_time().build();
        for runtime in [one_thread(), one_worker.unwrap()] {
            let (log, (slept, woken)) = (Log::new(), futures::channel::oneshot::channel());
            let last = log.task("last");
            let main = runtime.spawn(async move {
                let pool = bounded(1, 8).tokio_context(Handle::current()).build().unwrap();
                pool.execute(|| {
                    Handle::current().block_on(sleep(MS).map(|()| slept.send(()).unwrap()))
                })
                .unwrap();
                pool.execute(move || (linger(), last()).1).unwrap();
                drop(pool);
                woken.await.unwrap();
            });
            runtime.block_on(main).unwrap();
            drop(runtime);
            assert_eq!(log.events(), ["last"]);
        }
    }

    fn a_runtime_that_drops_the_owner_as_it_shuts_down_returns_and_accepted_work_finishes() {
        let (runtime, log) = (one_thread(), Log::new());
        let pool = bounded(1, 8).tokio_context(runtime.handle().clone()).build().unwrap();
        let _abandoned = pool.submit(|| Handle::current().block_on(sleep(HOUR))).unwrap();
        pool.execute(log.task("last")).unwrap();
        runtime.spawn(async move {
            let _pool = pool;
            std::future::pending::<()>().await;
        });
        runtime.block_on(tokio::task::yield_now());
        drop(runtime);
        assert_eq!(log.events(), ["last"]);
    }

    fn dropping_the_owner_on_a_blocking_thread_waits() {
        one_thread().block_on(async {
            let pool = bounded(1, 8).tokio_context(Handle::current()).build().unwrap();
            let task = pool.submit(linger).unwrap();
            tokio::task::spawn_blocking(|| drop(pool)).await.unwrap();
            assert!(task.is_finished());
        });
    }

    fn paused_time_is_held_whatever_starts_the_work() {
        let paused = Builder::new_current_thread().enable_time().start_paused(true).build();
        paused.unwrap().block_on(async {
            let builder = bounded(2, 8).hold_paused_time().on_thread_stop(linger);
            let pool = builder.build().unwrap();
            let lane = pool.lane("paused").build().unwrap();
            lane.pause();
            let held_back = lane.submit(linger).unwrap();
            sleep(HOUR).await;
            lane.resume();
            timeout(MS, held_back).await.unwrap().unwrap();

            let (ran, runs) = mpsc::channel();
            let series =
                pool.fixed_delay(HOUR).start(move || (linger(), ran.send(()).unwrap()).1).unwrap();
            sleep(HOUR).await;
            runs.try_iter().count();
            series.run_now();
            sleep(MS).await;
            assert_eq!(runs.try_iter().count(), 1);

            let never = pool.schedule(HOUR, || ()).unwrap();
            let (canceller, clean_up) = (never.canceller(), never.on_result(|_| linger()));
            sleep(MS).await;
            canceller.cancel();
            timeout(MS, clean_up).await.unwrap().unwrap();

            pool.shutdown();
            timeout(MS, pool.terminated()).await.unwrap();
        });
    }

    fn draining_a_set_of_finished_tasks_lets_other_tasks_run() {
        let pool = ThreadPool::fixed(2);
        let mut set = TaskSet::from_iter((0..1_000).map(|_| pool.submit(|| ()).unwrap()));
        pool.wait_idle();
        one_thread().block_on(async {
            let other = tokio::spawn(async {});
            while set.join_next_async().await.is_some() && !other.is_finished() {}
            assert!(!set.is_empty());
        });
    }
);
