//! What a window keeps of its tuples, and what it makes of them.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Results;
use crate::{MapView, Result, Tuple, ValueRef};

/// An aggregate, a callback or a join.
pub(super) trait Function: 'static {
    /// What is kept of a tuple, or of several when they merge.
    type Item: Clone + Serialize + DeserializeOwned;
    /// What a key's firings pass on to save work. A restore loses it.
    type Memo: Default;

    /// Whether the items of one pane become one. If not, each is stored, and checkpointed, alone.
    const MERGES: bool = false;

    /// What stored items mean, for the name of the state.
    fn describe(&self) -> String;

    /// What to keep of a tuple from the input with this index, if anything.
    fn read(
        &self,
        input: usize,
        key: &[ValueRef<'_>],
        tuple: Tuple<'_>,
    ) -> Result<Option<Self::Item>>;

    fn merge(&self, _into: &mut Self::Item, _item: &Self::Item) {}

    fn fire(
        &mut self,
        window: Firing<'_, Self::Item>,
        memo: &mut Self::Memo,
        results: &mut Results<'_>,
    ) -> Result;
}

/// A position, and a number that tells apart the cells there.
pub(super) type Slot = (i64, u32);

/// A pane, a piece of a session, or one tuple. A key has very many, so the stored names are short.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cell<T> {
    #[serde(rename = "i")]
    pub(super) item: T,
    /// The position of its last tuple.
    #[serde(rename = "l")]
    pub(super) last: i64,
    /// Whether its windows have fired at the end of an input, and it has not changed since.
    #[serde(rename = "r")]
    pub(super) is_reported: bool,
}

/// One window of one key, which is not empty.
pub(super) struct Firing<'a, T: Serialize + DeserializeOwned + 'static> {
    pub(super) cells: &'a MapView<'a, Slot, Cell<T>>,
    pub(super) span: Range<i64>,
    /// Where the key's window before this one ends, and where the one after it starts.
    pub(super) previous_end: i64,
    pub(super) next_start: i64,
}

impl<'a, T: Serialize + DeserializeOwned> Firing<'a, T> {
    /// The window's cells from this position on, in order.
    pub(super) fn cells_from(
        &self,
        position: i64,
    ) -> impl DoubleEndedIterator<Item = (i64, &'a Cell<T>)> + use<'a, T> {
        self.cells.range((position, 0)..(self.span.end, 0)).map(|(slot, cell)| (slot.0, cell))
    }

    pub(super) fn items(&self) -> impl DoubleEndedIterator<Item = (i64, &'a T)> + use<'a, T> {
        self.cells_from(self.span.start).map(|(position, cell)| (position, &cell.item))
    }
}
