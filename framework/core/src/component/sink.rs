//! The sink contract: output in two phases.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Blame, Bolt, Collector, Guarantee, Result, Tuple, codec};

/// Writes tuples to the outside world, in two phases so that a crash repeats nothing.
///
/// Under exactly once, [`prepare`](Self::prepare) runs at each checkpoint, what it returns is stored
/// in that checkpoint, and [`commit`](Self::commit) runs once the checkpoint is complete. Each commit
/// comes before the next prepare, though writes may come between the two. Under the weaker guarantees
/// prepare and commit run back to back, within 50 ms of a write and at each checkpoint interval, and
/// only then are the tuples acked.
///
/// A sink may use [managed state](crate::Task::keyed) as a bolt does.
pub trait Sink: 'static {
    /// A commit that has been prepared. It is self-contained, so that any task can finish it.
    type Pending: Serialize + DeserializeOwned;

    /// Called before any write. Task 0 gets the pending commits that all tasks stored in the restored
    /// checkpoint, and no later checkpoint completes before it returns; other tasks get none.
    ///
    /// They may have been committed already, wholly or in part, so finishing one twice must be
    /// harmless. Whatever else earlier attempts left uncommitted is to be discarded.
    fn recover(&mut self, pending: Vec<Self::Pending>) -> Result {
        pending.into_iter().try_for_each(|pending| self.commit(pending))
    }

    /// Takes one tuple, without making it visible.
    ///
    /// # Errors
    /// The error's [kind](crate::ErrorKind) decides what happens to the tuple.
    fn write(&mut self, input: Tuple<'_>) -> Result;

    /// Makes all writes so far durable, or puts them in the pending commit. `None` when there is
    /// nothing to commit or recover, which spares an idle topology its checkpoints.
    fn prepare(&mut self, point: Prepare) -> Result<Option<Self::Pending>>;

    /// Makes prepared output visible. When the outcome is unknown, read it back; never assume it.
    fn commit(&mut self, pending: Self::Pending) -> Result;

    /// The memory held by writes since the last prepare. At 32 MiB the engine checkpoints early,
    /// and pauses the spouts until it can.
    fn buffered_bytes(&self) -> usize {
        0
    }

    /// Called after the last commit when the topology ends or is stopped, but not after a failure.
    fn close(&mut self) -> Result {
        Ok(())
    }

    /// The strongest guarantee that this sink can keep.
    fn guarantee() -> Guarantee {
        Guarantee::ExactlyOnce
    }
}

/// The occasion of a [`Sink::prepare`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prepare {
    /// The checkpoint's number, which is above that of every commit made from this state.
    /// It is 0 under the weaker guarantees.
    pub checkpoint: u64,
    /// Processing time in epoch milliseconds.
    pub now: i64,
    /// No write will follow: finish every file.
    pub last: bool,
}

/// What a sink's factory returns: the sink, or a `Result` of it when opening can fail.
pub trait IntoSink {
    /// The sink inside.
    type Sink: Sink;

    /// Unwraps it.
    fn into_sink(self) -> Result<Self::Sink>;
}

impl<S: Sink> IntoSink for S {
    type Sink = S;

    fn into_sink(self) -> Result<S> {
        Ok(self)
    }
}

impl<S: Sink> IntoSink for Result<S> {
    type Sink = S;

    fn into_sink(self) -> Self {
        self
    }
}

/// A sink as the engine sees it: a bolt that emits nothing, with its pending commits as bytes.
pub(crate) trait AnySink: Bolt {
    fn recover(&mut self, pending: &[Vec<u8>]) -> Result;
    fn prepare(&mut self, point: Prepare) -> Result;
    fn encode_pending(&self) -> Result<Option<Vec<u8>>>;
    /// Commits what was prepared, if anything.
    fn commit(&mut self) -> Result;
    fn buffered_bytes(&self) -> usize;
}

/// A sink, and the commit that it has prepared.
pub(crate) struct Staged<S: Sink> {
    pub(crate) sink: S,
    pub(crate) pending: Option<S::Pending>,
}

impl<S: Sink> Bolt for Staged<S> {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        self.sink.write(input)
    }

    fn close(&mut self) -> Result {
        self.sink.close()
    }
}

impl<S: Sink> AnySink for Staged<S> {
    fn recover(&mut self, pending: &[Vec<u8>]) -> Result {
        let pending: Result<_, _> =
            pending.iter().map(|bytes| codec::decode_value(bytes)).collect();
        let pending = pending.or_unrecoverable().map_err(|error| {
            error.context("its stored pending commits belong to another kind of sink")
        })?;
        self.sink.recover(pending)
    }

    fn prepare(&mut self, point: Prepare) -> Result {
        self.pending = self.sink.prepare(point)?;
        Ok(())
    }

    fn encode_pending(&self) -> Result<Option<Vec<u8>>> {
        self.pending.as_ref().map(codec::encode_value).transpose().or_unrecoverable()
    }

    fn commit(&mut self) -> Result {
        self.pending.take().map_or(Ok(()), |pending| self.sink.commit(pending))
    }

    fn buffered_bytes(&self) -> usize {
        self.sink.buffered_bytes()
    }
}
