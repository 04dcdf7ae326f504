//! Storage in memory, for tests and for runs that need not resume.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Storage, StorageEntry, StorageWriter, check_path};

/// Storage in memory. Its clones share the files.
#[derive(Clone, Debug, Default)]
pub struct MemoryStorage {
    files: Arc<Mutex<BTreeMap<String, MemoryFile>>>,
    lock: Arc<Mutex<Weak<Holder>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Holder {
    One,
    Many,
}

#[derive(Clone, Debug, Default)]
struct MemoryFile {
    bytes: Arc<Mutex<Vec<u8>>>,
    read_to: usize,
}

impl MemoryStorage {
    fn error(&self, kind: ErrorKind, path: &str) -> io::Error {
        io::Error::new(kind, format!("{}: {kind}", self.locate(path)))
    }

    fn lock_as(&self, holder: Holder) -> io::Result<Box<dyn Any + Send>> {
        let mut lock = self.lock.lock();
        let guard = match lock.upgrade() {
            None => Arc::new(holder),
            Some(guard) if (*guard, holder) == (Holder::Many, Holder::Many) => guard,
            Some(_) => return Err(self.error(ErrorKind::WouldBlock, "")),
        };
        *lock = Arc::downgrade(&guard);
        Ok(Box::new(guard))
    }

    fn file(&self, path: &str) -> io::Result<Option<MemoryFile>> {
        check_path(path)?;
        Ok(self.files.lock().get(path).cloned())
    }
}

impl Storage for MemoryStorage {
    fn create(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        if self.file(path)?.is_some() {
            return Err(self.error(ErrorKind::AlreadyExists, path));
        }
        Ok(Box::new(self.files.lock().entry(path.to_owned()).or_default().clone()))
    }

    fn append(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        Ok(Box::new(self.file(path)?.ok_or_else(|| self.error(ErrorKind::NotFound, path))?))
    }

    fn open(&self, path: &str, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let file = self.file(path)?.ok_or_else(|| self.error(ErrorKind::NotFound, path))?;
        Ok(Box::new(MemoryFile { read_to: offset as usize, ..file }))
    }

    fn length(&self, path: &str) -> io::Result<Option<u64>> {
        Ok(self.file(path)?.map(|file| file.bytes.lock().len() as u64))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<StorageEntry>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let files = self.files.lock();
        let below = files.keys().filter_map(|path| path.strip_prefix(&prefix));
        let entries: BTreeSet<_> = below
            .map(|path| path.split_once('/').map_or((path, false), |at| (at.0, true)))
            .collect();
        let entry = |(name, is_folder): (&str, _)| StorageEntry { name: name.into(), is_folder };
        Ok(entries.into_iter().map(entry).collect())
    }

    fn replace(&self, from: &str, to: &str) -> io::Result<()> {
        check_path(to)?;
        let mut files = self.files.lock();
        let file = files.remove(from).ok_or_else(|| self.error(ErrorKind::NotFound, from))?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.files.lock().remove(path);
        Ok(())
    }

    fn lock(&self) -> io::Result<Box<dyn Any + Send>> {
        self.lock_as(Holder::One)
    }

    fn lock_shared(&self) -> io::Result<Box<dyn Any + Send>> {
        self.lock_as(Holder::Many)
    }

    fn locate(&self, path: &str) -> String {
        format!("memory:{path}")
    }
}

impl Read for MemoryFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.lock().get(self.read_to..).unwrap_or_default().read(buffer)?;
        self.read_to += read;
        Ok(read)
    }
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StorageWriter for MemoryFile {
    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }
}
