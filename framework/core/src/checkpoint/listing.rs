//! Looking at stored state without running its topology.

use std::collections::BTreeSet;

use serde::Serialize;

use super::manifest::{ComponentState, Manifest};
use super::pointer::Pointer;
use super::{StateError, file};
use crate::Storage;

/// What a state folder holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StateInfo {
    /// The name of the topology that it belongs to.
    pub topology: String,
    /// Its [`StateId`](crate::StateId), written out.
    pub id: String,
    /// How often the topology has started or rolled back.
    pub attempts: u64,
    /// The kept checkpoints, oldest first. A run resumes from the last.
    pub checkpoints: Vec<CheckpointInfo>,
}

/// One kept checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// Its number.
    pub number: u64,
    /// When it began, in epoch milliseconds.
    pub taken_at: i64,
    /// All components of the topology as it was then.
    pub components: Vec<ComponentInfo>,
}

/// What a checkpoint holds for one component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ComponentInfo {
    /// The component's name.
    pub name: String,
    /// Its parallelism.
    pub tasks: usize,
    /// The names of its managed state that is not empty.
    pub states: BTreeSet<String>,
    /// Keys, over all of its keyed state.
    pub keys: u64,
    /// Splits with a stored position.
    pub splits: usize,
    /// Commits that were prepared and may not be finished.
    pub pending_commits: usize,
    /// The bytes that a restore reads.
    pub bytes: u64,
}

impl StateInfo {
    /// Reads the listing, or `None` when there is no state. It takes no lock, so the topology may be running.
    ///
    /// # Errors
    /// When the pointer or the latest checkpoint is damaged or of a newer format.
    pub fn read(storage: &dyn Storage) -> Result<Option<Self>, StateError> {
        let Some(pointer) = Pointer::read(storage)? else { return Ok(None) };
        let mut checkpoints = Vec::new();
        for name in &pointer.manifests {
            match file::read::<Manifest>(storage, name) {
                Ok(manifest) => checkpoints.push(CheckpointInfo {
                    number: manifest.checkpoint,
                    taken_at: manifest.taken_at,
                    components: manifest.components.iter().map(describe).collect(),
                }),
                Err(error) if pointer.manifests.last() == Some(name) => return Err(error),
                // A running topology may just have removed it.
                Err(_) => {}
            }
        }
        let (id, attempts) = (pointer.state_id.to_string(), pointer.attempt);
        Ok(Some(Self { topology: pointer.topology, id, attempts, checkpoints }))
    }
}

fn describe(component: &ComponentState) -> ComponentInfo {
    let tasks = || component.tasks.iter();
    let pending = || tasks().flat_map(|task| &task.pending);
    let items = tasks().flat_map(|task| task.lists.values().flatten());
    let inline = component.splits.values().chain(pending()).chain(items).map(|it| it.len() as u64);
    // Since a rescale, several tasks may share a part.
    let parts: BTreeSet<_> = component.parts().map(|it| (&it.file, it.offset, it.length)).collect();
    ComponentInfo {
        name: component.name.clone(),
        tasks: component.tasks.len(),
        states: tasks().flat_map(|it| it.tables.keys().chain(it.lists.keys())).cloned().collect(),
        keys: tasks().flat_map(|task| task.tables.values()).map(|table| table.keys).sum(),
        splits: component.splits.len(),
        pending_commits: pending().count(),
        bytes: inline.chain(parts.iter().map(|part| part.2)).sum(),
    }
}
