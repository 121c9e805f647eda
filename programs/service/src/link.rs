//! A connection to a SQLite file, which is replaced when it breaks.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};
use shiftwork::interrupt;

#[derive(Clone, Copy)]
pub enum Role {
    /// Its queries stop when their task is interrupted.
    Reader,
    /// Finishes what it has begun.
    Writer,
}

pub struct Link {
    path: PathBuf,
    role: Role,
    /// Filled on first use, so that a failure to open is not remembered.
    connection: Option<Connection>,
}

impl Link {
    pub fn new(path: &Path, role: Role) -> Self {
        Self { path: path.to_owned(), role, connection: None }
    }

    /// Work that finds the connection broken is not tried again, since a write may have been made.
    pub fn with<T>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        // Taken out, so that a panic closes it, and leaves no transaction open for the next task.
        let connection = self.connection.take().map_or_else(|| self.open(), Ok)?;
        let outcome = work(&connection);
        if outcome.as_ref().is_err_and(is_broken) {
            drop(connection);
            metrics::describe_counter!("connection.broken", "Connections closed after an error");
            metrics::counter!("connection.broken").increment(1);
            self.connection = self.open().ok();
        } else {
            self.connection = Some(connection);
        }
        outcome
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let open = |flags| {
            Connection::open_with_flags(&self.path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        };
        match self.role {
            Role::Writer => open(OpenFlags::SQLITE_OPEN_READ_WRITE),
            Role::Reader => {
                let connection = open(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
                // SQLite asks as it goes whether the current task is cancelled or out of time.
                connection.progress_handler(10_000, Some(interrupt::requested));
                Ok(connection)
            }
        }
    }
}

/// After these, the connection's open files and cached pages cannot be trusted.
fn is_broken(error: &rusqlite::Error) -> bool {
    use ErrorCode::{CannotOpen, DatabaseCorrupt, NotADatabase, ReadOnly, SystemIoFailure};
    matches!(
        error.sqlite_error_code(),
        Some(CannotOpen | DatabaseCorrupt | NotADatabase | ReadOnly | SystemIoFailure)
    )
}

pub fn was_interrupted(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted)
}
