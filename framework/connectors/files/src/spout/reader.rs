//! One task of the file spout.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use pampero_core::{Next, Result, Split, SplitReader, SpoutCollector};
use serde::{Deserialize, Serialize};

use super::FileSpout;

/// Where a split goes on from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePosition(pub(super) u64);

/// The reader that [`FileSpout`] makes for one task.
pub struct FileReader {
    spout: FileSpout,
    queue: VecDeque<(Split, FilePosition)>,
    file: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl FileReader {
    pub(super) fn new(spout: FileSpout) -> Self {
        Self { spout, queue: VecDeque::new(), file: None, line: Vec::new() }
    }
}

impl SplitReader for FileReader {
    type Position = FilePosition;

    fn assign(&mut self, split: Split, position: FilePosition) -> Result {
        self.queue.push_back((split, position));
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        let Some((split, position)) = self.queue.front_mut() else { return Ok(Next::Done) };
        let Some(file) = &mut self.file else {
            let mut file = File::open(split.id())?;
            file.seek(SeekFrom::Start(position.0))?;
            self.file = Some(BufReader::with_capacity(256 << 10, file));
            return Ok(Next::More);
        };
        let start = position.0;
        while out.has_room() {
            self.line.clear();
            if file.read_until(b'\n', &mut self.line)? == 0 {
                self.spout.progress.add_read(position.0 - start);
                out.finish(split, position);
                self.file = None;
                self.queue.pop_front();
                return Ok(Next::More);
            }
            match self.line.trim_ascii_end() {
                [] => {}
                line if line.len() > self.spout.max_line_bytes => {
                    out.from(split, position.0).reject(line, "the line is too long");
                }
                line => out.from(split, position.0).emit(line),
            }
            position.0 += self.line.len() as u64;
        }
        self.spout.progress.add_read(position.0 - start);
        Ok(Next::More)
    }

    fn positions(&self) -> Vec<(Split, FilePosition)> {
        self.queue.front().cloned().into_iter().collect()
    }
}
