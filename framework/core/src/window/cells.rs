//! What is stored for one key: cells in order of position.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::MapView;

/// How many of a key's last cells are looked through before a search is quicker.
const NEAR: usize = 8;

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
    /// The window's items and their positions, oldest first.
    pub(super) fn items(&self) -> impl Iterator<Item = (i64, &'a T)> + use<'a, T> {
        let cells = self.cells.range((self.span.start, 0)..(self.span.end, 0));
        cells.map(|(slot, cell)| (slot.0, &cell.item))
    }

    /// The window's cells and their positions. Reading the first few touches none of the older ones.
    pub(super) fn newest_first(&self) -> impl Iterator<Item = (i64, &'a Cell<T>)> + use<'a, T> {
        let Range { start, end } = self.span;
        let from_the_back = self.cells.iter().rev();
        let is_near = self.cells.iter().rev().take(NEAR).any(|(slot, _)| slot.0 < end);
        let walked = is_near.then_some(from_the_back.skip_while(move |(slot, _)| slot.0 >= end));
        let searched = (!is_near).then(|| self.cells.range(..(end, 0)).rev());
        let cells = walked.into_iter().flatten().chain(searched.into_iter().flatten());
        cells.map(|(slot, cell)| (slot.0, cell)).take_while(move |cell| cell.0 >= start)
    }
}

/// Returns the position of the first cell that is left.
pub(super) fn remove_before<T: Serialize + DeserializeOwned>(
    cells: &mut MapView<'_, Slot, Cell<T>>,
    position: i64,
) -> Option<i64> {
    loop {
        let first = *cells.iter().next()?.0;
        if first.0 >= position {
            return Some(first.0);
        }
        cells.remove(&first);
    }
}

/// The span of a key's first session, or of enough of it to reach past `now`.
/// Cells before `walked` are known to be in it, so a long session is walked once in all.
pub(super) fn first_session<T: Serialize + DeserializeOwned>(
    cells: &MapView<'_, Slot, Cell<T>>,
    gap: i64,
    now: i64,
    walked: &mut i64,
) -> Range<i64> {
    let start = cells.iter().next().map_or(now, |(slot, _)| slot.0);
    let mut end = i64::MAX;
    for (&(position, _), cell) in cells.range((*walked, 0)..) {
        if position >= end {
            break;
        }
        end = cell.last + gap;
        if end > now {
            break;
        }
        *walked = position;
    }
    start..end
}
