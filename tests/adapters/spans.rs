//! `tracing`.

use std::sync::LazyLock;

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
