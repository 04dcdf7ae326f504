//! Reading one range of one file, and noticing when the file changes underneath.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use pampero_core::{Error, Next, Result, Split, SpoutCollector};

use super::content::Content;
use super::inputs::naming;
use super::lines::Lines;
use super::position::{FileRange, Fingerprint, Status, TAIL_BYTES, Version};
use super::{FileSpout, gzip};

/// How much gzip is decoded in one call on the way to a position.
const SKIP_BYTES: u64 = 1 << 20;

/// A range that a reader holds. It takes a descriptor and a buffer only once its turn has come.
pub(super) struct FileCursor {
    pub(super) split: Split,
    /// Its bookmark and tail are out of date while the file is open.
    range: FileRange,
    open: Option<Open>,
}

struct Open {
    content: Content,
    lines: Lines,
    /// Of the last bytes read. While the file still has them, it has not been truncated.
    last_read: Fingerprint,
    is_deleted: bool,
    /// The stored bytes up to which progress has been counted.
    counted_to: u64,
}

enum Fill {
    Bytes,
    End,
    BadGzip(io::Error),
    Replaced,
}

impl FileCursor {
    pub(super) fn new(split: Split, range: FileRange) -> Self {
        Self { split, range, open: None }
    }

    pub(super) fn range(&self) -> FileRange {
        let mut range = self.range.clone();
        if let Some(Open { lines, .. }) = &self.open {
            range.bookmark = lines.bookmark();
            range.tail = lines.emitted_fingerprint().unwrap_or(range.tail);
        }
        range
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Frees the descriptor, unless coming back here would mean decoding everything again.
    pub(super) fn close_if_plain(&mut self) {
        if !self.range.is_gzip {
            (self.range, self.open) = (self.range(), None);
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.open.as_ref().map_or(self.range.bookmark, |open| open.lines.bookmark()).offset
    }

    pub(super) fn holds_back_a_line(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.lines.has_unfinished_line())
    }

    /// Whether a file whose end had been reached has been written to or deleted since.
    pub(super) fn has_changed(&self) -> bool {
        let now = self.open.as_ref().and_then(|open| open.content.file.metadata().ok());
        now.is_none_or(|now| now.nlink() == 0 || Version::of(&now) != self.range.version)
    }

    /// Whether more lines are expected under this name.
    pub(super) fn is_live(&self) -> bool {
        let version = self.range.version;
        version.is_live()
            && Version::at(self.range.path()).is_some_and(|it| it.inode == version.inode)
    }

    /// Hands back a range that has no whole line left.
    pub(super) fn rest(&self, out: &mut SpoutCollector) -> Next {
        self.hand_back(if self.holds_back_a_line() { Status::HeldBack } else { Status::Read }, out)
    }

    fn hand_back(&self, status: Status, out: &mut SpoutCollector) -> Next {
        out.finish(&self.split, &super::FilePosition::from(FileRange { status, ..self.range() }));
        Next::Done
    }

    /// Emits some lines. It is idle at the end of a live file, and done once it has been handed back.
    pub(super) fn step(&mut self, spout: &FileSpout, out: &mut SpoutCollector) -> Result<Next> {
        if self.open.is_none() {
            self.open = Open::new(&self.range, spout).map_err(naming(self.range.path()))?;
        }
        let (split, range) = (&self.split, &mut self.range);
        let Some(open) = &mut self.open else { return self.give_up(spout, out) };
        let fill = if open.lines.needs_bytes() { open.fill(range, spout) } else { Ok(Fill::Bytes) };
        let fill = fill.map_err(naming(range.path()))?;
        if let Some(problem) = open.lines.wrong_format() {
            if !spout.follow {
                return Err(Error::unrecoverable(problem).context(range.path().display()));
            }
            open.lines.reject_rest(problem, split, out);
            return Ok(self.hand_back(Status::Read, out));
        }
        let may_grow = spout.follow && !open.is_deleted && !range.is_abandoned();
        match fill {
            Fill::Bytes => {
                open.lines.emit(split, out);
                Ok(Next::More)
            }
            Fill::End if may_grow && range.end.is_none() && !range.is_gzip => {
                Ok(if range.version.is_live() { Next::Idle } else { self.rest(out) })
            }
            Fill::End => {
                open.lines.finish(split, out);
                Ok(self.hand_back(Status::Read, out))
            }
            Fill::BadGzip(error) if may_grow && error.kind() == ErrorKind::UnexpectedEof => {
                Ok(self.hand_back(Status::HeldBack, out))
            }
            Fill::BadGzip(error) => {
                open.lines.reject_rest(error, split, out);
                Ok(self.hand_back(Status::Read, out))
            }
            Fill::Replaced => self.give_up(spout, out),
        }
    }

    /// Leaves it to discovery to find where the lines have gone: at its next look, or after a roll-back.
    fn give_up(&self, spout: &FileSpout, out: &mut SpoutCollector) -> Result<Next> {
        if spout.follow {
            return Ok(self.hand_back(Status::Unread, out));
        }
        let path = self.range.path().display();
        Err(Error::fail(format_args!("{path} was moved or truncated while it was being read")))
    }
}

impl Open {
    fn new(range: &FileRange, spout: &FileSpout) -> io::Result<Option<Self>> {
        let content = Content::open(range.path(), range.version.inode)?;
        Ok(content.filter(|it| it.is_gzip() == range.is_gzip).map(|content| Self {
            content,
            lines: Lines::new(range.bookmark, TAIL_BYTES, spout.max_line_bytes),
            last_read: range.tail,
            is_deleted: false,
            counted_to: if range.is_gzip { 0 } else { range.bookmark.offset },
        }))
    }

    fn fill(&mut self, range: &mut FileRange, spout: &FileSpout) -> io::Result<Fill> {
        let offset = self.lines.read_to();
        let space = self.lines.space();
        let wanted = range.end.map_or(u64::MAX, |end| end - offset).min(space.len() as u64);
        let space = &mut space[..wanted as usize];
        let fill = match self.content.decoded() {
            _ if wanted == 0 => Fill::End,
            Some((reached, _)) => {
                let next = offset.min(reached + SKIP_BYTES);
                let is_on_the_way = next < offset;
                match self
                    .content
                    .read_at(next, if is_on_the_way { &mut space[..1] } else { space })
                {
                    Ok(0) => Fill::End,
                    Ok(_) if is_on_the_way => Fill::Bytes,
                    Ok(read) => {
                        self.lines.accept(read);
                        Fill::Bytes
                    }
                    Err(error) if gzip::is_bad_data(&error) => Fill::BadGzip(error),
                    Err(error) => return Err(error),
                }
            }
            None => {
                let read = self.content.read_at(offset, space)?;
                self.accept_if_intact(read, range, spout)?
            }
        };
        let stored = self.content.decoded().map_or(self.lines.read_to(), |(_, stored)| stored);
        spout.progress.add_read(stored.saturating_sub(self.counted_to));
        self.counted_to = self.counted_to.max(stored);
        Ok(fill)
    }

    /// The check comes after the read, so that no byte of a truncated and rewritten file slips through.
    fn accept_if_intact(
        &mut self,
        read: usize,
        range: &mut FileRange,
        spout: &FileSpout,
    ) -> io::Result<Fill> {
        let file = self.content.file.metadata()?;
        if !self.content.has(range.head)? || !self.content.has(self.last_read)? {
            return Ok(Fill::Replaced);
        }
        let growth = file.len().saturating_sub(range.version.length);
        if range.end.is_none() {
            spout.progress.add_total(growth);
        }
        (range.version, self.is_deleted) = (Version::of(&file), file.nlink() == 0);
        range.is_growing |= growth > 0;
        self.lines.accept(read);
        self.last_read = self.lines.read_fingerprint();
        // Bytes may have come between the read and the look at the length.
        Ok(if read == 0 && growth == 0 { Fill::End } else { Fill::Bytes })
    }
}
