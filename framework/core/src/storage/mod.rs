//! Files under one root: what checkpoints and the file bolt are written to.

mod local;
mod memory;

use std::any::Any;
use std::io::{self, Read, Write};

pub use local::LocalStorage;
pub use memory::MemoryStorage;

/// A folder of files, here or on a distributed file system.
///
/// Paths are relative to the root, with `/` between their parts. An empty, `.` or `..` part is
/// refused, so nothing leaves the root. Errors name the path.
pub trait Storage: Send + Sync + 'static {
    /// Creates a file, and any folders above it. It never overwrites.
    fn create(&self, path: &str) -> io::Result<Box<dyn StorageWriter>>;

    /// Opens a file again, to write at its end. Storage that cannot do that fails with `Unsupported`.
    fn append(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        let message = format!("{} cannot be appended to", self.locate(path));
        Err(io::Error::new(io::ErrorKind::Unsupported, message))
    }

    /// Reads a file from `offset` on.
    fn open(&self, path: &str, offset: u64) -> io::Result<Box<dyn Read + Send>>;

    /// The length of a file, or `None` when there is none.
    fn length(&self, path: &str) -> io::Result<Option<u64>>;

    /// What a folder holds, in the order of the names. `""` is the root; a missing folder is empty.
    fn list(&self, folder: &str) -> io::Result<Vec<StorageEntry>>;

    /// Renames a file atomically and durably, over any file at `to`.
    fn replace(&self, from: &str, to: &str) -> io::Result<()>;

    /// Renames a file atomically and durably. It fails with `AlreadyExists` rather than overwrite.
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        if self.length(to)?.is_some() {
            let message = format!("{} exists already", self.locate(to));
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, message));
        }
        self.replace(from, to)
    }

    /// Removes a file, if it is there.
    fn remove(&self, path: &str) -> io::Result<()>;

    /// Keeps other runs out until the guard is dropped or the process dies.
    /// It fails with `WouldBlock` when one of them has the lock.
    fn lock(&self) -> io::Result<Box<dyn Any + Send>>;

    /// As [`lock`](Self::lock), but shared with other holders of this kind: a cluster's workers.
    fn lock_shared(&self) -> io::Result<Box<dyn Any + Send>> {
        self.lock()
    }

    /// The full name of a path, for messages.
    fn locate(&self, path: &str) -> String;
}

/// A file being written. It does no buffering of its own.
pub trait StorageWriter: Write + Send {
    /// Makes the file and all that has been written to it survive a power cut.
    fn sync(&mut self) -> io::Result<()>;
}

/// A file or folder in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StorageEntry {
    /// The last part of its path.
    pub name: String,
    /// Whether it is a folder.
    pub is_folder: bool,
}

fn check_path(path: &str) -> io::Result<()> {
    if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let message = format!("`{}` is not a path under the root", path.escape_debug());
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn behaves_as_storage(storage: &dyn Storage) {
        let mut file = storage.create("a/b/.hidden").unwrap();
        file.write_all(b"hel").unwrap();
        file.sync().unwrap();
        storage.append("a/b/.hidden").unwrap().write_all(b"lo").unwrap();
        storage.create("a/taken").unwrap();
        let kind = |result: io::Result<()>| result.unwrap_err().kind();

        assert_eq!(kind(storage.create("a/taken").map(drop)), io::ErrorKind::AlreadyExists);
        assert_eq!(kind(storage.rename("a/b/.hidden", "a/taken")), io::ErrorKind::AlreadyExists);
        assert_eq!(kind(storage.create("a/../../x").map(drop)), io::ErrorKind::InvalidInput);
        assert_eq!(kind(storage.open("/etc", 0).map(drop)), io::ErrorKind::InvalidInput);
        assert_eq!(kind(storage.rename("missing", "x")), io::ErrorKind::NotFound);

        storage.rename("a/b/.hidden", "a/c/shown").unwrap();
        assert_eq!(io::read_to_string(storage.open("a/c/shown", 1).unwrap()).unwrap(), "ello");
        assert_eq!(storage.length("a/c/shown").unwrap(), Some(5));
        assert_eq!(storage.list("").unwrap(), [StorageEntry { name: "a".into(), is_folder: true }]);
        assert_eq!(storage.list("missing").unwrap(), []);

        storage.remove("a/taken").unwrap();
        storage.remove("a/taken").unwrap();
        assert_eq!(storage.length("a/taken").unwrap(), None);

        let lock = storage.lock().unwrap();
        assert_eq!(kind(storage.lock().map(drop)), io::ErrorKind::WouldBlock);
        drop(lock);
        let _shared = [storage.lock_shared().unwrap(), storage.lock_shared().unwrap()];
        assert_eq!(kind(storage.lock().map(drop)), io::ErrorKind::WouldBlock);
    }

    #[test]
    fn a_local_folder_behaves_as_storage() {
        let folder = tempfile::tempdir().unwrap();
        behaves_as_storage(&LocalStorage::new(folder.path().join("root")));
    }

    #[test]
    fn memory_behaves_as_storage() {
        behaves_as_storage(&MemoryStorage::default());
    }
}
