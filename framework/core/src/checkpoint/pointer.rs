//! The pointer to the latest checkpoint: the one thing that is ever replaced, and the lock around it.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::io;

use serde::{Deserialize, Serialize};

use super::file::{self, StateError};
use super::names::{self, POINTER};
use super::{Manifest, StateId};
use crate::Storage;

/// Decides which of a cluster's coordinators may complete checkpoints, by keeping the pointer.
///
/// It is called on the coordinator's own thread. It blocks through an outage, and reads back a write
/// whose outcome is unknown. An error means that this worker has been superseded, and ends it.
pub trait Arbiter: Send + 'static {
    /// What was last written, by anyone.
    fn read(&mut self) -> io::Result<Option<Vec<u8>>>;

    /// Writes only if nobody else has since this arbiter's last call, and its worker is still the assigned one.
    fn compare_and_set(&mut self, pointer: &[u8]) -> io::Result<()>;
}

/// A checkpoint is complete when this names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Pointer {
    pub(super) topology: String,
    pub(super) state_id: StateId,
    pub(super) attempt: u64,
    /// The manifests that are kept, oldest first. Only the last is ever restored.
    pub(super) manifests: Vec<String>,
}

pub(crate) type Lock = Box<dyn Any + Send>;

pub(crate) fn lock(
    storage: &dyn Storage,
    take: fn(&dyn Storage) -> io::Result<Lock>,
) -> Result<Lock, StateError> {
    take(storage).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => StateError::InUse(storage.locate("")),
        _ => error.into(),
    })
}

impl Pointer {
    pub(super) fn of_new_state(topology: &str) -> Self {
        // The standard hasher's keys come from the operating system's random source.
        let state_id = StateId(RandomState::new().hash_one(std::time::SystemTime::now()));
        Self { topology: topology.to_owned(), state_id, attempt: 0, manifests: Vec::new() }
    }

    /// The pointer in the folder. `None` when the folder has no state.
    pub(super) fn read(storage: &dyn Storage) -> Result<Option<Self>, StateError> {
        if storage.length(POINTER)?.is_some() {
            return file::read(storage, POINTER).map(Some);
        }
        if storage
            .list("")?
            .iter()
            .any(|entry| names::attempt_of_checkpoint_file(&entry.name).is_some())
        {
            let problem = "it is missing though checkpoints are there, so the latest is not known";
            return Err(file::damaged(storage, POINTER, problem));
        }
        Ok(None)
    }

    /// The later of the arbiter's pointer and the folder's, which a local run may have moved on.
    pub(super) fn read_latest(
        storage: &dyn Storage,
        arbiter: &mut Option<Box<dyn Arbiter>>,
    ) -> Result<Option<Self>, StateError> {
        let agreed =
            arbiter.as_mut().map(|it| it.read().map_err(StateError::Superseded)).transpose()?;
        let Some(agreed) = agreed.flatten() else { return Self::read(storage) };
        let agreed: Self = file::unseal(&agreed, "the cluster's checkpoint pointer".into())?;
        if storage.length(POINTER)?.is_none() {
            return Ok(Some(agreed));
        }
        let mirrored: Self = file::read(storage, POINTER)?;
        let age = |it: &Self| (it.attempt, it.manifests.last().cloned());
        let is_behind = mirrored.state_id == agreed.state_id && age(&mirrored) < age(&agreed);
        Ok(Some(if is_behind { agreed } else { mirrored }))
    }

    /// Replaces the pointer, with the arbiter's leave if there is one.
    pub(super) fn publish(
        &self,
        storage: &dyn Storage,
        arbiter: &mut Option<Box<dyn Arbiter>>,
        is_new_attempt: bool,
    ) -> Result<(), StateError> {
        let (next, bytes) = (names::next_pointer(self.attempt), file::seal(self)?);
        storage.remove(&next)?;
        file::write(storage, &next, &[&bytes])?;
        arbiter
            .iter_mut()
            .try_for_each(|it| it.compare_and_set(&bytes))
            .map_err(StateError::Superseded)?;
        if is_new_attempt {
            // A frozen coordinator that had got this far then wakes up with nothing to rename.
            let is_stale = |name: &str| {
                names::attempt_of_next_pointer(name).is_some_and(|it| it < self.attempt)
            };
            storage
                .list("")?
                .iter()
                .filter(|it| is_stale(&it.name))
                .try_for_each(|it| storage.remove(&it.name))?;
        }
        Ok(storage.replace(&next, POINTER)?)
    }

    /// The checkpoint to restore, which is empty while there is none.
    pub(super) fn latest(&self, storage: &dyn Storage) -> Result<Manifest, StateError> {
        self.manifests
            .last()
            .map_or_else(|| Ok(Manifest::default()), |name| file::read(storage, name))
    }

    /// The full name of the file that a restore begins with, for messages.
    pub(super) fn source(&self, storage: &dyn Storage) -> String {
        storage.locate(self.manifests.last().map_or(POINTER, String::as_str))
    }
}
