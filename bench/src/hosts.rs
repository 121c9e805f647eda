//! Ways to serve tenants' blocking calls from tokio, behind one interface.

use std::time::{Duration, Instant};

use shiftwork::{ErrorKind, KeyedLane, ThreadPool};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

pub const WORKERS: usize = 4;
pub const CAPACITY: usize = 256;
/// Tenants are numbered from 0 to below this.
const MOST_TENANTS: usize = 64;

/// What is set besides the pool's threads and capacity.
#[derive(Clone, Copy)]
pub enum Setting {
    Nothing,
    ShedDelay(Duration),
    SpareThreads(usize),
}

pub enum Host {
    Lane {
        lane: KeyedLane<usize>,
        _pool: ThreadPool,
    },
    /// `spawn_blocking` behind a semaphore for each tenant. Callers wait there, and none is refused.
    Semaphores(Vec<Semaphore>),
}

impl Host {
    pub fn lane(setting: Setting) -> Self {
        let pool = ThreadPool::builder().threads(WORKERS).queue_capacity(CAPACITY).build().unwrap();
        let lane = pool.lane("tenants");
        let lane = match setting {
            Setting::Nothing => lane,
            Setting::ShedDelay(target) => lane.shed_delay(target),
            Setting::SpareThreads(threads) => lane.spare_threads(threads),
        };
        Self::Lane { lane: lane.build_keyed().unwrap(), _pool: pool }
    }

    pub fn semaphores(permits_each: usize) -> Self {
        Self::Semaphores((0..MOST_TENANTS).map(|_| Semaphore::new(permits_each)).collect())
    }

    /// Runs `task` to its end, and returns when it started.
    pub async fn call(
        &'static self,
        tenant: usize,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<Instant, ErrorKind> {
        let timed = move || {
            let start = Instant::now();
            task();
            start
        };
        match self {
            Self::Lane { lane, .. } => {
                lane.key(tenant).try_run(timed).await.map_err(|error| error.kind())
            }
            Self::Semaphores(semaphores) => {
                let permit = semaphores[tenant].acquire().await.unwrap();
                // The task keeps the permit, since it runs even if its caller gives up.
                let holding = move || {
                    let _permit = permit;
                    timed()
                };
                Ok(spawn_blocking(holding).await.unwrap())
            }
        }
    }
}
