//! Finding the files that sources name.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pampero_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A file's device and inode numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inode(u64, u64);

/// What changes whenever a file is written to or replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) inode: Inode,
    pub(super) length: u64,
    pub(super) modified: (i64, i64),
}

impl Version {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            inode: Inode(file.dev(), file.ino()),
            length: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }
}

/// A file that a source names.
pub(super) struct Found {
    /// As the source spells it.
    pub(super) path: PathBuf,
    pub(super) version: Version,
}

/// The regular files among the sources, each once.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<Found>,
    excluded: Vec<PathBuf>,
    /// The files and folders met so far, and whether each is or holds a file.
    met: HashMap<Inode, bool>,
    /// Folders that a glob has matched something in, and that are known not to be excluded.
    allowed: HashSet<PathBuf>,
    has_excluded: bool,
}

pub(super) fn naming(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::from(error).context(path.display())
}

/// Files come and go while they are listed and read.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Listing {
    pub(super) fn new(excluded: &[PathBuf]) -> Self {
        let excluded = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { excluded, ..Self::default() }
    }

    /// Adds a source's files. When it has none, returns the error that says so.
    pub(super) fn add(&mut self, source: &Path) -> Result<Option<Error>> {
        self.has_excluded = false;
        let mut has_files = false;
        for path in expand(source)? {
            has_files |= self.visit(path)?;
        }
        let but = if self.has_excluded { " outside the job's own output" } else { "" };
        let message = format!("the input `{}` matches no file{but}", source.display());
        Ok((!has_files).then(|| Error::unrecoverable(message)))
    }

    fn visit(&mut self, path: PathBuf) -> Result<bool> {
        let Ok(entry) = path.symlink_metadata() else { return Ok(false) };
        let is_plain = entry.is_file();
        // A link that leads nowhere, or in a circle, is no input.
        let Ok(target) = (if is_plain { Ok(entry) } else { path.metadata() }) else {
            return Ok(false);
        };
        if !(target.is_file() || target.is_dir()) || self.is_excluded(&path, is_plain) {
            return Ok(false);
        }
        let version = Version::of(&target);
        if let Some(&has_files) = self.met.get(&version.inode) {
            return Ok(has_files);
        }
        self.met.insert(version.inode, target.is_file());
        if target.is_file() {
            self.files.push(Found { path, version });
            return Ok(true);
        }
        let mut has_files = false;
        for entry in visible_entries(&path).map_err(naming(&path))? {
            has_files |= self.visit(entry)?;
        }
        self.met.insert(version.inode, has_files);
        Ok(has_files)
    }

    /// Resolving a path is slow, so a plain file shares the answer for its folder.
    fn is_excluded(&mut self, path: &Path, is_plain: bool) -> bool {
        let folder = path.parent().filter(|_| is_plain);
        if self.excluded.is_empty() || folder.is_some_and(|it| self.allowed.contains(it)) {
            return false;
        }
        let real = path.canonicalize().unwrap_or_default();
        let is_excluded = self.excluded.iter().any(|excluded| real.starts_with(excluded));
        if !self
            .excluded
            .iter()
            .any(|excluded| excluded.parent() == real.parent() && excluded.is_file())
        {
            self.allowed.extend(folder.filter(|_| !is_excluded).map(Path::to_owned));
        }
        self.has_excluded |= is_excluded;
        is_excluded
    }
}

/// The source itself if it exists, and otherwise what it matches as a glob.
fn expand(source: &Path) -> Result<Vec<PathBuf>> {
    match source.metadata() {
        Ok(_) => return Ok(vec![source.to_owned()]),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err(naming(source)(error));
        }
        Err(_) => {}
    }
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    let options = glob::MatchOptions { case_sensitive: true, ..options };
    let matches = glob::glob_with(&source.to_string_lossy(), options).map_err(|error| {
        let source = source.display();
        Error::unrecoverable(format_args!("the input `{source}` is no file and no glob: {error}"))
    })?;
    let matches =
        matches.filter(|it| !matches!(it, Err(it) if it.error().kind() == ErrorKind::NotFound));
    Ok(matches.collect::<Result<_, _>>()?)
}

/// What a folder holds in the order of the names, without hidden files.
pub(super) fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        names.push(entry?.file_name());
    }
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_unstable();
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}
