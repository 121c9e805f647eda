//! Tokio tasks that each await one call after another, as a service's requests do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use crossbeam_utils::CachePadded;
use tokio::runtime::Runtime;

use super::requests::Work;
use super::runtime::Scheduler;
use crate::awaited::Awaited;
use crate::spread::{quantile, sorted};

/// For threads to start, and to open their connections.
const WARM_UP: Duration = Duration::from_millis(60);
const SAMPLE: Duration = Duration::from_millis(300);
/// One call in so many is timed, so that the clock costs little. A prime keeps out of step with batches.
const TIMED_EVERY: usize = 17;

#[derive(Clone, Copy)]
pub struct Service {
    pub work: Work,
    pub scheduler: Scheduler,
    pub callers: usize,
    pub workers: usize,
}

pub struct Cost {
    pub nanos: f64,
    pub cpu_nanos: f64,
    pub p99_micros: f64,
}

pub fn measure<P: Awaited>(service: Service) -> Cost {
    let folder = tempfile::tempdir().unwrap();
    // Leaked, so that no call pays for a shared reference count.
    let requests = &*Box::leak(Box::new(service.work.prepare(folder.path())));
    let pool = &*Box::leak(Box::new(P::new(service.workers)));
    let runtime = service.scheduler.runtime(service.workers);
    cost(&runtime, service.callers, move |number| async move {
        let answer = pool.call(number, move || requests.serve(number)).await;
        assert_eq!(answer, requests.answer(number));
    })
}

/// `call` makes the request of that number, and checks its answer.
pub fn cost<F: Future<Output = ()> + Send + 'static>(
    runtime: &Runtime,
    callers: usize,
    call: impl Fn(usize) -> F + Copy + Send + 'static,
) -> Cost {
    round(runtime, callers, call, WARM_UP);

    let (start, cpu) = (Instant::now(), ProcessTime::now());
    let logs = round(runtime, callers, call, SAMPLE);
    let (elapsed, cpu) = (start.elapsed(), cpu.elapsed());

    let calls = logs.iter().map(|log| log.calls).sum::<usize>() as f64;
    let latencies = sorted(logs.iter().flat_map(|log| &log.latencies).map(Duration::as_secs_f64));
    Cost {
        nanos: elapsed.as_nanos() as f64 / calls,
        cpu_nanos: cpu.as_nanos() as f64 / calls,
        p99_micros: quantile(&latencies, 0.99) * 1e6,
    }
}

/// What one caller did.
#[derive(Default)]
struct Log {
    calls: usize,
    latencies: Vec<Duration>,
}

fn round<F: Future<Output = ()> + Send + 'static>(
    runtime: &Runtime,
    callers: usize,
    call: impl Fn(usize) -> F + Copy + Send + 'static,
    length: Duration,
) -> Vec<Log> {
    let stop = &**Box::leak(Box::new(CachePadded::new(AtomicBool::new(false))));
    // Not a timer of the runtime, which callers that never have to wait would starve.
    thread::spawn(move || {
        thread::sleep(length);
        stop.store(true, Relaxed);
    });
    runtime.block_on(async {
        let start = |first| tokio::spawn(keep_calling(call, first, stop));
        let mut logs = Vec::with_capacity(callers);
        for caller in Vec::from_iter((0..callers).map(start)) {
            logs.push(caller.await.unwrap());
        }
        logs
    })
}

/// Callers start from different numbers, so that they do not all ask for one key at once.
async fn keep_calling<F: Future<Output = ()>>(
    call: impl Fn(usize) -> F,
    first: usize,
    stop: &AtomicBool,
) -> Log {
    let mut log = Log::default();
    loop {
        let number = first + log.calls;
        let asked = number.is_multiple_of(TIMED_EVERY).then(Instant::now);
        call(number).await;
        log.latencies.extend(asked.map(|asked| asked.elapsed()));
        log.calls += 1;
        if stop.load(Relaxed) {
            return log;
        }
    }
}
