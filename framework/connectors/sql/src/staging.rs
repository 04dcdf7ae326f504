//! Rows that are too many for a checkpoint to carry. They wait in the store for their commit.

use rusqlite::Connection;

use crate::database::Failure;
use crate::{SqlTable, dialect};

/// The most that all tasks of one sink put in a checkpoint, which holds 256 MiB in all.
pub(crate) const MAX_CARRIED_BYTES: usize = 64 << 20;

/// SQLite limits the size of one value.
const PIECE_BYTES: usize = 4 << 20;

/// The place of one task's rows for one checkpoint.
pub(crate) struct Stage<'a> {
    pub(crate) table: &'a SqlTable,
    pub(crate) checkpoint: u64,
    pub(crate) part: &'a str,
}

impl Stage<'_> {
    /// The attempt sets the rows apart from those of a checkpoint of this number that never completed.
    pub(crate) fn put(&self, store: &Connection, attempt: u64, rows: &[u8]) -> Result<(), Failure> {
        let (name, checkpoint, part) = self.key();
        let mut insert = store.prepare_cached(dialect::STAGE)?;
        for piece in rows.chunks(PIECE_BYTES) {
            insert.execute((name, checkpoint, part, attempt.cast_signed(), piece))?;
        }
        Ok(())
    }

    pub(crate) fn read(&self, store: &Connection, attempt: u64) -> Result<Vec<u8>, Failure> {
        let (name, checkpoint, part) = self.key();
        let mut select = store.prepare_cached(dialect::READ_STAGED)?;
        let mut pieces = select.query((name, checkpoint, part, attempt.cast_signed()))?;
        let mut rows = Vec::new();
        while let Some(piece) = pieces.next()? {
            rows.append(&mut piece.get(0)?);
        }
        if rows.is_empty() {
            return Err(Failure::refusal(format_args!(
                "it lacks the rows that were staged for checkpoint {checkpoint}; bring back the \
                 store that has them, or use a new store"
            )));
        }
        Ok(rows)
    }

    /// Removes these rows, and any that failed attempts staged for earlier checkpoints.
    pub(crate) fn clear(&self, store: &Connection) -> Result<(), Failure> {
        store.prepare_cached(dialect::FORGET_COMMITTED)?.execute(self.key())?;
        Ok(())
    }

    fn key(&self) -> (&str, i64, &str) {
        (&self.table.name, self.checkpoint.cast_signed(), self.part)
    }
}

/// Whether any task's rows for a checkpoint wait in the store.
pub(crate) fn holds(
    store: &Connection,
    table: &SqlTable,
    checkpoint: u64,
) -> Result<bool, Failure> {
    let key = (&table.name, checkpoint.cast_signed());
    Ok(store.query_row(dialect::HAS_STAGED, key, |row| row.get(0))?)
}
