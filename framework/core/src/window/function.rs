//! What a window keeps of its tuples, and what it makes of them.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Results;
use super::cells::Firing;
use crate::{Result, Tuple, ValueRef};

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
