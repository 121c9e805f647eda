//! Pools under a standing backlog, and under more than they can serve.
//!
//! After its measures, each sample carries two series for the charts, with a pair of points every `STEP`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use shiftwork::{Growth, ThreadPool};

use super::effort::Effort;
use crate::heap;
use crate::machine::cores;
use crate::pools::{Pool, Shiftwork};
use crate::spread::{quantile, sorted};
use crate::tally;

pub const STEP: Duration = Duration::from_millis(100);
/// The steps that a pool gets to find its size.
const SETTLING: usize = 30;

pub fn adaptive() -> Shiftwork {
    Shiftwork(
        ThreadPool::builder()
            .growth(Growth::Adaptive)
            .core_threads(1)
            .max_threads(256)
            .build()
            .unwrap(),
    )
}

#[derive(Clone, Copy)]
pub enum Job {
    /// Computes, and then sleeps.
    Mixed { cpu: Duration, asleep: Duration },
    /// Calls a service whose latency grows with the square of its load past `knee` callers.
    Service { knee: usize, latency: Duration },
}

impl Job {
    /// An estimate of the best fixed size, around which `best_fixed` searches.
    fn likely_size(self) -> usize {
        match self {
            Self::Mixed { cpu, asleep } => {
                (cores() as f64 * (cpu + asleep).div_duration_f64(cpu)).round() as usize
            }
            Self::Service { knee, .. } => knee,
        }
    }

    /// The task, which is told how many are running.
    fn task(self) -> Box<dyn Fn(u64) + Send + Sync> {
        match self {
            Self::Mixed { cpu, asleep } => {
                let effort = Effort::of(cpu);
                Box::new(move |running| {
                    effort.spend_on(running);
                    sleep(asleep);
                })
            }
            Self::Service { knee, latency } => Box::new(move |running| {
                sleep(latency.mul_f64((running as f64 / knee as f64).max(1.0).powi(2)))
            }),
        }
    }
}

/// The fixed size that finishes most of `job` in a second's trial, from half to four times the likely one.
pub fn best_fixed(job: Job) -> usize {
    let mut sizes =
        [2, 3, 4, 5, 6, 8, 16].map(|quarters| (job.likely_size() * quarters).div_ceil(4)).to_vec();
    sizes.dedup();
    let trial = |size| {
        let pool = Shiftwork::new(size);
        let points = keep_backlog(&pool, job, 1);
        // Its backlog must not count in the next trial.
        drop(pool.0.shutdown_now());
        pool.0.close();
        // The first step includes starting the threads.
        points[1..].iter().map(|[_, rate]| rate).sum::<f64>()
    };
    let trials = sizes.into_iter().map(|size| (size, trial(size)));
    trials.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
}

/// Keeps a backlog of `job`. Each step gives the tasks running and their rate.
fn keep_backlog(pool: &impl Pool, job: Job, seconds: u32) -> Vec<[f64; 2]> {
    static RUNNING: AtomicU64 = AtomicU64::new(0);
    let task = &*Box::leak(job.task());
    let (start, mut submitted, mut done) = (Instant::now(), tally::total(), tally::total());
    let mut points = Vec::new();
    for step in 1..=seconds * 10 {
        while start.elapsed() < STEP * step {
            while submitted < tally::total() + 600 {
                submitted += 1;
                pool.execute(move || {
                    task(RUNNING.fetch_add(1, Relaxed) + 1);
                    RUNNING.fetch_sub(1, Relaxed);
                    tally::count();
                });
            }
            sleep((start + STEP * step - Instant::now()).min(STEP / 4));
        }
        let before = std::mem::replace(&mut done, tally::total());
        points.push([RUNNING.load(Relaxed) as f64, (done - before) as f64 / STEP.as_secs_f64()]);
    }
    points
}

/// Measures a pool under a backlog of `job` for 6 s, of which the first 3 do not count.
pub fn standing(pool: impl Pool, job: Job) -> Vec<f64> {
    let points = keep_backlog(&pool, job, 6);
    std::mem::forget(pool);
    let settled = &points[SETTLING..];
    let mean =
        |index: usize| settled.iter().map(|point| point[index]).sum::<f64>() / settled.len() as f64;
    let most = settled.iter().map(|point| point[0]).fold(0.0, f64::max);
    [1e6 / mean(1), mean(0), most].into_iter().chain(points.concat()).collect()
}

pub const SHED_WORKERS: usize = 4;

pub fn shedding(growth: Growth) -> Shiftwork {
    Shiftwork(
        ThreadPool::builder()
            .growth(growth)
            .max_threads(SHED_WORKERS)
            .shed_delay(Duration::from_millis(5))
            .build()
            .unwrap(),
    )
}

/// Offers `times` the capacity in 2 ms tasks, open loop, for 3 s. The first second is not measured.
pub fn overloaded(pool: impl Pool, times: u32) -> Vec<f64> {
    const TASK: Duration = Duration::from_millis(2);
    let served = &*Box::leak(Box::new(Mutex::new(Vec::with_capacity(20_000))));
    heap::start_counting();
    let (start, gap, mut offered, mut heap_at_first) =
        (Instant::now(), TASK / (times * SHED_WORKERS as u32), 0, None);
    while start.elapsed() < STEP * 30 {
        while gap * offered < start.elapsed() {
            offered += 1;
            let submitted = Instant::now();
            pool.execute(move || {
                served.lock().unwrap().push((
                    start.elapsed().div_duration_f64(STEP) as usize,
                    submitted.elapsed().as_secs_f64() * 1e3,
                ));
                sleep(TASK);
            });
        }
        if start.elapsed() > STEP * 10 {
            heap_at_first.get_or_insert_with(heap::bytes);
        }
        sleep(gap);
    }
    std::mem::forget(pool);
    let grown = (heap::bytes() - heap_at_first.unwrap()).max(0.0) / 1024.0;
    let served = served.lock().unwrap();
    let waits = |steps: std::ops::Range<usize>| {
        sorted(served.iter().filter(|(step, _)| steps.contains(step)).map(|(_, wait)| *wait))
    };
    let point = |waits: Vec<f64>| {
        [waits.last().copied().unwrap_or(0.0), waits.len() as f64 / STEP.as_secs_f64()]
    };
    let measured = waits(10..30);
    let measures = [2e6 / measured.len() as f64, quantile(&measured, 0.99), grown];
    measures.into_iter().chain((0..30).flat_map(|step| point(waits(step..step + 1)))).collect()
}
