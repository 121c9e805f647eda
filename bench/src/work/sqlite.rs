//! Reads and writes on SQLite files in WAL mode, awaited from tokio.

use std::fs;
use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};
use tokio::runtime::Runtime;

use super::callers::{self, Cost};
use super::runtime::Scheduler;
use super::thrift::other_threads;
use crate::connections::{Connections, READERS, THREADS, connect};

const RECORDS: usize = 10_000;
const TOKIO_DEFAULT_BLOCKING_THREADS: usize = 512;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy)]
pub enum SetUp {
    /// As in the example of the crate's manual: its defaults, and one handle for reads and writes.
    Manual,
    /// One writer and `READERS` readers, with no more blocking threads than that.
    Split,
}

impl SetUp {
    fn runtime(self, scheduler: Scheduler) -> Runtime {
        scheduler.runtime(match self {
            Self::Manual => TOKIO_DEFAULT_BLOCKING_THREADS,
            Self::Split => THREADS,
        })
    }
}

pub fn calls<C: Connections>(set_up: SetUp, access: Access, callers: usize) -> Cost {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("records.db");
    create(&path, RECORDS);
    let runtime = set_up.runtime(Scheduler::MultiThread { threads: 2 });
    // Leaked, so that no call pays for a shared reference count.
    let open = |count| &*Box::leak(Box::new(runtime.block_on(C::open(&path, count))));
    let (writer, readers) = match set_up {
        SetUp::Manual => {
            let both = open(None);
            (both, both)
        }
        SetUp::Split => (open(Some(1)), open(Some(READERS))),
    };
    callers::cost(&runtime, callers, move |number| async move {
        // A prime stride spreads neighbouring calls over the file's pages.
        let key = number % RECORDS * 7919 % RECORDS;
        match access {
            Access::Read => assert_eq!(readers.call(move |db| read(db, key)).await, length(key)),
            Access::Write => assert_eq!(writer.call(move |db| write(db, key)).await, 2),
        }
    })
}

/// The threads besides the main one, once each of `databases` has one connection and all have been read at once.
pub fn threads<C: Connections>(set_up: SetUp, databases: usize) -> Vec<f64> {
    // Each has its file, its log and the log's index open.
    let files = 3 * databases as u64 + 100;
    let allowed = rlimit::increase_nofile_limit(files).unwrap();
    assert!(allowed >= files, "this row needs {files} open files; raise `ulimit -Hn`");
    let folder = tempfile::tempdir().unwrap();
    let original = folder.path().join("original.db");
    create(&original, 10);
    set_up.runtime(Scheduler::CurrentThread).block_on(async {
        let mut all = Vec::new();
        for number in 0..databases {
            let path = folder.path().join(format!("{number}.db"));
            fs::copy(&original, &path).unwrap();
            all.push(&*Box::leak(Box::new(C::open(&path, Some(1)).await)));
        }
        let ask = |database: &'static C| tokio::spawn(database.call(|db| read(db, 7)));
        for answer in Vec::from_iter(all.into_iter().map(ask)) {
            assert_eq!(answer.await.unwrap(), length(7));
        }
        vec![other_threads().count() as f64]
    })
}

fn create(path: &Path, records: usize) {
    let script = format!(
        "CREATE TABLE records (key INTEGER PRIMARY KEY, version INTEGER, value BLOB);
         CREATE TABLE changes (key INTEGER);
         WITH RECURSIVE keys(key) AS (SELECT 0 UNION ALL SELECT key + 1 FROM keys LIMIT {records})
         INSERT INTO records SELECT key, 0, zeroblob(key % 128) FROM keys;"
    );
    connect(path).execute_batch(&script).unwrap();
}

/// Of the value that `create` gives this key.
fn length(key: usize) -> u64 {
    key as u64 % 128
}

fn read(connection: &mut Connection, key: usize) -> rusqlite::Result<u64> {
    let mut query = connection.prepare_cached("SELECT value FROM records WHERE key = ?")?;
    let value: Vec<u8> = query.query_row([key], |record| record.get(0))?;
    Ok(value.len() as u64)
}

/// Returns the number of rows changed.
fn write(connection: &mut Connection, key: usize) -> rusqlite::Result<u64> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let execute = |sql| transaction.prepare_cached(sql)?.execute([key]);
    let changed = execute("UPDATE records SET version = version + 1 WHERE key = ?")?
        + execute("INSERT INTO changes VALUES (?)")?;
    transaction.commit()?;
    Ok(changed as u64)
}
