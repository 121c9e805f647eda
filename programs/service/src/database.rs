//! The SQLite file, and its queries as futures.

use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::Serialize;
use shiftwork::{KeyedLane, WorkerLocal, interrupt};

use crate::tenants::Tenant;

/// Each word costs a scan, so this bounds the time that one request can hold a worker.
const MOST_WORDS: usize = 64;

const CREATE: &str = "
    CREATE TABLE notes AS
    WITH RECURSIVE up(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM up LIMIT ?1)
    SELECT format('note %d: the %s %s', n,
        CASE n % 3 WHEN 0 THEN 'quick' WHEN 1 THEN 'lazy' ELSE 'brown' END,
        CASE n % 4 WHEN 0 THEN 'fox' WHEN 1 THEN 'dog' WHEN 2 THEN 'crab' ELSE 'owl' END) AS text
    FROM up";

// Unlike LIKE, `instr` gives no character a special meaning.
const SEARCH: &str = "SELECT count(*), min(text) FROM notes WHERE instr(text, ?1)";

/// The notes that contain one word.
#[derive(Serialize)]
pub struct Matches {
    word: String,
    count: u32,
    example: Option<String>,
}

#[derive(Clone)]
pub struct Database {
    lane: KeyedLane<Tenant>,
    path: PathBuf,
    /// Filled on first use, so that a failure to open is not remembered.
    connection: WorkerLocal<Option<Connection>>,
}

impl Database {
    pub fn create(lane: KeyedLane<Tenant>, path: PathBuf, rows: u32) -> Result<Self> {
        Connection::open(&path)?.execute(CREATE, [rows])?;
        Ok(Self { lane, path, connection: WorkerLocal::new(|| None) })
    }

    /// Fails at once if the tenant has no room. Dropping the future cancels the query, queued or running.
    pub async fn search(&self, tenant: Tenant, text: String) -> Result<Vec<Matches>> {
        let database = self.clone();
        let query = move || database.search_here(&text).inspect_err(count_interruption);
        Ok(self.lane.key(tenant).name("search").try_run(query).await??)
    }

    fn search_here(&self, text: &str) -> rusqlite::Result<Vec<Matches>> {
        self.connection.with(|slot| {
            let connection = match slot {
                Some(connection) => connection,
                None => slot.insert(self.open()?),
            };
            let mut statement = connection.prepare_cached(SEARCH)?;
            let find = |word: &str| {
                statement.query_row([word], |row| {
                    Ok(Matches { word: word.to_owned(), count: row.get(0)?, example: row.get(1)? })
                })
            };
            text.split_whitespace().take(MOST_WORDS).map(find).collect()
        })
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // SQLite asks as it goes whether the worker's current task has been cancelled.
        connection.progress_handler(10_000, Some(interrupt::requested));
        Ok(connection)
    }
}

/// The pool counts only tasks cancelled before they start: one that stops early has `completed`.
fn count_interruption(error: &rusqlite::Error) {
    if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) {
        metrics::describe_counter!("search.interrupted", "Searches cancelled while running");
        metrics::counter!("search.interrupted").increment(1);
    }
}
