//! Bringing a store that is new or behind up to the restored state.

use pampero_core::{Error, Result, Row, Task};

use crate::database::Database;
use crate::rows::RowBuffer;
use crate::{SqlTable, writer};

/// A refill is written in transactions of about this size, so it needs little memory.
const TRANSACTION_BYTES: usize = 4 << 20;

/// Takes the rows of a [`SqlTable::refill`].
pub struct Refill<'a> {
    table: &'a SqlTable,
    database: Database,
    owner: String,
    attempt: u64,
    rows: RowBuffer,
}

impl SqlTable {
    /// Calls `fill` if the table lacks rows that the component `sink` has committed: the store is
    /// new, or an older copy. Call it in the factory of the bolt whose state the rows come from, and
    /// put a row for all of the task's state.
    ///
    /// Restored state is in a checkpoint already, so these rows go straight to the table. A refill
    /// that is cut short is made again at the next start.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and those of `fill`.
    pub fn refill(
        &self,
        task: &Task,
        sink: &str,
        fill: impl FnOnce(&mut Refill<'_>) -> Result,
    ) -> Result {
        let (database, mark) = self.claim(task)?;
        if !self.needs_refill(task, sink, &database)? {
            return Ok(());
        }
        if task.index() == 0 {
            tracing::warn!("refilling table `{}` in {} from the state", self.name, self.url);
        }
        let (owner, attempt, rows) = (mark.owner, task.attempt(), RowBuffer::default());
        let mut refill = Refill { table: self, database, owner, attempt, rows };
        fill(&mut refill).and_then(|()| refill.write()).map_err(|error| self.blame(error))
    }
}

impl Refill<'_> {
    /// Sets a row: its keys and then its values, in the order that they were described.
    ///
    /// # Errors
    /// When the row does not fit the columns, or the store cannot be written.
    pub fn put(&mut self, row: impl Row) -> Result {
        row.with_values(|values| match (values.len(), self.table.fields.len()) {
            (given, columns) if given == columns => self.rows.put(self.table, |at| values[at]),
            (given, columns) => Err(Error::unrecoverable(format_args!(
                "a row has {given} values for {columns} columns"
            ))),
        })?;
        if self.rows.memory() >= TRANSACTION_BYTES { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result {
        let rows = self.rows.take();
        self.database.write(|store| {
            let mut mark = self.table.own_mark(store, &self.owner)?;
            if mark.refilled > self.attempt {
                return Err(Error::fatal("a later attempt is refilling it").into());
            }
            // An older copy may have rows that have been deleted since.
            if std::mem::replace(&mut mark.refilled, self.attempt) != self.attempt && !mark.adds {
                self.table.note_old_periods(store)?;
            }
            writer::apply(store, self.table, &rows, mark.adds)?;
            self.table.write_mark(store, &mark)
        })
    }
}
