//! The file sink: lines go to hidden files, which appear by rename once they are finished.

mod dead_letters;
mod names;
mod partition;
mod publish;
mod unfinished;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pampero_core::{Error, Field, LocalStorage, Result, Storage, Task, Tuple};

pub use dead_letters::DeadLetterFiles;
pub use publish::PendingFile;
pub use writer::FileWriter;

type Partitioner = dyn Fn(Tuple<'_>, &mut String) -> Result + Send + Sync;

/// Where and how lines are written. Each task [opens](Self::open) its own writer from it.
///
/// ```
/// # use pampero_core::prelude::*;
/// # use pampero_files::FileSink;
/// let files = FileSink::new("cleaned").partition_by(|input, folder| {
///     folder.push_str("logdate=");
///     folder.push_str(input.get("day")?);
///     Ok(())
/// });
/// # let mut topology = Topology::builder("clean");
/// topology.sink("out", move |task| files.open(task)).local_or_shuffle("views");
/// ```
#[derive(Clone)]
pub struct FileSink {
    storage: Arc<dyn Storage>,
    format: Format,
    partitioner: Option<Arc<Partitioner>>,
    rotate_at_bytes: u64,
    rotate_after: Duration,
    max_open_files: usize,
    extension: String,
}

/// How a tuple becomes a line.
#[derive(Clone)]
enum Format {
    Field(String),
    DeadLetter,
}

impl FileSink {
    /// Writes under a local folder, which is made when there is a first line for it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self::on(LocalStorage::new(folder))
    }

    /// Writes under the root of any storage.
    pub fn on(storage: impl Storage) -> Self {
        Self {
            storage: Arc::new(storage),
            format: Format::Field("line".into()),
            partitioner: None,
            rotate_at_bytes: 128 << 20,
            rotate_after: Duration::from_secs(60),
            max_open_files: 64,
            extension: "log".into(),
        }
    }

    /// Writes this field, of text or bytes, instead of `line`.
    #[must_use]
    pub fn field(self, name: impl Into<String>) -> Self {
        Self { format: Format::Field(name.into()), ..self }
    }

    /// Puts each tuple in the sub-folder that `partitioner` writes into the empty string it is given,
    /// with `/` between levels. What would leave the root or hide a folder is percent-escaped.
    #[must_use]
    pub fn partition_by(
        self,
        partitioner: impl Fn(Tuple<'_>, &mut String) -> Result + Send + Sync + 'static,
    ) -> Self {
        Self { partitioner: Some(Arc::new(partitioner)), ..self }
    }

    /// Finishes a file with the line that brings it to this size. The default is 128 MiB.
    #[must_use]
    pub fn rotate_at_bytes(self, bytes: u64) -> Self {
        Self { rotate_at_bytes: bytes, ..self }
    }

    /// Finishes a file at the first checkpoint that finds it this old. The default is 60 seconds.
    #[must_use]
    pub fn rotate_after(self, age: Duration) -> Self {
        Self { rotate_after: age, ..self }
    }

    /// How many files each task keeps open: 64 by default, and at least 1.
    /// Others are opened again when they have lines waiting, so this never makes more files.
    #[must_use]
    pub fn max_open_files(self, count: usize) -> Self {
        Self { max_open_files: count.max(1), ..self }
    }

    /// Ends the files' names in this instead of `log`. It may be empty.
    #[must_use]
    pub fn extension(self, extension: &str) -> Self {
        Self { extension: extension.trim_start_matches('.').into(), ..self }
    }

    /// Makes one task's writer.
    ///
    /// # Errors
    /// Unrecoverable when an input lacks the field, or the extension cannot be part of a name.
    pub fn open(&self, task: &Task) -> Result<FileWriter> {
        if self.extension.len() > 64 || self.extension.contains(['/', '\0']) {
            let extension = self.extension.escape_debug();
            return Err(Error::unrecoverable(format_args!("`{extension}` is no file extension")));
        }
        if let Format::Field(field) = &self.format {
            task.inputs().try_for_each(|input| field.as_str().index_in(input).map(drop))?;
        }
        Ok(FileWriter::new(self.clone(), task))
    }
}
