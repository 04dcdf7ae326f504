//! How far a table has got, as the store records it and as the state remembers it.

use pampero_core::{Result, Task};
use serde::{Deserialize, Serialize};

use crate::database::Database;
use crate::{SqlTable, staging};

/// A table's row in `pampero_tables`. It changes in the same transactions as the table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    /// The id of the state whose totals the table holds.
    pub(crate) owner: String,
    pub(crate) checkpoint: u64,
    /// The tasks whose parts of that checkpoint are in, each on a line.
    pub(crate) parts: String,
    /// The last attempt in which a bolt refilled the table.
    pub(crate) refilled: u64,
    /// Whether values are written on top of the rows that were there before.
    pub(crate) adds: bool,
    /// Tells a table that someone has emptied from one that was left empty.
    pub(crate) has_rows: bool,
}

impl Mark {
    /// Notes a task's part of a checkpoint. False if that is stale or repeated.
    ///
    /// A checkpoint completes only after every task has committed the one before, so parts of two
    /// checkpoints never mix.
    pub(crate) fn advance(&mut self, checkpoint: u64, part: &str) -> bool {
        if checkpoint > self.checkpoint {
            (self.checkpoint, self.parts) = (checkpoint, String::new());
        }
        let is_new = checkpoint == self.checkpoint && !self.parts.lines().any(|it| it == part);
        if is_new {
            self.parts.extend([part, "\n"]);
        }
        is_new
    }

    /// Whether the table lacks rows that the restored pending commits will not bring.
    fn is_behind(&self, settled: Settled) -> bool {
        (self.checkpoint, self.parts.lines().count()) < (settled.checkpoint, settled.parts)
    }
}

/// The last two checkpoints in which one task had rows to commit. It is the sink's managed state.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Commits {
    pub(crate) previous: u64,
    pub(crate) last: u64,
    /// Whether the rows of `last` were staged in the store, so that no pending commit carries them.
    #[serde(default)]
    pub(crate) is_staged: bool,
}

impl Commits {
    pub(crate) fn state_name(table: &SqlTable) -> String {
        format!("{}.commits", table.name)
    }
}

/// The last checkpoint that the restored state knows to be committed, and in how many parts.
#[derive(Clone, Copy, Debug)]
struct Settled {
    checkpoint: u64,
    parts: usize,
}

impl Settled {
    fn of(all: &[Commits], restored: u64) -> Self {
        let settled = all.iter().map(|it| if it.last == restored { it.previous } else { it.last });
        let checkpoint = settled.clone().max().unwrap_or(0);
        Self { checkpoint, parts: settled.filter(|&it| it == checkpoint && it > 0).count() }
    }
}

impl SqlTable {
    /// Whether the claimed table lacks rows that recovery will not bring. The answer is the same for
    /// every task that asks about the component `sink`.
    pub(crate) fn needs_refill(
        &self,
        task: &Task,
        sink: &str,
        database: &Database,
    ) -> Result<bool> {
        let all: Vec<Commits> = task.restored_list(sink, &Commits::state_name(self))?;
        let restored = task.restored_checkpoint().unwrap_or(0);
        let was_staged = all.iter().any(|it| it.is_staged && it.last == restored);
        let is_behind = database.read(|store| {
            let is_unstaged = was_staged && !staging::holds(store, self, restored)?;
            let mark = self.own_mark(store, &task.state_id().to_string())?;
            Ok(mark.is_behind(Settled::of(&all, restored))
                || (is_unstaged && mark.checkpoint < restored))
        });
        is_behind.map_err(|error| self.blame(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_checkpoint_is_taken_once_and_a_stale_one_never() {
        let mut mark = Mark::default();
        let offers = [(3, "a"), (3, "b"), (3, "a"), (5, "b"), (3, "c"), (5, "a"), (5, "b")];
        let taken = offers.map(|(checkpoint, part)| mark.advance(checkpoint, part));
        assert_eq!(taken, [true, true, false, true, false, true, false]);
    }

    #[test]
    fn a_table_that_lacks_one_part_is_behind() {
        let (mut mark, settled) = (Mark::default(), Settled { checkpoint: 4, parts: 2 });
        mark.advance(4, "a");
        assert!(mark.is_behind(settled));
        mark.advance(4, "b");
        assert!(!mark.is_behind(settled));
    }
}
