//! One checkpoint while its snapshots are coming in.

use std::collections::BTreeMap;

use super::Tally;
use crate::checkpoint::{CheckpointStore, Draft, TaskSnapshot};
use crate::flow::BarrierKind;
use crate::topology::TaskId;

pub(super) type Tallies = BTreeMap<TaskId, Tally>;

/// How a round gathers its snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// A barrier through every task: the checkpoint of exactly once.
    Barrier,
    /// A barrier that only flushes the tasks, before the last checkpoint of a weaker guarantee.
    Drain,
    /// The spouts' positions alone: the checkpoint of the weaker guarantees.
    Positions,
}

pub(super) struct Round {
    pub(super) method: Method,
    pub(super) kind: BarrierKind,
    pub(super) draft: Draft,
    pub(super) tallies: Tallies,
    /// How many requests for a checkpoint had been made when it began.
    pub(super) requests: u64,
    /// Whether every spout vouches for its positions.
    pub(super) is_sound: bool,
    pub(super) awaited: usize,
}

impl Round {
    pub(super) fn checkpoint(&self) -> u64 {
        self.draft.manifest.checkpoint
    }

    pub(super) fn add(&mut self, mut snapshot: TaskSnapshot, store: &CheckpointStore) {
        // It belongs to a round that was abandoned for the last one.
        if snapshot.checkpoint != self.checkpoint() {
            return;
        }
        self.awaited -= 1;
        self.tallies.insert(snapshot.task, std::mem::take(&mut snapshot.tally));
        match snapshot.positions.take() {
            Some(positions) => {
                self.draft.manifest.components[snapshot.task.component].splits.extend(positions)
            }
            None => self.is_sound = false,
        }
        store.add(&mut self.draft, snapshot);
    }
}
