//! One task of the file sink.

use std::io;
use std::sync::Arc;

use indexmap::IndexMap;
use pampero_core::{Blame, Prepare, Result, Sink, Task, Tuple};

use super::names::{Hidden, Names};
use super::unfinished::{Descriptors, Unfinished};
use super::{FileSink, Format, PendingFile, dead_letters, partition, publish};

/// A buffer is written out when it has this much.
const WRITE_BYTES: usize = 240 << 10;

/// All buffers are written out and freed when together they take this much memory.
const MAX_BUFFER_BYTES: usize = 32 << 20;

/// Each unfinished file is named in every checkpoint, so all are finished when there are this many.
const MAX_UNFINISHED_FILES: usize = 50_000;

/// The [`Sink`] that [`FileSink::open`] makes for one task.
pub struct FileWriter {
    settings: FileSink,
    names: Names,
    descriptors: Descriptors,
    /// By partition, as the partitioner spells it.
    unfinished: IndexMap<String, Unfinished, foldhash::fast::RandomState>,
    /// The index of the file that was written last, since partitions come in runs.
    current: usize,
    partition: String,
    buffer_bytes: usize,
    /// Finished since the last prepare.
    finished: Vec<PendingFile>,
    last_prepare: Option<i64>,
    /// What recovery has left for its own repetition, which a later checkpoint rules out.
    markers: Vec<String>,
}

impl FileWriter {
    pub(super) fn new(settings: FileSink, task: &Task) -> Self {
        let (names, storage) = (Names::new(task, &settings.extension), &settings.storage);
        Self {
            descriptors: Descriptors::new(
                Arc::clone(storage),
                names.hidden,
                settings.max_open_files,
            ),
            settings,
            names,
            unfinished: IndexMap::default(),
            current: 0,
            partition: String::new(),
            buffer_bytes: 0,
            finished: Vec::new(),
            last_prepare: None,
            markers: Vec::new(),
        }
    }

    /// Makes the file of the tuple's partition the current one.
    #[inline]
    fn select_file(&mut self, input: Tuple<'_>) -> Result {
        if let Some(partitioner) = &self.settings.partitioner {
            self.partition.clear();
            partitioner(input, &mut self.partition)?;
            if self.unfinished.get_index(self.current).is_some_and(|it| *it.0 == self.partition) {
                return Ok(());
            }
        } else if !self.unfinished.is_empty() {
            return Ok(());
        }
        self.current = match self.unfinished.get_index_of(&self.partition) {
            Some(index) => index,
            None => self.begin_file()?,
        };
        Ok(())
    }

    #[cold]
    fn begin_file(&mut self) -> Result<usize> {
        let path = self.names.next(&partition::folder_for(&self.partition)?);
        if self.unfinished.len() >= MAX_UNFINISHED_FILES {
            self.finish_files(|_| true).or_fatal()?;
        }
        let file = Unfinished::new(path, self.last_prepare);
        Ok(self.unfinished.insert_full(self.partition.clone(), file).0)
    }

    /// Rotates the current file, or writes out its buffer, or everyone's.
    #[cold]
    fn make_room(&mut self) -> io::Result<()> {
        let file = &mut self.unfinished[self.current];
        if file.length() >= self.settings.rotate_at_bytes {
            return self.finish_file(self.current);
        }
        self.descriptors.write_out(file)?;
        if self.buffer_bytes >= MAX_BUFFER_BYTES {
            for file in self.unfinished.values_mut() {
                self.descriptors.write_out(file)?;
                file.buffer = Vec::new();
            }
            self.buffer_bytes = 0;
        }
        Ok(())
    }

    fn finish_file(&mut self, index: usize) -> io::Result<()> {
        if let Some((_, mut file)) = self.unfinished.swap_remove_index(index) {
            self.buffer_bytes -= file.buffer.capacity();
            if file.length() > 0 {
                self.finished.push(self.descriptors.sync(&mut file, true)?);
            }
        }
        Ok(())
    }

    fn awaits_checkpoint(&self) -> bool {
        // Only under exactly once does a commit prove that a checkpoint is complete.
        !self.markers.is_empty() && self.names.hidden == Hidden::Pending
    }

    fn remove_markers(&mut self) -> Result {
        self.markers.drain(..).try_for_each(|it| self.settings.storage.remove(&it)).or_fatal()
    }

    fn finish_files(&mut self, mut is_due: impl FnMut(&mut Unfinished) -> bool) -> io::Result<()> {
        for index in (0..self.unfinished.len()).rev() {
            if is_due(&mut self.unfinished[index]) {
                self.finish_file(index)?;
            }
        }
        Ok(())
    }
}

// An error of the storage is always fatal: it may have left half a line, which only recovery can mend.
impl Sink for FileWriter {
    type Pending = Vec<PendingFile>;

    fn recover(&mut self, pending: Vec<Self::Pending>) -> Result {
        self.markers =
            publish::recover(&*self.settings.storage, &mut self.names, &pending.concat())?;
        Ok(())
    }

    fn write(&mut self, input: Tuple<'_>) -> Result {
        self.select_file(input)?;
        let file = &mut self.unfinished[self.current];
        let capacity = file.buffer.capacity();
        match &self.settings.format {
            Format::Field(name) => file.buffer.extend_from_slice(input.get(name.as_str())?),
            Format::DeadLetter => file.buffer.extend(dead_letters::to_json(input)?),
        }
        file.buffer.push(b'\n');
        self.buffer_bytes += file.buffer.capacity() - capacity;
        if file.buffer.len() >= WRITE_BYTES
            || file.length() >= self.settings.rotate_at_bytes
            || self.buffer_bytes >= MAX_BUFFER_BYTES
        {
            self.make_room().or_fatal()?;
        }
        Ok(())
    }

    fn prepare(&mut self, Prepare { now, last, .. }: Prepare) -> Result<Option<Self::Pending>> {
        self.last_prepare = Some(now);
        let max_age = i64::try_from(self.settings.rotate_after.as_millis()).unwrap_or(i64::MAX);
        self.finish_files(|file| {
            last || file.length() == 0 || now - *file.begun.get_or_insert(now) >= max_age
        })
        .or_fatal()?;
        let mut pending = std::mem::take(&mut self.finished);
        for file in self.unfinished.values_mut() {
            pending.push(self.descriptors.sync(file, false).or_fatal()?);
        }
        Ok((!pending.is_empty() || self.awaits_checkpoint()).then_some(pending))
    }

    fn commit(&mut self, pending: Self::Pending) -> Result {
        if self.awaits_checkpoint() {
            self.remove_markers()?;
        }
        let mut finished = pending.iter().filter(|file| file.is_finished);
        finished.try_for_each(|file| file.publish(&*self.settings.storage, self.names.hidden))
    }

    fn close(&mut self) -> Result {
        self.remove_markers()
    }
}
