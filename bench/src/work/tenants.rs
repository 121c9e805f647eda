//! Quiet tenants beside floods, and a tenant alone. Each caller waits for one answer before it asks again.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use shiftwork::ErrorKind;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until, timeout};

use crate::hosts::{CAPACITY, Host, WORKERS};
use crate::spread::{quantile, sorted};

/// Over all the flooders: about twice the places in the lane.
const FLOODING_CALLERS: usize = 1_000;
const RETRY_AFTER: Duration = Duration::from_millis(10);

// A quiet tenant asks for 0.005 of a thread. An equal share among 60 tenants is 13 times that.
const QUIET_TENANTS: usize = 10;
const QUIET_TASK: Duration = Duration::from_millis(1);
const MEAN_PAUSE: Duration = Duration::from_millis(200);
/// A quiet caller gives up after this, which then counts as its wait.
pub const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Flood {
    pub tenants: usize,
    pub task: Duration,
    /// For the backlogs to form and even out, before the quiet tenants come.
    pub settling: Duration,
    pub measured: Duration,
}

struct QuietCall {
    wait: Duration,
    failure: Option<ErrorKind>,
}

/// The quiet tenants' p99 wait and shares of calls refused and shed, and the time for each of the flood's tasks.
pub fn beside(flood: Flood, host: Host) -> Vec<f64> {
    let starts = &*Box::leak(Box::new(Mutex::new(Vec::new())));
    let task = move || {
        starts.lock().unwrap().push(Instant::now());
        thread::sleep(flood.task);
    };
    let calls = serve(host, async |host| {
        for caller in 0..FLOODING_CALLERS {
            let tenant = QUIET_TENANTS + caller % flood.tenants;
            tokio::spawn(async move {
                loop {
                    if host.call(tenant, task).await.is_err() {
                        sleep(RETRY_AFTER).await;
                    }
                }
            });
        }
        sleep(flood.settling).await;
        let end = Instant::now() + flood.measured;
        let quiet = (0..QUIET_TENANTS).map(|tenant| ask_quietly(host, tenant, end));
        JoinSet::from_iter(quiet).join_all().await
    });

    let calls = Vec::from_iter(calls.into_iter().flatten());
    let waits = sorted(calls.iter().map(|call| call.wait.as_secs_f64() * 1e3));
    let failed =
        |kind| percent(calls.iter().filter(|call| call.failure == Some(kind)).count(), calls.len());
    let starts = starts.lock().unwrap();
    let span = starts[starts.len() - 1] - starts[0];
    // The last round of tasks has begun, but its time is not in the span.
    let ended = starts.iter().filter(|&&start| start + flood.task / 2 < starts[0] + span).count();
    vec![
        quantile(&waits, 0.99),
        failed(ErrorKind::Saturated),
        failed(ErrorKind::Shed),
        span.as_secs_f64() * 1e3 / ended as f64,
    ]
}

async fn ask_quietly(host: &'static Host, tenant: usize, end: Instant) -> Vec<QuietCall> {
    // Or the tenants would ask together, and in step with the flood's tasks.
    let mut random = fastrand::Rng::with_seed(tenant as u64);
    let mut next = Instant::now() + MEAN_PAUSE.mul_f64(random.f64());
    let mut calls = Vec::new();
    while next < end {
        sleep_until(next.into()).await;
        let asked = Instant::now();
        let answer = timeout(PATIENCE, host.call(tenant, || thread::sleep(QUIET_TASK))).await;
        calls.push(match answer {
            Ok(Ok(start)) => QuietCall { wait: start - asked, failure: None },
            Ok(Err(kind)) => QuietCall { wait: asked.elapsed(), failure: Some(kind) },
            Err(_) => QuietCall { wait: PATIENCE, failure: None },
        });
        next = Instant::now() + MEAN_PAUSE.mul_f64(0.5 + random.f64());
    }
    calls
}

/// One tenant makes a call for every thread and every place, and none ends.
/// Gives the share of the threads that it does not get, and of the calls that are refused.
pub fn alone(host: Host) -> Vec<f64> {
    const CALLS: usize = WORKERS + CAPACITY;
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static REFUSED: AtomicUsize = AtomicUsize::new(0);
    let task = || {
        RUNNING.fetch_add(1, Relaxed);
        thread::sleep(Duration::MAX);
    };
    serve(host, async |host| {
        for _ in 0..CALLS {
            tokio::spawn(async move {
                if host.call(0, task).await.is_err() {
                    REFUSED.fetch_add(1, Relaxed);
                }
            });
        }
        sleep(Duration::from_millis(200)).await;
    });
    vec![percent(WORKERS - RUNNING.load(Relaxed), WORKERS), percent(REFUSED.load(Relaxed), CALLS)]
}

/// Waits for no task that is left: the sample's process is about to end.
fn serve<T>(host: Host, callers: impl AsyncFnOnce(&'static Host) -> T) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().max_blocking_threads(WORKERS).build().unwrap();
    let outcome = runtime.block_on(callers(Box::leak(Box::new(host))));
    runtime.shutdown_background();
    outcome
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole as f64
}
