//! The pool that sizes itself. These rows take long: `--skip adaptive,minute` leaves them out.

use std::time::Duration;

use crate::pools::{Pool, Shiftwork, Tokio};
use crate::row::{Row, entrant, row};
use crate::work::overload::{self, Job};

pub fn rows() -> Vec<Row> {
    const MEASURES: &[&str] = &["µs/task", "threads, mean", "threads, most"];
    const MIXED: Job = Job::mixed(1, 9);
    const CPU: Job = Job::mixed(1, 0);
    let standing = |name: String, title: String, jobs: Vec<Job>, seconds| {
        let jobs = &*jobs.leak();
        let entrants = vec![
            entrant("shiftwork, adaptive", move || {
                overload::standing(overload::adaptive(), jobs, seconds)
            }),
            entrant(
                if jobs.len() == 1 { "best fixed size" } else { "fixed for the mixed task" },
                move || {
                    let size = if let [job] = jobs {
                        overload::best_fixed(*job)
                    } else {
                        MIXED.likely_size()
                    };
                    overload::standing(Shiftwork::new(size), jobs, seconds.min(15))
                },
            ),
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
