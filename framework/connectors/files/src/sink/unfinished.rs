//! The files that are being written: their buffers, and the few descriptors that they share.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use pampero_core::{Storage, StorageWriter};

use super::PendingFile;
use super::names::Hidden;

/// A hidden file that takes lines.
pub(super) struct Unfinished {
    /// Where it will appear.
    path: String,
    pub(super) buffer: Vec<u8>,
    /// The processing time that its age counts from.
    pub(super) begun: Option<i64>,
    written: u64,
    synced: u64,
}

impl Unfinished {
    pub(super) fn new(path: String, begun: Option<i64>) -> Self {
        Self { path, buffer: Vec::new(), begun, written: 0, synced: 0 }
    }

    #[inline]
    pub(super) fn length(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }
}

/// Open files, of which the one that has gone unused the longest is closed to make room.
pub(super) struct Descriptors {
    storage: Arc<dyn Storage>,
    hidden: Hidden,
    limit: usize,
    open: VecDeque<(String, Box<dyn StorageWriter>)>,
}

impl Descriptors {
    pub(super) fn new(storage: Arc<dyn Storage>, hidden: Hidden, limit: usize) -> Self {
        Self { storage, hidden, limit, open: VecDeque::new() }
    }

    /// Empties a file's buffer into it.
    pub(super) fn write_out(&mut self, file: &mut Unfinished) -> io::Result<()> {
        if !file.buffer.is_empty() {
            self.with_writer(file, |writer| writer.write_all(&file.buffer))?;
            file.written = file.length();
            file.buffer.clear();
        }
        Ok(())
    }

    /// Makes all of a file durable, and closes it if it is finished.
    pub(super) fn sync(
        &mut self,
        file: &mut Unfinished,
        is_finished: bool,
    ) -> io::Result<PendingFile> {
        self.write_out(file)?;
        if file.synced < file.written {
            self.with_writer(file, |writer| writer.sync())?;
            file.synced = file.written;
        }
        if is_finished {
            self.take(file);
        }
        Ok(PendingFile { path: file.path.clone(), length: file.written, is_finished })
    }

    fn take(&mut self, file: &Unfinished) -> Option<(String, Box<dyn StorageWriter>)> {
        self.open.remove(self.open.iter().rposition(|(path, _)| *path == file.path)?)
    }

    fn with_writer(
        &mut self,
        file: &Unfinished,
        action: impl FnOnce(&mut dyn StorageWriter) -> io::Result<()>,
    ) -> io::Result<()> {
        let (path, mut writer) = match self.take(file) {
            Some(open) => open,
            None => (file.path.clone(), self.open_writer(file)?),
        };
        action(&mut *writer)?;
        self.open.push_back((path, writer));
        Ok(())
    }

    fn open_writer(&mut self, file: &Unfinished) -> io::Result<Box<dyn StorageWriter>> {
        if self.open.len() >= self.limit {
            self.open.pop_front().map_or(Ok(()), |(_, mut unused)| unused.flush())?;
        }
        let hidden = self.hidden.path(&file.path);
        if file.written == 0 { self.storage.create(&hidden) } else { self.storage.append(&hidden) }
    }
}
