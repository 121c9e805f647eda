//! Accounts in a SQLite file. A lane, and no lock or transaction, keeps each one's deposits in order.

use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use shiftwork::{KeyedLane, TaskError, WorkerLocal};

use crate::lanes::Account;

const CREATE: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS deposits (account, number, amount, balance, PRIMARY KEY (account, number))";
const ALL: &str = "SELECT * FROM deposits WHERE account = ?1 ORDER BY number";
const LAST: &str = "SELECT * FROM deposits WHERE account = ?1 ORDER BY number DESC LIMIT 1";
const INSERT: &str = "INSERT INTO deposits VALUES (?1, ?2, ?3, ?4)";

#[derive(Serialize)]
pub struct Deposit {
    account: Account,
    /// Its place among the account's deposits, from 1.
    number: i64,
    amount: u32,
    balance: i64,
}

impl Deposit {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (account, number, amount, balance) = row.try_into()?;
        Ok(Self { account, number, amount, balance })
    }
}

#[derive(Clone)]
pub struct Ledger {
    lane: KeyedLane<Account>,
    path: PathBuf,
    /// Filled on first use, so that a failure to open is not remembered.
    connection: WorkerLocal<Option<Connection>>,
}

impl Ledger {
    pub fn open(lane: KeyedLane<Account>, path: PathBuf) -> Result<Self> {
        Connection::open(&path)?.execute_batch(CREATE)?;
        Ok(Self { lane, path, connection: WorkerLocal::new(|| None) })
    }

    /// Resolves once the deposit is on disk.
    pub async fn deposit(&self, account: Account, amount: u32) -> Result<Deposit> {
        self.in_turn(account, "deposit", move |connection| {
            let last = connection.query_row(LAST, [account], Deposit::from_row).optional()?;
            let (number, balance) = last.map_or((0, 0), |last| (last.number, last.balance));
            let (number, balance) = (number + 1, balance + i64::from(amount));
            connection.execute(INSERT, (account, number, amount, balance))?;
            Ok(Deposit { account, number, amount, balance })
        })
        .await
    }

    /// Includes every deposit that was queued before the call.
    pub async fn statement(&self, account: Account) -> Result<Vec<Deposit>> {
        self.in_turn(account, "statement", move |connection| {
            connection.prepare(ALL)?.query_map([account], Deposit::from_row)?.collect()
        })
        .await
    }

    /// Fails at once if the account's queue is full. Once queued, `work` runs even if the future is dropped.
    async fn in_turn<T: Send + 'static>(
        &self,
        account: Account,
        name: &'static str,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, connection) = (self.path.clone(), self.connection.clone());
        let task = move || {
            connection.with(|slot| match slot {
                Some(connection) => work(connection),
                None => work(slot.insert(Connection::open(path)?)),
            })
        };
        let handle = self.lane.key(account).name(name).try_submit(task).map_err(TaskError::from)?;
        Ok(handle.await??)
    }
}
