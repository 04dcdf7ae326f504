//! The keys of one piece of keyed state in one task, and which of them have changed.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::records::{Change, RecordWriter, Selected};
use super::slots::{Changed, Slot, Slots};
use super::sweep::Sweep;
use crate::checkpoint::{StateKind, TableChanges};
use crate::codec::CodecError;
use crate::tuple::key::{KeyHash, KeyHasher, range_of_hash};
use crate::{Key, Row, ValueRef};

/// What all of a task's tables need to know about the moment.
pub(crate) struct Scope {
    /// The hash of the key of the tuple or timer being handled, when it has one.
    pub(crate) current: Cell<KeyHash>,
    /// The current tuple's place in the run that was warmed.
    pub(crate) row: Cell<usize>,
    pub(crate) hasher: KeyHasher,
    /// Epoch seconds.
    pub(crate) now: Cell<u32>,
    pub(super) owned: Range<u16>,
    /// Whether changes are tracked for checkpoints.
    pub(super) checkpointed: bool,
}

/// What a table holds under each key.
pub(crate) trait Contents: Sized + 'static {
    const KIND: StateKind;
    /// Where the sweep has stopped inside one key's contents.
    type Bookmark;

    /// How many records it takes to write whole.
    fn size(&self) -> usize;

    /// How many records it takes to write its changes.
    fn changes(&self) -> usize;

    fn write_changes(&self, out: &mut RecordWriter) -> Result<(), CodecError>;

    fn forget_changes(&mut self);

    /// Writes from `after` on, until `out` has `limit` changes. `None` when it reached the end.
    fn write_from(
        &self,
        after: Option<Self::Bookmark>,
        limit: usize,
        out: &mut RecordWriter,
    ) -> Result<Option<Self::Bookmark>, CodecError>;

    /// Applies a stored change. It returns the contents when there were none before.
    fn apply(existing: Option<&mut Self>, change: Change<'_>) -> Result<Option<Self>, CodecError>;
}

pub(crate) struct Table<C: Contents> {
    name: String,
    pub(super) scope: Rc<Scope>,
    pub(super) slots: Slots<C>,
    /// The sum of the contents' sizes. Maps keep it up to date as they grow and shrink.
    pub(super) size: usize,
    /// Indices of changed slots. Removals leave stale ones, so each is checked against its slot.
    changed: Vec<u32>,
    removed: Vec<(Key, u16)>,
    sweep: Sweep,
    bookmark: Option<C::Bookmark>,
    rewrite_all: bool,
    /// The seconds that a key lives after its last write.
    lifetime: Option<u32>,
    next_to_expire: usize,
}

impl<C: Contents> Table<C> {
    pub(super) fn new(name: &str, scope: Rc<Scope>) -> Self {
        Self {
            name: name.to_owned(),
            scope,
            slots: Slots::new(),
            size: 0,
            changed: Vec::new(),
            removed: Vec::new(),
            sweep: Sweep::default(),
            bookmark: None,
            rewrite_all: false,
            lifetime: None,
            next_to_expire: 0,
        }
    }

    /// The index of a key that has not expired.
    #[inline(always)]
    pub(super) fn find(&self, key: &impl Row) -> Option<usize> {
        let guessed = key.with_values(
            #[inline(always)]
            |key| self.slots.guess(self.scope.row.get(), key),
        );
        let index = guessed.or_else(|| key.with_values(|key| self.look_up(key)))?;
        (!self.has_expired(index)).then_some(index)
    }

    #[inline(never)]
    fn look_up(&self, key: &[ValueRef<'_>]) -> Option<usize> {
        self.slots.find(self.scope.hasher.hashes(key.iter().copied()).1, key)
    }

    /// Adds a key that [`find`](Self::find) did not find.
    ///
    /// # Panics
    /// When the key is not the grouping's, since a rescale would then part it from its tuples.
    #[inline(never)]
    pub(super) fn insert(&mut self, key: &[ValueRef<'_>], contents: C) -> usize {
        let (stable, hash) = self.scope.hasher.hashes(key.iter().copied());
        let range = range_of_hash(stable);
        let current = self.scope.current.get();
        assert!(
            if current == KeyHash::NONE {
                self.scope.owned.contains(&range)
            } else {
                hash == current
            },
            "state `{}` was used with the key {key:?}, which is not the values of the fields grouping",
            self.name
        );
        if let Some(expired) = self.lifetime.and_then(|_| self.slots.find(hash, key)) {
            self.remove(expired);
        }
        self.size += contents.size();
        let (key, written) = (Key::new(key), self.scope.now.get());
        let slot = Slot { key, contents, range, changed: Changed::No, stored: false, written };
        let index = self.slots.push(hash, slot);
        self.mark_wholly_changed(index);
        index
    }

    /// The contents at `index`, to be changed.
    #[inline(always)]
    pub(super) fn change(&mut self, index: usize) -> &mut C {
        let slot = &mut self.slots[index];
        slot.written = self.scope.now.get();
        if slot.changed == Changed::No {
            slot.changed = Changed::Partly;
            self.changed.extend(self.scope.checkpointed.then_some(index as u32));
        }
        &mut slot.contents
    }

    fn mark_wholly_changed(&mut self, index: usize) {
        self.slots[index].changed = Changed::Wholly;
        self.changed.extend(self.scope.checkpointed.then_some(index as u32));
    }

    /// Removes the key at `index`. The last key takes its place.
    pub(super) fn remove(&mut self, index: usize) -> C {
        let slot = self.slots.swap_remove(index, &self.scope.hasher);
        self.size -= slot.contents.size();
        self.removed.extend(slot.stored.then_some((slot.key, slot.range)));

        let moved_from = self.slots.len();
        if self.sweep.next == index || self.sweep.next == moved_from {
            self.bookmark = None;
        }
        if index < moved_from {
            if index < self.sweep.next && self.sweep.next <= moved_from {
                self.mark_wholly_changed(index);
            } else if self.slots[index].changed != Changed::No {
                self.changed.extend(self.scope.checkpointed.then_some(index as u32));
            }
        }
        slot.contents
    }

    /// Removes the keys that have expired or that `keep` refuses.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(&Key, &C) -> bool) {
        for index in (0..self.slots.len()).rev() {
            let Slot { key, contents, .. } = &self.slots[index];
            if self.has_expired(index) || !keep(key, contents) {
                self.remove(index);
            }
        }
    }

    /// The keys that have not expired.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Key, &C)> {
        let live = self.slots.iter().enumerate().filter(|(index, _)| !self.has_expired(*index));
        live.map(|(_, slot)| (&slot.key, &slot.contents))
    }

    pub(super) fn len(&self) -> usize {
        if self.lifetime.is_some() { self.iter().count() } else { self.slots.len() }
    }

    pub(super) fn expire_after(&mut self, lifetime: Duration) {
        self.lifetime = Some(lifetime.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX));
    }

    #[inline(always)]
    fn has_expired(&self, index: usize) -> bool {
        self.lifetime.is_some_and(|lifetime| {
            self.slots[index].written.saturating_add(lifetime) < self.scope.now.get()
        })
    }

    /// Frees expired keys. Called once a second, it covers the table in a lifetime or a minute.
    /// Returns whether keys expire at all.
    pub(super) fn free_expired(&mut self) -> bool {
        let Some(lifetime) = self.lifetime else { return false };
        let share = self.slots.len() / lifetime.clamp(1, 60) as usize;
        for _ in 0..share.max(1024).min(self.slots.len()) {
            let before = self.next_to_expire.min(self.slots.len());
            self.next_to_expire = before.checked_sub(1).unwrap_or(self.slots.len() - 1);
            if self.has_expired(self.next_to_expire) {
                self.remove(self.next_to_expire);
            }
        }
        true
    }

    /// What a checkpoint has to store, given those before it.
    pub(super) fn snapshot(&mut self) -> Result<TableChanges, CodecError> {
        let mut out = RecordWriter::default();
        let changes = self.count_changes();
        let quota = Sweep::quota(self.size, changes);
        let complete_at = if changes == 0 && !self.rewrite_all {
            None
        } else if std::mem::take(&mut self.rewrite_all) || changes + quota >= self.size {
            self.take_changes(None)?;
            self.bookmark = None;
            self.sweep.start_lap();
            let complete_at = self.sweep.one_lap_on(false);
            self.rewrite(usize::MAX, &mut out)?;
            Some(complete_at)
        } else {
            self.take_changes(Some(&mut out))?;
            let complete_at = self.sweep.one_lap_on(self.bookmark.is_some());
            self.rewrite(out.changes + quota, &mut out)?;
            Some(complete_at)
        };
        self.changed.clear();
        let parts = out.into_parts();
        let keep = complete_at.map_or(usize::MAX, |place| self.sweep.record(parts.len(), place));
        let (name, keys) = (self.name.clone(), self.slots.len() as u64);
        Ok(TableChanges { name, kind: C::KIND, keys, keep, parts })
    }

    fn count_changes(&mut self) -> usize {
        // In order of index, the slots are also read in the order that they lie in memory.
        self.changed.sort_unstable();
        self.changed.dedup();
        let slots = self.changed.iter().filter_map(|&index| self.slots.get(index as usize));
        let records = slots.map(|slot| match slot.changed {
            Changed::No => 0,
            Changed::Partly => slot.contents.changes().max(1),
            Changed::Wholly => slot.contents.size(),
        });
        self.removed.len() + records.sum::<usize>()
    }

    /// Marks everything unchanged, first writing the changes if there is a writer.
    fn take_changes(&mut self, mut out: Option<&mut RecordWriter>) -> Result<(), CodecError> {
        for (key, range) in std::mem::take(&mut self.removed) {
            if let Some(out) = &mut out {
                out.select(Selected { key: key.encoded(), range, written: 0 });
                out.remove();
            }
        }
        for &index in &self.changed {
            let Some(slot) = self.slots.get_mut(index as usize) else { continue };
            if let Some(out) = out.as_mut().filter(|_| slot.changed != Changed::No) {
                out.select(slot.selected());
                match slot.changed {
                    Changed::Wholly if slot.stored => {
                        out.remove();
                        slot.contents.write_from(None, usize::MAX, out)?;
                    }
                    Changed::Wholly => _ = slot.contents.write_from(None, usize::MAX, out)?,
                    _ => slot.contents.write_changes(out)?,
                }
            }
            slot.contents.forget_changes();
            (slot.changed, slot.stored) = (Changed::No, true);
        }
        Ok(())
    }

    /// Moves the sweep on, until `out` has `limit` changes or the lap ends.
    fn rewrite(&mut self, limit: usize, out: &mut RecordWriter) -> Result<(), CodecError> {
        while let Some(slot) = self.slots.get(self.sweep.next) {
            if out.changes >= limit {
                return Ok(());
            }
            out.select(slot.selected());
            self.bookmark = slot.contents.write_from(self.bookmark.take(), limit, out)?;
            self.sweep.next += usize::from(self.bookmark.is_none());
        }
        self.sweep.start_lap();
        Ok(())
    }

    /// Applies stored changes during a restore.
    pub(super) fn apply(
        &mut self,
        changes: &mut Vec<(Selected<'_>, Change<'_>)>,
    ) -> Result<(), CodecError> {
        let keys: Vec<_> = changes.iter().map(|(at, _)| Key::from_encoded(at.key)).collect();
        let hashes: Vec<_> = keys.iter().map(|key| self.scope.hasher.hash(key)).collect();
        self.slots.warm(&hashes);
        for (((at, change), key), hash) in changes.drain(..).zip(keys).zip(hashes) {
            let Selected { range, written, .. } = at;
            match (self.slots.find_stored(hash, &key), change) {
                (Some(index), Change::Remove) => {
                    _ = self.slots.swap_remove(index, &self.scope.hasher)
                }
                (None, Change::Remove) => {}
                (Some(index), change) => {
                    self.slots[index].written = written;
                    C::apply(Some(&mut self.slots[index].contents), change)?;
                }
                (None, change) => {
                    if let Some(contents) = C::apply(None, change)? {
                        let slot = Slot {
                            key,
                            contents,
                            range,
                            changed: Changed::No,
                            stored: true,
                            written,
                        };
                        self.slots.push(hash, slot);
                    }
                }
            }
        }
        Ok(())
    }

    /// Ends a restore from `parts` stored parts.
    pub(super) fn restored(&mut self, parts: usize) {
        self.size = self.slots.iter().map(|slot| slot.contents.size()).sum();
        self.sweep = Sweep::after(parts);
    }

    /// Makes the next checkpoint independent of all earlier ones.
    pub(super) fn rewrite_all(&mut self) {
        self.rewrite_all = true;
    }
}

impl<C> Slot<C> {
    fn selected(&self) -> Selected<'_> {
        Selected { key: self.key.encoded(), range: self.range, written: self.written }
    }
}
