//! Splits, and the enumerator's view of them.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Position;
use crate::{Blame, Discovery, Error, Result, codec};

/// One part of a spout's input, such as a file or a partition.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Split {
    key: u64,
    id: Arc<str>,
}

impl Split {
    pub(crate) fn new(id: &str) -> Self {
        // Zero stands for "no origin" in a row.
        Self { key: xxh3_64(id.as_bytes()).max(1), id: id.into() }
    }

    /// The id that the enumerator gave it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The hash of the id that rows carry as [`Origin::split`](crate::Origin::split).
    #[inline]
    pub fn key(&self) -> u64 {
        self.key
    }
}

/// A split on its way to a reader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) id: String,
    pub(crate) label: String,
    pub(crate) position: Position,
}

/// All that is known of one spout's splits.
#[derive(Default)]
pub(crate) struct SplitTable {
    pub(crate) positions: BTreeMap<String, Position>,
    pub(crate) being_read: BTreeSet<String>,
    /// Asked for, and not yet sent to a reader.
    pub(crate) to_assign: Vec<Assignment>,
    pub(crate) forgotten: Vec<String>,
    pub(crate) discovered_before: bool,
    pub(crate) readers: usize,
}

pub(super) fn decode_position<P: DeserializeOwned>(id: &str, bytes: &[u8]) -> Result<P> {
    codec::decode_value(bytes).or_unrecoverable().map_err(|error| {
        error
            .context(format_args!("the stored position of `{id}` belongs to another kind of spout"))
    })
}

/// The splits that a spout has read, in this run or an earlier one, for
/// [`Spout::discover`](crate::Spout::discover) to add to.
///
/// A split is either *being read* by a task, or *resting* at the position where it was finished or
/// restored. Both kinds are checkpointed.
pub struct Splits<'a, P> {
    table: &'a mut SplitTable,
    position: PhantomData<fn(P) -> P>,
}

impl<'a, P: Serialize + DeserializeOwned> Splits<'a, P> {
    pub(super) fn new(table: &'a mut SplitTable) -> Self {
        Self { table, position: PhantomData }
    }

    /// Whether this is the first look since the topology started or rolled back.
    pub fn is_first_look(&self) -> bool {
        !self.table.discovered_before
    }

    /// How many tasks read this spout.
    pub fn readers(&self) -> usize {
        self.table.readers
    }

    /// The position of a known split. While it is being read, this is as of the last checkpoint.
    pub fn get(&self, id: &str) -> Result<Option<P>> {
        self.table.positions.get(id).map(|bytes| decode_position(id, bytes)).transpose()
    }

    /// All known splits and their positions, in the order of their ids.
    pub fn all(&self) -> Result<Vec<(String, P)>> {
        let decode =
            |(id, bytes): (&String, &Position)| Ok((id.clone(), decode_position(id, bytes)?));
        self.table.positions.iter().map(decode).collect()
    }

    /// Whether a task holds this split now.
    pub fn is_being_read(&self, id: &str) -> bool {
        self.table.being_read.contains(id)
    }

    /// Hands a new or resting split to the task that holds the fewest. Dead letters give `label` as
    /// the source of its records.
    ///
    /// # Errors
    /// Unrecoverable when the split is being read.
    pub fn read(&mut self, id: &str, label: &str, position: &P) -> Result {
        let position = self.store(id, position)?.clone();
        self.table.being_read.insert(id.to_owned());
        self.table.to_assign.push(Assignment { id: id.into(), label: label.into(), position });
        Ok(())
    }

    /// Records the position of a new or resting split without reading it.
    ///
    /// # Errors
    /// Unrecoverable when the split is being read.
    pub fn rest(&mut self, id: &str, position: &P) -> Result {
        self.store(id, position).map(drop)
    }

    /// Drops a resting split, whose input is gone, from future checkpoints.
    ///
    /// # Errors
    /// Unrecoverable when the split is being read.
    pub fn forget(&mut self, id: &str) -> Result {
        self.check_resting(id)?;
        self.table.forgotten.extend(self.table.positions.remove_entry(id).map(|entry| entry.0));
        Ok(())
    }

    fn store(&mut self, id: &str, position: &P) -> Result<&Position> {
        self.check_resting(id)?;
        let encoded = codec::encode_value(position).or_unrecoverable()?;
        let stored = self.table.positions.entry(id.to_owned()).or_default();
        *stored = encoded;
        Ok(stored)
    }

    fn check_resting(&self, id: &str) -> Result {
        if self.is_being_read(id) {
            return Err(Error::unrecoverable(format_args!("split `{id}` is being read")));
        }
        Ok(())
    }
}

impl Splits<'_, usize> {
    /// Reads the splits `0..count`, whose positions count the rows read.
    pub(crate) fn resume_numbered(&mut self, label: &str, count: usize) -> Result<Discovery> {
        for id in (0..count).map(|index| index.to_string()) {
            let read = self.get(&id)?.unwrap_or(0);
            self.read(&id, &format!("{label} {id}"), &read)?;
        }
        Ok(Discovery::Complete)
    }
}
