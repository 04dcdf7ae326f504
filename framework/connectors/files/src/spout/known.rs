//! A file that has splits: recognising its content, and handing out what is left of it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{self, Path};

use pampero_core::{Result, Splits};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::content::Content;
use super::inputs::{Found, naming};
use super::position::{self, Bookmark, FileRange, Fingerprint, Place, Status, Version};
use super::{FilePosition, FileSpout};

/// A shorter range is not worth a task of its own.
const MIN_RANGE_BYTES: u64 = 1 << 20;

/// How far to look for a line's end to cut at.
const CUT_SEARCH_BYTES: usize = 64 << 10;

/// The splits of one file, whose ids are `FILE+END` and `FILE+last`.
pub(super) struct Known {
    /// By split id, in the order of the file. The last one has no end.
    ranges: Vec<(String, FileRange)>,
    /// Whether a reader holds one of them, whose position here is then out of date.
    pub(super) is_busy: bool,
    is_unsaved: bool,
}

fn file_id(split_id: &str) -> &str {
    split_id.split_once('+').map_or(split_id, |(file, _)| file)
}

impl Known {
    pub(super) fn all(splits: &Splits<'_, FilePosition>) -> Result<Vec<Self>> {
        let mut files = BTreeMap::<String, Vec<_>>::new();
        for (id, position) in splits.all()? {
            if let Place::File(range) = position.0 {
                files.entry(file_id(&id).to_owned()).or_default().push((id, *range));
            }
        }
        let files = files.into_values().map(|mut ranges| {
            ranges.sort_by_key(|(_, range)| range.end.unwrap_or(u64::MAX));
            let is_busy = ranges.iter().any(|(id, _)| splits.is_being_read(id));
            Self { ranges, is_busy, is_unsaved: false }
        });
        Ok(files.collect())
    }

    /// A file not seen before. Its id is the same after a roll-back, and so are its lines' origins.
    pub(super) fn new(
        found: &Found,
        head: &[u8],
        is_gzip: bool,
        splits: &Splits<'_, FilePosition>,
    ) -> Result<Self> {
        let path = path::absolute(&found.path)?.into_os_string();
        let mut hash = xxh3_64_with_seed(path.as_encoded_bytes(), xxh3_64(head));
        while splits.get(&format!("{hash:016x}+last"))?.is_some() {
            hash = hash.wrapping_add(1);
        }
        let range = FileRange {
            bookmark: Bookmark::default(),
            end: None,
            status: Status::Unread,
            head: Fingerprint::of(head, 0),
            tail: Fingerprint::default(),
            path,
            rotated_from: None,
            version: found.version,
            found_at: position::now(),
            is_gzip,
            is_growing: false,
            was_truncated: false,
        };
        let ranges = vec![(format!("{hash:016x}+last"), range)];
        Ok(Self { ranges, is_busy: false, is_unsaved: true })
    }

    pub(super) fn id(&self) -> &str {
        file_id(&self.ranges[0].0)
    }

    pub(super) fn split_ids(&self) -> impl Iterator<Item = &String> {
        self.ranges.iter().map(|(id, _)| id)
    }

    /// The range that says what is known of the file as a whole.
    pub(super) fn last(&self) -> &FileRange {
        &self.ranges[self.ranges.len() - 1].1
    }

    pub(super) fn has_seen(&self, version: Version) -> bool {
        self.ranges.iter().all(|(_, range)| range.version == version)
    }

    pub(super) fn has_unread_lines(&self) -> bool {
        self.ranges.iter().any(|(_, range)| {
            range.status != Status::Read
                && (range.is_gzip || range.tail.end < range.end.unwrap_or(range.version.length))
        })
    }

    /// Whether `path` has a name that log rotation would give this file:
    /// for `app.log`, such as `app.log.1`, `app.log.gz` or `app-20240101.log`.
    pub(super) fn may_be_rotated_to(&self, path: &Path) -> bool {
        fn bytes(name: Option<&OsStr>) -> &[u8] {
            name.unwrap_or_default().as_encoded_bytes()
        }
        let name = bytes(path.file_name());
        [self.last().input_path(), self.last().path()].iter().any(|old| {
            let after_stem = name.strip_prefix(bytes(old.file_stem()));
            name.starts_with(bytes(old.file_name()))
                || matches!(after_stem, Some([b'.' | b'-' | b'_', b'0'..=b'9', ..]))
        })
    }

    /// Whether `content` has this file's start, and its bytes before each of its positions.
    pub(super) fn is_in(&self, content: &mut Content) -> io::Result<bool> {
        Ok(self.last().head.end > 0 && self.agrees_up_to(u64::MAX, content)?)
    }

    fn agrees_up_to(&self, length: u64, content: &mut Content) -> io::Result<bool> {
        let tails = self.ranges.iter().map(|(_, range)| range.tail);
        // The head comes last because it has often been compared already.
        for print in tails.filter(|tail| tail.end <= length).chain([self.last().head]) {
            if !content.has(print)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Takes `content` for this file if it is the copy that was made just before a truncation, and
    /// lacks only lines that were written, and read, between the two.
    pub(super) fn adopt_short_copy(
        &mut self,
        found: &Found,
        content: &mut Content,
    ) -> io::Result<bool> {
        let last = self.last();
        if !(last.was_truncated
            && (last.found_at..=last.version.modified).contains(&found.version.modified)
            && self.may_be_rotated_to(&found.path))
        {
            return Ok(false);
        }
        let length = content.length()?;
        if length >= last.tail.end || !self.agrees_up_to(length, content)? {
            return Ok(false);
        }
        let tail = content.fingerprint_before(length)?;
        for (_, range) in self.ranges.iter_mut().filter(|(_, range)| range.tail.end > length) {
            range.bookmark = Bookmark { offset: length, ..Bookmark::default() };
            (range.end, range.tail) = (range.end.map(|_| length), tail);
        }
        Ok(true)
    }

    pub(super) fn note_truncation(&mut self) {
        self.ranges.iter_mut().for_each(|(_, range)| range.was_truncated = true);
        self.is_unsaved = true;
    }

    /// Records where the file is now, and what state it is in.
    pub(super) fn move_to(&mut self, found: &Found, is_gzip: bool) -> Result {
        let path = path::absolute(&found.path)?.into_os_string();
        let rotated_from = (!found.is_input).then(|| self.last().input_path().into());
        for (_, range) in &mut self.ranges {
            let has_changed = range.version != found.version;
            if has_changed || range.path != path || range.rotated_from != rotated_from {
                let has_grown = found.version.length > range.version.length;
                range.is_growing =
                    range.path == path && !is_gzip && (range.is_growing || has_grown);
                range.status = if has_changed { Status::Unread } else { range.status };
                (range.path, range.rotated_from) = (path.clone(), rotated_from.clone());
                (range.version, range.is_gzip, range.was_truncated) =
                    (found.version, is_gzip, false);
                self.is_unsaved = true;
            }
        }
        Ok(())
    }

    /// Stores what has changed, and if the file is at `label`, hands out what is left to read.
    pub(super) fn save(
        &self,
        label: Option<&Path>,
        spout: &FileSpout,
        splits: &mut Splits<'_, FilePosition>,
    ) -> Result {
        for (id, range) in &self.ranges {
            let is_due = match range.status {
                Status::Unread => true,
                Status::HeldBack => !spout.follow || range.is_abandoned(),
                Status::Read => false,
            };
            if range.end.is_some_and(|end| range.bookmark.offset >= end) {
                splits.forget(id)?;
            } else if let Some(label) = label.filter(|_| is_due) {
                spout.progress.add_total(range.bytes_left());
                let range = FileRange { status: Status::Unread, ..range.clone() };
                for (id, range) in cut(id, range, splits.readers()).map_err(naming(label))? {
                    splits.read(&id, &label.to_string_lossy(), &range.into())?;
                }
            } else if self.is_unsaved {
                splits.rest(id, &range.clone().into())?;
            }
        }
        Ok(())
    }
}

/// Cuts a long range at line ends into one for each reader. The last piece keeps the id.
fn cut(id: &str, mut rest: FileRange, readers: usize) -> io::Result<Vec<(String, FileRange)>> {
    let (start, length, mut pieces) = (rest.bookmark.offset, rest.bytes_left(), Vec::new());
    let count = if rest.is_gzip { 1 } else { (length / MIN_RANGE_BYTES).min(readers as u64) };
    if count > 1
        && let Some(mut content) = Content::open(rest.path(), rest.version.inode)?
    {
        for near in (1..count).map(|piece| start + length / count * piece) {
            let ahead = content.bytes(near, CUT_SEARCH_BYTES)?;
            let Some(newline) = memchr::memchr(b'\n', &ahead) else { continue };
            let end = near + newline as u64 + 1;
            let tail = content.fingerprint_before(end)?;
            // After a truncation the cut would be in other lines. The reader will report it.
            if !content.has(rest.head)? || !content.has(rest.tail)? {
                break;
            }
            pieces.push((
                format!("{}+{end}", file_id(id)),
                FileRange { end: Some(end), ..rest.clone() },
            ));
            (rest.bookmark, rest.tail) = (Bookmark { offset: end, ..Bookmark::default() }, tail);
        }
    }
    pieces.push((id.to_owned(), rest));
    Ok(pieces)
}
