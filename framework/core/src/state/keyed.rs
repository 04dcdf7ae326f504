//! One value for each key.

use std::cell::{Ref, RefCell, RefMut};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records::{Change, RecordWriter};
use super::table::{Contents, Table};
use crate::checkpoint::StateKind;
use crate::codec::{self, CodecError};
use crate::{Key, Row};

/// Managed state with one value for each key, from [`Task::keyed`](crate::Task::keyed).
///
/// Keys are looked up borrowed: `totals.entry(word)` or `totals.entry((day, action))`.
///
/// # Panics
/// Adding a key panics unless it is the current tuple's values of the fields grouping, or, outside
/// `execute`, a key that this task owns. Any other key would be parted from its tuples by a rescale.
pub struct Keyed<V: Serialize + DeserializeOwned + 'static> {
    table: Rc<RefCell<Table<Single<V>>>>,
}

impl<V: Serialize + DeserializeOwned + 'static> Keyed<V> {
    pub(crate) fn new(table: Rc<RefCell<Table<Single<V>>>>) -> Self {
        Self { table }
    }

    /// Forgets each key this long after its last write, by processing time, or up to 2 s later.
    #[must_use]
    pub fn expire_after(self, lifetime: Duration) -> Self {
        self.table.borrow_mut().expire_after(lifetime);
        self
    }

    /// The place of a key's value, to change it or fill it in.
    #[inline(always)]
    pub fn entry<K: Row>(&mut self, key: K) -> Entry<'_, K, V> {
        Entry { table: self.table.borrow_mut(), key }
    }

    /// A key's value.
    #[inline]
    pub fn get<K: Row>(&self, key: K) -> Option<impl Deref<Target = V> + use<'_, K, V>> {
        let table = self.table.borrow();
        let index = table.find(&key)?;
        Some(Ref::map(table, |table| &table.slots[index].contents.0))
    }

    /// A key's value, to change it.
    #[inline]
    pub fn get_mut<K: Row>(&mut self, key: K) -> Option<impl DerefMut<Target = V> + use<'_, K, V>> {
        let table = self.table.borrow_mut();
        let index = table.find(&key)?;
        Some(RefMut::map(table, |table| &mut table.change(index).0))
    }

    /// Sets a key's value, and returns the one before.
    pub fn insert(&mut self, key: impl Row, value: V) -> Option<V> {
        let mut table = self.table.borrow_mut();
        if let Some(index) = table.find(&key) {
            return Some(std::mem::replace(&mut table.change(index).0, value));
        }
        key.with_values(|key| table.insert(key, Single(value)));
        None
    }

    /// Removes a key, and returns its value.
    pub fn remove(&mut self, key: impl Row) -> Option<V> {
        let mut table = self.table.borrow_mut();
        let index = table.find(&key)?;
        Some(table.remove(index).0)
    }

    /// Visits this task's keys in no set order, stopping at the first error.
    pub fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(&Key, &V) -> Result<(), E>,
    ) -> Result<(), E> {
        self.table.borrow().iter().try_for_each(|(key, single)| visit(key, &single.0))
    }

    /// Visits this task's keys in no set order.
    pub fn for_each(&self, mut visit: impl FnMut(&Key, &V)) {
        self.table.borrow().iter().for_each(|(key, single)| visit(key, &single.0));
    }

    /// Removes the keys for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&Key, &V) -> bool) {
        self.table.borrow_mut().retain(|key, single| keep(key, &single.0));
    }

    /// How many keys this task has.
    pub fn len(&self) -> usize {
        self.table.borrow().len()
    }

    /// Whether this task has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// The place of one key's value in a [`Keyed`].
pub struct Entry<'a, K, V: Serialize + DeserializeOwned + 'static> {
    table: RefMut<'a, Table<Single<V>>>,
    key: K,
}

impl<'a, K: Row, V: Serialize + DeserializeOwned + 'static> Entry<'a, K, V> {
    /// The value, which is `first()` if there was none.
    #[inline(always)]
    pub fn or_insert_with(self, first: impl FnOnce() -> V) -> RefMut<'a, V> {
        let Self { mut table, key } = self;
        let index = match table.find(&key) {
            Some(index) => index,
            None => key.with_values(|key| table.insert(key, Single(first()))),
        };
        RefMut::map(table, |table| &mut table.change(index).0)
    }

    /// The value, which is `first` if there was none.
    #[inline(always)]
    pub fn or_insert(self, first: V) -> RefMut<'a, V> {
        self.or_insert_with(|| first)
    }

    /// The value, which is the default if there was none.
    #[inline(always)]
    pub fn or_default(self) -> RefMut<'a, V>
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }
}

pub(crate) struct Single<V>(V);

impl<V: Serialize + DeserializeOwned + 'static> Contents for Single<V> {
    const KIND: StateKind = StateKind::Value;
    type Bookmark = std::convert::Infallible;

    fn size(&self) -> usize {
        1
    }

    fn changes(&self) -> usize {
        1
    }

    fn write_changes(&self, out: &mut RecordWriter) -> Result<(), CodecError> {
        out.put(&self.0)
    }

    fn forget_changes(&mut self) {}

    #[inline]
    fn write_from(
        &self,
        _: Option<Self::Bookmark>,
        _: usize,
        out: &mut RecordWriter,
    ) -> Result<Option<Self::Bookmark>, CodecError> {
        out.put(&self.0).map(|()| None)
    }

    #[inline]
    fn apply(existing: Option<&mut Self>, change: Change<'_>) -> Result<Option<Self>, CodecError> {
        let Change::Put(bytes) = change else {
            return Err(CodecError::Mismatch("a map's record is in a table of values".into()));
        };
        let value = Self(codec::decode_value(bytes)?);
        match existing {
            Some(existing) => *existing = value,
            None => return Ok(Some(value)),
        }
        Ok(None)
    }
}
