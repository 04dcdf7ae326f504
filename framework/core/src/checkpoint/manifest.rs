//! The stored description of one checkpoint. Changing these types changes the stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::component::Position;

/// The random id that a topology's state gets when it is new. Sinks mark their output with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StateId(pub(crate) u64);

/// Sixteen hexadecimal digits.
impl fmt::Display for StateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) checkpoint: u64,
    /// Epoch milliseconds.
    pub(crate) taken_at: i64,
    /// Whether the bolts have been told of the end of input, and nothing has been read since.
    pub(crate) ended: bool,
    /// The state that the run was told to drop. Told the same again, as after a restart, it does not.
    pub(crate) dropped: Vec<String>,
    pub(crate) components: Vec<ComponentState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ComponentState {
    pub(crate) name: String,
    /// The fields that its keyed state is kept by.
    pub(crate) key: Option<Vec<String>>,
    pub(crate) watermark: i64,
    pub(crate) splits: BTreeMap<String, Position>,
    pub(crate) tasks: Vec<TaskState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskState {
    pub(crate) tables: BTreeMap<String, TableState>,
    pub(crate) lists: BTreeMap<String, Vec<Vec<u8>>>,
    /// A sink's pending commits.
    pub(crate) pending: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StateKind {
    Value,
    Map,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableState {
    pub(crate) kind: StateKind,
    pub(crate) keys: u64,
    /// Replayed in this order, they give the table.
    pub(crate) parts: Vec<Part>,
}

/// A run of records in a file of keyed state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) file: String,
    pub(crate) offset: u64,
    pub(crate) length: u64,
    pub(crate) checksum: u64,
    /// Records outside these hash ranges belong to another task since a rescale.
    pub(crate) ranges: Range<u16>,
}

impl Manifest {
    pub(crate) fn has_pending_commits(&self) -> bool {
        self.components.iter().flat_map(|it| &it.tasks).any(|task| !task.pending.is_empty())
    }

    pub(super) fn clear_pending_commits(&mut self) {
        self.components
            .iter_mut()
            .flat_map(|it| &mut it.tasks)
            .for_each(|task| task.pending.clear());
    }

    /// The files of keyed state that a restore reads.
    pub(super) fn files(&self) -> BTreeSet<String> {
        let names: BTreeSet<_> =
            self.components.iter().flat_map(ComponentState::parts).map(|part| &part.file).collect();
        names.into_iter().cloned().collect()
    }
}

impl ComponentState {
    pub(super) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.tasks.iter().flat_map(|task| task.tables.values()).flat_map(|table| &table.parts)
    }

    pub(super) fn has_managed_state(&self) -> bool {
        self.tasks.iter().any(|task| !task.tables.is_empty() || !task.lists.is_empty())
    }
}
