//! Finding the files that sources name.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use pampero_core::{Error, Result};

use super::position::{Inode, Version};

/// As in a shell.
const GLOB: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// A regular file.
pub(super) struct Found {
    /// As the source spells it.
    pub(super) path: PathBuf,
    pub(super) version: Version,
    /// False for a file that only lies beside the inputs, and may be a rotated one.
    pub(super) is_input: bool,
}

/// The files among the sources, each once.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) files: Vec<Found>,
    /// Where new files may appear, as far as is known.
    pub(super) folders: HashSet<PathBuf>,
    excluded: Vec<PathBuf>,
    /// The files and folders met so far, and whether each is or holds a file.
    met: HashMap<Inode, bool>,
    /// Resolving a path is slow, so it is done once for each folder.
    real_folders: HashMap<PathBuf, PathBuf>,
    has_excluded: bool,
}

pub(super) fn naming(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::from(error).context(path.display())
}

/// Files come and go while they are listed and read.
pub(super) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Listing {
    pub(super) fn new(excluded: &[PathBuf]) -> Self {
        let excluded = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { excluded, ..Self::default() }
    }

    /// Adds a source's files. When it has none, returns the error that says so.
    pub(super) fn add(&mut self, source: &Source<'_>) -> Result<Option<Error>> {
        self.has_excluded = false;
        let mut has_files = false;
        for path in source.expand()? {
            self.folders.insert(folder_of(&path).to_owned());
            has_files |= self.visit(path, true)?;
        }
        self.folders.extend(source.pattern.is_some().then(|| source.base.clone()));
        let but = if self.has_excluded { " outside the job's own output" } else { "" };
        let message = format!("the input `{}` matches no file{but}", source.spelling.display());
        Ok((!has_files).then(|| Error::unrecoverable(message)))
    }

    /// Adds the other files of a folder, if it can be listed.
    pub(super) fn add_neighbours(&mut self, folder: &Path) -> Result {
        let entries = visible_entries(folder).unwrap_or_default();
        entries.into_iter().try_for_each(|entry| self.visit(entry, false).map(drop))
    }

    fn visit(&mut self, path: PathBuf, is_input: bool) -> Result<bool> {
        let entry = unless_gone(path.symlink_metadata()).map_err(naming(&path))?;
        let is_plain = entry.as_ref().is_some_and(fs::Metadata::is_file);
        // A link that leads nowhere, or in a circle, is no input.
        let Some(target) = (if is_plain { entry } else { path.metadata().ok() }) else {
            return Ok(false);
        };
        if !(target.is_file() || target.is_dir() && is_input) || self.is_excluded(&path, is_plain) {
            return Ok(false);
        }
        let version = Version::of(&target);
        if let Some(&has_files) = self.met.get(&version.inode) {
            return Ok(has_files);
        }
        self.met.insert(version.inode, target.is_file());
        if target.is_file() {
            self.files.push(Found { path, version, is_input });
            return Ok(true);
        }
        let mut has_files = false;
        for entry in visible_entries(&path).map_err(naming(&path))? {
            has_files |= self.visit(entry, true)?;
        }
        self.met.insert(version.inode, has_files);
        self.folders.insert(path);
        Ok(has_files)
    }

    fn is_excluded(&mut self, path: &Path, is_plain: bool) -> bool {
        if self.excluded.is_empty() {
            return false;
        }
        let resolve = |path: &Path| path.canonicalize().unwrap_or_default();
        let real = match path.file_name().filter(|_| is_plain) {
            Some(name) => {
                let folder = self.real_folders.entry(folder_of(path).to_owned());
                folder.or_insert_with_key(|folder| resolve(folder)).join(name)
            }
            None => resolve(path),
        };
        let is_excluded = self.excluded.iter().any(|excluded| real.starts_with(excluded));
        self.has_excluded |= is_excluded;
        is_excluded
    }
}

/// A file, folder or glob. A path that exists is never taken for a glob.
pub(super) struct Source<'a> {
    spelling: &'a Path,
    /// The absolute path up to any wildcard.
    base: PathBuf,
    /// What follows that.
    pattern: Option<Pattern>,
}

impl<'a> Source<'a> {
    pub(super) fn new(spelling: &'a Path) -> Result<Self> {
        let is_wild = |path: &Path| path.to_string_lossy().contains(['*', '?', '[']);
        let base = spelling.ancestors().find(|it| !is_wild(it) || it.exists()).unwrap_or(spelling);
        let rest = spelling.strip_prefix(base)?.to_string_lossy();
        let pattern =
            (!rest.is_empty()).then(|| Pattern::new(&rest)).transpose().map_err(|error| {
                let source = spelling.display();
                Error::unrecoverable(format_args!(
                    "the input `{source}` is no file or glob: {error}"
                ))
            })?;
        let base = if spelling.as_os_str().is_empty() {
            PathBuf::new()
        } else {
            path::absolute(Path::new(".").join(base))?
        };
        Ok(Self { spelling, base, pattern })
    }

    /// Whether it is a file, or a place where files can appear.
    pub(super) fn is_there(&self) -> bool {
        self.base.exists()
    }

    /// Whether it would name a file at this absolute path.
    pub(super) fn covers(&self, path: &Path) -> bool {
        path.strip_prefix(&self.base).is_ok_and(|rest| {
            self.pattern.as_ref().is_none_or(|pattern| {
                rest.ancestors().any(|path| pattern.matches_path_with(path, GLOB))
            })
        })
    }

    fn expand(&self) -> Result<Vec<PathBuf>> {
        let Some(pattern) = &self.pattern else { return Ok(vec![self.spelling.to_owned()]) };
        let wild_parts = Path::new(pattern.as_str()).components().count();
        let base = self.spelling.ancestors().nth(wild_parts).unwrap_or(Path::new(""));
        let whole = Path::new(&Pattern::escape(&base.to_string_lossy())).join(pattern.as_str());
        // The library's own rule for hidden files panics on a name that is not UTF-8.
        let options = MatchOptions { require_literal_leading_dot: false, ..GLOB };
        let mut paths = Vec::new();
        for path in glob::glob_with(&whole.to_string_lossy(), options)? {
            match path {
                Ok(path) if self.covers(&path::absolute(&path)?) => paths.push(path),
                Err(error) if error.error().kind() != ErrorKind::NotFound => Err(error)?,
                _ => {}
            }
        }
        Ok(paths)
    }
}

/// What a folder holds in the order of the names, without hidden files.
fn visible_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        names.push(entry?.file_name());
    }
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_unstable();
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}
