//! Ways to await a call on a SQLite connection from a tokio task, behind one interface.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use deadpool_sqlite::{Hook, HookError};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use scheduled_thread_pool::ScheduledThreadPool;
use shiftwork::{ResourceLane, ThreadPool};

pub const READERS: usize = 4;
/// One for each reader, and one for the writer.
pub const THREADS: usize = READERS + 1;

/// Every entrant's connections get the same settings.
fn prepare(connection: &mut Connection) -> rusqlite::Result<()> {
    // Writers that share a pool wait for each other inside SQLite, and must not give up.
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
}

pub fn connect(path: &Path) -> Connection {
    let mut connection = Connection::open(path).unwrap();
    prepare(&mut connection).unwrap();
    connection
}

pub trait Query: FnOnce(&mut Connection) -> rusqlite::Result<u64> + Send + 'static {}

impl<F: FnOnce(&mut Connection) -> rusqlite::Result<u64> + Send + 'static> Query for F {}

/// Connections to one file, any of which may take a call.
pub trait Connections: Send + Sync + 'static {
    /// With no `count`, as many as the crate has by default.
    async fn open(path: &Path, count: Option<usize>) -> Self;

    fn call(&self, query: impl Query) -> impl Future<Output = u64> + Send;
}

pub struct Shiftwork(ResourceLane<Connection>);

impl Connections for Shiftwork {
    async fn open(path: &Path, count: Option<usize>) -> Self {
        static POOL: LazyLock<ThreadPool> = LazyLock::new(|| ThreadPool::fixed(THREADS));
        static LANES: AtomicUsize = AtomicUsize::new(0);
        let lane = POOL.lane(format!("connections-{}", LANES.fetch_add(1, Relaxed)));
        Self(lane.build_with((0..count.unwrap_or(1)).map(|_| connect(path))).unwrap())
    }

    async fn call(&self, query: impl Query) -> u64 {
        self.0.run(query).await.unwrap().unwrap()
    }
}

/// The crate has no pool, so several connections take calls in turn.
pub struct TokioRusqlite {
    connections: Vec<tokio_rusqlite::Connection>,
    turn: AtomicUsize,
}

impl Connections for TokioRusqlite {
    async fn open(path: &Path, count: Option<usize>) -> Self {
        let mut connections = Vec::new();
        for _ in 0..count.unwrap_or(1) {
            let connection = tokio_rusqlite::Connection::open(path).await.unwrap();
            connection.call(prepare).await.unwrap();
            connections.push(connection);
        }
        Self { connections, turn: AtomicUsize::new(0) }
    }

    async fn call(&self, query: impl Query) -> u64 {
        let connection = match &self.connections[..] {
            [only] => only,
            several => &several[self.turn.fetch_add(1, Relaxed) % several.len()],
        };
        connection.call(query).await.unwrap()
    }
}

pub struct Deadpool(deadpool_sqlite::Pool);

impl Connections for Deadpool {
    async fn open(path: &Path, count: Option<usize>) -> Self {
        let config = deadpool_sqlite::Config::new(path);
        let count = count.unwrap_or(config.get_pool_config().max_size);
        let builder = config.builder(deadpool_sqlite::Runtime::Tokio1).unwrap().max_size(count);
        let hook = Hook::async_fn(|connection, _| {
            Box::pin(async {
                connection.interact(prepare).await.unwrap().map_err(HookError::Backend)
            })
        });
        Self(builder.post_create(hook).build().unwrap())
    }

    async fn call(&self, query: impl Query) -> u64 {
        self.0.get().await.unwrap().interact(query).await.unwrap().unwrap()
    }
}

/// With `spawn_blocking`. If `TUNED`, pools share their helper threads, and skip the test at each checkout.
pub struct R2d2<const TUNED: bool>(&'static r2d2::Pool<SqliteConnectionManager>);

impl<const TUNED: bool> Connections for R2d2<TUNED> {
    async fn open(path: &Path, count: Option<usize>) -> Self {
        static HELPERS: LazyLock<Arc<ScheduledThreadPool>> =
            LazyLock::new(|| Arc::new(ScheduledThreadPool::new(1)));
        let mut builder = r2d2::Pool::builder();
        if let Some(count) = count {
            builder = builder.max_size(count.try_into().unwrap());
        }
        if TUNED {
            builder = builder.thread_pool(HELPERS.clone()).test_on_check_out(false);
        }
        let pool = builder.build(SqliteConnectionManager::file(path).with_init(prepare)).unwrap();
        // Leaked, so that no call pays for a clone.
        Self(Box::leak(Box::new(pool)))
    }

    async fn call(&self, query: impl Query) -> u64 {
        let pool = self.0;
        tokio::task::spawn_blocking(move || query(&mut pool.get().unwrap())).await.unwrap().unwrap()
    }
}
