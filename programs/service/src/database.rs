//! The notes in a SQLite file, and searches of them as futures.
//!
//! Tenants need a keyed lane, and a resource lane has no keys. So here each worker has a connection.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use serde::Serialize;
use shiftwork::{KeyedLane, WorkerLocal};

use crate::link::{Link, Role, was_interrupted};
use crate::tenants::Tenant;

/// Each word costs a scan, so this bounds the work that one request can ask for.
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
    link: WorkerLocal<Link>,
    time_limit: Duration,
}

impl Database {
    pub fn create(
        lane: KeyedLane<Tenant>,
        path: PathBuf,
        rows: u32,
        time_limit: Duration,
    ) -> Result<Self> {
        Connection::open(&path)?.execute(CREATE, [rows])?;
        Ok(Self {
            lane,
            link: WorkerLocal::new(move || Link::new(&path, Role::Reader)),
            time_limit,
        })
    }

    /// Fails at once if the tenant has no room, and as interrupted once it has run for the time limit.
    /// Dropping the future cancels the query, queued or running.
    pub async fn search(&self, tenant: Tenant, text: String) -> Result<Vec<Matches>> {
        let link = self.link.clone();
        let query = move || {
            link.with(|link| link.with(|connection| search(connection, &text)))
                .inspect_err(count_interruption)
        };
        let task = self.lane.key(tenant).name("search").time_limit(self.time_limit);
        Ok(task.try_run(query).await??)
    }
}

fn search(connection: &Connection, text: &str) -> rusqlite::Result<Vec<Matches>> {
    let mut statement = connection.prepare_cached(SEARCH)?;
    let find = |word: &str| {
        statement.query_row([word], |row| {
            Ok(Matches { word: word.to_owned(), count: row.get(0)?, example: row.get(1)? })
        })
    };
    text.split_whitespace().take(MOST_WORDS).map(find).collect()
}

/// The pool counts only tasks cancelled before they start: one that stops early has `completed`.
fn count_interruption(error: &rusqlite::Error) {
    if was_interrupted(error) {
        metrics::describe_counter!("search.interrupted", "Searches broken off while running");
        metrics::counter!("search.interrupted").increment(1);
    }
}
