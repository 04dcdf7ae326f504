//! The sink: changed rows go into the checkpoint, and from there into one transaction.

use pampero_core::{Error, Guarantee, Prepare, Result, Schema, Sink, Task, TaskList, Tuple};
use serde::{Deserialize, Serialize};

use crate::database::{Database, Failure};
use crate::mark::Commits;
use crate::rows::RowBuffer;
use crate::staging::{MAX_CARRIED_BYTES, Stage};
use crate::{SqlTable, writer};

/// One task's writer of a table, from [`SqlTable::open`].
pub struct SqlSink {
    table: SqlTable,
    database: Database,
    owner: String,
    attempt: u64,
    /// Names this task among those that commit parts of a checkpoint.
    part: String,
    /// For each input, where the table's columns are among its fields.
    inputs: Vec<(Schema, Vec<usize>)>,
    rows: RowBuffer,
    /// Kept under exactly once only.
    commits: Option<TaskList<Commits>>,
    /// This task's share of what a checkpoint may carry.
    max_carried_bytes: usize,
    is_behind: bool,
}

/// The rows that one task changed in one checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingRows {
    checkpoint: u64,
    part: String,
    columns: Vec<String>,
    #[serde(with = "serde_bytes")]
    rows: Vec<u8>,
    /// The attempt that staged the rows in the store, if they were too many to be here.
    #[serde(default)]
    staged_by: Option<u64>,
}

impl SqlTable {
    /// Opens the table for a task of a sink, and creates it if it is absent.
    ///
    /// # Errors
    /// When an input lacks a column's field, the store cannot be written, or the table has other
    /// columns, is ahead of the state, or holds [others' rows](Self::existing).
    pub fn open(&self, task: &mut Task) -> Result<SqlSink> {
        let inputs = task.inputs().map(|schema| {
            let places: Result<_> =
                self.fields.iter().map(|it| schema.index_of(&it.name)).collect();
            Ok((schema.clone(), places.map_err(|error| self.blame(error))?))
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let (database, mark) = self.claim(task)?;
        let is_exact = task.guarantee() == Guarantee::ExactlyOnce;
        Ok(SqlSink {
            is_behind: self.needs_refill(task, task.component(), &database)?,
            max_carried_bytes: MAX_CARRIED_BYTES / task.parallelism(),
            table: self.clone(),
            database,
            owner: mark.owner,
            attempt: task.attempt(),
            part: format!("{}/{}", task.component(), task.index()),
            inputs,
            rows: RowBuffer::default(),
            commits: is_exact.then(|| task.list(&Commits::state_name(self))),
        })
    }
}

impl SqlSink {
    fn columns(&self) -> impl Iterator<Item = &String> {
        self.table.fields.iter().map(|field| &field.name)
    }

    fn stage(&self, checkpoint: u64, rows: &[u8]) -> Result {
        self.database.write(|store| {
            self.table.own_mark(store, &self.owner)?;
            Stage { table: &self.table, checkpoint, part: &self.part }.put(
                store,
                self.attempt,
                rows,
            )
        })
    }

    /// Going on without a refill would pass a table with missing rows for a whole one.
    fn check_refilled(&self) -> Result {
        self.database.read(|store| match self.table.own_mark(store, &self.owner)? {
            mark if mark.refilled == self.attempt => Ok(()),
            _ => Err(Failure::refusal(
                "it lacks rows that this state has committed, and no bolt refills it; bring back \
                 the store that has them, or drop this component's state to go on without them",
            )),
        })
    }
}

impl Sink for SqlSink {
    type Pending = PendingRows;

    fn recover(&mut self, pending: Vec<PendingRows>) -> Result {
        // The refill brings these rows too, and the mark must not move before it has.
        if self.is_behind {
            return Ok(());
        }
        pending.into_iter().try_for_each(|pending| self.commit(pending))
    }

    fn write(&mut self, input: Tuple<'_>) -> Result {
        let places = match &self.inputs[..] {
            [(_, only)] => Some(only),
            inputs => inputs.iter().find(|it| it.0 == *input.schema()).map(|it| &it.1),
        };
        let places = places.ok_or_else(|| Error::unrecoverable("a tuple is from no input"))?;
        self.rows.put(&self.table, |column| input.values()[places[column]])
    }

    fn prepare(&mut self, Prepare { checkpoint, .. }: Prepare) -> Result<Option<PendingRows>> {
        if std::mem::take(&mut self.is_behind) {
            self.check_refilled().map_err(|error| self.table.blame(error))?;
        } else if self.rows.is_empty() {
            return Ok(None);
        }
        let mut rows = self.rows.take();
        let is_staged = self.commits.is_some() && rows.len() > self.max_carried_bytes;
        if is_staged {
            self.stage(checkpoint, &std::mem::take(&mut rows))
                .map_err(|error| self.table.blame(error))?;
        }
        if let Some(commits) = &mut self.commits {
            let previous = commits.get().iter().map(|it| it.last).max().unwrap_or(0);
            *commits.get_mut() = vec![Commits { previous, last: checkpoint, is_staged }];
        }
        let (part, columns) = (self.part.clone(), self.columns().cloned().collect());
        let staged_by = is_staged.then_some(self.attempt);
        Ok(Some(PendingRows { checkpoint, part, columns, rows, staged_by }))
    }

    fn commit(&mut self, pending: PendingRows) -> Result {
        let committed = self.database.write(|store| {
            let mut mark = self.table.own_mark(store, &self.owner)?;
            // The weaker guarantees number no checkpoints, and an absolute value may be set twice.
            if pending.checkpoint != 0 && !mark.advance(pending.checkpoint, &pending.part) {
                return Ok(());
            }
            if !self.columns().eq(&pending.columns) {
                let columns = pending.columns.join(", ");
                return Err(Failure::refusal(format_args!(
                    "rows with the columns {columns} are still to be committed; run with those once more"
                )));
            }
            let stage = Stage { table: &self.table, checkpoint: pending.checkpoint, part: &pending.part };
            let staged = pending.staged_by.map(|attempt| stage.read(store, attempt)).transpose()?;
            stage.clear(store)?;
            writer::apply(store, &self.table, staged.as_ref().unwrap_or(&pending.rows), mark.adds)?;
            self.table.write_mark(store, &mark)
        });
        committed.map_err(|error| self.table.blame(error))
    }

    fn buffered_bytes(&self) -> usize {
        self.rows.memory()
    }

    fn close(&mut self) -> Result {
        self.database.consolidate().map_err(|error| self.table.blame(error))
    }
}
