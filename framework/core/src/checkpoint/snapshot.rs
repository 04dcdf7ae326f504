//! What one task contributes to a checkpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::StateKind;
use crate::component::Position;
use crate::run::Tally;
use crate::topology::TaskId;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskSnapshot {
    pub(crate) task: TaskId,
    pub(crate) checkpoint: u64,
    /// All that the task has counted in this attempt.
    pub(crate) tally: Tally,
    pub(crate) watermark: i64,
    /// The splits that a spout's task holds. `None` when it cannot vouch for them, as tuples are unacked.
    pub(crate) positions: Option<Vec<(String, Position)>>,
    pub(crate) tables: Vec<TableChanges>,
    pub(crate) lists: BTreeMap<String, Vec<Vec<u8>>>,
    pub(crate) pending: Option<Vec<u8>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TableChanges {
    pub(crate) name: String,
    pub(crate) kind: StateKind,
    pub(crate) keys: u64,
    /// How many of the newest parts from earlier checkpoints are still needed, at most.
    pub(crate) keep: usize,
    pub(crate) parts: Vec<Vec<u8>>,
}
