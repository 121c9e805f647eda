//! What is measured, and on which pools. In every measure, less is better.

use scheduled_thread_pool::ScheduledThreadPool;

use crate::java;
use crate::pools::{Blocking, Crossbeam, Pool, Rayon, Shiftwork, Threadpool, Tokio};
use crate::runner::Machine;
use crate::work::overload::{self, Job};
use crate::work::{checksum, growth, overhead, paced, streams, thrift, timers};
use shiftwork::Growth;
use std::time::Duration;

pub struct Row {
    pub name: String,
    pub title: String,
    pub measures: &'static [&'static str],
    pub entrants: Vec<Entrant>,
    pub machine: Machine,
    pub most_samples: usize,
}

impl Row {
    /// For a count, which does not vary between runs.
    fn once(self) -> Self {
        Self { most_samples: 1, ..self }
    }
}

pub struct Entrant {
    pub name: &'static str,
    pub sample: Box<dyn Fn() -> Vec<f64>>,
}

fn row(
    name: impl Into<String>,
    title: impl Into<String>,
    measures: &'static [&str],
    entrants: Vec<Entrant>,
) -> Row {
    Row {
        name: name.into(),
        title: title.into(),
        measures,
        entrants,
        machine: Machine::Quiet,
        most_samples: usize::MAX,
    }
}

fn entrant(name: &'static str, sample: impl Fn() -> Vec<f64> + 'static) -> Entrant {
    Entrant { name, sample: Box::new(sample) }
}

/// Enters every Rust pool, with so many workers, for the same work.
macro_rules! every_pool {
    ($module:ident::$work:ident) => {
        every_pool!($module::$work; Shiftwork, Threadpool, Rayon, Tokio, Blocking, Crossbeam)
    };
    ($module:ident::$work:ident; $($type:ident),*) => {
        vec![$(entrant($type::NAME, $module::$work::<$type>)),*]
    };
    ($workers:expr, |$pool:ident| $work:expr) => {
        every_pool!($workers, |$pool| $work; Shiftwork, Threadpool, Rayon, Tokio, Blocking, Crossbeam)
    };
    ($workers:expr, |$pool:ident| $work:expr; $($type:ident),*) => {
        vec![$(entrant($type::NAME, move || { let $pool = &$type::new($workers); $work })),*]
    };
}

/// The same with the JDK's pool, doing the work that `Peer.java` has for these arguments.
fn with_jdk(mut entrants: Vec<Entrant>, arguments: impl Into<String>) -> Vec<Entrant> {
    let arguments = arguments.into();
    entrants.push(entrant(java::NAME, move || java::sample(&arguments)));
    entrants
}

pub fn all() -> Vec<Row> {
    [speed(), economy(), under_strain(), growth(), beyond_execute(), self_sizing(), overloaded()]
        .into_iter()
        .flatten()
        .collect()
}

const SHAPES: [(u64, usize); 3] = [(1, 2), (4, 2), (4, 64)];

fn tiny((producers, workers): (u64, usize)) -> Row {
    row(
        format!("tiny-{producers}x{workers}"),
        format!("Tiny tasks, {producers} submitting to {workers} workers"),
        &["ns/task"],
        with_jdk(
            every_pool!(workers, |pool| overhead::tiny(pool, producers)),
            format!("tiny {producers} {workers}"),
        ),
    )
}

fn bounded((producers, workers): (u64, usize)) -> Row {
    let channel = move || Crossbeam::on(crossbeam_channel::bounded(1024), workers);
    let entrants = vec![
        entrant(Shiftwork::NAME, move || {
            overhead::tiny(&Shiftwork::bounded(workers, 1024), producers)
        }),
        entrant(Crossbeam::NAME, move || overhead::tiny(&channel(), producers)),
    ];
    row(
        format!("bounded-{producers}x{workers}"),
        format!(
            "Tiny tasks through a blocking queue of 1,024, {producers} submitting to {workers} workers"
        ),
        &["ns/task"],
        with_jdk(entrants, format!("bounded {producers} {workers}")),
    )
}

fn round_trip() -> Row {
    let entrants = with_jdk(every_pool!(2, |pool| overhead::round_trip(pool)), "round-trip");
    row("round-trip", "Submit then join, one at a time", &["µs"], entrants)
}

fn speed() -> Vec<Row> {
    let sized = |nanos: u64| {
        let micros = nanos as f64 / 1e3;
        let entrants =
            with_jdk(every_pool!(2, |pool| overhead::sized(pool, nanos)), format!("sized {nanos}"));
        row(
            format!("size-{micros}us"),
            format!("Tasks of {micros} µs on 2 workers"),
            &["ns/task", "% short of ideal"],
            entrants,
        )
    };
    let mut rows: Vec<_> = SHAPES.map(tiny).into_iter().chain(SHAPES.map(bounded)).collect();
    rows.extend([
        row(
            "batch",
            "Submit 5,000, then join them all",
            &["ns/task"],
            with_jdk(every_pool!(2, |pool| overhead::batch(pool)), "batch"),
        ),
        round_trip(),
    ]);
    rows.extend([100, 2_000, 20_000, 200_000].map(sized));
    rows.extend([
        row(
            "paced-1000",
            "Submit-to-start delay and process CPU at 1,000 tasks a second",
            &["µs p50", "µs p99", "µs of CPU/task"],
            with_jdk(every_pool!(2, |pool| paced::sparse(pool)), "paced 1000"),
        ),
        row(
            "paced-50000",
            "Submit-to-start delay at 50,000 tasks a second",
            &["µs p50", "µs p99"],
            with_jdk(every_pool!(2, |pool| paced::dense(pool)), "paced 50000"),
        ),
        row(
            "cold-start",
            "1,000 tasks that sleep 10 ms, from no threads to at most 256",
            &["ms"],
            with_jdk(every_pool!(overhead::cold_start), "cold-start"),
        ),
        row(
            "checksum",
            "Hashing a tree of 20,000 small files",
            &["ms"],
            vec![
                entrant("shiftwork, default window", || checksum::on_shiftwork(None)),
                entrant("shiftwork, window 256", || checksum::on_shiftwork(Some(256))),
                entrant(Rayon::NAME, checksum::on_rayon),
            ],
        ),
    ]);
    rows
}

fn economy() -> Vec<Row> {
    [
        row(
            "allocations",
            "Allocations for a closure of 24 bytes",
            &["per task"],
            every_pool!(2, |pool| thrift::allocations(pool)),
        ),
        row(
            "queued-bytes",
            "Heap for 1,000,000 queued tasks of 24 bytes",
            &["bytes/task", "KiB kept after draining"],
            every_pool!(2, |pool| thrift::queued_bytes(pool)),
        ),
        row(
            "idle",
            "An idle pool, for a second",
            &["µs of CPU", "wake-ups"],
            every_pool!(2, |pool| thrift::idle(pool)),
        ),
        row(
            "trickle",
            "Threads left after a burst to 64 and then 100 tasks a second",
            &["threads"],
            with_jdk(every_pool!(thrift::threads_after_trickle), "trickle"),
        ),
    ]
    .map(Row::once)
    .into()
}

fn under_strain() -> Vec<Row> {
    let strain = |(name, words, machine)| {
        SHAPES.map(tiny).into_iter().chain([round_trip()]).map(move |row: Row| Row {
            name: format!("{name}-{}", row.name),
            title: format!("{}, {words}", row.title),
            machine,
            most_samples: 3,
            ..row
        })
    };
    [("pinned", "on one core", Machine::OneCore), ("busy", "with every core busy", Machine::Busy)]
        .into_iter()
        .flat_map(strain)
        .collect()
}

fn growth() -> Vec<Row> {
    let grown = |name: &str, title: &str, sizes: [u64; 2], cost: fn(u64) -> f64| {
        let sample = move || {
            let [small, large] = sizes.map(cost);
            vec![small, large, large / small]
        };
        Row {
            most_samples: 3,
            ..row(
                format!("growth-{name}"),
                title,
                &["ns, small", "ns, large", "ratio"],
                vec![entrant(Shiftwork::NAME, sample)],
            )
        }
    };
    const BACKLOGS: [u64; 2] = [100_000, 10_000_000];
    vec![
        grown(
            "backlog",
            "Queueing and running a task, in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::backlog,
        ),
        grown(
            "cancel",
            "Cancelling a task deep in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::cancel,
        ),
        grown(
            "join",
            "A worker joining a task deep in a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::join,
        ),
        grown(
            "priorities",
            "Queueing and running a task, among 10 or 10,000 priorities",
            [10, 10_000],
            growth::priorities,
        ),
        grown(
            "waiters",
            "Admitting and running a task, among 100 or 10,000 waiting submitters",
            [100, 10_000],
            growth::waiters,
        ),
        grown(
            "stall",
            "The slowest single execute on the way to a backlog of 100,000 or 10 million",
            BACKLOGS,
            growth::slowest_execute,
        ),
    ]
}

fn beyond_execute() -> Vec<Row> {
    let built = |builder: shiftwork::Builder| Shiftwork(builder.threads(2).build().unwrap());
    let plain = shiftwork::ThreadPool::builder;
    let observed = vec![
        entrant("shiftwork", move || overhead::tiny(&built(plain()), 1)),
        entrant("shiftwork, timings", move || overhead::tiny(&built(plain().record_timings()), 1)),
        entrant("shiftwork, shed_delay", move || {
            overhead::tiny(&built(plain().shed_delay(Duration::MAX)), 1)
        }),
        #[cfg(feature = "adapters")]
        entrant("shiftwork, in a span", move || overhead::tiny(&overhead::InSpan::new(2), 1)),
    ];
    vec![
        Row {
            most_samples: 3,
            ..row(
                "options",
                "Tiny tasks, 1 submitting to 2 workers, with options on",
                &["ns/task"],
                observed,
            )
        },
        row(
            "async",
            "Awaiting tiny tasks from 64 tokio tasks",
            &["ns/call"],
            vec![
                entrant("shiftwork", streams::run),
                entrant("spawn_blocking + Semaphore", streams::spawn_blocking),
            ],
        ),
        row(
            "map",
            "Ordered map of 100,000 items of 20 µs on 2 workers",
            &["µs/item", "% short of ideal"],
            vec![
                entrant("shiftwork, window 256", || streams::map(Some(256))),
                entrant("shiftwork, default window", || streams::map(None)),
                entrant("rayon par_bridge", streams::par_bridge),
                entrant("pariter, window 256", || streams::pariter(256)),
                entrant("pariter, default window", || streams::pariter(4)),
            ],
        ),
        row(
            "endless-map",
            "Peak heap of a map over an endless input",
            &["KiB by 1 million", "KiB by 10 million"],
            vec![entrant("shiftwork", streams::endless_map)],
        )
        .once(),
        row(
            "timer-churn",
            "Schedule then cancel, among pending timers",
            &["ns at 100,000", "ns at 1,000,000"],
            vec![
                entrant("shiftwork", timers::churn::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::churn::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-memory",
            "Heap held after cancelling 1,000,000 timers",
            &["KiB"],
            vec![
                entrant("shiftwork", timers::memory::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::memory::<ScheduledThreadPool>),
            ],
        )
        .once(),
        row(
            "timer-lateness",
            "Lateness of 1,000 timers spread over a second",
            &["µs p50", "µs p99"],
            vec![
                entrant("shiftwork", timers::lateness::<Shiftwork>),
                entrant("scheduled-thread-pool", timers::lateness::<ScheduledThreadPool>),
            ],
        ),
        row(
            "timer-drift",
            "Median lateness of run n against first + n ms, over 10 s",
            &["µs in the first second", "µs in the last"],
            vec![entrant("shiftwork", timers::drift)],
        )
        .once(),
    ]
}

fn self_sizing() -> Vec<Row> {
    const MEASURES: &[&str] = &["µs/task", "threads, mean", "threads, most"];
    const MIXED: Job = Job::mixed(1, 9);
    const CPU: Job = Job::mixed(1, 0);
    let standing = |name: String, title: String, jobs: Vec<Job>, seconds| {
        let jobs = &*jobs.leak();
        let entrants = vec![
            entrant("shiftwork, adaptive", move || {
                overload::standing(overload::adaptive(), jobs, seconds)
            }),
            entrant(if jobs.len() == 1 { "best fixed size" } else { "fixed at 20" }, move || {
                let size = if let [job] = jobs { overload::best_fixed(*job) } else { 20 };
                overload::standing(Shiftwork::new(size), jobs, seconds.min(15))
            }),
            entrant("tokio, max 256", move || {
                overload::standing(Tokio::new(256), jobs, seconds.min(15))
            }),
        ];
        row(name, title, MEASURES, entrants).once()
    };
    let kinds = [
        ("mixed", "1 ms of CPU, then 9 ms asleep", MIXED),
        ("cpu", "1 ms of CPU", CPU),
        (
            "permits",
            "One of 8 permits, held for 5 ms",
            Job::Permit { permits: 8, held: Duration::from_millis(5) },
        ),
        (
            "service",
            "A 10 ms service that slows with the square of its load past 16",
            Job::Service { knee: 16, latency: Duration::from_millis(10) },
        ),
    ];
    let mut rows = Vec::from(kinds.map(|(name, title, job)| {
        standing(format!("adaptive-{name}"), title.into(), vec![job], 6)
    }));
    rows.push(standing(
        "adaptive-change".into(),
        "From the mixed task to CPU only and back, every 5 s".into(),
        vec![MIXED, CPU],
        15,
    ));
    rows.push(
        row(
            "adaptive-dependent",
            "Forty tasks that wait for the last of them",
            &["ms"],
            vec![entrant("shiftwork, adaptive", || overload::dependent(overload::adaptive()))],
        )
        .once(),
    );
    let varied = (0..6).map(|seed| (seed, Job::random(seed)));
    let mut alone: Vec<_> = varied
        .map(|(seed, job)| {
            standing(format!("adaptive-seed-{seed}"), format!("{job:.1?}"), vec![job], 6)
        })
        .collect();
    alone.iter_mut().for_each(|row| row.entrants.truncate(2));
    rows.extend(alone);
    rows.extend(kinds.map(|(name, title, job)| {
        let mut row =
            standing(format!("minute-{name}"), format!("{title}, for a minute"), vec![job], 63);
        row.entrants.truncate(1);
        row
    }));
    rows
}

fn overloaded() -> Vec<Row> {
    let offered = |times: u32| {
        let entrants = vec![
            entrant("shiftwork, shed_delay 5 ms", move || {
                overload::overloaded(overload::shedding(Growth::QueueFirst), times)
            }),
            entrant("shiftwork, also adaptive", move || {
                overload::overloaded(overload::shedding(Growth::Adaptive), times)
            }),
            entrant("unshed queue", move || {
                overload::overloaded(Shiftwork::new(overload::SHED_WORKERS), times)
            }),
            entrant("tokio", move || {
                overload::overloaded(Tokio::new(overload::SHED_WORKERS), times)
            }),
        ];
        let measures = &["µs/served task", "ms of wait, p99", "KiB of heap gained"];
        row(
            format!("shed-{times}x"),
            format!("{times}× the capacity of 4 workers, in 2 ms tasks"),
            measures,
            entrants,
        )
        .once()
    };
    [2, 10].map(offered).into()
}
