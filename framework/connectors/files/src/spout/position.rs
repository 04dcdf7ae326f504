//! What a checkpoint keeps of each split.

use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A file that was written to within this time is live: more of it is expected.
pub(super) const LIVE_FOR: Duration = Duration::from_secs(300);

/// The most bytes under the fingerprint of a file's start.
pub(super) const HEAD_BYTES: usize = 1024;

/// The most bytes under the fingerprint that ends where reading stopped.
pub(super) const TAIL_BYTES: usize = 4096;

/// Where a split of a [`FileSpout`](crate::FileSpout) goes on from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePosition(pub(super) Place);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Place {
    File(Box<FileRange>),
    Pipe(Bookmark),
}

impl From<FileRange> for FilePosition {
    fn from(range: FileRange) -> Self {
        Self(Place::File(Box::new(range)))
    }
}

/// A place among lines.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub(super) offset: u64,
    pub(super) line: LineState,
}

/// What is known of the line at a bookmark.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum LineState {
    #[default]
    Unread,
    /// This many bytes of it were emitted as the last line of the input, with no newline.
    Emitted(usize),
    /// The bookmark is inside it, and it has been rejected as too long.
    Skipping,
}

/// Whole lines of one file, with all that it takes to know that file again under any name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileRange {
    pub(super) bookmark: Bookmark,
    /// A file's last range has no end, and takes what is appended.
    pub(super) end: Option<u64>,
    pub(super) status: Status,
    pub(super) head: Fingerprint,
    /// Of the bytes just before those that have yet to be read.
    pub(super) tail: Fingerprint,
    /// The absolute path where the file was last seen.
    pub(super) path: OsString,
    /// The input's path, if the file has since been rotated to a name that no source matches.
    pub(super) rotated_from: Option<OsString>,
    pub(super) version: Version,
    /// When it was first found. An older file is no copy of what has been read since.
    pub(super) found_at: (i64, i64),
    pub(super) is_gzip: bool,
    /// Whether it has grown under its present name, so that a last line may still be continued.
    pub(super) is_growing: bool,
    /// Whether the file was emptied or overwritten, so that only a copy can have these lines.
    pub(super) was_truncated: bool,
}

/// How far a range has come in its `version` of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Status {
    Unread,
    /// Only an unfinished end is left.
    HeldBack,
    Read,
}

impl FileRange {
    pub(super) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// The path by which a source named the file.
    pub(super) fn input_path(&self) -> &Path {
        Path::new(self.rotated_from.as_ref().unwrap_or(&self.path))
    }

    /// Whether to stop waiting for an unfinished end. A writer that buffers may leave half a line for
    /// hours, so this is only for a file that came whole or has been rotated.
    pub(super) fn is_abandoned(&self) -> bool {
        !self.is_growing && !self.version.is_live()
    }

    /// The stored bytes that reading the range goes through. A gzip file has to be read from its start.
    pub(super) fn bytes_left(&self) -> u64 {
        let end = self.end.unwrap_or(self.version.length);
        if self.is_gzip { self.version.length } else { end.saturating_sub(self.bookmark.offset) }
    }
}

/// A hash of the bytes in `start..end` of a file, after any decompression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) start: u64,
    pub(super) end: u64,
    hash: u64,
}

impl Fingerprint {
    pub(super) fn of(bytes: &[u8], start: u64) -> Self {
        Self { start, end: start + bytes.len() as u64, hash: xxh3_64(bytes) }
    }
}

/// Which file this is to the system. The time of birth tells apart two users of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Inode {
    device: u64,
    number: u64,
    born: Option<(u64, u32)>,
}

impl Inode {
    /// Equality for a reader, whose host may give a shared mount another device number.
    pub(super) fn is_same_on_any_host(self, other: Self) -> bool {
        (self.number, self.born) == (other.number, other.born)
    }
}

/// What changes whenever a file is written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) inode: Inode,
    pub(super) length: u64,
    /// Epoch seconds and nanoseconds.
    pub(super) modified: (i64, i64),
}

impl Version {
    pub(super) fn of(file: &Metadata) -> Self {
        let born = file.created().ok().map(since_epoch).map(|it| (it.as_secs(), it.subsec_nanos()));
        Self {
            inode: Inode { device: file.dev(), number: file.ino(), born },
            length: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }

    pub(super) fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    pub(super) fn is_live(&self) -> bool {
        self.modified.0 > now().0 - LIVE_FOR.as_secs().cast_signed()
    }
}

/// The system's time, to compare with [`Version::modified`].
pub(super) fn now() -> (i64, i64) {
    let now = since_epoch(SystemTime::now());
    (now.as_secs().cast_signed(), now.subsec_nanos().into())
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
