//! A table's changes as bytes. Each record is a tag and its payloads, and applies to the key that was
//! last selected. Replaying all records in order rebuilds the table.

use serde::Serialize;

use super::WARM_ROWS;
use crate::codec::{self, CodecError};
use crate::tuple::encoding::{take, take_long};

const SELECT: u8 = 0;
const PUT: u8 = 1;
const REMOVE: u8 = 2;
const PUT_ENTRY: u8 = 3;
const REMOVE_ENTRY: u8 = 4;

/// Records are cut into parts of about this size, so that a restore reads little at a time.
const PART_BYTES: usize = 4 << 20;

/// The key that records apply to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selected<'a> {
    pub(super) key: &'a [u8],
    pub(super) range: u16,
    /// When it was last written, in epoch seconds.
    pub(super) written: u32,
}

#[derive(Debug)]
pub(crate) enum Change<'a> {
    Put(&'a [u8]),
    Remove,
    PutEntry(&'a [u8], &'a [u8]),
    RemoveEntry(&'a [u8]),
}

#[derive(Default)]
pub(crate) struct RecordWriter {
    full_parts: Vec<Vec<u8>>,
    part: Vec<u8>,
    /// Where in `part` the last selection is, to repeat it when a large map crosses into a new part.
    selection: std::ops::Range<usize>,
    pub(super) changes: usize,
}

impl RecordWriter {
    #[inline]
    pub(super) fn select(&mut self, selected: Selected<'_>) {
        if self.part.len() >= PART_BYTES {
            self.start_part();
        }
        let start = self.part.len();
        self.part.push(SELECT);
        self.part.extend(selected.range.to_le_bytes());
        self.part.extend(selected.written.to_le_bytes());
        self.part.extend((selected.key.len() as u32).to_le_bytes());
        self.part.extend(selected.key);
        self.selection = start..self.part.len();
    }

    fn start_part(&mut self) {
        let next = Vec::with_capacity(PART_BYTES + PART_BYTES / 64);
        self.full_parts.push(std::mem::replace(&mut self.part, next));
    }

    #[inline]
    fn begin(&mut self, tag: u8) {
        if self.part.len() - self.selection.end >= PART_BYTES {
            let selection = self.part[self.selection.clone()].to_vec();
            self.start_part();
            self.selection = 0..selection.len();
            self.part.extend(selection);
        }
        self.part.push(tag);
        self.changes += 1;
    }

    #[inline]
    fn payload(&mut self, value: &impl Serialize) -> Result<(), CodecError> {
        self.part.extend([0; 4]);
        let start = self.part.len();
        codec::append_value(value, &mut self.part)?;
        let length = (self.part.len() - start) as u32;
        self.part[start - 4..start].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    #[inline]
    pub(super) fn put(&mut self, value: &impl Serialize) -> Result<(), CodecError> {
        self.begin(PUT);
        self.payload(value)
    }

    pub(super) fn remove(&mut self) {
        self.begin(REMOVE);
    }

    pub(super) fn put_entry(
        &mut self,
        name: &impl Serialize,
        value: &impl Serialize,
    ) -> Result<(), CodecError> {
        self.begin(PUT_ENTRY);
        self.payload(name)?;
        self.payload(value)
    }

    pub(super) fn remove_entry(&mut self, name: &impl Serialize) -> Result<(), CodecError> {
        self.begin(REMOVE_ENTRY);
        self.payload(name)
    }

    pub(super) fn into_parts(mut self) -> Vec<Vec<u8>> {
        self.full_parts.extend(Some(self.part).filter(|part| !part.is_empty()));
        self.full_parts
    }
}

/// Gives `apply` the changes in one part that fall in `ranges`, a run at a time, for it to drain.
/// Returns how many changes the part has.
pub(super) fn replay<'a>(
    mut bytes: &'a [u8],
    ranges: &std::ops::Range<u16>,
    mut apply: impl FnMut(&mut Vec<(Selected<'a>, Change<'a>)>) -> Result<(), CodecError>,
) -> Result<usize, CodecError> {
    let (mut selected, mut run, mut changes) = (None, Vec::with_capacity(WARM_ROWS), 0);
    while !bytes.is_empty() {
        let (key, change) = next_change(&mut bytes, &mut selected)
            .ok_or_else(|| CodecError::Mismatch("a record is malformed".into()))?;
        changes += usize::from(change.is_some());
        run.extend(change.filter(|_| ranges.contains(&key.range)).map(|change| (key, change)));
        if run.len() == WARM_ROWS {
            apply(&mut run)?;
        }
    }
    apply(&mut run).map(|()| changes)
}

#[inline]
fn next_change<'a>(
    bytes: &mut &'a [u8],
    selected: &mut Option<Selected<'a>>,
) -> Option<(Selected<'a>, Option<Change<'a>>)> {
    let change = match take(bytes)? {
        [SELECT] => {
            let range = u16::from_le_bytes(take(bytes)?);
            let written = u32::from_le_bytes(take(bytes)?);
            *selected = Some(Selected { range, written, key: take_long(bytes)? });
            None
        }
        [PUT] => Some(Change::Put(take_long(bytes)?)),
        [REMOVE] => Some(Change::Remove),
        [PUT_ENTRY] => Some(Change::PutEntry(take_long(bytes)?, take_long(bytes)?)),
        [REMOVE_ENTRY] => Some(Change::RemoveEntry(take_long(bytes)?)),
        _ => return None,
    };
    Some(((*selected)?, change))
}
