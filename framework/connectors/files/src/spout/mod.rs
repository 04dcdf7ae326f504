//! The file spout.

mod inputs;
mod progress;
mod reader;

use std::path::PathBuf;

use pampero_core::{Discovery, Result, Splits, Spout, Task};

pub use progress::Progress;
pub use reader::{FilePosition, FileReader};

/// Emits the lines of files, as bytes in the field `line`. A resumed run reads only what is new.
///
/// A source is a file, a folder with all below it, a glob, or `-` for standard input.
#[derive(Clone)]
pub struct FileSpout {
    sources: Vec<PathBuf>,
    excluded: Vec<PathBuf>,
    follow: bool,
    max_line_bytes: usize,
    progress: Progress,
}

impl FileSpout {
    /// Reads one source.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self::from_sources([source])
    }

    /// Reads several sources. A file that more than one of them reaches is read once.
    pub fn from_sources(sources: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            sources: sources.into_iter().map(Into::into).collect(),
            excluded: Vec::new(),
            follow: false,
            max_line_bytes: 1 << 20,
            progress: Progress::default(),
        }
    }

    /// Leaves out all that is under a folder, such as the job's own output. It need not exist yet.
    #[must_use]
    pub fn exclude(mut self, folder: impl Into<PathBuf>) -> Self {
        self.excluded.push(folder.into());
        self
    }

    /// Whether to wait for more lines and more files, instead of ending with those that are there.
    #[must_use]
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    /// Rejects longer lines, without holding them in memory. The default is 1 MiB.
    #[must_use]
    pub fn max_line_bytes(self, bytes: usize) -> Self {
        Self { max_line_bytes: bytes, ..self }
    }

    /// A handle that shows how much has been read.
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }
}

impl Spout for FileSpout {
    type Position = FilePosition;
    type Reader = FileReader;

    fn fields(&self) -> Vec<String> {
        vec!["line".into()]
    }

    fn discover(&self, splits: &mut Splits<'_, FilePosition>) -> Result<Discovery> {
        let mut listing = inputs::Listing::new(&self.excluded);
        for source in &self.sources {
            listing.add(source)?.map_or(Ok(()), Err)?;
        }
        self.progress.reset();
        for file in listing.files {
            let id = file.path.to_string_lossy();
            let position = splits.get(&id)?.unwrap_or(FilePosition(0));
            self.progress.add_total(file.version.length.saturating_sub(position.0));
            splits.read(&id, &id, &position)?;
        }
        Ok(Discovery::Complete)
    }

    fn open(&self, _: &mut Task) -> Result<FileReader> {
        Ok(FileReader::new(self.clone()))
    }
}
