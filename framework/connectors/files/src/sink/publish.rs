//! Making hidden files visible: at a commit, and after a crash. Every step may be repeated.

use std::io::{self, BufReader, Read};

use pampero_core::{Blame, Error, Result, Storage};
use serde::{Deserialize, Serialize};

use super::names::{Hidden, Names, join};

const CHUNK_BYTES: u64 = 256 << 10;

/// A hidden file as a checkpoint records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingFile {
    /// Where it will appear.
    pub(super) path: String,
    /// How much of it is synced and belongs to the checkpoint.
    pub(super) length: u64,
    pub(super) is_finished: bool,
}

impl PendingFile {
    /// Renames a finished file, unless that has been done.
    pub(super) fn publish(&self, storage: &dyn Storage, hidden: Hidden) -> Result {
        let source = hidden.path(&self.path);
        match storage.length(&source).or_fatal()? {
            Some(length) if length < self.length => Err(self.lost(storage, &source)),
            Some(_) => storage.rename(&source, &self.path).or_fatal(),
            // Only the rename takes a hidden name away. A reader may have moved the file on since.
            None => Ok(()),
        }
    }

    /// Publishes the checkpointed start of an unfinished file once, even if a reader moves it away.
    fn publish_start(&self, storage: &dyn Storage, names: &mut Names) -> Result {
        let [source, start, marker] =
            [Hidden::Pending, Hidden::Start, Hidden::Recovered].map(|it| it.path(&self.path));
        if self.length == 0 || storage.length(&self.path)?.is_some() {
            return Ok(());
        }
        if storage.length(&marker)?.is_none() {
            storage.replace(&self.copy_start(storage, &source, names)?, &start)?;
            storage.replace(&source, &marker)?;
        }
        self.publish(storage, Hidden::Start)
    }

    /// Publishes the acked lines of a dead writer, which no checkpoint names.
    fn publish_acked(&self, storage: &dyn Storage, names: &mut Names) -> Result {
        let source = Hidden::Acked.path(&self.path);
        if self.length > 0 && storage.length(&self.path)?.is_none() {
            storage.rename(&self.copy_start(storage, &source, names)?, &self.path)?;
        }
        Ok(storage.remove(&source)?)
    }

    /// Returns the path of a hidden copy. A stale writer may still add to the source.
    fn copy_start(&self, storage: &dyn Storage, source: &str, names: &mut Names) -> Result<String> {
        if storage.length(source)?.is_none_or(|length| length < self.length) {
            return Err(self.lost(storage, source));
        }
        let copy = Hidden::Pending.path(&names.next(""));
        let mut writer = storage.create(&copy)?;
        let start = storage.open(source, 0)?.take(self.length);
        io::copy(&mut BufReader::with_capacity(CHUNK_BYTES as usize, start), &mut writer)?;
        writer.sync()?;
        Ok(copy)
    }

    fn lost(&self, storage: &dyn Storage, source: &str) -> Error {
        Error::unrecoverable(format_args!(
            "{} held {} bytes of output, and has been removed or cut; put it back, or drop this \
             component's state to go on without it",
            storage.locate(source),
            self.length
        ))
    }
}

/// Publishes what the restored checkpoint holds, then clears up after the dead writers.
/// Returns the markers that have to stay until a later checkpoint is complete.
pub(super) fn recover(
    storage: &dyn Storage,
    names: &mut Names,
    pending: &[PendingFile],
) -> Result<Vec<String>> {
    for file in pending {
        if file.is_finished {
            file.publish(storage, Hidden::Pending)?;
        } else {
            file.publish_start(storage, names)?;
        }
    }
    let mut markers = Vec::new();
    let mut folders = Vec::from_iter(names.may_inherit().then(String::new));
    while let Some(folder) = folders.pop() {
        for entry in list(storage, &folder)? {
            let path = join(&folder, &entry.name);
            match names.inherited(&entry.name) {
                Some((_, Hidden::Pending | Hidden::Start)) => storage.remove(&path)?,
                Some((_, Hidden::Recovered)) => markers.push(path),
                Some((name, Hidden::Acked)) => {
                    let length = length_of_whole_lines(storage, &path)?;
                    let file =
                        PendingFile { path: join(&folder, name), length, is_finished: false };
                    file.publish_acked(storage, names)?;
                }
                None if entry.is_folder && !entry.name.starts_with(['.', '_']) => {
                    folders.push(path)
                }
                None => {}
            }
        }
    }
    Ok(markers)
}

/// A folder that we may not read, such as `lost+found`, is not one that we wrote to.
fn list(storage: &dyn Storage, folder: &str) -> io::Result<Vec<pampero_core::StorageEntry>> {
    storage.list(folder).or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied if !folder.is_empty() => Ok(Vec::new()),
        _ => Err(error),
    })
}

fn length_of_whole_lines(storage: &dyn Storage, path: &str) -> io::Result<u64> {
    let mut start = storage.length(path)?.unwrap_or(0);
    while start > 0 {
        start = start.saturating_sub(CHUNK_BYTES);
        let mut chunk = Vec::new();
        storage.open(path, start)?.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        if let Some(newline) = memchr::memrchr(b'\n', &chunk) {
            return Ok(start + newline as u64 + 1);
        }
    }
    Ok(0)
}
