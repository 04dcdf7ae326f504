//! The file spout. [`discovery`] lists the inputs, tells known files from new ones and hands out
//! ranges of them; each task's [`reader`] turns those into lines.

mod content;
mod cursor;
mod discovery;
mod gzip;
mod identity;
mod inputs;
mod known;
mod lines;
mod pipe;
mod position;
mod progress;
mod reader;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use pampero_core::{Discovery, Result, Splits, Spout, Task};
use parking_lot::Mutex;

pub use position::FilePosition;
pub use progress::Progress;
pub use reader::FileReader;

const MAX_LINE_LIMIT: usize = 32 << 20;

/// Emits the lines of files, as bytes in the field `line`. A resumed run reads only what is new.
///
/// A source is a file, a folder with all below it, a glob, a named pipe, or `-` for standard input.
/// Any of them may be gzip. A line comes without its line end, byte-order mark or trailing spaces, and
/// blank lines are left out. Its origin is the file's path and its offset in the decompressed bytes.
pub struct FileSpout {
    sources: Vec<PathBuf>,
    excluded: Vec<PathBuf>,
    follow: bool,
    max_line_bytes: usize,
    progress: Progress,
    pipes: Arc<pipe::Pipes>,
    watch: Mutex<watch::Watch>,
}

/// Clones share their [`Progress`] and their pipes.
impl Clone for FileSpout {
    fn clone(&self) -> Self {
        Self {
            sources: self.sources.clone(),
            excluded: self.excluded.clone(),
            progress: self.progress(),
            pipes: Arc::clone(&self.pipes),
            watch: Mutex::default(),
            ..*self
        }
    }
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
            pipes: Arc::default(),
            watch: Mutex::default(),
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

    /// Rejects longer lines, without holding them in memory. The default is 1 MiB, and the most 32 MiB.
    #[must_use]
    pub fn max_line_bytes(self, bytes: usize) -> Self {
        Self { max_line_bytes: bytes.min(MAX_LINE_LIMIT), ..self }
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
        discovery::discover(self, splits)
    }

    fn open(&self, task: &mut Task) -> Result<FileReader> {
        Ok(FileReader::new(self.clone(), task.waker()))
    }

    fn paths(&self) -> Vec<PathBuf> {
        self.sources.clone()
    }
}
