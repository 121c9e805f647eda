//! The features `tokio` and `futures`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;

use futures::StreamExt;
use tokio::runtime::{self, Handle, Runtime};
use tokio::time::{Instant, sleep, timeout};
use tower::Service;

use super::*;

fn paused() -> Runtime {
    runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Whether another task gets the runtime's only thread while `call` is awaited a thousand times.
fn shares_the_thread<F: Future>(call: impl Fn() -> F) -> bool {
    paused().block_on(async {
        let has_run = Arc::new(AtomicBool::new(false));
        let flag = has_run.clone();
        tokio::spawn(async move { flag.store(true, SeqCst) });
        for _ in 0..1_000 {
            call().await;
        }
        has_run.load(SeqCst)
    })
}

async fn use_up_the_budget() {
    while tokio::task::coop::has_budget_remaining() {
        tokio::task::coop::consume_budget().await;
    }
}

/// A task that ends only after the runtime has had every chance to move its clock.
fn slow_task() -> impl FnOnce() -> u8 + Send {
    || {
        let never = ThreadPool::single();
        assert!(!never.schedule(HOUR, || ()).unwrap().wait_timeout(20 * MS));
        7
    }
}

watched!(
    fn tasks_are_in_the_runtimes_context_wherever_they_run() {
        let (runtime, seen) = (runtime::Builder::new_multi_thread().build().unwrap(), Log::new());
        let note = seen.clone();
        let probe = move || note.push(Handle::try_current().is_ok());
        let builder = bounded(1, 0).overflow(Overflow::CallerRuns).on_thread_start(probe.clone());
        let (pool, gate) = blocked(builder.tokio_context(runtime.handle().clone()));
        pool.execute(probe.clone()).unwrap();
        probe();
        gate.open();
        pool.schedule(Duration::ZERO, probe).unwrap().join().unwrap();
        assert_eq!(seen.events(), [true, true, false, true]);
        let spawn = || Handle::current().block_on(tokio::spawn(async { 7 })).unwrap();
        assert_eq!(runtime.block_on(pool.run(spawn)).unwrap(), 7);
        drop(runtime);
        assert_eq!(futures::executor::block_on(pool.run(|| 8)).unwrap(), 8);
    }

    fn paused_time_runs_ahead_of_an_ordinary_pool() {
        let (pool, gate) = (ThreadPool::single(), Gate::new());
        assert!(paused().block_on(async { timeout(HOUR, pool.run(gate.task())).await }).is_err());
    }

    fn held_time_waits_for_every_kind_of_task_and_then_moves_again() {
        let pool = bounded(2, 9).hold_paused_time().build().unwrap();
        let lane = pool.lane("lane").build().unwrap();
        paused().block_on(async {
            let start = Instant::now();
            assert_eq!(timeout(HOUR, pool.run(slow_task())).await.unwrap().unwrap(), 7);
            assert_eq!(timeout(HOUR, lane.run(slow_task())).await.unwrap().unwrap(), 7);
            let chain = pool.after(Vec::<TaskHandle<()>>::new()).submit(|_| slow_task()());
            let chain = chain.then_submit(|first| first + slow_task()());
            assert_eq!(timeout(HOUR, chain).await.unwrap().unwrap(), 14);
            let (sender, receiver) = tokio::sync::oneshot::channel();
            pool.execute(move || sender.send(slow_task()()).unwrap()).unwrap();
            assert_eq!(timeout(HOUR, receiver).await.unwrap().unwrap(), 7);
            for number in 0..500 {
                assert_eq!(timeout(HOUR, pool.run(move || number)).await.unwrap().unwrap(), number);
            }
            assert_eq!(start.elapsed(), Duration::ZERO);
            sleep(HOUR).await;
        });
    }

    fn calls_that_never_wait_still_yield() {
        let (pool, _gate) = blocked(bounded(1, 0));
        assert!(shares_the_thread(|| pool.try_run(|| ())));
        let roomy = ThreadPool::single();
        assert!(shares_the_thread(|| roomy.reserve()));
        roomy.shutdown();
        assert!(shares_the_thread(|| roomy.run(|| ())));
        assert!(!shares_the_thread(|| async {}));
    }

    fn a_spent_budget_hangs_no_other_executor_and_is_no_overload() {
        let pool = bounded(1, 0).build().unwrap();
        paused().block_on(async {
            use_up_the_budget().await;
            assert_eq!(futures::executor::block_on(pool.run(|| 7)).unwrap(), 7);
            drop(futures::executor::block_on(pool.reserve()).unwrap());
            let mut yielding = pool.reserve();
            assert!(poll(&mut yielding).is_pending() && pool.try_reserve().is_err());
            drop(yielding);
            let mut service = pool.service(Ok::<u8, TaskError>);
            let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
            assert!(matches!(service.poll_ready(context), Poll::Ready(Ok(()))));
        });
    }

    fn a_stream_gives_results_as_they_come_and_takes_more() {
        let (pool, gate) = (ThreadPool::fixed(2), Gate::new());
        let wait = gate.task();
        let mut stream =
            TaskSet::from_iter([pool.submit(move || (wait(), 1).1).unwrap()]).into_stream();
        assert!(poll(&mut stream.next()).is_pending());
        stream.get_mut().insert(pool.submit(|| 2).unwrap());
        let mut next = || futures::executor::block_on(stream.next()).map(Result::unwrap);
        assert_eq!(next(), Some(2));
        gate.open();
        assert_eq!([next(), next()], [Some(1), None]);
    }
);
