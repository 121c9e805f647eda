//! A quiet tenant beside a noisy one. Each caller waits for one answer before it asks again.

use std::rc::Rc;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use shiftwork::{ErrorKind, TaskError, ThreadPool};
use tokio::sync::Semaphore;
use tokio::task::{LocalSet, spawn_blocking, spawn_local};
use tokio::time::sleep;

use crate::spread::{quantile, sorted};

const WORKERS: usize = 4;
const NOISY_CALLERS: usize = 100;
const TASK: Duration = Duration::from_millis(10);
/// For the threads to start and the backlog to form.
const SETTLING: Duration = Duration::from_millis(50);
const MEASURED: Duration = Duration::from_millis(900);

#[derive(Clone, Copy)]
enum Tenant {
    Noisy,
    Quiet,
}

/// Returns when it started.
type Task = Box<dyn FnOnce() -> Instant + Send>;

struct Refused;

fn answer(result: Result<Instant, TaskError>) -> Result<Instant, Refused> {
    result.map_err(|error| {
        assert_eq!(error.kind(), ErrorKind::Saturated);
        Refused
    })
}

pub fn in_lane(capacity_per_tenant: usize) -> Vec<f64> {
    let pool = ThreadPool::fixed(WORKERS);
    let lane = pool.lane("tenants").queue_capacity_per_key(capacity_per_tenant);
    let lane = lane.build_keyed().unwrap();
    serve(async move |tenant, task| answer(lane.key(tenant as usize).try_run(task).await))
}

pub fn on_plain_pool(capacity: usize) -> Vec<f64> {
    let pool = ThreadPool::builder().threads(WORKERS).queue_capacity(capacity).build().unwrap();
    serve(async move |_, task| answer(pool.try_run(task).await))
}

pub fn on_tokio() -> Vec<f64> {
    serve(async |_, task| Ok(spawn_blocking(task).await.unwrap()))
}

pub fn behind_semaphores(permits_per_tenant: usize) -> Vec<f64> {
    let semaphores = [(); 2].map(|()| Semaphore::new(permits_per_tenant));
    serve(async move |tenant, task| {
        let _permit = semaphores[tenant as usize].acquire().await.unwrap();
        Ok(spawn_blocking(task).await.unwrap())
    })
}

/// The quiet tenant's p99 wait and share of calls refused, and the time for each task of either.
fn serve(call: impl AsyncFn(Tenant, Task) -> Result<Instant, Refused> + 'static) -> Vec<f64> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().max_blocking_threads(WORKERS).build().unwrap();
    let starts = &*Box::leak(Box::new(Mutex::new(Vec::new())));
    let task = move || {
        let start = Instant::now();
        starts.lock().unwrap().push(start);
        thread::sleep(TASK);
        start
    };
    // A refused caller tries again, and its wait runs from its first try.
    let request = Rc::new(async move |tenant| {
        let (asked, mut refusals) = (Instant::now(), 0);
        loop {
            match call(tenant, Box::new(task)).await {
                Ok(start) => return (start - asked, refusals),
                Err(Refused) => refusals += 1,
            }
            sleep(TASK).await;
        }
    });

    let begin = Instant::now() + SETTLING;
    let end = begin + MEASURED;
    let (mut waits, mut refused) = (Vec::new(), 0);
    LocalSet::new().block_on(&runtime, async {
        for request in std::iter::repeat_n(request.clone(), NOISY_CALLERS) {
            spawn_local(async move {
                while Instant::now() < end {
                    request(Tenant::Noisy).await;
                }
            });
        }
        sleep(SETTLING).await;
        let mut random = fastrand::Rng::with_seed(1);
        while Instant::now() < end {
            let (wait, refusals) = request(Tenant::Quiet).await;
            waits.push(wait.as_secs_f64() * 1e3);
            refused += refusals;
            // Or it would always ask just as a worker comes free.
            sleep(TASK.mul_f64(random.f64())).await;
        }
    });

    let mut starts = starts.lock().unwrap().clone();
    starts.retain(|start| (begin..end).contains(start));
    let refused = 100.0 * refused as f64 / (refused + waits.len()) as f64;
    vec![quantile(&sorted(waits), 0.99), refused, millis_between(starts)]
}

/// The mean gap over whole rounds of the workers, which tend to start their tasks together.
fn millis_between(mut starts: Vec<Instant>) -> f64 {
    starts.sort();
    let gaps = (starts.len() - 1) / WORKERS * WORKERS;
    (starts[gaps] - starts[0]).as_secs_f64() * 1e3 / gaps as f64
}
