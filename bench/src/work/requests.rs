//! The blocking work that a service awaits, and the answers that it must give.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use rusqlite::Connection;
use sha2::{Digest, Sha256};

/// How many files, records or blocks the requests go round.
const ITEMS: usize = 256;
const BLOCK_BYTES: usize = 4096;
const SLEEP: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
pub enum Work {
    Tiny,
    Metadata,
    Sqlite,
    Hash,
    Sleep,
}

impl Work {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tiny => "tiny",
            Self::Metadata => "metadata",
            Self::Sqlite => "sqlite",
            Self::Hash => "hash",
            Self::Sleep => "sleep",
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Tiny => "A tiny call",
            Self::Metadata => "fs::metadata",
            Self::Sqlite => "A SQLite read",
            Self::Hash => "SHA-256 of 4 kB",
            Self::Sleep => "A sleep of 100 µs",
        }
    }

    /// Puts any files that the work needs in `folder`.
    pub fn prepare(self, folder: &Path) -> Requests {
        match self {
            Self::Tiny => Requests::Tiny,
            Self::Metadata => Requests::Metadata(create_files(folder)),
            Self::Sqlite => Requests::Sqlite(create_database(folder)),
            Self::Hash => {
                let blocks = Vec::from_iter((0..ITEMS).map(|item| vec![item as u8; BLOCK_BYTES]));
                Requests::Hash { digests: blocks.iter().map(|block| hash(block)).collect(), blocks }
            }
            Self::Sleep => Requests::Sleep,
        }
    }
}

/// A kind of work, with its data.
pub enum Requests {
    Tiny,
    Metadata(Vec<PathBuf>),
    Sqlite(PathBuf),
    Hash { blocks: Vec<Vec<u8>>, digests: Vec<u64> },
    Sleep,
}

impl Requests {
    pub fn serve(&self, number: usize) -> u64 {
        let item = number % ITEMS;
        match self {
            Self::Tiny => item as u64,
            Self::Metadata(files) => fs::metadata(&files[item]).unwrap().len(),
            Self::Sqlite(database) => read_record(database, item),
            Self::Hash { blocks, .. } => hash(&blocks[item]),
            Self::Sleep => {
                thread::sleep(SLEEP);
                item as u64
            }
        }
    }

    /// What `serve` must return, without doing its work.
    pub fn answer(&self, number: usize) -> u64 {
        let item = number % ITEMS;
        match self {
            Self::Hash { digests, .. } => digests[item],
            Self::Tiny | Self::Metadata(_) | Self::Sqlite(_) | Self::Sleep => item as u64,
        }
    }
}

/// Each is as long as its number.
fn create_files(folder: &Path) -> Vec<PathBuf> {
    let create = |item: usize| {
        let path = folder.join(item.to_string());
        fs::write(&path, vec![0; item]).unwrap();
        path
    };
    (0..ITEMS).map(create).collect()
}

/// Each record's value is as long as its key.
fn create_database(folder: &Path) -> PathBuf {
    let path = folder.join("records.db");
    let script = format!(
        "PRAGMA synchronous = OFF;
         PRAGMA journal_mode = WAL;
         CREATE TABLE records (key INTEGER PRIMARY KEY, value BLOB);
         WITH RECURSIVE keys(key) AS (SELECT 0 UNION SELECT key + 1 FROM keys LIMIT {ITEMS})
         INSERT INTO records SELECT key, zeroblob(key) FROM keys;"
    );
    Connection::open(&path).unwrap().execute_batch(&script).unwrap();
    path
}

fn read_record(database: &Path, key: usize) -> u64 {
    thread_local! {
        // A sample is a process with one database, so this need not be told apart by path.
        static CONNECTION: OnceCell<Connection> = const { OnceCell::new() };
    }
    CONNECTION.with(|connection| {
        let connection = connection.get_or_init(|| Connection::open(database).unwrap());
        let mut query =
            connection.prepare_cached("SELECT value FROM records WHERE key = ?").unwrap();
        let value: Vec<u8> = query.query_row([key], |record| record.get(0)).unwrap();
        value.len() as u64
    })
}

/// The digest's first eight bytes.
fn hash(block: &[u8]) -> u64 {
    u64::from_be_bytes(*Sha256::digest(block).first_chunk().unwrap())
}
