//! A table's keys in a dense list, with a hash index beside it.
//!
//! A lookup in a large table is two cache misses, and a bolt does too much between tuples for the
//! processor to overlap them. So rows bring their key's hash, and [`Slots::warm`] fetches what a whole
//! run of rows will need, in a loop tight enough for the misses to overlap.

use std::hint::black_box;

use hashbrown::HashTable;

use crate::tuple::key::{BorrowedKey, KeyHash, KeyHasher};
use crate::{Key, ValueRef};

/// How many rows, and their state, are fetched at a time: as many as stay in the nearest cache.
pub(crate) const WARM_ROWS: usize = 64;

pub(super) struct Slot<C> {
    pub(super) key: Key,
    pub(super) contents: C,
    pub(super) range: u16,
    pub(super) changed: Changed,
    /// Whether a checkpoint holds this key, so that its removal has to be recorded.
    pub(super) stored: bool,
    /// When it was last written, in epoch seconds.
    pub(super) written: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Changed {
    No,
    Partly,
    /// It is new, or it has moved behind the sweep.
    Wholly,
}

/// With the hash here, growing the index and skipping other keys never touch a slot.
#[derive(Clone, Copy)]
struct Place {
    hash: KeyHash,
    slot: u32,
}

pub(super) struct Slots<C> {
    index: HashTable<Place>,
    list: Vec<Slot<C>>,
    /// Where each key of the run that was warmed probably is.
    guesses: [u32; WARM_ROWS],
}

impl<C> Slots<C> {
    pub(super) fn new() -> Self {
        Self { index: HashTable::new(), list: Vec::new(), guesses: [0; WARM_ROWS] }
    }

    pub(super) fn reserve(&mut self, keys: usize) {
        self.index.reserve(keys, |place| place.hash.spread());
        self.list.reserve(keys);
    }

    /// The index of the slot with this key, if it is where it was guessed to be for this row of the run.
    #[inline(always)]
    pub(super) fn guess(&self, row: usize, key: &[ValueRef<'_>]) -> Option<usize> {
        let index = self.guesses[row % WARM_ROWS] as usize;
        BorrowedKey(key).matches(&self.list.get(index)?.key).then_some(index)
    }

    /// The index of the slot with this key, given the key's hash.
    pub(super) fn find(&self, hash: KeyHash, key: &[ValueRef<'_>]) -> Option<usize> {
        for place in self.index.iter_hash(hash.spread()) {
            if place.hash == hash && BorrowedKey(key).matches(&self.list[place.slot as usize].key) {
                return Some(place.slot as usize);
            }
        }
        None
    }

    pub(super) fn find_stored(&self, hash: KeyHash, key: &Key) -> Option<usize> {
        let is_it =
            |place: &Place| place.hash == hash && self.list[place.slot as usize].key == *key;
        self.index.find(hash.spread(), is_it).map(|place| place.slot as usize)
    }

    /// Guesses where the keys of a run of rows are, and brings those slots into the cache.
    pub(super) fn warm(&mut self, hashes: &[KeyHash]) {
        for (guess, hash) in self.guesses.iter_mut().zip(hashes) {
            *guess = self
                .index
                .find(hash.spread(), |place| place.hash == *hash)
                .map_or(0, |place| place.slot);
        }
        // A pass of its own, because a slot's address is not known until its place has arrived.
        let slots =
            self.guesses.iter().take(hashes.len()).filter_map(|&it| self.list.get(it as usize));
        black_box(
            slots.fold(0, |sum, slot| sum ^ slot.key.encoded().len() ^ slot.written as usize),
        );
    }

    /// Adds a key that is not there, and returns its index.
    pub(super) fn push(&mut self, hash: KeyHash, slot: Slot<C>) -> usize {
        let index = self.list.len();
        let place = Place { hash, slot: u32::try_from(index).expect("a task has under 2^32 keys") };
        self.index.insert_unique(hash.spread(), place, |place| place.hash.spread());
        self.list.push(slot);
        index
    }

    /// Removes a slot. The last one takes its index.
    pub(super) fn swap_remove(&mut self, index: usize, hasher: &KeyHasher) -> Slot<C> {
        let removed = self.list.swap_remove(index);
        let at = |slot: usize| move |place: &Place| place.slot as usize == slot;
        if let Ok(place) = self.index.find_entry(hasher.hash(&removed.key).spread(), at(index)) {
            place.remove();
        }
        if let Some(moved) = self.list.get(index)
            && let Some(place) =
                self.index.find_mut(hasher.hash(&moved.key).spread(), at(self.list.len()))
        {
            place.slot = index as u32;
        }
        removed
    }
}

impl<C> std::ops::Deref for Slots<C> {
    type Target = [Slot<C>];

    #[inline(always)]
    fn deref(&self) -> &[Slot<C>] {
        &self.list
    }
}

impl<C> std::ops::DerefMut for Slots<C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Slot<C>] {
        &mut self.list
    }
}
