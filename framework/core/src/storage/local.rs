//! Storage in a local folder.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{Storage, StorageEntry, StorageWriter, check_path};

const LOCK: &str = "lock";

/// Storage in a local folder, which is made when it is first written to.
#[derive(Clone, Debug)]
pub struct LocalStorage {
    root: PathBuf,
}

impl LocalStorage {
    /// Storage under `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    fn lock_with(
        &self,
        lock: fn(&File) -> Result<(), fs::TryLockError>,
    ) -> io::Result<Box<dyn Any + Send>> {
        self.at(LOCK, |path| {
            make_parents(path)?;
            let file = File::options().create(true).read(true).append(true).open(path)?;
            lock(&file)?;
            Ok(Box::new(Lock(file)) as _)
        })
    }

    /// Does something to the file at `path`, and names it in any error.
    fn at<T>(&self, path: &str, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        check_path(path)?;
        let full = self.root.join(path);
        action(&full).map_err(naming(&full))
    }
}

fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A new name is durable only when the folder that holds it has been synced.
fn sync_name(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn make_parents(path: &Path) -> io::Result<()> {
    let folder = parent(path);
    let missing: Vec<_> =
        folder.ancestors().take_while(|at| !at.as_os_str().is_empty() && !at.exists()).collect();
    fs::create_dir_all(folder)?;
    missing.into_iter().try_for_each(sync_name)
}

impl Storage for LocalStorage {
    fn create(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        self.at(path, |path| {
            make_parents(path)?;
            let file = File::create_new(path)?;
            Ok(Box::new(LocalWriter { file, path: path.to_owned(), name_synced: false }) as _)
        })
    }

    fn append(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        self.at(path, |path| {
            let file = File::options().append(true).open(path)?;
            Ok(Box::new(LocalWriter { file, path: path.to_owned(), name_synced: false }) as _)
        })
    }

    fn open(&self, path: &str, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        self.at(path, |path| {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(offset))?;
            Ok(Box::new(file) as _)
        })
    }

    fn length(&self, path: &str) -> io::Result<Option<u64>> {
        self.at(path, |path| Ok(unless_missing(fs::metadata(path))?.map(|file| file.len())))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<StorageEntry>> {
        let list = |folder: &Path| {
            let mut entries = Vec::new();
            for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                entries.push(StorageEntry { name, is_folder: entry.file_type()?.is_dir() });
            }
            entries.sort_by(|left, right| left.name.cmp(&right.name));
            Ok(entries)
        };
        match folder {
            "" => list(&self.root).map_err(naming(&self.root)),
            _ => self.at(folder, list),
        }
    }

    fn replace(&self, from: &str, to: &str) -> io::Result<()> {
        let to = self.at(to, |to| make_parents(to).map(|()| to.to_owned()))?;
        self.at(from, |from| fs::rename(from, &to).and_then(|()| sync_name(&to)))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.at(path, |path| unless_missing(fs::remove_file(path)).map(drop))
    }

    fn lock(&self) -> io::Result<Box<dyn Any + Send>> {
        self.lock_with(File::try_lock)
    }

    fn lock_shared(&self) -> io::Result<Box<dyn Any + Send>> {
        self.lock_with(File::try_lock_shared)
    }

    fn locate(&self, path: &str) -> String {
        let full = if path.is_empty() { self.root.clone() } else { self.root.join(path) };
        full.display().to_string()
    }
}

struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a child process that is being started shares the descriptor for a moment.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

struct LocalWriter {
    file: File,
    path: PathBuf,
    name_synced: bool,
}

impl Write for LocalWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(naming(&self.path))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl StorageWriter for LocalWriter {
    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data().map_err(naming(&self.path))?;
        if !self.name_synced {
            sync_name(&self.path).map_err(naming(&self.path))?;
            self.name_synced = true;
        }
        Ok(())
    }
}
