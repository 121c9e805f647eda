//! Serves a SQLite file in WAL mode to async code, with one writer and several readers.
//! A caller's timeout breaks off a query that would otherwise never end, and a task that finds its
//! connection broken replaces it.
//!
//! `cargo run --release --example sqlite`

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use rusqlite::{Connection, OpenFlags};
use shiftwork::{PoolHandle, ResourceLane, ThreadPool, interrupt};

const READERS: usize = 3;
const WRITE: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_CREATE);
const READ: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY;

/// A connection, and what it takes to open another.
struct Link {
    connection: Connection,
    path: Arc<Path>,
    flags: OpenFlags,
}

impl Link {
    fn open(path: Arc<Path>, flags: OpenFlags) -> Result<Self> {
        let connection = Connection::open_with_flags(&path, flags)?;
        // SQLite forgets an interrupt that comes before the statement starts, so it also asks.
        connection.progress_handler(1_000_000, Some(interrupt::requested));
        Ok(Self { connection, path, flags })
    }

    fn call<T>(&mut self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        // A connection stays as the last task left it, which after a panic may be in a transaction.
        // If no other can be opened, this task fails and the next tries again.
        if !self.connection.is_autocommit() {
            *self = Self::open(self.path.clone(), self.flags)?;
            println!("replaced a connection that was left in a transaction");
        }
        let abort = self.connection.get_interrupt_handle();
        let _guard = interrupt::on_request(move || abort.interrupt());
        Ok(query(&mut self.connection)?)
    }
}

/// Dropping the future of a read or write cancels it, queued or running.
struct Database {
    writer: ResourceLane<Link>,
    readers: ResourceLane<Link>,
}

impl Database {
    fn open(pool: &PoolHandle, path: Arc<Path>) -> Result<Self> {
        let writer = Link::open(path.clone(), WRITE)?;
        writer.connection.pragma_update(None, "journal_mode", "WAL")?;
        let readers: Result<Vec<_>> =
            (0..READERS).map(|_| Link::open(path.clone(), READ)).collect();
        Ok(Self {
            writer: pool.lane("writer").build_with([writer])?,
            readers: pool.lane("readers").build_with(readers?)?,
        })
    }

    async fn write(&self, sql: &'static str) -> Result<()> {
        self.writer.run(move |link| link.call(|db| db.execute_batch(sql))).await?
    }

    async fn number(&self, sql: &'static str) -> Result<i64> {
        let query = move |db: &mut Connection| db.query_row(sql, [], |row| row.get(0));
        self.readers.run(move |link| link.call(query)).await?
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let pool = ThreadPool::builder().name("db").threads(READERS + 1).queue_capacity(8).build()?;
    let database = Database::open(&pool, directory.path().join("numbers.db").into())?;
    let create = "CREATE TABLE numbers AS
        WITH RECURSIVE up(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM up LIMIT 100000) SELECT n FROM up";
    database.write(create).await?;

    // One reader is kept busy, while the other two and the writer carry on.
    let start = Instant::now();
    let endless =
        database.number("SELECT sum(a.n * b.n % 7 + c.n % 3) FROM numbers a, numbers b, numbers c");
    let (endless, sums, writes) = tokio::join!(
        tokio::time::timeout(Duration::from_millis(300), endless),
        try_join_all((0..50).map(|_| database.number("SELECT sum(n) FROM numbers"))),
        try_join_all((0..50).map(|_| database.write("INSERT INTO numbers VALUES (0)"))),
    );
    println!("50 short queries each gave {}, beside {} writes", sums?[0], writes?.len());
    println!("the long query: {:?}", endless.map(drop).map_err(|elapsed| elapsed.to_string()));

    // This fails halfway, and leaves its transaction open. The next write must not become part of it.
    let failed = database.write("BEGIN; DELETE FROM numbers; DELETE FROM missing; COMMIT").await;
    println!("a faulty write: {:?}", failed.map_err(|error| error.to_string()));
    database.write("INSERT INTO numbers VALUES (0)").await?;
    let rows = database.number("SELECT count(*) FROM numbers").await?;
    ensure!(rows == 100_051, "{rows} rows are left");
    println!("the next write was made, and no row was lost");

    // The connections are closed on the pool's threads, before it terminates.
    pool.shutdown();
    pool.terminated().await;
    println!("every worker had stopped after {:.0?}", start.elapsed());
    Ok(())
}
