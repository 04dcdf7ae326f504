//! Keys: the values that a fields grouping routes by and that keyed state is stored under.
//!
//! Text and bytes with the same content are one key, as are `0.0` and `-0.0`, and all NaNs.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::encoding::{self, Values, take_string, take_value};
use super::{FromValue, Row, ValueList, ValueRef};
use crate::{Error, Result};

/// Keys fall into this many hash ranges. Tasks own runs of ranges, and state moves with them.
pub(crate) const RANGES: usize = 1 << 15;

/// Folds one more value into a key's stable hash. Stored state depends on this never changing.
#[inline(always)]
fn stable_hash(so_far: u64, value: &ValueRef<'_>) -> u64 {
    match *value {
        ValueRef::Text(text) => xxh3_64_with_seed(text.as_bytes(), so_far),
        ValueRef::Bytes(bytes) => xxh3_64_with_seed(bytes, so_far),
        ValueRef::Int(number) => xxh3_64_with_seed(&number.to_le_bytes(), so_far),
        _ => stable_hash_of_rare(so_far, value),
    }
}

#[inline(never)]
fn stable_hash_of_rare(so_far: u64, value: &ValueRef<'_>) -> u64 {
    let start = |tag: u8| xxh3_64_with_seed(&[0xff, tag], so_far);
    match *value {
        ValueRef::Bool(value) => start(1 + u8::from(value)),
        ValueRef::Float(number) => {
            xxh3_64_with_seed(&canonical_bits(number).to_le_bytes(), start(3))
        }
        ValueRef::List(list) => list.iter().fold(start(4), |hash, item| stable_hash(hash, &item)),
        // A sum, because the order of a map's entries is not part of its value.
        ValueRef::Map(map) => map.iter().fold(start(5), |sum, (name, item)| {
            sum.wrapping_add(stable_hash(xxh3_64_with_seed(name.as_bytes(), so_far), &item))
        }),
        _ => start(0),
    }
}

fn canonical_bits(number: f64) -> u64 {
    if number.is_nan() { 0x7ff8 << 48 } else { (number + 0.0).to_bits() }
}

#[inline(always)]
pub(crate) fn range_of_hash(hash: u64) -> u16 {
    (hash >> (64 - RANGES.ilog2())) as u16
}

#[inline(always)]
pub(crate) fn owner_of(range: u16, tasks: usize) -> usize {
    usize::from(range) * tasks / RANGES
}

/// The ranges for which [`owner_of`] answers `task`.
pub(crate) fn ranges_of(task: usize, tasks: usize) -> Range<u16> {
    let first = |task: usize| (task * RANGES).div_ceil(tasks) as u16;
    first(task)..first(task + 1)
}

#[inline(never)]
fn same(left: &ValueRef<'_>, right: &ValueRef<'_>) -> bool {
    match (*left, *right) {
        (ValueRef::Text(text), ValueRef::Bytes(bytes))
        | (ValueRef::Bytes(bytes), ValueRef::Text(text)) => text.as_bytes() == bytes,
        (ValueRef::Float(left), ValueRef::Float(right)) => {
            canonical_bits(left) == canonical_bits(right)
        }
        (ValueRef::List(left), ValueRef::List(right)) => {
            left.iter().count() == right.iter().count()
                && left.iter().zip(right.iter()).all(|(left, right)| same(&left, &right))
        }
        (ValueRef::Map(left), ValueRef::Map(right)) => {
            left.iter().count() == right.iter().count()
                && left.iter().all(|(name, left)| right.get(name).is_some_and(|r| same(&left, &r)))
        }
        _ => left == right,
    }
}

#[inline(always)]
fn hash_in_memory(value: &ValueRef<'_>, hasher: &mut impl Hasher) {
    match *value {
        ValueRef::Text(text) => hasher.write(text.as_bytes()),
        ValueRef::Bytes(bytes) => hasher.write(bytes),
        ValueRef::Int(number) => hasher.write_i64(number),
        _ => hasher.write_u64(stable_hash_of_rare(0, value)),
    }
}

/// A key's hash for the tables in memory. A row of a fields grouping carries it, so that its
/// receiver can fetch the key's state ahead. No key has [`KeyHash::NONE`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyHash(pub(crate) u32);

impl KeyHash {
    pub(crate) const NONE: Self = Self(0);

    /// As 64 bits, of which a hash table uses the lowest and the highest.
    #[inline(always)]
    pub(crate) fn spread(self) -> u64 {
        u64::from(self.0).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// Makes a key's two hashes. The [`KeyHash`] has a secret seed, so input cannot be made to collide.
#[derive(Clone)]
pub(crate) struct KeyHasher(u64, SharedSeed);

impl KeyHasher {
    pub(crate) fn new(seed: u64) -> Self {
        Self(seed, SharedSeed::from_u64(seed))
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> Hashing<'_> {
        Hashing { stable: 0, secret: FoldHasher::with_seed(self.0, &self.1) }
    }

    /// The stable hash and the one for tables.
    #[inline]
    pub(crate) fn hashes<'v>(
        &self,
        values: impl IntoIterator<Item = ValueRef<'v>>,
    ) -> (u64, KeyHash) {
        let mut hashing = self.start();
        values.into_iter().for_each(|value| hashing.add(&value));
        hashing.finish()
    }

    pub(crate) fn hash(&self, key: &Key) -> KeyHash {
        self.hashes(key.raw_values()).1
    }
}

/// A key's hashes in the making.
pub(crate) struct Hashing<'a> {
    stable: u64,
    secret: FoldHasher<'a>,
}

impl Hashing<'_> {
    #[inline(always)]
    pub(crate) fn add(&mut self, value: &ValueRef<'_>) {
        self.stable = stable_hash(self.stable, value);
        // Many strings with one XXH3 are easy to make only above 16 bytes, so only those are hashed twice.
        match *value {
            ValueRef::Text(text) if text.len() > 16 => self.secret.write(text.as_bytes()),
            ValueRef::Bytes(bytes) if bytes.len() > 16 => self.secret.write(bytes),
            _ => {}
        }
    }

    #[inline(always)]
    pub(crate) fn finish(mut self) -> (u64, KeyHash) {
        self.secret.write_u64(self.stable);
        (self.stable, KeyHash((self.secret.finish() as u32).max(1)))
    }
}

/// An owned key. Emit it, or pass it to a state handle, like any other [`Row`].
#[derive(Clone)]
pub struct Key(SmallVec<[u8; 24]>);

impl Key {
    /// Copies a key's values.
    pub fn new(key: impl Row) -> Self {
        key.with_values(|values| {
            let mut bytes = SmallVec::<[u8; 128]>::from_elem(0, encoding::room_for(values));
            let mut writer = encoding::Writer(&mut bytes);
            writer.values(values);
            let unused = writer.0.len();
            Self::from_encoded(&bytes[..bytes.len() - unused])
        })
    }

    /// The part at `index`.
    ///
    /// # Errors
    /// Unrecoverable when there is no such part, or it is of another type.
    pub fn get<'a, T: FromValue<'a>>(&'a self, index: usize) -> Result<T> {
        self.values().nth(index).and_then(T::from_value).ok_or_else(|| {
            Error::unrecoverable(format_args!(
                "part {index} of key {self:?} is not {}",
                T::EXPECTED
            ))
        })
    }

    /// The parts in order.
    pub fn values(&self) -> impl Iterator<Item = ValueRef<'_>> {
        Values::new(&self.0)
    }

    pub(crate) fn from_encoded(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    pub(crate) fn encoded(&self) -> &[u8] {
        &self.0
    }

    /// The parts with text as bytes, which spares checking that it is UTF-8.
    #[inline(always)]
    fn raw_values(&self) -> impl Iterator<Item = ValueRef<'_>> {
        let mut bytes = &*self.0;
        std::iter::from_fn(move || take_value(&mut bytes, |text| Some(ValueRef::Bytes(text))))
    }
}

impl Row for Key {
    fn with_values<R>(&self, visit: impl FnOnce(&[ValueRef<'_>]) -> R) -> R {
        visit(&self.values().collect::<ValueList<'_>>())
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.raw_values().for_each(|value| hash_in_memory(&value, hasher));
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.with_values(|values| BorrowedKey(values).matches(other))
    }
}

impl Eq for Key {}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values()).finish()
    }
}

/// Looks a [`Key`] up without building one.
pub(crate) struct BorrowedKey<'a>(pub(crate) &'a [ValueRef<'a>]);

impl Hash for BorrowedKey<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|value| hash_in_memory(value, hasher));
    }
}

impl indexmap::Equivalent<Key> for BorrowedKey<'_> {
    #[inline(always)]
    fn equivalent(&self, key: &Key) -> bool {
        self.matches(key)
    }
}

impl BorrowedKey<'_> {
    #[inline(always)]
    pub(crate) fn matches(&self, key: &Key) -> bool {
        let mut stored = &*key.0;
        for value in self.0 {
            let mut next = || take_value(&mut stored, |text| Some(ValueRef::Bytes(text)));
            let is_same = match *value {
                ValueRef::Text(text) => take_string(&mut stored, text.as_bytes()).is_some(),
                ValueRef::Bytes(bytes) => take_string(&mut stored, bytes).is_some(),
                ValueRef::Int(number) => matches!(next(), Some(ValueRef::Int(it)) if it == number),
                rare => next().is_some_and(|stored| same(&stored, &rare)),
            };
            if !is_same {
                return false;
            }
        }
        stored.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn range(key: impl Row) -> u16 {
        key.with_values(|key| range_of_hash(KeyHasher::new(7).hashes(key.iter().copied()).0))
    }

    #[test]
    fn ranges_are_pinned_because_stored_state_follows_them() {
        let map = Value::Map([("a".to_owned(), Value::Int(1))].into());
        let ranges = [
            range(""),
            range("pampero"),
            range(42),
            range(("2018-12-20", "Buy")),
            range(Value::Null),
            range(true),
            range(1.5),
            range(Value::List(vec![1.into(), "a".into()])),
            range(map),
        ];
        // The first is the top 15 bits of XXH3's published hash of no bytes, 0x2d06800538d394c2.
        assert_eq!(ranges, [0x2d06 >> 1, 11378, 27347, 14969, 1411, 6303, 30713, 9731, 21617]);
    }

    #[test]
    fn equal_content_is_one_key_however_it_is_spelled() {
        let pairs: [(Value, Value); 3] = [
            ("buy".into(), b"buy".to_vec().into()),
            (0.0.into(), (-0.0).into()),
            (f64::NAN.into(), (-f64::NAN).into()),
        ];
        for (left, right) in pairs {
            assert_eq!(range(&left), range(&right));
            assert_eq!(Key::new(&left), Key::new(&right));
        }
        assert_ne!(Key::new(("a", "bc")), Key::new(("ab", "c")));
        assert_ne!(Key::new("a"), Key::new(("a", "b")));
    }

    #[test]
    fn each_range_has_exactly_one_owner() {
        for tasks in [1, 2, 3, 5, 7, 1000] {
            let owned = (0..tasks).flat_map(|task| ranges_of(task, tasks).map(move |r| (r, task)));
            assert!(owned.eq((0..RANGES as u16).map(|range| (range, owner_of(range, tasks)))));
        }
    }
}
