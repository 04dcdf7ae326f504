//! What can be done to a state folder without running its topology.

use std::io;

use super::names::{self, POINTER};
use super::pointer::{self, Pointer};
use super::{StateError, file, restore};
use crate::{Storage, Topology};

/// How often a copy starts again because the running topology has removed a file that it needed.
const COPY_TRIES: usize = 5;

/// Checks that a topology could resume from a state folder, which may be in use.
/// Whether its state's types fit is known only when its tasks start.
///
/// # Errors
/// What starting the topology would report.
pub fn check_state(
    topology: &Topology,
    storage: &dyn Storage,
    dropped: &[String],
) -> Result<(), StateError> {
    let Some(pointer) = Pointer::read(storage)? else { return Ok(()) };
    restore::fit(&pointer, pointer.latest(storage)?, storage, topology, dropped).map(drop)
}

/// Copies the latest checkpoint of a state folder, which may be in use, and returns its number.
///
/// The copy is new state with an id of its own. Pending commits stay behind, for the original to finish.
/// If there are any, the copy resumes from the next number, as the original would after finishing them.
///
/// # Errors
/// When `from` has no checkpoint or a damaged one, or `to` has state already.
pub fn copy_state(from: &dyn Storage, to: &dyn Storage) -> Result<u64, StateError> {
    let _lock = pointer::lock(to, Storage::lock)?;
    if Pointer::read(to)?.is_some() {
        return Err(io::Error::other(format!("{} holds state already", to.locate(""))).into());
    }
    let mut tries = 1;
    loop {
        let copied = copy_latest(from, to);
        if copied.is_err() {
            remove_all(to)?;
        }
        match copied {
            Err(StateError::Damaged { .. }) if tries < COPY_TRIES => tries += 1,
            copied => return copied,
        }
    }
}

fn copy_latest(from: &dyn Storage, to: &dyn Storage) -> Result<u64, StateError> {
    let found = Pointer::read(from)?.and_then(|it| Some((it.manifests.last()?.clone(), it)));
    let (name, original) =
        found.ok_or_else(|| io::Error::other(format!("{} has no checkpoint", from.locate(""))))?;
    let mut manifest = original.latest(from)?;
    // The copy keeps the file's name, so a copy of the copy reports the same number.
    let number = names::number_of_manifest(&name).unwrap_or(manifest.checkpoint);
    if manifest.has_pending_commits() {
        // A sink expects the commits of the restored checkpoint to come back, and these never will.
        manifest.checkpoint += 1;
        manifest.clear_pending_commits();
    }
    for name in manifest.files() {
        let mut copy = to.create(&name)?;
        io::copy(
            &mut from.open(&name, 0).map_err(|error| file::damaged(from, &name, error))?,
            &mut copy,
        )?;
        copy.sync()?;
    }
    file::write(to, &name, &[&file::seal(&manifest)?])?;
    let pointer = Pointer {
        attempt: original.attempt,
        manifests: vec![name],
        ..Pointer::of_new_state(&original.topology)
    };
    pointer.publish(to, &mut None, true).map(|()| number)
}

/// Deletes a state folder's checkpoints, so that the next run starts afresh. Other files stay.
///
/// # Errors
/// When the state is in use.
pub fn purge_state(storage: &dyn Storage) -> Result<(), StateError> {
    let _lock = pointer::lock(storage, Storage::lock)?;
    Ok(remove_all(storage)?)
}

fn remove_all(storage: &dyn Storage) -> io::Result<()> {
    let is_ours = |name: &str| {
        names::attempt_of_checkpoint_file(name).or(names::attempt_of_next_pointer(name)).is_some()
    };
    storage
        .list("")?
        .iter()
        .filter(|it| is_ours(&it.name))
        .try_for_each(|it| storage.remove(&it.name))?;
    storage.remove(POINTER)
}
