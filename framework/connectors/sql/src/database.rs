//! The connection, and transactions that wait out a busy database.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use pampero_core::{Blame, Error, ErrorKind, Result};
use rusqlite::Error::SqliteFailure;
use rusqlite::types::Assign;
use rusqlite::{Connection, ErrorCode, ToSql, Transaction, TransactionBehavior, ffi};

use crate::StoreUrl;
use crate::rows::Cell;

/// How long one try waits for another writer, and so how often the wait is reported.
const BUSY_TRY: Duration = Duration::from_secs(5);

/// After this long the task fails, and the engine's own retries take over.
const BUSY_LIMIT: Duration = Duration::from_secs(600);

/// Why work on the database stopped.
pub(crate) enum Failure {
    Driver(rusqlite::Error),
    Own(Error),
}

impl Failure {
    pub(crate) fn refusal(reason: impl std::fmt::Display) -> Self {
        Self::Own(Error::unrecoverable(reason))
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

pub(crate) struct Database {
    url: StoreUrl,
    connection: Connection,
}

impl Database {
    /// Opens the store, and makes it if it is absent.
    pub(crate) fn create(url: &StoreUrl) -> Result<Self> {
        let StoreUrl::Sqlite(path) = url;
        fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).or_unrecoverable()?;
        let database = Self::connect(url)?;
        database.patiently(|connection| {
            // With a write-ahead log, readers never hold up a commit. Another's database keeps its mode.
            if connection.query_row("PRAGMA page_count", [], |row| row.get::<_, i64>(0))? == 0 {
                connection.pragma_update(None, "journal_mode", "wal")?;
            }
            Ok(connection.pragma_update(None, "synchronous", "full")?)
        })?;
        Ok(database)
    }

    /// Opens the store if it is there.
    pub(crate) fn find(url: &StoreUrl) -> Result<Option<Self>> {
        let StoreUrl::Sqlite(path) = url;
        path.try_exists().or_unrecoverable()?.then(|| Self::connect(url)).transpose()
    }

    fn connect(url: &StoreUrl) -> Result<Self> {
        let StoreUrl::Sqlite(path) = url;
        if path.is_dir() {
            return Err(Error::unrecoverable("that is a folder, not a database file"));
        }
        // An absolute path cannot be taken for a `file:` URI.
        let path = std::path::absolute(path).or_unrecoverable()?;
        let connection = Connection::open(path).map_err(classify)?;
        connection.busy_timeout(BUSY_TRY).map_err(classify)?;
        Ok(Self { url: url.clone(), connection })
    }

    /// Runs `work` on one view of the store.
    pub(crate) fn read<T>(&self, work: impl FnMut(&Connection) -> Result<T, Failure>) -> Result<T> {
        self.transaction(TransactionBehavior::Deferred, work)
    }

    /// Runs `work` as the only writer. All of it takes effect, or none.
    pub(crate) fn write<T>(
        &self,
        work: impl FnMut(&Connection) -> Result<T, Failure>,
    ) -> Result<T> {
        self.transaction(TransactionBehavior::Immediate, work)
    }

    /// Copies the write-ahead log into the database file, so that a copy of that file alone is whole.
    pub(crate) fn consolidate(&self) -> Result {
        self.patiently(|connection| {
            let copy = "PRAGMA wal_checkpoint(PASSIVE)";
            match connection.query_row(copy, [], |row| row.get(0))? {
                ffi::SQLITE_OK => Ok(()),
                // Another connection is at it, but may have begun before the last commit here.
                _ => Err(SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None).into()),
            }
        })
    }

    fn transaction<T>(
        &self,
        behavior: TransactionBehavior,
        mut work: impl FnMut(&Connection) -> Result<T, Failure>,
    ) -> Result<T> {
        self.patiently(|connection| {
            let transaction = Transaction::new_unchecked(connection, behavior)?;
            let outcome = work(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        })
    }

    fn patiently<T>(&self, mut work: impl FnMut(&Connection) -> Result<T, Failure>) -> Result<T> {
        let (start, mut next_warning) = (Instant::now(), BUSY_TRY);
        loop {
            let error = match work(&self.connection) {
                Ok(outcome) => return Ok(outcome),
                Err(Failure::Own(error)) => return Err(error),
                Err(Failure::Driver(error)) => error,
            };
            let waited = start.elapsed();
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || waited > BUSY_LIMIT {
                return Err(classify(error));
            }
            if waited >= next_warning {
                tracing::warn!("{} is locked by another writer; waiting for it", self.url);
                next_warning = 2 * waited;
            }
            // SQLite answers at once where waiting could deadlock.
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn classify(error: rusqlite::Error) -> Error {
    use ErrorCode::{DatabaseBusy, DiskFull, OutOfMemory, SystemIoFailure};
    let kind = match error.sqlite_error_code() {
        Some(DatabaseBusy | DiskFull | OutOfMemory | SystemIoFailure) => ErrorKind::Fatal,
        _ => ErrorKind::Unrecoverable,
    };
    match error {
        // This one would quote the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(kind, msg),
        error => Error::new(kind, error),
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match *self {
            Self::Null => parameter.assign_null(),
            Self::Integer(number) => parameter.assign_int(number),
            Self::Real(number) => parameter.assign_real(number),
            Self::Text(text) => parameter.assign_transient_text(text),
            Self::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}
