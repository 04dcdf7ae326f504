//! An ordered set for each key.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Key, KeyedMap, Row};

/// Managed state with an ordered set for each key, from [`Task::keyed_set`](crate::Task::keyed_set).
/// Keys follow the rule of [`Keyed`](crate::Keyed).
pub struct KeyedSet<T: Ord + Clone + Serialize + DeserializeOwned + 'static>(
    pub(super) KeyedMap<T, ()>,
);

impl<T: Ord + Clone + Serialize + DeserializeOwned + 'static> KeyedSet<T> {
    pub(crate) fn new(map: KeyedMap<T, ()>) -> Self {
        Self(map)
    }

    /// Forgets each key's whole set this long after its last write, or up to 2 s later.
    #[must_use]
    pub fn expire_after(self, lifetime: Duration) -> Self {
        Self(self.0.expire_after(lifetime))
    }

    /// Adds a member, and returns whether it is new.
    pub fn insert(&mut self, key: impl Row, member: T) -> bool {
        let mut members = self.0.of(key);
        members.get(&member).is_none() && members.insert(member, ()).is_none()
    }

    /// Removes a member, and returns whether it was there.
    pub fn remove(&mut self, key: impl Row, member: &T) -> bool {
        self.0.of(key).remove(member).is_some()
    }

    /// Whether a key's set has this member.
    pub fn contains(&self, key: impl Row, member: &T) -> bool {
        let table = self.0.table.borrow();
        table.find(&key).is_some_and(|index| table.slots[index].contents.contains(member))
    }

    /// How many members a key's set has.
    pub fn count(&mut self, key: impl Row) -> usize {
        self.0.of(key).len()
    }

    /// A copy of a key's members, in order.
    pub fn members(&mut self, key: impl Row) -> Vec<T> {
        self.0.of(key).iter().map(|(member, ())| member.clone()).collect()
    }

    /// A copy of this task's keys, in no set order.
    pub fn keys(&self) -> Vec<Key> {
        self.0.keys()
    }

    /// Removes a key and its whole set.
    pub fn clear(&mut self, key: impl Row) {
        self.0.remove(key);
    }
}
