//! An [`Aggregate`] over a window's panes, in a few merges for each firing however many there are.

use std::sync::Arc;

use super::cells::Firing;
use super::function::Function;
use super::{Aggregate, Results};
use crate::{Result, Tuple, Value, ValueRef};

pub(super) struct Folding<A> {
    aggregate: Arc<A>,
    row: Vec<Value>,
}

/// A queue of panes as two stacks. Panes join the newer as a running total. When the older has
/// emptied, it is filled from the window's panes, so each pane is merged about three times in all.
pub(super) struct TwoStacks<P> {
    /// Each pane's position, and the total of it and of those below it. The oldest is on top.
    older: Vec<(i64, P)>,
    newer: Option<P>,
    /// The position that the two reach.
    end: i64,
}

impl<P> Default for TwoStacks<P> {
    fn default() -> Self {
        Self { older: Vec::new(), newer: None, end: 0 }
    }
}

impl<A: Aggregate> Folding<A> {
    pub(super) fn new(aggregate: Arc<A>) -> Self {
        Self { aggregate, row: Vec::new() }
    }

    fn add(&self, total: &mut Option<A::Partial>, partial: &A::Partial) {
        match total {
            Some(total) => self.aggregate.merge(total, partial),
            None => *total = Some(partial.clone()),
        }
    }

    fn slide(&self, stacks: &mut TwoStacks<A::Partial>, window: &Firing<'_, A::Partial>) {
        while stacks.older.pop_if(|oldest| oldest.0 < window.span.start).is_some() {}
        if stacks.older.is_empty() {
            stacks.newer = None;
            let mut total = None;
            for (position, cell) in window.newest_first() {
                self.add(&mut total, &cell.item);
                stacks.older.extend(total.clone().map(|total| (position, total)));
            }
        } else {
            let joining = window.newest_first().take_while(|cell| cell.0 >= stacks.end);
            joining.for_each(|(_, cell)| self.add(&mut stacks.newer, &cell.item));
        }
        stacks.end = window.span.end;
    }
}

impl<A: Aggregate> Function for Folding<A> {
    type Item = A::Partial;
    type Memo = TwoStacks<A::Partial>;

    const MERGES: bool = true;

    fn describe(&self) -> String {
        self.aggregate.emits().join(" ")
    }

    #[inline]
    fn read(&self, _: usize, _: &[ValueRef<'_>], tuple: Tuple<'_>) -> Result<Option<A::Partial>> {
        self.aggregate.lift(tuple).map(Some)
    }

    #[inline]
    fn merge(&self, into: &mut A::Partial, item: &A::Partial) {
        self.aggregate.merge(into, item);
    }

    fn fire(
        &mut self,
        window: Firing<'_, A::Partial>,
        stacks: &mut TwoStacks<A::Partial>,
        results: &mut Results<'_>,
    ) -> Result {
        let mut total = None;
        if window.next_start < window.span.end {
            self.slide(stacks, &window);
            let halves = stacks.older.last().map(|oldest| &oldest.1).into_iter();
            halves.chain(&stacks.newer).for_each(|half| self.add(&mut total, half));
        } else {
            window.items().for_each(|(_, partial)| self.add(&mut total, partial));
        }
        if let Some(total) = total {
            self.row.clear();
            self.aggregate.output(&total, &mut self.row);
            results.emit(&self.row[..]);
        }
        Ok(())
    }
}
