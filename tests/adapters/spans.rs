//! `tracing`.

use std::sync::LazyLock;

use tracing::span::Attributes;
use tracing_subscriber::layer::{Context, SubscriberExt};

use super::*;

struct Sink(Log<String>);

impl std::io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.push(String::from_utf8_lossy(bytes).into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

static EVENTS: LazyLock<Log<String>> = LazyLock::new(|| {
    let log = Log::new();
    let sink = log.clone();
    tracing_subscriber::fmt().with_writer(move || Sink(sink.clone())).init();
    log
});

fn current() -> Option<tracing::Id> {
    tracing::Span::current().id()
}

watched!(
    fn a_future_that_is_instrumented_gives_its_task_that_span() {
        LazyLock::force(&EVENTS);
        let (pool, span) = (ThreadPool::single(), tracing::info_span!("query"));
        let run = tracing::info_span!("request").in_scope(|| pool.run(current));
        let seen = futures::executor::block_on(tracing::Instrument::instrument(run, span.clone()));
        assert_eq!(seen.unwrap(), span.id());
    }

    fn a_task_with_no_span_does_not_get_its_joiners() {
        LazyLock::force(&EVENTS);
        let global = tracing::dispatcher::get_default(Clone::clone);
        let ways: [&dyn Fn(&PoolHandle) -> _; 3] = [
            &|pool| pool.submit(current),
            &|pool| pool.task().span(tracing::Span::none()).submit(current),
            &|pool| tracing::dispatcher::with_default(&global, || pool.submit(current)),
        ];
        for submit in ways {
            let ((pool, gate), span) = (blocked(bounded(1, 2)), tracing::info_span!("joiner"));
            let (hand_over, joined) = std::sync::mpsc::channel::<TaskHandle<_>>();
            let join = move || {
                let _inner = tracing::info_span!("inner").entered();
                (joined.recv().unwrap().join().unwrap(), current() == _inner.id())
            };
            let joiner = span.in_scope(|| pool.submit(join)).unwrap();
            hand_over.send(submit(&pool).unwrap()).unwrap();
            gate.open();
            assert_eq!(joiner.join().unwrap(), (None, true));
        }
    }

    fn a_task_runs_inside_its_submitters_span_and_no_other() {
        LazyLock::force(&EVENTS);
        let (pool, seen, span) = (ThreadPool::single(), Log::new(), tracing::info_span!("request"));
        let note = |seen: Log<_>| move || seen.push(current());
        let run = span.in_scope(|| {
            pool.execute(note(seen.clone())).unwrap();
            pool.schedule(Duration::ZERO, note(seen.clone())).unwrap().join().unwrap();
            pool.map([note(seen.clone())], |note| note()).count();
            pool.run(note(seen.clone()))
        });
        futures::executor::block_on(run).unwrap();
        assert!(span.id().is_some());
        assert_eq!(seen.events(), vec![span.id(); 4]);
        assert_eq!(pool.submit(current).unwrap().join().unwrap(), None);
    }

    fn trouble_becomes_events_without_a_flood_or_a_forged_line() {
        let (events, outage, start) =
            (LazyLock::force(&EVENTS), Outage::default(), std::time::Instant::now());
        let pool = outage.afflict(bounded(1, 0)).name(format!("traced{HOSTILE}")).build().unwrap();
        (0..100).for_each(|_| drop(pool.task().name(HOSTILE).submit(boom).unwrap().join()));
        let gate = Gate::new();
        gate.hold(&pool);
        outage.set(true);
        pool.reconfigure(|config| config.max_threads = 2).unwrap();
        (0..1_000).for_each(|_| drop(pool.execute(|| ())));

        let ours: Vec<_> =
            events.events().into_iter().filter(|event| event.contains("traced")).collect();
        for message in
            ["task panicked", "pool reconfigured", "thread failed to start", "task rejected"]
        {
            let count = ours.iter().filter(|event| event.contains(message)).count() as u64;
            assert!((1..=start.elapsed().as_secs() + 1).contains(&count), "{message}: {ours:#?}");
        }
        assert!(ours.iter().all(|event| !event.trim_end().contains(char::is_control)));
    }
);

/// Records the events and closed spans that reach one subscriber.
struct Seen(Log<&'static str>);

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Seen {
    fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
        self.0.push("event");
    }

    fn on_new_span(&self, _: &Attributes<'_>, _: &tracing::Id, _: Context<'_, S>) {
        self.0.push("open");
    }

    fn on_follows_from(&self, _: &tracing::Id, _: &tracing::Id, _: Context<'_, S>) {
        self.0.push("follows");
    }

    fn on_close(&self, _: tracing::Id, _: Context<'_, S>) {
        self.0.push("close");
    }
}

/// Runs `code` under a subscriber of its own, beside the global one.
fn scoped(code: impl FnOnce(&Log<&'static str>)) -> Vec<&'static str> {
    LazyLock::force(&EVENTS);
    let log = Log::new();
    let subscriber = tracing_subscriber::registry().with(Seen(log.clone()));
    tracing::subscriber::with_default(subscriber, || code(&log));
    log.events()
}

fn in_two_spans<T>(code: impl FnOnce() -> T) -> T {
    tracing::info_span!("outer").in_scope(|| tracing::info_span!("inner").in_scope(code))
}

fn relay(left: u32, done: std::sync::mpsc::Sender<()>) {
    let _span = tracing::info_span!("step").entered();
    if left > 0 {
        let next = move || relay(left - 1, done);
        PoolHandle::current().unwrap().schedule(Duration::ZERO, next).unwrap();
    } else {
        done.send(()).unwrap();
    }
}

watched!(
    fn a_task_reports_to_its_submitters_subscriber() {
        let logs = || {
            tracing::info!("working");
            7
        };
        let in_spans = scoped(|_| {
            let (pool, gate) = blocked(bounded(1, 1));
            let task = in_two_spans(|| pool.submit(logs).unwrap());
            gate.open();
            assert_eq!(task.join().unwrap(), 7);
        });
        assert_eq!(in_spans, ["open", "open", "event", "close", "close"]);
        let bare = scoped(|_| _ = ThreadPool::single().submit(logs).unwrap().join());
        assert_eq!(bare, ["event"]);
    }

    fn the_spans_of_a_task_that_never_runs_close_where_they_opened() {
        let events = scoped(|_| {
            let (pool, _gate) = blocked(bounded(1, 1));
            let task = in_two_spans(|| pool.submit(|| ()).unwrap());
            std::thread::spawn(move || task.cancel()).join().unwrap();
        });
        assert_eq!(events, ["open", "open", "close", "close"]);
    }

    fn tasks_that_submit_one_another_keep_few_spans_open() {
        let events = scoped(|_| {
            let (pool, (done, finished)) = (ThreadPool::single(), std::sync::mpsc::channel());
            pool.execute(|| relay(10_000, done)).unwrap();
            finished.recv().unwrap();
        });
        let (mut open, mut most) = (0, 0);
        for event in &events {
            open += i32::from(*event == "open") - i32::from(*event == "close");
            most = most.max(open);
        }
        assert!(open == 0 && (64..70).contains(&most), "{open} left, of at most {most}");
        assert!(events.contains(&"follows"));
    }
);

watched!(
    fn a_series_can_leave_the_span_that_it_was_started_in() {
        scoped(|log| {
            let (pool, own) = (ThreadPool::single(), tracing::info_span!("own"));
            in_two_spans(|| pool.task().span(tracing::Span::none()).fixed_rate(HOUR).start(|| ()))
                .unwrap();
            assert_eq!(log.events(), ["open", "open", "open", "close", "close"]);
            let permit = pool.task().span(own.clone()).try_reserve().unwrap();
            assert_eq!(in_two_spans(|| permit.submit(current)).join().unwrap(), own.id());
        });
    }

    fn a_setting_with_no_effect_is_an_event() {
        let events = LazyLock::force(&EVENTS);
        let pool = bounded(2, 1).name("pointless").growth(Growth::Adaptive).build().unwrap();
        pool.reconfigure(|_| ()).unwrap();
        let is_ours = |event: &&String| event.contains("pointless") && event.contains("no effect");
        assert_eq!(events.events().iter().filter(is_ours).count(), 2);
    }
);
