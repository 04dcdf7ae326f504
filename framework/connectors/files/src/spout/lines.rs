//! Cutting bytes into lines and emitting them: the hot loop.

use std::fmt::Display;

use pampero_core::{Split, SpoutCollector};

use super::position::{Bookmark, Fingerprint, LineState, TAIL_BYTES};

const READ_BYTES: usize = 256 << 10;

/// How much of a line that is too long its dead letter keeps.
const KEPT_BYTES: usize = 4096;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A window on the input: a little of what has been emitted, for fingerprints, then what has not.
pub(super) struct Lines {
    buffer: Vec<u8>,
    /// The offset of the buffer's first byte in the input.
    base: u64,
    /// Where the next line starts. It is past `filled` until what comes before it has been read.
    start: usize,
    filled: usize,
    state: LineState,
    max_line_bytes: usize,
    needs_bytes: bool,
}

impl Lines {
    /// Goes on from `bookmark`, first asking for up to `history` bytes before it.
    pub(super) fn new(bookmark: Bookmark, history: usize, max_line_bytes: usize) -> Self {
        let history = bookmark.offset.min(history as u64);
        Self {
            buffer: vec![0; READ_BYTES + 2 * TAIL_BYTES],
            base: bookmark.offset - history,
            start: history as usize,
            filled: 0,
            state: bookmark.line,
            max_line_bytes,
            needs_bytes: true,
        }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        Bookmark { offset: self.base + self.start as u64, line: self.state }
    }

    /// Whether every whole line has been emitted.
    pub(super) fn needs_bytes(&self) -> bool {
        self.needs_bytes
    }

    /// The offset of the next byte to read.
    pub(super) fn read_to(&self) -> u64 {
        self.base + self.filled as u64
    }

    /// Room for the next bytes, which count once they are [accepted](Self::accept).
    pub(super) fn space(&mut self) -> &mut [u8] {
        let dropped = self.start.min(self.filled).saturating_sub(TAIL_BYTES);
        self.buffer.copy_within(dropped..self.filled, 0);
        self.base += dropped as u64;
        (self.start, self.filled) = (self.start - dropped, self.filled - dropped);
        if self.buffer.len() - self.filled < READ_BYTES / 2 {
            self.buffer.resize(self.filled + READ_BYTES, 0);
        }
        &mut self.buffer[self.filled..]
    }

    pub(super) fn accept(&mut self, bytes: usize) {
        self.filled += bytes;
        self.needs_bytes = bytes == 0;
    }

    /// Of the last bytes that were emitted, once they are in the buffer.
    pub(super) fn emitted_fingerprint(&self) -> Option<Fingerprint> {
        let end = self.start + self.already_emitted();
        (end <= self.filled).then(|| self.fingerprint_before(end))
    }

    /// Of the last bytes that were read.
    pub(super) fn read_fingerprint(&self) -> Fingerprint {
        self.fingerprint_before(self.filled)
    }

    fn fingerprint_before(&self, end: usize) -> Fingerprint {
        let start = end.saturating_sub(TAIL_BYTES);
        Fingerprint::of(&self.buffer[start..end], self.base + start as u64)
    }

    fn already_emitted(&self) -> usize {
        if let LineState::Emitted(bytes) = self.state { bytes } else { 0 }
    }

    fn rest(&self) -> &[u8] {
        self.buffer.get(self.start..self.filled).unwrap_or_default()
    }

    /// Whether the bytes after the last newline hold something that has not been emitted.
    pub(super) fn has_unfinished_line(&self) -> bool {
        !self.rest().get(self.already_emitted()..).unwrap_or_default().trim_ascii().is_empty()
    }

    /// Why the input cannot be read as lines, if its first bytes show that.
    pub(super) fn wrong_format(&self) -> Option<&'static str> {
        match self.rest() {
            _ if self.bookmark().offset > 0 => None,
            [0xFF, 0xFE, ..]
            | [0xFE, 0xFF, ..]
            | [1..=127, 0, 1..=127, 0, 1..=127, 0, ..]
            | [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] => {
                Some("the text is UTF-16; save it as UTF-8")
            }
            [0x28, 0xB5, 0x2F, 0xFD, ..]
            | [0xFD, b'7', b'z', b'X', b'Z', 0, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]
            | [b'P', b'K', 3, 4, ..] => {
                Some("it is compressed with zstd, xz, bzip2 or zip; unpack it, or use gzip")
            }
            _ => None,
        }
    }

    /// Emits whole lines while there is room.
    pub(super) fn emit(&mut self, split: &Split, out: &mut SpoutCollector) {
        if self.state != LineState::Unread
            && let Some(length) = memchr::memchr(b'\n', self.rest())
        {
            self.send_awkward_line(length, split, out);
            (self.start, self.state) = (self.start + length + 1, LineState::Unread);
        }
        let (rest, offset, mut start) = (self.rest(), self.bookmark().offset, 0);
        let mut newlines = memchr::memchr_iter(b'\n', rest);
        let mut needs_bytes = false;
        while out.has_room() {
            let Some(end) = newlines.next() else {
                needs_bytes = true;
                break;
            };
            self.send(trim(&rest[start..end]), split, offset + start as u64, out);
            start = end + 1;
        }
        (self.start, self.needs_bytes) = (self.start + start, needs_bytes);
        if needs_bytes {
            self.drop_long_line(split, out);
        }
    }

    #[inline(always)]
    fn send(&self, line: &[u8], split: &Split, offset: u64, out: &mut SpoutCollector) {
        if line.len() > self.max_line_bytes {
            self.reject_long_line(line, out.from(split, offset));
        } else if !line.is_empty() {
            out.from(split, offset).emit(line);
        }
    }

    #[cold]
    fn reject_long_line(&self, line: &[u8], emit: pampero_core::SpoutEmit<'_>) {
        let reason = format_args!("the line is longer than {} bytes", self.max_line_bytes);
        emit.reject(start_of(line), reason);
    }

    /// Rejects a line as soon as it is too long, so that the rest of it need not be kept.
    fn drop_long_line(&mut self, split: &Split, out: &mut SpoutCollector) {
        let length = self.rest().len();
        // The slack is for what trimming may take off.
        if self.state != LineState::Skipping && length > self.max_line_bytes + KEPT_BYTES {
            let emit = out.from(split, self.bookmark().offset);
            match self.wrong_line_ends() {
                Some(reason) => emit.reject(start_of(self.rest()), reason),
                None => self.reject_long_line(self.rest(), emit),
            }
            self.state = LineState::Skipping;
        }
        if self.state == LineState::Skipping {
            self.start += length;
        }
    }

    /// For a first line that has no newline in sight.
    fn wrong_line_ends(&self) -> Option<&'static str> {
        (self.bookmark().offset == 0 && trim(self.rest()).contains(&b'\r'))
            .then_some("lines end in a carriage return alone; save the file with LF or CRLF")
    }

    /// Sends a line of which a part may have been dealt with before.
    #[cold]
    fn send_awkward_line(&self, length: usize, split: &Split, out: &mut SpoutCollector) {
        let (line, offset) = (&self.rest()[..length], self.bookmark().offset);
        match self.state {
            LineState::Unread => self.send(trim(line), split, offset, out),
            LineState::Emitted(bytes) if !line[bytes.min(length)..].trim_ascii().is_empty() => {
                let reason =
                    "the line was continued after its start had been read as the last line";
                out.from(split, offset).reject(trim(line), reason);
            }
            LineState::Emitted(_) | LineState::Skipping => {}
        }
    }

    /// Emits a last line that has no newline.
    pub(super) fn finish(&mut self, split: &Split, out: &mut SpoutCollector) {
        if self.has_unfinished_line() && !trim(self.rest()).is_empty() {
            match self.wrong_line_ends() {
                Some(reason) => self.reject_rest(reason, split, out),
                None => self.send_awkward_line(self.rest().len(), split, out),
            }
            self.state = LineState::Emitted(self.rest().len());
        }
    }

    /// Makes one dead letter of what cannot be read on from, and stays before it.
    pub(super) fn reject_rest(&self, why: impl Display, split: &Split, out: &mut SpoutCollector) {
        let kept = &self.rest()[..self.rest().len().min(self.max_line_bytes)];
        out.from(split, self.bookmark().offset).reject(kept, why);
    }
}

fn start_of(line: &[u8]) -> &[u8] {
    &line[..line.len().min(KEPT_BYTES)]
}

/// Takes off a byte-order mark, and carriage returns and spaces at the end. Tabs stay, since they
/// mark empty fields, unless the line is blank.
#[inline(always)]
fn trim(line: &[u8]) -> &[u8] {
    let mut line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    while let [kept @ .., last @ ..=b' '] = line {
        match last {
            b' ' | b'\r' => line = kept,
            _ => return if line.trim_ascii().is_empty() { &[] } else { line },
        }
    }
    line
}
