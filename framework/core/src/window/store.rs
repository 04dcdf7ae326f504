//! The open windows of one task: their cells, and when each key fires next.
//!
//! All kinds of window are runs of positions. What a position is, and what time it is, is the
//! bolt's affair.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cells::{Cell, Firing, Slot, first_session, remove_before};
use super::function::Function;
use super::shape::{Measure, Shape};
use super::{Results, Windows};
use crate::{Collector, Key, Keyed, KeyedMap, Result, Row, Task, ValueRef};

const NEVER: i64 = i64::MAX;

/// How far one key has come. It changes with each pane and firing, not with each tuple.
#[derive(Serialize, Deserialize)]
struct Cursor<M: Default> {
    /// When the key is next looked at.
    due: i64,
    /// No window that ends before this is open.
    done: i64,
    /// For a count window, the key's tuples so far, and the event time of the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    counted: Option<(i64, Option<i64>)>,
    #[serde(skip)]
    memo: M,
}

impl<M: Default> Default for Cursor<M> {
    fn default() -> Self {
        Self { due: NEVER, done: i64::MIN, counted: None, memo: M::default() }
    }
}

pub(super) struct Store<F: Function> {
    pub(super) function: F,
    windows: Windows,
    cells: KeyedMap<Slot, Cell<F::Item>>,
    cursors: Keyed<Cursor<F::Memo>>,
    /// The cursors by time. Many keys share each time, so this costs far less than a timer for each.
    agenda: BTreeMap<i64, Vec<Key>>,
    /// The pane that was used last, which spares most tuples two divisions.
    pane: Range<i64>,
    /// Whether results go to another window, which has to be told all and what is provisional.
    feeds_a_window: bool,
    is_finishing: bool,
}

impl<F: Function> Store<F> {
    pub(super) fn new(
        function: F,
        windows: Windows,
        feeds_a_window: bool,
        task: &mut Task,
    ) -> Self {
        let name = format!("{windows}: {}", function.describe());
        let cursors: Keyed<Cursor<_>> = task.keyed(&format!("progress of {name}"));
        let mut agenda = BTreeMap::<_, Vec<_>>::new();
        if windows.measure != Measure::Count {
            cursors.for_each(|key, cursor| agenda.entry(cursor.due).or_default().push(key.clone()));
        }
        let cells = task.keyed_map(&name);
        let (pane, is_finishing) = (0..0, false);
        Self { function, windows, cells, cursors, agenda, pane, feeds_a_window, is_finishing }
    }

    /// The position before which nothing may be added.
    pub(super) fn done(&self) -> i64 {
        let mut done = i64::MIN;
        self.cursors.for_each(|_, cursor| done = done.max(cursor.done));
        done
    }

    /// The first time on the agenda, and a key that is due then.
    pub(super) fn next_due(&self) -> Option<(i64, &Key)> {
        self.agenda.first_key_value().and_then(|(&due, keys)| Some((due, keys.first()?)))
    }

    /// Adds to a window of time, and returns whether the agenda has changed.
    #[inline]
    pub(super) fn add(&mut self, key: &[ValueRef<'_>], position: i64, item: F::Item) -> bool {
        self.put(key, position, item) && self.open_window(key, position)
    }

    /// Adds to a count window, and fires it if that fills it.
    pub(super) fn add_next(
        &mut self,
        key: &[ValueRef<'_>],
        event_time: Option<i64>,
        item: F::Item,
        out: &mut Collector,
    ) -> Result {
        let mut cursor = self.cursors.entry(key).or_default();
        let position = cursor.counted.map_or(0, |counted| counted.0);
        cursor.counted = Some((position + 1, event_time));
        cursor.due = self.windows.shape.first_end(position);
        let due = cursor.due;
        drop(cursor);
        self.put(key, position, item);
        if due == position + 1 { self.step(key, due, due, out).map(drop) } else { Ok(()) }
    }

    /// Returns whether it made a new cell.
    #[inline]
    fn put(&mut self, key: &[ValueRef<'_>], position: i64, item: F::Item) -> bool {
        let mut cells = self.cells.of(key);
        let new_cell = |item| Cell { item, last: position, is_reported: false };
        if !F::MERGES {
            let before = cells.range((position, 0)..=(position, u32::MAX)).next_back();
            let slot = (position, before.map_or(0, |(slot, _)| slot.1 + 1));
            cells.insert(slot, new_cell(item));
            return true;
        }
        let start = match self.windows.shape {
            Shape::Grid(grid) => {
                if !self.pane.contains(&position) {
                    self.pane = grid.pane(position);
                }
                self.pane.start
            }
            // Pieces of a session that come to touch are joined only when it fires.
            Shape::Session { gap } => {
                let before = cells.range(..=(position, 0)).next_back();
                before.filter(|it| position < it.1.last + gap).map_or(position, |it| it.0.0)
            }
        };
        let mut is_new = false;
        let cell = cells.get_or_insert_with((start, 0), || {
            is_new = true;
            new_cell(item.clone())
        });
        if !is_new {
            self.function.merge(&mut cell.item, &item);
            (cell.last, cell.is_reported) = (cell.last.max(position), false);
        }
        is_new
    }

    fn open_window(&mut self, key: &[ValueRef<'_>], position: i64) -> bool {
        let due = self.windows.shape.first_end(position);
        if self.cursors.get(key).is_some_and(|cursor| cursor.due <= due) {
            return false;
        }
        self.cursors.entry(key).or_default().due = due;
        self.agenda.entry(due).or_default().push(Key::new(key));
        true
    }

    /// Fires the windows that end by `now`, in order of their ends.
    pub(super) fn advance(&mut self, now: i64, out: &mut Collector) -> Result {
        while let Some(first) = self.agenda.first_entry().filter(|first| *first.key() <= now) {
            let (due, keys) = first.remove_entry();
            for key in keys {
                if let Some(next) = key.with_values(|key| self.step(key, due, due, out))? {
                    self.agenda.entry(next).or_default().push(key);
                }
            }
        }
        Ok(())
    }

    /// If the key is still due at `due`, fires its first window unless that has grown past `now`.
    /// Returns when it is due next.
    fn step(
        &mut self,
        key: &[ValueRef<'_>],
        due: i64,
        now: i64,
        out: &mut Collector,
    ) -> Result<Option<i64>> {
        let Some(mut cursor) = self.cursors.get_mut(key).filter(|it| it.due == due) else {
            return Ok(None);
        };
        let mut cells = self.cells.of(key);
        let (span, previous_end, next_start) = match self.windows.shape {
            Shape::Grid(grid) => {
                let start = due - grid.length;
                (start..due, due - grid.slide, start + grid.slide)
            }
            Shape::Session { gap } => {
                let span = first_session(&cells, gap, now, &mut cursor.done);
                if span.end > now {
                    cursor.due = span.end;
                    return Ok(Some(span.end));
                }
                (span.clone(), span.start, span.end)
            }
        };

        let window = Firing { cells: &cells, span: span.clone(), previous_end, next_start };
        let mut newest_first = window.newest_first().peekable();
        let goes_on = newest_first.peek().is_some_and(|newest| newest.0 >= next_start);
        let has_news = { newest_first }.any(|(_, cell)| !cell.is_reported);
        if has_news {
            // Neither time is behind a watermark that has been passed on.
            let (start, event_time) = match cursor.counted {
                Some((_, time)) => {
                    (span.start.max(0), time.unwrap_or(i64::MIN).max(out.watermark()))
                }
                None => (span.start, span.end - 1),
            };
            let is_provisional = self.is_finishing && self.feeds_a_window;
            let mut results =
                Results { out, key, span: start..span.end, event_time, is_provisional };
            self.function.fire(window, &mut cursor.memo, &mut results)?;
        }

        let first_left = match self.windows.shape {
            Shape::Grid(grid) if goes_on && !grid.is_time_to_sweep(span.end) => Some(span.end),
            _ => remove_before(&mut cells, next_start),
        };
        let next = first_left.map(|first| self.windows.shape.first_end(first.max(span.end)));
        (cursor.done, cursor.due) = (span.end, next.unwrap_or(NEVER));
        if next.is_none() && cursor.counted.is_none() {
            drop(cursor);
            self.cursors.remove(key);
        }
        Ok(next)
    }

    /// The keys that have an open window.
    pub(super) fn keys(&self) -> Vec<Key> {
        self.cells.keys()
    }

    /// Fires a key's open windows after `add_provisional` has had its say, and leaves them open.
    pub(super) fn finish(
        &mut self,
        key: &[ValueRef<'_>],
        out: &mut Collector,
        add_provisional: impl FnOnce(&mut Self, &mut Collector),
    ) -> Result {
        self.is_finishing = true;
        let cells: Vec<_> = self.cells.of(key).iter().map(|(&at, it)| (at, it.clone())).collect();
        let cursor = self.cursors.get(key).map(|it| Cursor { memo: F::Memo::default(), ..*it });

        add_provisional(self, out);
        let now = self.cursors.get(key).map(|it| (it.due, it.done, it.counted));
        match now {
            // The windows that would follow the last tuple's would only repeat its tail.
            Some((due, done, Some((count, _)))) if done < count => {
                _ = self.step(key, due, due, out)?
            }
            Some((mut due, _, None)) => {
                while let Some(next) = self.step(key, due, NEVER, out)? {
                    due = next;
                }
            }
            _ => {}
        }

        self.cells.remove(key);
        let is_reported = !self.feeds_a_window;
        let mut view = self.cells.of(key);
        cells.into_iter().for_each(|(at, cell)| _ = view.insert(at, Cell { is_reported, ..cell }));
        match cursor {
            Some(cursor) => _ = self.cursors.insert(key, cursor),
            None => _ = self.cursors.remove(key),
        }
        Ok(())
    }
}
