//! Serves queries on a SQLite file from async code, with a connection for each worker.
//! A caller's timeout aborts a query that would otherwise never end.
//!
//! `cargo run --release --example sqlite`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::Connection;
use shiftwork::{PoolHandle, ThreadPool, WorkerLocal, interrupt};

struct Database {
    pool: PoolHandle,
    connection: WorkerLocal<Option<Connection>>,
    path: PathBuf,
}

impl Database {
    fn new(pool: PoolHandle, path: PathBuf) -> Self {
        Self { pool, connection: WorkerLocal::new(|| None), path }
    }

    /// Dropping this future cancels the query, queued or running.
    async fn number(&self, sql: &'static str) -> Result<i64> {
        let (connection, path) = (self.connection.clone(), self.path.clone());
        let query = move |slot: &mut Option<Connection>| {
            // Opened on first use, so that a failure is this query's error and the next tries again.
            let connection = match slot {
                Some(open) => open,
                None => slot.insert(Connection::open(path)?),
            };
            let abort = connection.get_interrupt_handle();
            let _guard = interrupt::on_request(move || abort.interrupt());
            // SQLite forgets an interrupt that comes before the statement starts, so it also asks.
            connection.progress_handler(1_000_000, Some(interrupt::requested));
            Ok(connection.query_row(sql, [], |row| row.get(0))?)
        };
        self.pool.run(move || connection.with(query)).await?
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("numbers.db");
    Connection::open(&path)?.execute_batch(
        "CREATE TABLE numbers AS
         WITH RECURSIVE up(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM up LIMIT 100000) SELECT n FROM up",
    )?;
    let pool = ThreadPool::builder().name("db").threads(2).queue_capacity(8).build()?;
    let database = Database::new(pool.handle(), path);

    let start = Instant::now();
    let endless =
        database.number("SELECT sum(a.n * b.n % 7 + c.n % 3) FROM numbers a, numbers b, numbers c");
    let sums = futures::future::try_join_all(
        (0..50).map(|_| database.number("SELECT sum(n) FROM numbers")),
    );
    let (endless, sums) =
        tokio::join!(tokio::time::timeout(Duration::from_millis(300), endless), sums);
    println!("50 short queries each gave {}", sums?[0]);
    println!("the long query: {:?}", endless.map(drop).map_err(|elapsed| elapsed.to_string()));

    pool.shutdown();
    pool.terminated().await;
    println!("every worker had stopped after {:.0?}", start.elapsed());
    Ok(())
}
