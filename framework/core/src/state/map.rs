//! An ordered map for each key.

use std::borrow::Borrow;
use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, btree_map};
use std::ops::{Bound, RangeBounds};
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records::{Change, RecordWriter};
use super::table::{Contents, Table};
use crate::checkpoint::StateKind;
use crate::codec::{self, CodecError};
use crate::{Key, Row};

/// Managed state with an ordered map for each key, from [`Task::keyed_map`](crate::Task::keyed_map).
/// A checkpoint stores only the entries that changed. Keys follow the rule of [`Keyed`](crate::Keyed).
pub struct KeyedMap<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    pub(super) table: Rc<RefCell<Table<Entries<K, V>>>>,
}

impl<K, V> KeyedMap<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    pub(crate) fn new(table: Rc<RefCell<Table<Entries<K, V>>>>) -> Self {
        Self { table }
    }

    /// Forgets each key's whole map this long after its last write, or up to 2 s later.
    #[must_use]
    pub fn expire_after(self, lifetime: Duration) -> Self {
        self.table.borrow_mut().expire_after(lifetime);
        self
    }

    /// A key's map, which is empty for a new key. A key whose map is left empty takes no room.
    #[inline(always)]
    pub fn of(&mut self, key: impl Row) -> MapView<'_, K, V> {
        let mut table = self.table.borrow_mut();
        let index = match table.find(&key) {
            Some(index) => index,
            None => key.with_values(|key| table.insert(key, Entries::default())),
        };
        MapView { table, index }
    }

    /// A copy of this task's keys, in no set order.
    pub fn keys(&self) -> Vec<Key> {
        (*self.table).borrow().iter().map(|(key, _)| key.clone()).collect()
    }

    /// Removes a key and its whole map.
    pub fn remove(&mut self, key: impl Row) {
        let mut table = self.table.borrow_mut();
        if let Some(index) = table.find(&key) {
            table.remove(index);
        }
    }

    /// Removes the keys for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&Key) -> bool) {
        self.table.borrow_mut().retain(|key, _| keep(key));
    }
}

/// One key's map in a [`KeyedMap`]. Its methods are those of a `BTreeMap`.
pub struct MapView<'a, K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    table: RefMut<'a, Table<Entries<K, V>>>,
    index: usize,
}

impl<K, V> MapView<'_, K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    #[inline]
    fn map(&self) -> &BTreeMap<K, Tracked<V>> {
        &self.table.slots[self.index].contents.map
    }

    /// The value under `name`.
    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, name: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.map().get(name).map(|tracked| &tracked.value)
    }

    /// The value under `name`, to change it. It is `first()` if there was none.
    #[inline]
    pub fn get_or_insert_with(&mut self, name: K, first: impl FnOnce() -> V) -> &mut V {
        let table = &mut *self.table;
        table.change(self.index);
        let Entries { map, changed } = &mut table.slots[self.index].contents;
        let entry = match map.last_key_value().is_some_and(|last| *last.0 == name) {
            // Times and counters mostly arrive in order, and the last entry needs no search.
            true => map.last_entry().map(btree_map::Entry::Occupied),
            false => Some(map.entry(name)),
        };
        let Some(entry) = entry else { unreachable!("the map has a last entry") };
        let is_noted = matches!(&entry, btree_map::Entry::Occupied(it) if it.get().changed);
        if !is_noted && table.scope.checkpointed {
            changed.push(entry.key().clone());
        }
        let tracked = entry.or_insert_with(|| {
            let value = first();
            table.size += 1;
            Tracked { value, changed: true }
        });
        tracked.changed = true;
        &mut tracked.value
    }

    /// The value under `name`, to change it. It is the default if there was none.
    #[inline]
    pub fn get_or_default(&mut self, name: K) -> &mut V
    where
        V: Default,
    {
        self.get_or_insert_with(name, V::default)
    }

    /// Sets the value under `name`, and returns the one before.
    pub fn insert(&mut self, name: K, value: V) -> Option<V> {
        let mut value = Some(value);
        let place = self.get_or_insert_with(name, || {
            value.take().unwrap_or_else(|| unreachable!("this runs at most once"))
        });
        value.map(|value| std::mem::replace(place, value))
    }

    /// Removes an entry, and returns its value.
    pub fn remove<Q: Ord + ?Sized>(&mut self, name: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (name, tracked) = self.table.slots[self.index].contents.map.remove_entry(name)?;
        self.table.size -= 1;
        let unnoted = self.table.scope.checkpointed && !tracked.changed;
        self.table.change(self.index).changed.extend(unnoted.then_some(name));
        Some(tracked.value)
    }

    /// The entries in a range of names, in order.
    pub fn range(&self, names: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.map().range(names).map(|(name, tracked)| (name, &tracked.value))
    }

    /// All entries, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.map().iter().map(|(name, tracked)| (name, &tracked.value))
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.map().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.map().is_empty()
    }
}

impl<K, V> Drop for MapView<'_, K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    #[inline]
    fn drop(&mut self) {
        if self.is_empty() {
            self.table.remove(self.index);
        }
    }
}

struct Tracked<V> {
    value: V,
    /// Whether its name is in `Entries::changed`.
    changed: bool,
}

pub(crate) struct Entries<K, V> {
    map: BTreeMap<K, Tracked<V>>,
    /// Names that have been set or removed since the last checkpoint.
    changed: Vec<K>,
}

impl<K, V> Entries<K, V> {
    pub(super) fn names(&self) -> impl DoubleEndedIterator<Item = &K> {
        self.map.keys()
    }
}

impl<K: Ord, V> Entries<K, V> {
    pub(super) fn contains(&self, name: &K) -> bool {
        self.map.contains_key(name)
    }
}

impl<K, V> Default for Entries<K, V> {
    fn default() -> Self {
        Self { map: BTreeMap::new(), changed: Vec::new() }
    }
}

impl<K, V> Contents for Entries<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned + 'static,
    V: Serialize + DeserializeOwned + 'static,
{
    const KIND: StateKind = StateKind::Map;
    type Bookmark = K;

    fn size(&self) -> usize {
        self.map.len()
    }

    fn changes(&self) -> usize {
        self.changed.len()
    }

    fn write_changes(&self, out: &mut RecordWriter) -> Result<(), CodecError> {
        self.changed.iter().try_for_each(|name| match self.map.get(name) {
            Some(tracked) => out.put_entry(name, &tracked.value),
            None => out.remove_entry(name),
        })
    }

    fn forget_changes(&mut self) {
        for name in std::mem::take(&mut self.changed) {
            if let Some(tracked) = self.map.get_mut(&name) {
                tracked.changed = false;
            }
        }
    }

    fn write_from(
        &self,
        after: Option<K>,
        limit: usize,
        out: &mut RecordWriter,
    ) -> Result<Option<K>, CodecError> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        for (name, tracked) in self.map.range((start, Bound::Unbounded)) {
            out.put_entry(name, &tracked.value)?;
            if out.changes >= limit {
                return Ok(Some(name.clone()));
            }
        }
        Ok(None)
    }

    fn apply(existing: Option<&mut Self>, change: Change<'_>) -> Result<Option<Self>, CodecError> {
        let mut new = Self::default();
        let map = &mut existing.unwrap_or(&mut new).map;
        match change {
            Change::PutEntry(name, value) => {
                let value = codec::decode_value(value)?;
                map.insert(codec::decode_value(name)?, Tracked { value, changed: false });
            }
            Change::RemoveEntry(name) => _ = map.remove(&codec::decode_value(name)?),
            _ => return Err(CodecError::Mismatch("a value's record is in a table of maps".into())),
        }
        Ok(Some(new).filter(|new| !new.map.is_empty()))
    }
}
