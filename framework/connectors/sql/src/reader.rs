//! Reading a store, which a running topology may be writing.

use std::error::Error;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::StoreUrl;

/// How long a read waits for a writer that has the database locked.
const BUSY_LIMIT: Duration = Duration::from_secs(30);

/// A store that is missing or unreadable, or a query that does not fit its tables.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the store {url}: {cause}")]
pub struct ReadError {
    url: StoreUrl,
    cause: Box<dyn Error + Send + Sync>,
}

/// A read-only view of a store. All its queries see the store as it was at one moment.
///
/// No driver type appears in its methods, and queries mark their parameters with `?`.
#[derive(Debug)]
pub struct StoreReader {
    url: StoreUrl,
    connection: Connection,
}

/// One row of a query's result, valid until the next.
pub struct StoredRow<'a> {
    url: &'a StoreUrl,
    row: &'a rusqlite::Row<'a>,
}

impl StoreReader {
    /// Opens a store that exists. Nothing is ever created.
    ///
    /// # Errors
    ///
    /// If the store is missing, is not a database, or stays locked for 30 seconds.
    pub fn open(url: &StoreUrl) -> Result<Self, ReadError> {
        let StoreUrl::Sqlite(path) = url;
        // This names the cause where SQLite would not, and keeps `file:...` from being taken as a URI.
        let path = path.canonicalize().map_err(failure(url))?;
        // Only a writable connection can roll back what a killed writer left half done.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(failure(url))?;
        connection.busy_timeout(BUSY_LIMIT).map_err(failure(url))?;
        connection.execute_batch("PRAGMA query_only = ON; BEGIN").map_err(failure(url))?;
        // The first read fixes the moment, and finds out a file that is not a database.
        connection.query_row("PRAGMA schema_version", [], |_| Ok(())).map_err(failure(url))?;
        Ok(Self { url: url.clone(), connection })
    }

    /// Whether the store has a table of this name.
    ///
    /// # Errors
    ///
    /// If the store is damaged.
    pub fn has_table(&self, name: &str) -> Result<bool, ReadError> {
        self.connection.table_exists(None, name).map_err(failure(&self.url))
    }

    /// What the store records about itself under `name`, such as its `zone`. Empty counts as absent.
    ///
    /// # Errors
    ///
    /// As for [`StoreReader::has_table`].
    pub fn meta(&self, name: &str) -> Result<Option<String>, ReadError> {
        let mut value = None;
        if self.has_table("pampero_meta")? {
            let query = "SELECT value FROM pampero_meta WHERE name = ? AND value <> ''";
            self.for_each_row(query, &[name], |row| {
                value = Some(String::from_utf8_lossy(row.bytes(0)?).into_owned());
                Ok::<_, ReadError>(())
            })?;
        }
        Ok(value)
    }

    /// Runs a query and shows each row to `visit`, holding one at a time.
    ///
    /// # Errors
    ///
    /// If the query fails, or the first error from `visit`.
    pub fn for_each_row<E: From<ReadError>>(
        &self,
        query: &str,
        parameters: &[&str],
        mut visit: impl FnMut(StoredRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let url = &self.url;
        let mut statement = self.connection.prepare(query).map_err(failure(url))?;
        let mut rows =
            statement.query(rusqlite::params_from_iter(parameters)).map_err(failure(url))?;
        while let Some(row) = rows.next().map_err(failure(url))? {
            visit(StoredRow { url, row })?;
        }
        Ok(())
    }
}

impl<'a> StoredRow<'a> {
    /// The integer in a column, counted from 0.
    ///
    /// # Errors
    ///
    /// If the column holds something else.
    #[inline]
    pub fn integer(&self, column: usize) -> Result<i64, ReadError> {
        self.row.get(column).map_err(failure(self.url))
    }

    /// The text or bytes in a column, counted from 0.
    ///
    /// # Errors
    ///
    /// If the column holds something else.
    #[inline]
    pub fn bytes(&self, column: usize) -> Result<&'a [u8], ReadError> {
        let value = self.row.get_ref(column).map_err(failure(self.url))?;
        value.as_bytes().map_err(|_| {
            failure(self.url)(format!(
                "column {} of a row holds {}, not text",
                column + 1,
                value.data_type()
            ))
        })
    }
}

fn failure<E: Into<Box<dyn Error + Send + Sync>>>(url: &StoreUrl) -> impl Fn(E) -> ReadError {
    |cause| ReadError { url: url.clone(), cause: cause.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCHEMA: &str = "CREATE TABLE pampero_meta (name TEXT PRIMARY KEY, value TEXT);
        INSERT INTO pampero_meta VALUES ('zone', 'UTC'), ('empty', '');";

    fn store() -> (tempfile::TempDir, StoreUrl, Connection) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.db");
        let writer = Connection::open(&path).unwrap();
        writer.execute_batch(SCHEMA).unwrap();
        (folder, StoreUrl::Sqlite(path), writer)
    }

    #[test]
    fn a_missing_store_is_named_and_not_created() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("absent.db");
        let error = StoreReader::open(&StoreUrl::Sqlite(path.clone())).unwrap_err();
        assert!(error.to_string().contains("absent.db: No such file"), "{error}");
        assert!(!path.exists());
    }

    #[test]
    fn a_reader_cannot_write() {
        let (_folder, url, _writer) = store();
        let reader = StoreReader::open(&url).unwrap();
        assert!(
            reader
                .for_each_row("DELETE FROM pampero_meta", &[], |_| Ok::<_, ReadError>(()))
                .is_err()
        );
        assert_eq!(reader.meta("zone").unwrap().as_deref(), Some("UTC"));
        assert_eq!(reader.meta("empty").unwrap(), None);
    }

    #[test]
    fn a_reader_keeps_one_view_while_the_store_is_written() {
        let (_folder, url, writer) = store();
        writer.pragma_update(None, "journal_mode", "wal").unwrap();
        let reader = StoreReader::open(&url).unwrap();
        assert!(!reader.has_table("later").unwrap());
        writer.execute_batch("UPDATE pampero_meta SET value = '+08:00'").unwrap();
        assert_eq!(reader.meta("zone").unwrap().as_deref(), Some("UTC"));
    }
}
