//! Checkpoints: what tasks report, what is stored, and how it is fitted to a changed topology.
//!
//! A barrier makes each task send a `snapshot`. The `store` writes them as one `manifest` and a file of
//! keyed state for each component, and the checkpoint is complete once the pointer names it.
//! `restore` deals the latest one out to the tasks of the next attempt.

mod file;
mod listing;
mod manifest;
mod names;
mod pointer;
mod restore;
mod snapshot;
mod store;
mod upkeep;

pub use file::StateError;
pub(crate) use file::read_part;
pub use listing::{CheckpointInfo, ComponentInfo, StateInfo};
pub use manifest::StateId;
pub(crate) use manifest::{Manifest, StateKind, TableState, TaskState};
pub use pointer::Arbiter;
pub(crate) use pointer::lock;
pub(crate) use restore::owned_ranges;
pub(crate) use snapshot::{TableChanges, TaskSnapshot};
pub(crate) use store::{CheckpointStore, Draft};
pub use upkeep::{check_state, copy_state, purge_state};
