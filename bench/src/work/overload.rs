//! Pools under a standing backlog, and under more than they can serve.
//!
//! After its measures, each sample carries two series for the charts, with a pair of points every `STEP`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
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
const SETTLING: u32 = 30;
const PHASE: u32 = 50;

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

#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// Computes, and then sleeps.
    Mixed { cpu: Duration, asleep: Duration },
    /// Holds one of so many permits.
    Permit { permits: usize, held: Duration },
    /// Calls a service whose latency grows with the square of its load past `knee` callers.
    Service { knee: usize, latency: Duration },
}

impl Job {
    pub const fn mixed(cpu_millis: u64, asleep_millis: u64) -> Self {
        Self::Mixed {
            cpu: Duration::from_millis(cpu_millis),
            asleep: Duration::from_millis(asleep_millis),
        }
    }

    pub fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (size, time) = (random.usize(3..40), Duration::from_micros(random.u64(3_000..20_000)));
        match seed % 3 {
            0 => Self::Mixed { cpu: time * 2 / size as u32, asleep: time - time * 2 / size as u32 },
            1 => Self::Permit { permits: size, held: time },
            _ => Self::Service { knee: size, latency: time },
        }
    }

    /// An estimate of the best fixed size, around which `best_fixed` searches.
    pub fn likely_size(self) -> usize {
        match self {
            Self::Mixed { cpu, asleep } => {
                (cores() as f64 * (cpu + asleep).div_duration_f64(cpu)).round() as usize
            }
            Self::Permit { permits: size, .. } | Self::Service { knee: size, .. } => size,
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
            Self::Permit { permits, held } => {
                let semaphore = tokio::sync::Semaphore::new(permits);
                Box::new(move |_| {
                    let _permit = futures_lite::future::block_on(semaphore.acquire());
                    sleep(held);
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
        let points = keep_backlog(&pool, &[job], 1);
        // Its backlog must not count in the next trial.
        drop(pool.0.shutdown_now());
        pool.0.close();
        // The first step includes starting the threads.
        points[1..].iter().map(|[_, rate]| rate).sum::<f64>()
    };
    let trials = sizes.into_iter().map(|size| (size, trial(size)));
    trials.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
}

/// Keeps a backlog of `jobs`, changing between them every 5 s. Each step gives the tasks running and their rate.
fn keep_backlog(pool: &impl Pool, jobs: &[Job], seconds: u32) -> Vec<[f64; 2]> {
    static RUNNING: AtomicU64 = AtomicU64::new(0);
    let tasks = &*Vec::leak(jobs.iter().map(|job| job.task()).collect());
    let (start, mut submitted, mut done) = (Instant::now(), tally::total(), tally::total());
    let mut points = Vec::new();
    for step in 1..=seconds * 10 {
        while start.elapsed() < STEP * step {
            while submitted < tally::total() + 600 {
                submitted += 1;
                pool.execute(move || {
                    tasks[start.elapsed().div_duration_f64(STEP * PHASE) as usize % tasks.len()](
                        RUNNING.fetch_add(1, Relaxed) + 1,
                    );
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

/// Measures a pool under a backlog of `jobs`, except for the 3 s after each start or change.
pub fn standing(pool: impl Pool, jobs: &[Job], seconds: u32) -> Vec<f64> {
    let points = keep_backlog(&pool, jobs, seconds);
    std::mem::forget(pool);
    let is_settled =
        |step: u32| if jobs.len() > 1 { step % PHASE >= SETTLING } else { step >= SETTLING };
    let settled: Vec<_> =
        (0..).zip(&points).filter(|(step, _)| is_settled(*step)).map(|(_, point)| point).collect();
    let mean =
        |index: usize| settled.iter().map(|point| point[index]).sum::<f64>() / settled.len() as f64;
    let most = settled.iter().map(|point| point[0]).fold(0.0, f64::max);
    [1e6 / mean(1), mean(0), most].into_iter().chain(points.concat()).collect()
}

/// Forty tasks that each wait for the last of them.
pub fn dependent(pool: impl Pool) -> Vec<f64> {
    let all = Arc::new(Barrier::new(40));
    let submit = |all: Arc<Barrier>| {
        pool.execute(move || {
            all.wait();
            tally::count();
        })
    };
    vec![tally::time(40, || std::iter::repeat_n(all, 40).for_each(submit)).as_secs_f64() * 1e3]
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
