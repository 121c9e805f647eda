//! Ways to await a blocking call from a tokio task, behind one interface. The peers are bare.

use std::time::Duration;

use shiftwork::{KeyedLane, ThreadPool};

use crate::pools::{self, Crossbeam, Pool};

pub trait Awaited: Sync + 'static {
    const NAME: &str;

    fn new(workers: usize) -> Self;

    /// `number` tells one request from the next.
    fn call(
        &self,
        number: usize,
        task: impl FnOnce() -> u64 + Send + 'static,
    ) -> impl Future<Output = u64> + Send;
}

pub struct Shiftwork(ThreadPool);

impl Awaited for Shiftwork {
    const NAME: &str = "shiftwork";

    fn new(workers: usize) -> Self {
        Self(ThreadPool::fixed(workers))
    }

    async fn call(&self, _: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.0.run(task).await.unwrap()
    }
}

/// As a service sets it up: with a key for each call, a bound, timings and shedding.
pub struct Tenants {
    lane: KeyedLane<String>,
    names: [String; 13],
    _pool: ThreadPool,
}

impl Awaited for Tenants {
    const NAME: &str = "shiftwork, tenants";

    /// Neither limit is ever reached, so that this does the same work as the peers.
    fn new(workers: usize) -> Self {
        let builder = ThreadPool::builder().threads(workers).queue_capacity(1024);
        let pool = builder.record_timings().shed_delay(Duration::from_secs(10)).build().unwrap();
        Self {
            lane: pool.lane("tenants").build_keyed().unwrap(),
            names: std::array::from_fn(|tenant| format!("tenant-{tenant}")),
            _pool: pool,
        }
    }

    async fn call(&self, number: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let name = &self.names[number % self.names.len()];
        self.lane.key(name.clone()).run(task).await.unwrap()
    }
}

/// Its threads belong to the callers' runtime, which limits them to the row's workers.
pub struct SpawnBlocking;

impl Awaited for SpawnBlocking {
    const NAME: &str = "spawn_blocking";

    fn new(_workers: usize) -> Self {
        Self
    }

    async fn call(&self, _: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        tokio::task::spawn_blocking(task).await.unwrap()
    }
}

pub struct Blocking;

impl Awaited for Blocking {
    const NAME: &str = pools::Blocking::NAME;

    fn new(workers: usize) -> Self {
        blocking::set_max_blocking_threads(workers.try_into().unwrap());
        Self
    }

    async fn call(&self, _: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        blocking::unblock(task).await
    }
}

pub struct Affinitypool(affinitypool::Threadpool);

impl Awaited for Affinitypool {
    const NAME: &str = pools::Affinitypool::NAME;

    fn new(workers: usize) -> Self {
        Self(affinitypool::Threadpool::new(workers))
    }

    async fn call(&self, _: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        self.0.spawn(task).await
    }
}

/// Threads on an unbounded crossbeam channel, which reply by tokio's oneshot.
pub struct Channel(Crossbeam);

impl Awaited for Channel {
    const NAME: &str = "channel";

    fn new(workers: usize) -> Self {
        Self(Crossbeam::new(workers))
    }

    async fn call(&self, _: usize, task: impl FnOnce() -> u64 + Send + 'static) -> u64 {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.0.execute(move || _ = sender.send(task()));
        receiver.await.unwrap()
    }
}
