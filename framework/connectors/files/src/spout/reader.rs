//! One task of the file spout: whose turn it is, and which live files it keeps an eye on.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use pampero_core::{Next, Result, Split, SplitReader, SpoutCollector};

use super::cursor::FileCursor;
use super::pipe::PipeCursor;
use super::position::Place;
use super::{FilePosition, FileSpout};

/// The most files that are held open at their end, and the most that wait open for another turn.
const MAX_OPEN_FILES: usize = 32;

/// When following, a file makes way after this much, so that a busy one starves no other.
const TURN_BYTES: u64 = 16 << 20;

/// The shortest and longest pauses between polls of live files. They grow with the silence.
const POLL_MILLIS: (i64, i64) = (2, 50);

/// How long a renamed file is held after its last line, for a writer that has not yet let go of it.
const LINGER_MILLIS: i64 = 5000;

/// The [`SplitReader`] that [`FileSpout`] makes for one task.
pub struct FileReader {
    spout: FileSpout,
    waker: Waker,
    pipes: Vec<PipeCursor>,
    /// The ranges with something to read. It is the first one's turn.
    queue: VecDeque<FileCursor>,
    turn_began_at: Option<u64>,
    /// Live files that have been read to their end, and when each was last found live. Oldest first.
    quiet: Vec<(FileCursor, i64)>,
    last_read: i64,
    next_poll: i64,
}

impl FileReader {
    pub(super) fn new(spout: FileSpout, waker: Waker) -> Self {
        let (pipes, queue, quiet) = Default::default();
        Self { spout, waker, pipes, queue, turn_began_at: None, quiet, last_read: 0, next_poll: 0 }
    }

    /// Returns whether any pipe has more.
    fn read_pipes(&mut self, out: &mut SpoutCollector) -> Result<bool> {
        let mut has_more = false;
        for index in (0..self.pipes.len()).rev() {
            match self.pipes[index].step(&self.spout, &self.waker, out)? {
                Next::Done => _ = self.pipes.remove(index),
                next => has_more |= next == Next::More,
            }
        }
        Ok(has_more)
    }

    fn read_file(&mut self, out: &mut SpoutCollector) -> Result {
        let Some(cursor) = self.queue.front_mut() else { return Ok(()) };
        let began_at = *self.turn_began_at.get_or_insert(cursor.offset());
        let next = cursor.step(&self.spout, out)?;
        if next == Next::More && !(self.spout.follow && cursor.offset() - began_at >= TURN_BYTES) {
            return Ok(());
        }
        self.turn_began_at = None;
        match (next, self.queue.pop_front()) {
            (Next::More, Some(mut cursor)) => {
                if self.queue.iter().filter(|it| it.is_open()).count() >= MAX_OPEN_FILES {
                    cursor.close_if_plain();
                }
                self.queue.push_back(cursor);
            }
            (Next::Idle, Some(cursor)) => self.keep_an_eye_on(cursor, out),
            _ => {}
        }
        Ok(())
    }

    fn keep_an_eye_on(&mut self, cursor: FileCursor, out: &mut SpoutCollector) {
        self.last_read = out.now();
        self.next_poll = self.next_poll.min(out.now() + POLL_MILLIS.0);
        self.quiet.push((cursor, out.now()));
        if self.quiet.len() > MAX_OPEN_FILES {
            // Should a file be deleted, only its descriptor can save an unfinished line.
            let spare = self.quiet.iter().position(|(it, _)| !it.holds_back_a_line());
            self.quiet.remove(spare.unwrap_or(0)).0.rest(out);
        }
    }

    fn poll(&mut self, out: &mut SpoutCollector) {
        let now = out.now();
        for (cursor, found_live) in std::mem::take(&mut self.quiet) {
            if cursor.has_changed() {
                // Ahead of a backlog of other files, but without cutting a turn short.
                self.queue.insert(self.queue.len().min(1), cursor);
            } else if now - found_live < LINGER_MILLIS {
                self.quiet.push((cursor, found_live));
            } else if cursor.is_live() {
                self.quiet.push((cursor, now));
            } else {
                cursor.rest(out);
            }
        }
        self.next_poll = now + ((now - self.last_read) / 8).clamp(POLL_MILLIS.0, POLL_MILLIS.1);
    }
}

impl SplitReader for FileReader {
    type Position = FilePosition;

    fn assign(&mut self, split: Split, position: FilePosition) -> Result {
        match position.0 {
            Place::File(range) => self.queue.push_back(FileCursor::new(split, *range)),
            Place::Pipe(at) => self.pipes.push(PipeCursor::open(&self.spout, split, at)?),
        }
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        if !self.quiet.is_empty() && out.now() >= self.next_poll {
            self.poll(out);
        }
        self.read_file(out)?;
        Ok(if self.read_pipes(out)? || !self.queue.is_empty() {
            Next::More
        } else if self.quiet.is_empty() {
            Next::Idle
        } else {
            Next::IdleFor(Duration::from_millis((self.next_poll - out.now()).max(0) as u64))
        })
    }

    fn positions(&self) -> Vec<(Split, FilePosition)> {
        let files = self.queue.iter().chain(self.quiet.iter().map(|(cursor, _)| cursor));
        let files = files.map(|cursor| (cursor.split.clone(), cursor.range().into()));
        files.chain(self.pipes.iter().map(|pipe| (pipe.split.clone(), pipe.position()))).collect()
    }

    fn committed(&mut self, positions: Vec<(Split, FilePosition)>) -> Result {
        positions.into_iter().try_for_each(|(split, position)| match position.0 {
            Place::Pipe(bookmark) => self.spout.pipes.release(&split, bookmark),
            Place::File(_) => Ok(()),
        })
    }

    fn has_backlog(&self, split: &Split) -> bool {
        !self.quiet.iter().any(|(cursor, _)| cursor.split == *split)
            && !self.pipes.iter().any(|pipe| pipe.split == *split)
    }
}
