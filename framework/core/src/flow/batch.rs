//! A recycled buffer of encoded rows.
//!
//! Rows that are emitted for one tuple and go to one input form a *group*. Only the first spells out
//! their stamp and roots, and the group is a single edge in its trees. Numbers are little-endian.
//!
//! | Part of a row | Contents |
//! |---|---|
//! | head | 4 flags and the consumer's input in 11 bits, or `SAME_GROUP`; then the key's hash in 32 |
//! | time | event time |
//! | origin | split and position |
//! | roots | edge id and one root; or edge id, a 32-bit count and that many roots |
//! | values | |

use std::hint::black_box;

use crate::acking::Root;
use crate::tuple::encoding::{self, MAX_TUPLE_BYTES, Writer, take, take_value};
use crate::tuple::key::KeyHash;
use crate::tuple::{Stamp, ValueList};
use crate::{MAX_NESTING, Origin, ValueRef};

const HAS_TIME: u16 = 1;
const HAS_ORIGIN: u16 = 2;
const HAS_ONE_ROOT: u16 = 4;
const HAS_MANY_ROOTS: u16 = 8;
const SAME_GROUP: u16 = 16;
const FLAG_BITS: u32 = 5;

/// The most streams that one component can subscribe to.
pub(crate) const MAX_INPUTS: usize = 1 << (u16::BITS - FLAG_BITS);

const HEAD_BYTES: usize = 6;

/// The head and every optional part, but for the roots themselves.
const MAX_FIXED_BYTES: usize = HEAD_BYTES + 8 + 16 + 8 + 4;

/// What an emitted row inherits.
#[derive(Clone, Copy)]
pub(crate) struct Lineage<'a> {
    pub(crate) stamp: &'a Stamp,
    pub(crate) roots: &'a [u64],
    /// One task's rows with the same number, other than zero, have the same stamp and roots.
    pub(crate) family: u64,
}

impl<'a> Lineage<'a> {
    /// For a row that shares with no other.
    #[inline(always)]
    pub(crate) fn lone(stamp: &'a Stamp, roots: &'a [u64]) -> Self {
        Self { stamp, roots, family: 0 }
    }
}

/// What the rows of a group share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    /// Which of the consumer's inputs they are on.
    pub(crate) input: usize,
    pub(crate) stamp: Stamp,
    pub(crate) roots: Vec<u64>,
    pub(crate) edge: u64,
}

/// One row, lent out by [`Batch::read`].
pub(crate) struct BatchRow<'a> {
    pub(crate) group: &'a Group,
    /// Whether it is the first of its group in this reading, and whether it is the group's last.
    pub(crate) opens: bool,
    pub(crate) closes: bool,
    /// The hash of its key, under a fields grouping.
    pub(crate) key: KeyHash,
    pub(crate) values: &'a [ValueRef<'a>],
}

/// Invariant: `bytes[..len]` is whole rows as [`push`](Self::push) writes them, so each text payload in
/// it is UTF-8; and `read_to` is at the start of a row.
pub(crate) struct Batch {
    /// Kept at full length, so that writing a row checks for room once.
    bytes: Vec<u8>,
    len: usize,
    /// Each row's key hash again, to look ahead without decoding.
    keys: Vec<KeyHash>,
    /// The family and the input of the group that the next row may join.
    open: u64,
    edges: fastrand::Rng,
    read_to: usize,
    rows_read: usize,
    reading: Group,
}

impl Default for Batch {
    fn default() -> Self {
        let reading = Group { input: usize::MAX, stamp: Stamp::NONE, roots: Vec::new(), edge: 0 };
        Self {
            bytes: Vec::new(),
            len: 0,
            keys: Vec::new(),
            open: 0,
            edges: fastrand::Rng::new(),
            read_to: 0,
            rows_read: 0,
            reading,
        }
    }
}

impl Batch {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Takes rows from another worker, if they are well formed for inputs of these `widths` and their
    /// roots belong to the first `tasks` task numbers.
    pub(crate) fn from_wire(bytes: Vec<u8>, widths: &[usize], tasks: usize) -> Option<Self> {
        let (mut rest, Self { mut keys, mut reading, .. }) = (&bytes[..], Self::default());
        while !rest.is_empty() {
            let (key, opens) = take_head(&mut rest, &mut reading)?;
            if opens && reading.roots.iter().any(|&root| Root::spout(root) >= tasks) {
                return None;
            }
            for _ in 0..*widths.get(reading.input)? {
                encoding::skip_checked(&mut rest, MAX_NESTING)?;
            }
            keys.push(key);
        }
        Some(Self { len: bytes.len(), bytes, keys, ..Self::default() })
    }

    pub(super) fn capacity(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn clear(&mut self) {
        (self.len, self.read_to, self.rows_read, self.open) = (0, 0, 0, 0);
        self.keys.clear();
    }

    pub(crate) fn is_read(&self) -> bool {
        self.read_to == self.len
    }

    /// Appends a row, and returns the edge that this adds to its trees, or zero.
    /// `None` when it is over the limits of a tuple.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        input: u16,
        key: KeyHash,
        Lineage { stamp, roots, family }: Lineage<'_>,
        values: &[ValueRef<'_>],
    ) -> Option<u64> {
        let room = MAX_FIXED_BYTES + 8 * roots.len() + encoding::room_for(values);
        if self.len + room > self.bytes.len() {
            self.grow(room)?;
        }
        let (head, rest) = self.bytes[self.len..].split_first_chunk_mut::<HEAD_BYTES>()?;
        let (mut out, mut word, mut edge) = (Writer(rest), SAME_GROUP, 0);
        let group = family << u16::BITS | u64::from(input);
        if family == 0 || group != self.open {
            self.open = group;
            word = input << FLAG_BITS;
            if let Some(time) = stamp.time() {
                word |= HAS_TIME;
                out.put(&time.to_le_bytes());
            }
            if let Some(origin) = stamp.origin() {
                word |= HAS_ORIGIN;
                out.put(&origin.split.to_le_bytes());
                out.put(&origin.position.to_le_bytes());
            }
            if !roots.is_empty() {
                edge = self.edges.u64(..);
                out.put(&edge.to_le_bytes());
            }
            if let [root] = roots {
                word |= HAS_ONE_ROOT;
                out.put(&root.to_le_bytes());
            } else if !roots.is_empty() {
                word |= HAS_MANY_ROOTS;
                out.put(&(roots.len() as u32).to_le_bytes());
                roots.iter().for_each(|root| out.put(&root.to_le_bytes()));
            }
        }
        head[..2].copy_from_slice(&word.to_le_bytes());
        head[2..].copy_from_slice(&key.0.to_le_bytes());
        out.values(values);
        let unused = out.0.len();
        self.len = self.bytes.len() - unused;
        self.keys.push(key);
        Some(edge)
    }

    /// Never grows enough for a row over the limit, so `push` need not check that itself.
    #[cold]
    fn grow(&mut self, room: usize) -> Option<()> {
        let size = (self.len + room).max(self.bytes.len() * 3 / 2).max(512);
        (room < MAX_TUPLE_BYTES).then(|| self.bytes.resize(size, 0))
    }

    /// Brings about this many of the next rows into this core's cache, and returns their key hashes.
    /// Reading them would miss one line at a time, and this loop's misses overlap.
    pub(crate) fn warm(&self, rows: usize) -> &[KeyHash] {
        let rows = rows.min(self.rows() - self.rows_read);
        // Long rows need no help: whoever reads one does so in a tight loop.
        let ahead = rows * (self.len / self.rows().max(1) + 1).min(256);
        let lines = self.as_bytes()[self.read_to..].iter().take(ahead).step_by(64);
        black_box(lines.fold(0, |sum, byte| sum ^ byte));
        &self.keys[self.rows_read..][..rows]
    }

    /// Lends the next rows to `visit`, until it answers false. Returns how many it saw.
    ///
    /// `widths` gives the number of fields on each of the consumer's inputs.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        widths: &[usize],
        mut visit: impl FnMut(BatchRow<'_>) -> bool,
    ) -> usize {
        let widest = widths.iter().copied().max().unwrap_or(0);
        let mut values = ValueList::from_elem(ValueRef::Null, widest);
        let (values, group) = (values.as_mut_slice(), &mut self.reading);
        let (mut bytes, mut seen) = (&self.bytes[self.read_to..self.len], 0);
        while let Some((key, opens)) = take_head(&mut bytes, group) {
            let values = &mut values[..widths[group.input]];
            for value in &mut *values {
                *value = take_value(&mut bytes, trusted_text).unwrap_or(ValueRef::Null);
            }
            seen += 1;
            let closes = !bytes.starts_with(&SAME_GROUP.to_le_bytes());
            if !visit(BatchRow { group, opens: opens || seen == 1, closes, key, values }) {
                break;
            }
        }
        self.read_to = self.len - bytes.len();
        self.rows_read += seen;
        seen
    }
}

/// Skips checking text that was a `&str` when it was written.
#[inline(always)]
#[expect(unsafe_code, reason = "the word-count benchmark pays for it")]
fn trusted_text(payload: &[u8]) -> Option<ValueRef<'_>> {
    // SAFETY: by `Batch`'s invariant the payload was copied whole from a `&str`, or checked by
    // `from_wire`. The reader stays on value boundaries because the router refuses a row whose width is
    // not its stream's.
    Some(ValueRef::Text(unsafe { str::from_utf8_unchecked(payload) }))
}

/// Takes all of a row that comes before its values. Returns its key's hash, and whether it opens a group.
#[inline(always)]
fn take_head(bytes: &mut &[u8], group: &mut Group) -> Option<(KeyHash, bool)> {
    let number = |bytes: &mut &[u8]| take(bytes).map(u64::from_le_bytes);
    let [low, high, key @ ..] = take::<HEAD_BYTES>(bytes)?;
    let (word, key) = (u16::from_le_bytes([low, high]), KeyHash(u32::from_le_bytes(key)));
    if word == SAME_GROUP {
        return Some((key, false));
    }
    (group.input, group.stamp) = (usize::from(word >> FLAG_BITS), Stamp::NONE);
    if word & HAS_TIME != 0 {
        group.stamp.time = number(bytes)?.cast_signed();
    }
    if word & HAS_ORIGIN != 0 {
        group.stamp.origin = Origin { split: number(bytes)?, position: number(bytes)? };
    }
    if let (HAS_ONE_ROOT, [root]) = (word & HAS_ONE_ROOT, &mut group.roots[..]) {
        (group.edge, *root) = (number(bytes)?, number(bytes)?);
        return Some((key, true));
    }
    group.roots.clear();
    if word & (HAS_ONE_ROOT | HAS_MANY_ROOTS) != 0 {
        group.edge = number(bytes)?;
        for _ in 0..if word & HAS_ONE_ROOT != 0 { 1 } else { u32::from_le_bytes(take(bytes)?) } {
            group.roots.push(number(bytes)?);
        }
    }
    Some((key, true))
}

#[cfg(test)]
mod tests;
