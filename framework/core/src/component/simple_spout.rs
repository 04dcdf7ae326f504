//! Storm's spout contract, for sources that cannot rewind.

use super::{AnyReader, AnySpout, SplitTable};
use crate::acking::Outcome;
use crate::{Discovery, Next, Result, SpoutCollector, Task};

/// A source that cannot rewind, such as a queue or a socket. It keeps at least once, at best.
///
/// The engine keeps a copy of each tuple until its tree is acked. It replays a failed one itself,
/// unless the tuple was emitted [with an id](crate::SpoutEmit::with_id): then, as in Storm, the spout
/// hears of its outcome, and emitting it again is the spout's job.
#[expect(unused_variables, reason = "default methods name their parameters for the docs")]
pub trait SimpleSpout: 'static {
    /// Emits one tuple, or more while [`has_room`](SpoutCollector::has_room).
    ///
    /// Answer [`Next::Idle`] rather than wait for input: what has been emitted leaves only between
    /// calls. After [`Next::Done`] it is still called each time that a tuple fails.
    fn next_tuple(&mut self, out: &mut SpoutCollector) -> Result<Next>;

    /// The tuple with this id has been fully processed.
    fn ack(&mut self, id: u64) -> Result {
        Ok(())
    }

    /// The tuple with this id failed or timed out. If it is emitted again under the same id, the
    /// engine delays it by the back-off and counts its tries.
    fn fail(&mut self, id: u64) -> Result {
        Ok(())
    }

    /// The tuple with this id ran out of tries and is now a dead letter, so the source can let it go.
    fn dead_lettered(&mut self, id: u64) -> Result {
        self.ack(id)
    }

    /// Called before the first `next_tuple`, and when a paused topology resumes.
    fn activate(&mut self) -> Result {
        Ok(())
    }

    /// Called when the topology is paused. Acks and fails still arrive.
    fn deactivate(&mut self) -> Result {
        Ok(())
    }

    /// Called last when the topology ends or is stopped, but not after a failure.
    fn close(&mut self) -> Result {
        Ok(())
    }
}

/// What a simple spout's factory returns: the spout, or a `Result` of it when opening can fail.
pub trait IntoSimpleSpout {
    /// The spout inside.
    type Spout: SimpleSpout;

    /// Unwraps it.
    fn into_spout(self) -> Result<Self::Spout>;
}

impl<S: SimpleSpout> IntoSimpleSpout for S {
    type Spout = S;

    fn into_spout(self) -> Result<S> {
        Ok(self)
    }
}

impl<S: SimpleSpout> IntoSimpleSpout for Result<S> {
    type Spout = S;

    fn into_spout(self) -> Self {
        self
    }
}

pub(crate) struct FnSpout<F>(pub(crate) F);

impl<F: FnMut(&mut SpoutCollector) -> Result<Next> + 'static> SimpleSpout for FnSpout<F> {
    fn next_tuple(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        (self.0)(out)
    }
}

/// Presents a simple spout, or its factory, to the engine as a spout with no splits.
pub(crate) struct Unsplit<T>(pub(crate) T);

impl<F, S> AnySpout for Unsplit<F>
where
    F: Fn(&mut Task) -> S + Send + Sync,
    S: IntoSimpleSpout,
{
    fn discover(&self, _: &mut SplitTable) -> Result<Discovery> {
        Ok(Discovery::Complete)
    }

    fn open(&self, task: &mut Task) -> Result<Box<dyn AnyReader>> {
        Ok(Box::new(Unsplit((self.0)(task).into_spout()?)))
    }

    fn has_splits(&self) -> bool {
        false
    }
}

impl<S: SimpleSpout> AnyReader for Unsplit<S> {
    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        self.0.next_tuple(out)
    }

    fn close(&mut self) -> Result {
        self.0.close()
    }

    fn set_active(&mut self, active: bool) -> Result {
        if active { self.0.activate() } else { self.0.deactivate() }
    }

    fn settle(&mut self, id: u64, outcome: Outcome) -> Result {
        match outcome {
            Outcome::Acked => self.0.ack(id),
            Outcome::Failed => self.0.fail(id),
            Outcome::DeadLettered => self.0.dead_lettered(id),
        }
    }
}
