//! A recycled buffer of encoded rows.
//!
//! A row is a 32-bit head, the optional parts that the head's flags announce, and then the values. All
//! numbers are little-endian.
//!
//! | Part | Contents |
//! |---|---|
//! | head | 4 flags, the consumer's input in 12 bits, the key's hash range in 16 |
//! | time | event time |
//! | origin | split and position |
//! | anchors | edge id and one root; or edge id, a 32-bit count and that many roots |

use crate::acking::Root;
use crate::tuple::Stamp;
use crate::tuple::encoding::{self, MAX_TUPLE_BYTES, Writer, take, take_value};
use crate::{MAX_NESTING, Origin, ValueRef};

const HAS_TIME: u32 = 1;
const HAS_ORIGIN: u32 = 2;
const HAS_ONE_ROOT: u32 = 4;
const HAS_MANY_ROOTS: u32 = 8;

/// The most streams that one component can subscribe to.
pub(crate) const MAX_INPUTS: usize = 1 << 12;

/// The head and every optional part, but for the roots themselves.
const MAX_FIXED_BYTES: usize = 4 + 8 + 16 + 8 + 4;

/// What a row says about its own delivery.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RowHead {
    /// Which of the consumer's inputs it is on.
    pub(crate) input: u16,
    /// The hash range of its key, under a fields grouping.
    pub(crate) range: u16,
    /// Its id in the trees of its roots.
    pub(crate) edge: u64,
}

/// Invariant: `bytes[..len]` is exactly `rows` whole rows as [`push`](Self::push) writes them, so each
/// text payload in it is UTF-8; and `read_to` is at the start of a row.
#[derive(Default)]
pub(crate) struct Batch {
    /// Kept at full length, so that writing a row checks for room once.
    bytes: Vec<u8>,
    len: usize,
    rows: usize,
    read_to: usize,
}

impl Batch {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Takes rows from another worker, if they are well formed for inputs of these `widths` and their
    /// roots belong to the first `tasks` task numbers.
    pub(crate) fn from_wire(bytes: Vec<u8>, widths: &[usize], tasks: usize) -> Option<Self> {
        let (mut one_root, mut many_roots) = ([0], Vec::new());
        let (mut rest, mut rows) = (&bytes[..], 0);
        while !rest.is_empty() {
            let (head, _, roots) = take_head(&mut rest, &mut one_root, &mut many_roots)?;
            roots.iter().all(|&root| Root::spout(root) < tasks).then_some(())?;
            for _ in 0..*widths.get(usize::from(head.input))? {
                encoding::skip_checked(&mut rest, MAX_NESTING)?;
            }
            rows += 1;
        }
        Some(Self { len: bytes.len(), bytes, rows, read_to: 0 })
    }

    pub(super) fn capacity(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn clear(&mut self) {
        (self.len, self.rows, self.read_to) = (0, 0, 0);
    }

    pub(crate) fn is_read(&self) -> bool {
        self.read_to == self.len
    }

    /// Appends a row. Returns false when it is over the limits of a tuple.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        head: RowHead,
        stamp: &Stamp,
        roots: &[u64],
        values: &[ValueRef<'_>],
    ) -> bool {
        let room = MAX_FIXED_BYTES + 8 * roots.len() + encoding::room_for(values);
        if self.len + room > self.bytes.len() && !self.grow(room) {
            return false;
        }
        let (head_bytes, rest) = self.bytes[self.len..].split_at_mut(4);
        let mut out = Writer(rest);
        let mut word = u32::from(head.input) << 4 | u32::from(head.range) << 16;
        if let Some(time) = stamp.time() {
            word |= HAS_TIME;
            out.put(&time.to_le_bytes());
        }
        if let Some(origin) = stamp.origin() {
            word |= HAS_ORIGIN;
            out.put(&origin.split.to_le_bytes());
            out.put(&origin.position.to_le_bytes());
        }
        if let [root] = roots {
            word |= HAS_ONE_ROOT;
            out.put(&head.edge.to_le_bytes());
            out.put(&root.to_le_bytes());
        } else if !roots.is_empty() {
            word |= HAS_MANY_ROOTS;
            out.put(&head.edge.to_le_bytes());
            out.put(&(roots.len() as u32).to_le_bytes());
            roots.iter().for_each(|root| out.put(&root.to_le_bytes()));
        }
        head_bytes.copy_from_slice(&word.to_le_bytes());
        out.values(values);
        let unused = out.0.len();
        self.len = self.bytes.len() - unused;
        self.rows += 1;
        true
    }

    /// Never grows enough for a row over the limit, so `push` need not check that itself.
    #[cold]
    fn grow(&mut self, room: usize) -> bool {
        let needed = self.len + room;
        if room < MAX_TUPLE_BYTES {
            self.bytes.resize(needed.max(self.bytes.len() * 3 / 2).max(512), 0);
        }
        room < MAX_TUPLE_BYTES
    }

    /// Lends the next rows to `visit`, until it answers false. Returns how many it saw.
    ///
    /// `widths` gives the number of fields on each of the consumer's inputs.
    #[inline(always)]
    pub(crate) fn read(
        &mut self,
        widths: &[usize],
        mut visit: impl FnMut(RowHead, &Stamp, &[u64], &[ValueRef<'_>]) -> bool,
    ) -> usize {
        let widest = widths.iter().copied().max().unwrap_or(0);
        let mut values = crate::tuple::ValueList::from_elem(ValueRef::Null, widest);
        let values = values.as_mut_slice();
        let (mut one_root, mut many_roots) = ([0], Vec::new());
        let mut bytes = &self.bytes[self.read_to..self.len];
        let mut seen = 0;
        while let Some((head, stamp, roots)) = take_head(&mut bytes, &mut one_root, &mut many_roots)
        {
            let values = &mut values[..widths[usize::from(head.input)]];
            for value in &mut *values {
                *value = take_value(&mut bytes, trusted_text).unwrap_or(ValueRef::Null);
            }
            seen += 1;
            if !visit(head, &stamp, roots, values) {
                break;
            }
        }
        self.read_to = self.len - bytes.len();
        seen
    }
}

/// Skips checking text that was a `&str` when it was written.
#[inline(always)]
#[expect(unsafe_code, reason = "the word-count benchmark pays for it")]
fn trusted_text(payload: &[u8]) -> Option<ValueRef<'_>> {
    // SAFETY: by `Batch`'s invariant the payload was copied whole from a `&str`, or checked by
    // `from_wire`. The reader stays on value boundaries because the router refuses a row whose width is not its stream's.
    Some(ValueRef::Text(unsafe { str::from_utf8_unchecked(payload) }))
}

#[inline(always)]
fn take_head<'r>(
    bytes: &mut &[u8],
    one_root: &'r mut [u64; 1],
    many_roots: &'r mut Vec<u64>,
) -> Option<(RowHead, Stamp, &'r [u64])> {
    let number = |bytes: &mut &[u8]| take(bytes).map(u64::from_le_bytes);
    let word = u32::from_le_bytes(take(bytes)?);
    let mut head =
        RowHead { input: (word >> 4 & 0xfff) as u16, range: (word >> 16) as u16, edge: 0 };
    let mut stamp = Stamp::NONE;
    if word & HAS_TIME != 0 {
        stamp.time = i64::from_le_bytes(take(bytes)?);
    }
    if word & HAS_ORIGIN != 0 {
        stamp.origin = Origin { split: number(bytes)?, position: number(bytes)? };
    }
    let mut roots: &[u64] = &[];
    if word & HAS_ONE_ROOT != 0 {
        head.edge = number(bytes)?;
        *one_root = [number(bytes)?];
        roots = one_root;
    } else if word & HAS_MANY_ROOTS != 0 {
        head.edge = number(bytes)?;
        many_roots.clear();
        for _ in 0..u32::from_le_bytes(take(bytes)?) {
            many_roots.push(number(bytes)?);
        }
        roots = many_roots;
    }
    Some((head, stamp, roots))
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{Row, Value};

    fn any_value(rng: &mut Rng, depth: usize) -> Value {
        let length = if rng.bool() { rng.usize(..4) } else { rng.usize(60..300) };
        match rng.u8(..if depth < 3 { 8 } else { 6 }) {
            0 => Value::Null,
            1 => Value::Bool(rng.bool()),
            2 => Value::Int(rng.i64(..) >> rng.u32(..64)),
            3 => Value::Float(rng.f64()),
            4 => Value::Text((0..length).map(|_| rng.char(..)).collect()),
            5 => Value::Bytes((0..length).map(|_| rng.u8(..)).collect()),
            6 => Value::List((0..length % 4).map(|_| any_value(rng, depth + 1)).collect()),
            _ => Value::Map(
                (0..length % 4).map(|n| (n.to_string(), any_value(rng, depth + 1))).collect(),
            ),
        }
    }

    #[test]
    fn any_rows_are_read_back_as_written_however_the_reading_is_sliced() {
        const WIDTHS: [usize; 3] = [0, 1, 11];
        let mut batch = Batch::default();
        for seed in 0..300 {
            let rng = &mut Rng::with_seed(seed);
            let mut written = Vec::new();
            for _ in 0..rng.usize(1..30) {
                let roots: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u64(..)).collect();
                let edge = if roots.is_empty() { 0 } else { rng.u64(..) };
                let head = RowHead { input: rng.u16(..3), range: rng.u16(..), edge };
                let mut stamp = Stamp::NONE;
                if rng.bool() {
                    stamp.time = rng.i64(..);
                }
                if rng.bool() {
                    stamp.origin = Origin { split: rng.u64(1..), position: rng.u64(..) };
                }
                let values: Vec<_> =
                    (0..WIDTHS[usize::from(head.input)]).map(|_| any_value(rng, 0)).collect();
                assert!(values[..].with_values(|values| batch.push(head, &stamp, &roots, values)));
                written.push((head, stamp, roots, values));
            }
            if seed % 2 == 0 {
                batch = Batch::from_wire(batch.as_bytes().to_vec(), &WIDTHS, usize::MAX).unwrap();
                assert_eq!(batch.rows(), written.len(), "seed {seed}");
            }
            let mut read = Vec::new();
            while !batch.is_read() {
                batch.read(&WIDTHS, |head, stamp, roots, values| {
                    let values: Vec<_> = values.iter().map(|value| value.into_owned()).collect();
                    read.push((head, *stamp, roots.to_vec(), values));
                    rng.bool()
                });
            }
            assert_eq!(read, written, "seed {seed}");
            batch.clear();
        }
    }

    #[test]
    fn damaged_rows_from_the_wire_are_refused_or_still_hold_only_utf8_text() {
        let mut refused = 0;
        for seed in 0..2000 {
            let (rng, mut batch) = (&mut Rng::with_seed(seed), Batch::default());
            let values = [any_value(rng, 0), Value::Text("año".into())];
            values[..]
                .with_values(|values| batch.push(RowHead::default(), &Stamp::NONE, &[], values));
            let mut bytes = batch.as_bytes().to_vec();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            bytes.truncate(bytes.len() - usize::from(rng.u8(..8) == 0));
            let Some(mut batch) = Batch::from_wire(bytes, &[2], 1) else {
                refused += 1;
                continue;
            };
            batch.read(&[2], |_, _, _, values| {
                for value in values {
                    if let ValueRef::Text(text) = value {
                        assert!(str::from_utf8(text.as_bytes()).is_ok(), "seed {seed}");
                    }
                }
                true
            });
        }
        assert!(refused > 500, "{refused}");
    }

    #[test]
    fn a_row_over_the_size_or_nesting_limit_is_refused() {
        let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]));
        let push = |value: Value| {
            Batch::default().push(RowHead::default(), &Stamp::NONE, &[], &[value.as_ref()])
        };
        assert!(push(nested(MAX_NESTING)));
        assert!(!push(nested(MAX_NESTING + 1)));
        assert!(!push(Value::Bytes(vec![0; MAX_TUPLE_BYTES])));
    }
}
