//! A spout that a test pushes rows into.

use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use crate::{
    Discovery, Next, Result, Row, Split, SplitReader, Splits, Spout, SpoutCollector, Task, Value,
    names,
};

/// A spout for tests, which emits the rows pushed into it until it is closed. Clones share the rows.
///
/// It keeps every row, so that it can rewind. The rows are one split, so one task reads them; for
/// several, make it [`with_splits`](Self::with_splits).
///
/// ```
/// # use pampero_core::prelude::*;
/// let feed = Feed::new(["word"]);
/// let mut topology = Topology::builder("echo");
/// topology.spout("words", feed.clone());
///
/// let mut cluster = LocalCluster::new();
/// let words = cluster.collect("words");
/// let mut running = cluster.start(&topology.build()?)?;
/// feed.push("hello");
/// running.wait_until(|| words.len() == 1)?;
/// running.stop()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Feed {
    fields: Vec<String>,
    shared: Arc<Mutex<Shared>>,
}

struct Shared {
    splits: Vec<Vec<Arc<[Value]>>>,
    is_closed: bool,
    /// The readers that have run dry.
    waiting: Vec<Waker>,
}

impl Feed {
    /// An open, empty feed of one split.
    pub fn new(fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::with_splits(fields, 1)
    }

    /// An open, empty feed of several splits, which stand for partitions.
    pub fn with_splits(fields: impl IntoIterator<Item = impl Into<String>>, splits: usize) -> Self {
        let shared =
            Shared { splits: vec![Vec::new(); splits], is_closed: false, waiting: Vec::new() };
        Self { fields: names::owned(fields), shared: Arc::new(Mutex::new(shared)) }
    }

    /// Adds a row to the first split.
    pub fn push(&self, row: impl Row) {
        self.push_to(0, row);
    }

    /// Adds a row to one split.
    ///
    /// # Panics
    /// When there is no such split.
    pub fn push_to(&self, split: usize, row: impl Row) {
        let row = row.with_values(|values| values.iter().map(|value| value.into_owned()).collect());
        self.change(|shared| shared.splits[split].push(row));
    }

    /// Ends the input. Rows pushed later are read by the next run.
    pub fn close(&self) {
        self.change(|shared| shared.is_closed = true);
    }

    /// Makes a closed feed endless again, for the next run.
    pub fn reopen(&self) {
        self.change(|shared| shared.is_closed = false);
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) {
        let mut shared = self.shared.lock();
        change(&mut shared);
        shared.waiting.drain(..).for_each(Waker::wake);
    }
}

impl Spout for Feed {
    type Position = usize;
    type Reader = FeedReader;

    fn fields(&self) -> Vec<String> {
        self.fields.clone()
    }

    fn discover(&self, splits: &mut Splits<'_, usize>) -> Result<Discovery> {
        splits.resume_numbered("feed", self.shared.lock().splits.len())
    }

    fn open(&self, task: &mut Task) -> Result<FeedReader> {
        Ok(FeedReader { shared: Arc::clone(&self.shared), waker: task.waker(), held: Vec::new() })
    }
}

pub struct FeedReader {
    shared: Arc<Mutex<Shared>>,
    waker: Waker,
    /// Each split, its index in the feed, and the rows read from it.
    held: Vec<(Split, usize, usize)>,
}

impl SplitReader for FeedReader {
    type Position = usize;

    fn assign(&mut self, split: Split, read: usize) -> Result {
        self.held.push((split.clone(), split.id().parse()?, read));
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        let mut shared = self.shared.lock();
        let unread =
            |&(_, index, read): &(Split, usize, usize)| shared.splits[index].get(read).cloned();
        if let Some((turn, row)) =
            self.held.iter().enumerate().find_map(|(turn, it)| Some((turn, unread(it)?)))
        {
            // A chained bolt may block, or push to this feed.
            drop(shared);
            let (split, _, read) = &mut self.held[turn];
            out.from(split, *read as u64).emit(&*row);
            *read += 1;
            self.held.rotate_left(turn + 1);
            return Ok(Next::More);
        }
        if shared.is_closed {
            self.held.drain(..).for_each(|(split, _, read)| out.finish(&split, &read));
            return Ok(Next::Done);
        }
        if !shared.waiting.iter().any(|waker| waker.will_wake(&self.waker)) {
            shared.waiting.push(self.waker.clone());
        }
        Ok(Next::Idle)
    }

    fn positions(&self) -> Vec<(Split, usize)> {
        self.held.iter().map(|(split, _, read)| (split.clone(), *read)).collect()
    }
}
