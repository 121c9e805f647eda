//! A storage engine's background work: flushes, limited compactions, a checkpoint after both,
//! an upload that retries, a pause, and a shutdown that loses nothing.
//!
//! `Store` is written as a library: it is given executors, and has no pool. `main` is its host, and
//! decides on the threads, the limits, the pause and the shutdown.
//!
//! `cargo run --example storage`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, mem};

use anyhow::{Result, anyhow, ensure};
use shiftwork::{Executor, PeriodicHandle, SeriesEnd, SharedHandle, TaskHandle, ThreadPool};

const ROWS_IN_FLUSH: usize = 100;
const TABLES_IN_COMPACTION: usize = 4;
const MOST_TRIES: u32 = 8;
const MANIFEST: &str = "manifest.json";

type Rows = BTreeMap<u64, u64>;

/// A file of rows, which may not be written yet. Both a compaction and a checkpoint may need it.
type Table = SharedHandle<Result<PathBuf>>;

type Deletions = Vec<TaskHandle<io::Result<()>>>;

/// Where each kind of work runs.
struct Executors {
    flushes: Executor,
    compactions: Executor,
    /// Must be a sequence, so that two never write the manifest at once.
    checkpoints: Executor,
    /// Uploads and deletions.
    chores: Executor,
}

struct Store {
    folder: PathBuf,
    memory: Rows,
    /// Oldest first, and all older than `flushed`.
    compacted: Vec<Table>,
    flushed: Vec<Table>,
    tables_made: usize,
    executors: Executors,
}

impl Store {
    fn new(folder: &Path, executors: Executors) -> Self {
        Self {
            folder: folder.to_owned(),
            memory: Rows::new(),
            compacted: Vec::new(),
            flushed: Vec::new(),
            tables_made: 0,
            executors,
        }
    }

    fn put(&mut self, key: u64, value: u64) -> Result<()> {
        self.memory.insert(key, value);
        if self.memory.len() == ROWS_IN_FLUSH { self.flush() } else { Ok(()) }
    }

    fn next_path(&mut self) -> PathBuf {
        self.tables_made += 1;
        self.folder.join(format!("{}.table", self.tables_made))
    }

    fn flush(&mut self) -> Result<()> {
        if self.memory.is_empty() {
            return Ok(());
        }
        let (path, rows) = (self.next_path(), mem::take(&mut self.memory));
        self.flushed
            .push(self.executors.flushes.submit(move || write_table(path, &rows))?.shared());
        if self.flushed.len() == TABLES_IN_COMPACTION {
            self.compact();
        }
        Ok(())
    }

    /// The compaction holds no thread, and no place in its lane, until its tables are written.
    fn compact(&mut self) {
        let (path, tables) = (self.next_path(), mem::take(&mut self.flushed));
        let merge = move |tables| write_table(path, &read_tables(&paths(tables)?)?);
        self.compacted.push(self.executors.compactions.after(tables).submit(merge).shared());
    }

    /// Lists the tables that hold every row so far, once they are all written.
    fn checkpoint(&mut self) -> Result<TaskHandle<Result<Vec<PathBuf>>>> {
        self.flush()?;
        let (inputs, folder) =
            ((self.compacted.clone(), self.flushed.clone()), self.folder.clone());
        Ok(self.executors.checkpoints.after(inputs).submit(move |(compacted, flushed)| {
            let live = paths([compacted, flushed].concat())?;
            let draft = folder.join("manifest.draft");
            fs::write(&draft, serde_json::to_vec(&live)?)?;
            fs::rename(draft, folder.join(MANIFEST))?;
            Ok(live)
        }))
    }

    /// Calls `send` until it succeeds or has had `MOST_TRIES`, and doubles the delay each time.
    fn upload(
        &self,
        mut send: impl FnMut() -> io::Result<()> + Send + 'static,
    ) -> Result<PeriodicHandle> {
        let mut tries = 0;
        // Otherwise a shutdown would end the series between two tries.
        Ok(self.executors.chores.task().keep_timer_on_shutdown().repeat(move || {
            tries += 1;
            let error = send().err()?;
            println!("upload, try {tries}: {error}");
            (tries < MOST_TRIES).then(|| Duration::from_millis(5 << tries))
        })?)
    }

    /// Begins a last checkpoint. Its follow-up stays in that sequence, and sweeps the folder.
    fn close(mut self) -> Result<TaskHandle<Result<Deletions>>> {
        let last = self.checkpoint()?;
        Ok(last.then_submit(move |live| sweep(&self.executors.chores, &self.folder, &live?)))
    }
}

/// To the pool, a task that returns `Err` has succeeded, so its dependants run and must look.
fn paths(tables: Vec<Arc<Result<PathBuf>>>) -> Result<Vec<PathBuf>> {
    let path = |table: Arc<Result<PathBuf>>| match &*table {
        Ok(path) => Ok(path.clone()),
        Err(error) => Err(anyhow!("a table was not written: {error:#}")),
    };
    tables.into_iter().map(path).collect()
}

fn write_table(path: PathBuf, rows: &Rows) -> Result<PathBuf> {
    fs::write(&path, serde_json::to_vec(rows)?)?;
    Ok(path)
}

/// A later table's row replaces an earlier one's.
fn read_tables(paths: &[PathBuf]) -> Result<Rows> {
    let mut rows = Rows::new();
    for path in paths {
        rows.append(&mut serde_json::from_slice(&fs::read(path)?)?);
    }
    Ok(rows)
}

/// Submits a deletion for each table that a compaction has replaced.
fn sweep(executor: &Executor, folder: &Path, live: &[PathBuf]) -> Result<Deletions> {
    let mut deletions = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if !live.contains(&path) && !path.ends_with(MANIFEST) {
            deletions.push(executor.submit(move || fs::remove_file(path))?);
        }
    }
    Ok(deletions)
}

/// Stands in for a remote store that is down for its first three calls.
fn flaky_remote(path: PathBuf, rows: Rows) -> impl FnMut() -> io::Result<()> {
    let mut calls = 0;
    move || {
        calls += 1;
        if calls <= 3 {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        fs::write(&path, serde_json::to_vec(&rows)?)
    }
}

fn main() -> Result<()> {
    let (folder, remote) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let pool = ThreadPool::builder().name("storage").threads(4).build()?;
    let flushes = pool.lane("flush").reserved_threads(1).build()?;
    let compactions = pool.lane("compaction").max_active(2).build()?;
    let executors = Executors {
        flushes: flushes.executor(),
        compactions: compactions.executor(),
        checkpoints: pool.lane("checkpoint").max_active(1).build()?.executor(),
        chores: pool.task().priority(-1).executor(),
    };

    let (mut store, mut written) = (Store::new(folder.path(), executors), Rows::new());
    let mut load = |store: &mut Store, values: std::ops::Range<u64>| {
        for (key, value) in values.map(|value| (value * 7 % 1_500, value)) {
            store.put(key, value)?;
            written.insert(key, value);
        }
        anyhow::Ok(written.clone())
    };

    let at_checkpoint = load(&mut store, 0..1_050)?;
    let live = store.checkpoint()?.join()??;
    println!("checkpoint: {} rows in {} tables", at_checkpoint.len(), live.len());
    let backup = remote.path().join("backup.table");
    let upload = store.upload(flaky_remote(backup.clone(), read_tables(&live)?))?;

    // A bulk load gets the disk to itself. Its compactions queue up.
    compactions.pause();
    let at_close = load(&mut store, 1_050..3_000)?;
    flushes.wait_idle();
    let held = compactions.stats().queued;
    println!("bulk load: flushed, with {held} compactions held back");
    ensure!(held == 5, "the pause did not hold the load's compactions");

    // This ends the pause. A plain shutdown would refuse the deletions that the sweep submits.
    let swept = store.close()?;
    pool.wind_down();
    pool.close();
    for deletion in swept.join()?? {
        deletion.join()??;
    }
    let live: Vec<PathBuf> = serde_json::from_slice(&fs::read(folder.path().join(MANIFEST))?)?;
    ensure!(read_tables(&live)? == at_close, "rows were lost");
    ensure!(fs::read_dir(&folder)?.count() == live.len() + 1, "replaced tables were left behind");
    ensure!(upload.join() == SeriesEnd::Finished, "the upload was cut short");
    ensure!(read_tables(&[backup])? == at_checkpoint, "the backup is not the checkpoint");
    println!("closed: {} rows in {} tables, and the backup is whole", at_close.len(), live.len());
    Ok(())
}

#[test]
fn nothing_is_lost() {
    let (sender, outcome) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(main()));
    outcome.recv_timeout(Duration::from_secs(60)).expect("the example hung or panicked").unwrap();
}
