//! A program written against release be4145b. It is never edited: every later release must compile
//! and pass it as it stands, and `checks/released` holds its checksum.
//!
//! It calls other crates' extension methods on the library's types, so that a new method that
//! shadows one of them breaks here first.

// It cannot be edited to follow later lints.
#![allow(clippy::all, deprecated)]

use std::io;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use futures::executor::block_on;
use futures::prelude::*;
use shiftwork::*;
use tower::{Service, ServiceExt};

const MS: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The program's own name, which wins over any that the glob may bring.
#[derive(Debug, PartialEq)]
struct Task(u32);

/// Runs `test` on a thread of its own, so that a hang is a failure.
fn watched(test: fn() -> Outcome) {
    let (done, ended) = mpsc::channel();
    std::thread::spawn(move || done.send(test()));
    ended.recv_timeout(Duration::from_secs(60)).expect("the test hung or panicked").unwrap();
}

/// Keeps one worker busy until the sender is dropped.
fn occupy(pool: &PoolHandle) -> Outcome<Sender<()>> {
    let ((gate, opened), (arrive, arrived)) = (mpsc::channel(), mpsc::channel());
    pool.task().name("gate").execute(move || {
        arrive.send(()).unwrap();
        assert_eq!(opened.recv_timeout(HOUR), Err(RecvTimeoutError::Disconnected));
    })?;
    arrived.recv()?;
    Ok(gate)
}

/// A hook or task's way to report, and the test's way to hear it.
fn reports<T: Send>() -> (impl Fn(T) + Clone + Send + Sync, mpsc::Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    (move |report| drop(sender.send(report)), receiver)
}

#[test]
fn settings() {
    watched(|| {
        let builder = Builder::default().name("db").core_threads(2).max_threads(4);
        let builder = builder.queue_capacity(8).keep_alive(HOUR).core_timeout(true);
        let builder = builder.growth(Growth::ThreadsFirst).overflow(Overflow::Block);
        let pool = builder.wake_order(WakeOrder::Oldest).shed_delay(HOUR).build()?;
        let stored: Config = toml::from_str(
            "core_threads = 2\nmax_threads = 4\nqueue_capacity = 8\nkeep_alive = '1h'\n\
             core_timeout = true\ngrowth = 'threads-first'\noverflow = 'block'\n\
             wake_order = 'oldest'\nshed_delay = '1h'",
        )?;
        assert_eq!((pool.name(), &pool.config()), ("db", &stored));
        assert_eq!(serde_json::from_str::<Config>(&serde_json::to_string(&stored)?)?, stored);
        assert!(pool.prestart_core_thread()?);
        assert_eq!(pool.prestart_core_threads()?, 1);
        pool.reconfigure(|config| config.growth = Growth::Adaptive)?;
        let error: ConfigError = pool.reconfigure(|config| config.max_threads = 0).unwrap_err();
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::InvalidInput);

        let Config { growth, overflow, wake_order, queue_capacity, .. } = Config::default();
        assert_eq!((growth, overflow), (Growth::QueueFirst, Overflow::Reject));
        assert_eq!((wake_order, queue_capacity), (WakeOrder::Newest, None));
        let copy = ThreadPool::builder().config(stored).stack_size(1 << 20).build()?;
        for pool in [copy, ThreadPool::cached(), ThreadPool::elastic(2)] {
            assert_eq!(pool.submit(|| Task(1))?.join()?, Task(1));
        }
        Ok(())
    });
}

#[test]
fn a_full_pool() {
    watched(|| {
        let (report, discarded) = reports();
        let builder = ThreadPool::builder().threads(1).queue_capacity(1).on_discard(report);
        let pool = builder.build()?;
        let gate = occupy(&pool)?;
        let oldest = pool.task().name("old").priority(-1).try_submit(|| 1)?;
        let refused: Rejected<_> = pool.try_submit(|| 2).unwrap_err();
        assert_eq!((refused.kind(), refused.into_inner()()), (ErrorKind::Saturated, 2));
        let late = TaskError::from(pool.submit_timeout(|| (), MS).unwrap_err());
        assert_eq!(late.kind(), ErrorKind::Saturated);
        assert!(pool.task().submit_timeout(|| (), MS).map_err(io::Error::from).is_err());
        assert!(pool.try_reserve().is_err() && pool.task().try_reserve().is_err());
        assert!(pool.try_run(|| ()).now_or_never().is_some_and(|result| result.is_err()));
        assert!(pool.reserve().now_or_never().is_none());

        pool.reconfigure(|config| config.overflow = Overflow::CallerRuns)?;
        assert!(pool.submit(|| ())?.is_finished());
        pool.reconfigure(|config| config.overflow = Overflow::DiscardOldest)?;
        let newest = pool.submit(|| 3)?;
        let job: Job = discarded.recv()?;
        assert_eq!((job.name(), job.priority()), (Some("old"), -1));
        job.run();
        pool.reconfigure(|config| config.overflow = Overflow::Discard)?;
        let lost = pool.submit(|| 4)?;
        drop(discarded.recv()?);
        assert_eq!(lost.join().unwrap_err().kind(), ErrorKind::Discarded);
        drop(gate);
        assert_eq!((oldest.join()?, newest.join()?), (1, 3));
        Ok(())
    });
}

#[test]
fn cancelling_and_stopping() {
    watched(|| {
        let (pool, (report, heard)) = (ThreadPool::single(), reports());
        let running: TaskHandle<Result<(), interrupt::Interrupted>> = pool.submit(move || {
            let note = report.clone();
            let _guard: interrupt::Guard = interrupt::on_request(move || note(true));
            report(interrupt::requested());
            interrupt::sleep(HOUR).or_else(|_| interrupt::check())
        })?;
        assert!(!heard.recv()? && !running.wait_timeout(MS) && !running.cancel_if_queued());
        let expired = pool.task().start_within(MS).submit(|| ())?;
        assert_eq!(expired.join().unwrap_err().kind(), ErrorKind::Expired);
        let queued = pool.submit(|| ())?.cancel_on_drop();
        let canceller: Canceller = queued.canceller();
        assert_eq!((queued.cancel(), canceller.cancel_if_queued()), (Cancel::Prevented, false));
        assert_eq!(queued.join().unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!(running.canceller().cancel(), Cancel::Requested);
        assert!(running.join()?.map_err(io::Error::from).is_err());

        let (handle, gate) = (pool.handle(), occupy(&pool)?);
        pool.execute(|| ())?;
        pool.shutdown();
        assert_eq!(pool.execute(|| ()).unwrap_err().kind(), ErrorKind::ShutDown);
        assert_eq!((pool.state(), pool.shutdown_now().len()), (RunState::Shutdown, 1));
        let timeout: CloseTimeout = pool.close_within(MS, MS).unwrap_err();
        assert_eq!(timeout.workers()[0].activity, Activity::Busy);
        assert!((RunState::Stop..RunState::Tidying).contains(&handle.state()));
        drop(gate);
        let terminated: Terminated = handle.terminated();
        assert_eq!(block_on(terminated.shared().map(|()| handle.state())), RunState::Terminated);
        assert!(handle.await_termination(HOUR));

        let detached: PoolHandle = ThreadPool::single().detach();
        let inside = detached.submit(|| PoolHandle::current().map(|pool| pool.state()))?;
        assert_eq!(inside.join()?, Some(RunState::Running));
        Ok(())
    });
}

#[test]
fn hooks_and_observation() {
    watched(|| {
        let (report, heard) = reports::<String>();
        let [spawn, start, before, after, panic, stop, end] = [(); 7].map(|()| report.clone());
        let pool = (ThreadPool::builder().name("seen").threads(1).record_timings())
            .spawner(move |thread, body| {
                spawn("spawn".into());
                thread.spawn(body)
            })
            .on_thread_start(move || start("start".into()))
            .before_task(move |task: &TaskInfo| {
                before(format!("{:?}", (task.name(), task.priority())))
            })
            .after_task(move |task: &TaskReport| {
                let timed = task.queue_wait().and(task.run_time()).is_some();
                after(format!("{:?}", (task.name(), task.priority(), task.panicked(), timed)));
            })
            .on_panic(move |it: &Panic| {
                panic(format!("{:?}", (it.task_name(), it.message(), it.payload().is::<&str>())));
            })
            .on_thread_stop(move || stop("stop".into()))
            .on_terminated(move || end("end".into()))
            .build()?;
        pool.task().name("a").priority(2).execute(|| panic!("boom"))?;
        pool.wait_idle();
        let Timings { queue_wait, run_time, .. } = pool.timings().ok_or("no timings")?;
        let waits: Durations = queue_wait;
        assert!(waits.count() == 1 && run_time.mean().max(run_time.percentile(0.5)) < HOUR);
        let handle = pool.handle();
        pool.close();
        let heard: Vec<_> = heard.try_iter().collect();
        let task = [r#"(Some("a"), 2)"#, r#"(Some("a"), 2, true, true)"#];
        let others = ["spawn", "start", r#"(Some("a"), Some("boom"), true)"#, "stop", "end"];
        assert!(
            task.iter().chain(&others).all(|line| heard.contains(&line.to_string())),
            "{heard:?}"
        );
        let stats: Stats = handle.stats();
        assert_eq!((stats.accepted, stats.panicked, stats.completed), (1, 1, 0));
        assert_eq!((stats.threads, stats.largest_threads, stats.target_threads), (0, 1, 1));
        assert_eq!(stats.rejected + stats.caller_runs + stats.spawn_failures + stats.shed, 0);
        assert_eq!(stats.cancelled + stats.discarded + stats.expired + stats.drained, 0);

        let (report, stuck) = reports::<WorkerDump>();
        let builder = ThreadPool::builder().name("db").threads(1).publish_timings();
        let pool = builder.on_stuck(MS, move |worker| report(worker.clone())).build()?;
        let _gate = occupy(&pool)?;
        let busy = stuck.iter().find(|worker| !worker.tasks.is_empty());
        let WorkerDump { thread, tasks, .. } = busy.ok_or("no report")?;
        assert_eq!((thread.as_str(), tasks[0].name.as_deref()), ("db-1", Some("gate")));
        pool.task().priority(3).execute(|| ())?;
        let dump: Dump = pool.dump();
        let TaskDump { priority, age, location, .. } = &dump.next_queued[0];
        assert!(*priority == 3 && age.is_some() && location.is_some());
        assert_eq!(
            (&*dump.name, dump.state, &dump.config),
            ("db", RunState::Running, &pool.config())
        );
        assert_eq!((dump.stats.active, dump.stats.queued, dump.workers.len()), (1, 1, 1));
        assert_eq!((dump.permits, dump.waiting, dump.timers, dump.next_timer), (0, 0, 0, None));
        assert!(dump.to_string().contains("gate"));
        let recorder = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&recorder, || pool.publish_metrics());
        assert!(recorder.handle().render().contains(r#"executor_queue_size{pool="db"} 1"#));
        Ok(())
    });
}

#[test]
fn batches_scopes_and_iterators() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        let calls = || (1..=3).map(|number| move || number);
        assert_eq!(pool.invoke_all(calls()).into_iter().sum::<Result<i32, _>>()?, 6);
        let mut set: TaskSet<_> = pool.invoke_all_timeout(calls(), HOUR).into_iter().collect();
        set.insert(pool.submit(|| 4)?);
        set.extend([pool.submit(|| 5)?]);
        assert_eq!((set.len(), set.is_empty()), (5, false));
        let first = [set.join_next(), set.join_next_timeout(HOUR), block_on(set.join_next_async())];
        let rest: i32 = set.by_ref().map(Result::unwrap).sum();
        assert_eq!(first.into_iter().flatten().sum::<Result<i32, _>>()? + rest, 15);
        set.cancel_all();
        assert_eq!(set.next().map(drop), None);
        assert_eq!(set.chain(TaskSet::new()).fuse().count(), 0);

        assert_eq!(pool.invoke_any([|| Ok::<_, String>(1)])?, 1);
        let error: InvokeAnyError<_> =
            pool.invoke_any_timeout([|| Err::<(), _>(7)], HOUR).unwrap_err();
        assert!(!error.timed_out() && error.failures().len() == 1);
        assert!(matches!(error.into_failures()[..], [InvokeFailure::Returned(7)]));

        let doubled = || -> Map<'static, _, i32> { pool.map(1..4, |number| number * 2) };
        assert!(doubled().window(2).map(Result::unwrap).eq([2, 4, 6]));
        assert_eq!(doubled().unordered().flatten().max(), Some(6));
        assert_eq!(doubled().filter(Result::is_ok).count() + doubled().take(1).count(), 4);
        assert_eq!(doubled().collect::<Result<Vec<_>, _>>()?, [2, 4, 6]);
        assert_eq!(block_on(stream::iter(doubled()).try_collect::<Vec<_>>())?, [2, 4, 6]);

        let (words, buffer) = (["a", "bc"].map(String::from), WorkerLocal::new(|| 10));
        let total = pool.scope(|scope: &Scope| {
            let task: ScopedTaskBuilder = scope.task().name("s").priority(1).start_within(HOUR);
            let first: ScopedHandle<_> = task.submit(|| words[0].len());
            assert!(first.wait_timeout(HOUR) && first.is_finished() && !first.cancel_if_queued());
            assert_eq!(first.cancel(), Cancel::TooLate);
            let second = scope.submit(|| buffer.clone().with(|value| *value));
            scope
                .map(&words, String::len)
                .chain([first.join(), second.join()])
                .sum::<Result<usize, _>>()
        })??;
        assert_eq!(total, 14);
        let panicked = pool.submit(|| std::panic::panic_any(Task(9)))?.join().unwrap_err();
        assert_eq!(panicked.kind(), ErrorKind::Panicked);
        assert_eq!(panicked.into_panic().ok_or("no payload")?.downcast_ref(), Some(&Task(9)));
        for kind in [ErrorKind::Shed, ErrorKind::SpawnFailed] {
            assert_eq!(TaskError::from(kind).kind(), kind);
        }
        Ok(())
    });
}

#[test]
fn timers() {
    watched(|| {
        let pool = ThreadPool::single();
        assert_eq!(
            pool.schedule(MS, || 1)?.join()? + pool.schedule_at(Instant::now(), || 2)?.join()?,
            3
        );
        assert_eq!(pool.task().schedule_at(Instant::now(), || 3)?.join()?, 3);
        for missed in [MissedRuns::Skip, MissedRuns::Shift, MissedRuns::CatchUp] {
            let series: Periodic = pool.fixed_rate(MS).name("tick").priority(1).missed_runs(missed);
            let series: PeriodicHandle = series.start_until(|| ControlFlow::Break(()))?;
            assert_eq!(block_on(series.shared()), SeriesEnd::Finished);
        }
        let failing =
            pool.fixed_delay(MS).after_panic(AfterPanic::Stop).start(|| panic!("boom"))?;
        assert!(failing.wait_timeout(HOUR) && failing.is_finished());
        assert_eq!(failing.join(), SeriesEnd::Panicked);
        let far = pool.task().fixed_rate(HOUR).initial_delay(HOUR).start(|| ())?;
        assert_eq!(far.cancel(), Cancel::Prevented);
        assert_eq!(block_on(far.map(Some)), Some(SeriesEnd::Cancelled));
        let endless =
            pool.task().fixed_delay(HOUR).after_panic(AfterPanic::Continue).start(|| ())?;
        let kept: TaskBuilder = pool.task().keep_timer_on_shutdown();
        let kept = kept.schedule(20 * MS, || 4)?;
        pool.close();
        assert_eq!((kept.join()?, block_on(endless.then(future::ready))), (4, SeriesEnd::ShutDown));
        Ok(())
    });
}

/// Calls the extension methods directly on each future that `$make` gives, all of which yield `Ok(1)`.
macro_rules! combinators {
    ($make:expr) => {
        assert!($make.then(|result| future::ready(result.is_ok())).await);
        assert!($make.map(|result| result.is_ok()).await);
        assert_eq!($make.boxed().await? + $make.fuse().await?, 2);
        assert_eq!($make.map_ok(Task).await?, Task(1));
        assert_eq!($make.and_then(|one| future::ok(one + 1)).await?, 2);
        assert_eq!($make.or_else(future::err).await? + $make.unwrap_or_else(|_| 0).await, 2);
        assert_eq!($make.inspect(|result| assert!(result.is_ok())).await?, 1);
        assert_eq!($make.map_err(|error| error.to_string()).shared().await?, 1);
        assert_eq!($make.into_stream().count().await, 1);
        assert_ne!($make.now_or_never().map(|result| result.is_ok()), Some(false));
    };
}

#[test]
fn futures_and_services() {
    watched(|| {
        let pool = ThreadPool::fixed(2);
        block_on(async {
            combinators!(pool.submit(|| 1u32)?);
            combinators!(pool.run(|| 1u32));
            let run: Run<_, u32> = pool.task().run(|| 1);
            assert_eq!(future::try_join(run, pool.task().try_run(|| 2)).await?, (1, 2));
            let reserve: Reserve = pool.task().reserve();
            assert_eq!(reserve.and_then(|permit: Permit| permit.submit(|| 3)).await?, 3);
            assert_eq!(pool.reserve().map_ok(|permit| permit.submit(|| 4)).await?.await?, 4);
            let runs = stream::iter(1..4).map(|number| pool.run(move || number)).buffered(2);
            assert_eq!(runs.try_collect::<Vec<_>>().await?, [1, 2, 3]);

            let mut service: BlockingService<_> = pool.service(|text: &str| text.parse::<u32>());
            combinators!(service.ready().await?.call("1"));
            let response: ResponseFuture<u32> = service.clone().ready_oneshot().await?.call("x");
            assert!(response.await.is_err());
            assert_eq!(service.clone().oneshot("5").await?, 5);
            assert_eq!(service.clone().map_response(Task).oneshot("6").await?, Task(6));
            assert_eq!(service.clone().map_request(str::trim).oneshot(" 7").await?, 7);
            assert_eq!(service.clone().then(future::ready).oneshot("8").await?, 8);
            assert_eq!(service.boxed().oneshot("9").await?, 9);
            Ok(())
        })
    });
}

#[test]
fn a_task_runs_in_its_submitters_span() {
    watched(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry())?;
        let (pool, span) = (ThreadPool::single(), tracing::info_span!("request"));
        let inside = span.in_scope(|| pool.submit(|| tracing::Span::current().id()))?;
        assert_eq!(inside.join()?, Some(span.id().ok_or("the span is off")?));
        Ok(())
    });
}
