//! The spout contract: a source made of splits that can be read again from a position.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::splits::{SplitTable, decode_position};
use crate::{Blame, Guarantee, Result, Split, Splits, SpoutCollector, Task, codec};

/// A source of tuples that can rewind, such as files or a Kafka topic.
///
/// Its input is a set of *splits*, each with a stable id and a position. One enumerator for the whole
/// component, [`discover`](Self::discover), hands splits to the tasks' [readers](SplitReader).
/// Checkpoints store positions by split, so parallelism may change between runs. The engine derives
/// replay and the acked prefix, so one implementation serves every guarantee.
///
/// For a source that cannot rewind, see [`SimpleSpout`](crate::SimpleSpout).
pub trait Spout: Send + Sync + 'static {
    /// All that a reader needs to go on with a split.
    type Position: Serialize + DeserializeOwned;
    /// What each task reads with.
    type Reader: SplitReader<Position = Self::Position>;

    /// The fields of the default stream.
    fn fields(&self) -> Vec<String>;

    /// Decides which splits to read, given the known ones and their positions.
    ///
    /// After a start or a roll-back no split is being read until this asks for it.
    /// It runs beside the checkpoint coordinator, so it should be brief.
    fn discover(&self, splits: &mut Splits<'_, Self::Position>) -> Result<Discovery>;

    /// Makes one task's reader, on that task's thread.
    fn open(&self, task: &mut Task) -> Result<Self::Reader>;

    /// The strongest guarantee that this spout can keep.
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    /// The local files, folders and globs that it reads, as for
    /// [`uses_path`](crate::Declaration::uses_path).
    fn paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Whether a spout has more splits to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discovery {
    /// No more. The spout is done when its readers have finished their splits.
    Complete,
    /// Look again after this long.
    AgainIn(Duration),
}

/// What a spout answers after it has been asked for tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Ask again as soon as there is room.
    More,
    /// Nothing until the task's [waker](Task::waker) is used, a split is assigned, or an id is settled.
    Idle,
    /// As `Idle`, but ask again after this long in any case.
    IdleFor(Duration),
    /// The input has ended. For a reader: all of its splits are finished.
    Done,
}

/// Reads the splits that one task has been given.
#[expect(unused_variables, reason = "default methods name their parameters for the docs")]
pub trait SplitReader: 'static {
    /// The spout's [`Position`](Spout::Position).
    type Position;

    /// Takes on a split, to read from `position`. A task may hold many.
    fn assign(&mut self, split: Split, position: Self::Position) -> Result;

    /// Emits while [`has_room`](SpoutCollector::has_room), and hands back each split that ends with
    /// [`finish`](SpoutCollector::finish). It is called only while the reader holds a split.
    ///
    /// Answer [`Next::Idle`] rather than wait for input: what has been emitted leaves only between calls.
    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next>;

    /// Where each held split would go on from, after all that has been emitted.
    /// A split that has not moved since it was assigned may be left out.
    fn positions(&self) -> Vec<(Split, Self::Position)>;

    /// Told that nothing before these positions will be read again, because a checkpoint has completed.
    /// Splits finished since the checkpoint before are among them.
    fn committed(&mut self, positions: Vec<(Split, Self::Position)>) -> Result {
        Ok(())
    }

    /// Whether a silent split has records waiting their turn. If so it is not taken for idle,
    /// and holds the watermark back.
    fn has_backlog(&self, split: &Split) -> bool {
        false
    }

    /// Called last when the topology ends or is stopped, but not after a failure.
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// An encoded [`Spout::Position`].
pub(crate) type Position = Vec<u8>;

/// A spout as the engine sees it.
pub(crate) trait AnySpout: Send + Sync {
    fn discover(&self, table: &mut SplitTable) -> Result<Discovery>;
    fn open(&self, task: &mut Task) -> Result<Box<dyn AnyReader>>;
    /// Whether it has splits. Without them it is done when it says so.
    fn has_splits(&self) -> bool;
}

/// A reader or a simple spout as the engine sees it.
pub(crate) trait AnyReader {
    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next>;
    fn close(&mut self) -> Result;

    fn assign(&mut self, _: Split, _: &[u8]) -> Result {
        Ok(())
    }
    fn positions(&self) -> Result<Vec<(Split, Position)>> {
        Ok(Vec::new())
    }
    fn committed(&mut self, _: Vec<(Split, Position)>) -> Result {
        Ok(())
    }
    fn has_backlog(&self, _: &Split) -> bool {
        false
    }

    fn set_active(&mut self, _: bool) -> Result {
        Ok(())
    }
    fn settle(&mut self, _id: u64, _: crate::acking::Outcome) -> Result {
        Ok(())
    }
}

impl<S: Spout> AnySpout for S {
    fn discover(&self, table: &mut SplitTable) -> Result<Discovery> {
        Spout::discover(self, &mut Splits::new(table))
    }

    fn open(&self, task: &mut Task) -> Result<Box<dyn AnyReader>> {
        Ok(Box::new(Spout::open(self, task)?))
    }

    fn has_splits(&self) -> bool {
        true
    }
}

impl<R: SplitReader<Position: Serialize + DeserializeOwned>> AnyReader for R {
    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        SplitReader::next(self, out)
    }

    fn close(&mut self) -> Result {
        SplitReader::close(self)
    }

    fn assign(&mut self, split: Split, position: &[u8]) -> Result {
        let position = decode_position(split.id(), position)?;
        SplitReader::assign(self, split, position)
    }

    fn positions(&self) -> Result<Vec<(Split, Position)>> {
        let encode = |(split, at)| Ok((split, codec::encode_value(&at).or_unrecoverable()?));
        SplitReader::positions(self).into_iter().map(encode).collect()
    }

    fn committed(&mut self, positions: Vec<(Split, Position)>) -> Result {
        let decode = |(split, at): (Split, Position)| {
            decode_position(split.id(), &at).map(|position| (split, position))
        };
        SplitReader::committed(self, positions.into_iter().map(decode).collect::<Result<_>>()?)
    }

    fn has_backlog(&self, split: &Split) -> bool {
        SplitReader::has_backlog(self, split)
    }
}
