//! Iterators as spouts.

use std::collections::VecDeque;
use std::iter::Skip;
use std::sync::Arc;

use crate::{
    Blame, Discovery, Next, Result, Row, Split, SplitReader, Splits, Spout, SpoutCollector, Task,
    names,
};

type MakeIterator<I> = Arc<dyn Fn(usize) -> I + Send + Sync>;

/// A spout that emits an iterator's items, and ends with it.
///
/// It rewinds by making the iterator again and skipping what has been read, so the items must be the
/// same each time. The iterator should not block.
///
/// ```
/// # use pampero_core::prelude::*;
/// let words = IterSpout::new(["word"], ["to", "be"]);
/// let pairs = IterSpout::with_splits(["split", "n"], 4, |split| (0..100).map(move |n| (split, n)));
/// ```
pub struct IterSpout<I> {
    fields: Vec<String>,
    splits: usize,
    make: MakeIterator<I>,
}

impl<I: IntoIterator<Item: Row> + 'static> IterSpout<I> {
    /// Emits `rows`. They form one split, so one task reads them.
    pub fn new(fields: impl IntoIterator<Item = impl Into<String>>, rows: I) -> Self
    where
        I: Clone + Send + Sync,
    {
        Self::with_splits(fields, 1, move |_| rows.clone())
    }

    /// Emits `rows(0)` to `rows(splits - 1)`, which tasks read side by side.
    pub fn with_splits(
        fields: impl IntoIterator<Item = impl Into<String>>,
        splits: usize,
        rows: impl Fn(usize) -> I + Send + Sync + 'static,
    ) -> Self {
        Self { fields: names::owned(fields), splits, make: Arc::new(rows) }
    }
}

impl<I: IntoIterator<Item: Row> + 'static> Spout for IterSpout<I> {
    type Position = usize;
    type Reader = IterReader<I>;

    fn fields(&self) -> Vec<String> {
        self.fields.clone()
    }

    fn discover(&self, splits: &mut Splits<'_, usize>) -> Result<Discovery> {
        splits.resume_numbered("iterator", self.splits)
    }

    fn open(&self, _: &mut Task) -> Result<IterReader<I>> {
        Ok(IterReader { make: Arc::clone(&self.make), turns: VecDeque::new() })
    }
}

/// Reads its splits in turn, so that an endless one starves no other.
pub struct IterReader<I: IntoIterator> {
    make: MakeIterator<I>,
    turns: VecDeque<(Split, usize, Skip<I::IntoIter>)>,
}

impl<I: IntoIterator<Item: Row> + 'static> SplitReader for IterReader<I> {
    type Position = usize;

    fn assign(&mut self, split: Split, read: usize) -> Result {
        let rows = (self.make)(split.id().parse().or_unrecoverable()?);
        self.turns.push_back((split, read, rows.into_iter().skip(read)));
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        let Some((split, read, rows)) = self.turns.front_mut() else { return Ok(Next::Done) };
        while out.has_room() {
            let Some(row) = rows.next() else {
                out.finish(split, read);
                self.turns.pop_front();
                return Ok(Next::More);
            };
            out.from(split, *read as u64).emit(row);
            *read += 1;
        }
        self.turns.rotate_left(1);
        Ok(Next::More)
    }

    fn positions(&self) -> Vec<(Split, usize)> {
        self.turns.iter().map(|(split, read, _)| (split.clone(), *read)).collect()
    }

    fn has_backlog(&self, _: &Split) -> bool {
        true
    }
}
