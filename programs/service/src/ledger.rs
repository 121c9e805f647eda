//! Accounts in a SQLite file in WAL mode, with one writer and several readers.
//! The writer's lane, and no lock or transaction, keeps deposits in order.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row};
use serde::Serialize;
use shiftwork::{ResourceLane, TaskError};

use crate::lanes::Lanes;
use crate::link::{Link, was_interrupted};

pub type Account = u32;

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
    writer: ResourceLane<Link>,
    readers: ResourceLane<Link>,
}

impl Ledger {
    pub fn open(lanes: &Lanes, path: &Path) -> Result<Self> {
        Connection::open(path)?.execute_batch(CREATE)?;
        Ok(Self { writer: lanes.accounts.clone(), readers: lanes.statements.clone() })
    }

    /// Resolves once the deposit is on disk, or fails at once if the queue is full.
    /// Once queued, the deposit is made even if the future is dropped.
    pub async fn deposit(&self, account: Account, amount: u32) -> Result<Deposit> {
        let task =
            move |link: &mut Link| link.with(|connection| deposit(connection, account, amount));
        let handle =
            self.writer.task().name("deposit").try_submit(task).map_err(TaskError::from)?;
        Ok(handle.await??)
    }

    /// Includes every deposit that was acknowledged before the call, and waits for none.
    /// Dropping the future cancels the query, queued or running.
    pub async fn statement(&self, account: Account) -> Result<Vec<Deposit>> {
        let task = move |link: &mut Link| {
            link.with(|connection| statement(connection, account)).inspect_err(count_interruption)
        };
        Ok(self.readers.task().name("statement").try_run(task).await??)
    }
}

fn deposit(connection: &Connection, account: Account, amount: u32) -> rusqlite::Result<Deposit> {
    let last =
        connection.prepare_cached(LAST)?.query_row([account], Deposit::from_row).optional()?;
    let (number, balance) = last.map_or((0, 0), |last| (last.number, last.balance));
    let (number, balance) = (number + 1, balance + i64::from(amount));
    connection.prepare_cached(INSERT)?.execute((account, number, amount, balance))?;
    Ok(Deposit { account, number, amount, balance })
}

fn statement(connection: &Connection, account: Account) -> rusqlite::Result<Vec<Deposit>> {
    connection.prepare_cached(ALL)?.query_map([account], Deposit::from_row)?.collect()
}

fn count_interruption(error: &rusqlite::Error) {
    if was_interrupted(error) {
        metrics::describe_counter!("statement.interrupted", "Statements broken off while running");
        metrics::counter!("statement.interrupted").increment(1);
    }
}
