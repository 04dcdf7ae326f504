//! The bolt contract.

use crate::{Collector, Guarantee, Key, Result, Tuple, When};

/// Turns input tuples into output tuples.
///
/// A task's bolt is made by the component's factory, on the task's own thread, so it need not be
/// `Send` and it may block. The engine calls [`start`](Self::start), then the other methods one at a
/// time, then [`close`](Self::close). After a failure it drops the bolt and calls the factory again:
/// only [managed state](crate::Task::keyed) survives.
///
/// # Examples
/// ```
/// use pampero_core::prelude::*;
///
/// struct Count {
///     totals: Keyed<i64>,
/// }
///
/// impl Bolt for Count {
///     fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
///         let word: &str = input.get("word")?;
///         let mut total = self.totals.entry(word).or_default();
///         *total += 1;
///         out.emit((word, *total));
///         Ok(())
///     }
/// }
/// ```
#[expect(unused_variables, reason = "default methods name their parameters for the docs")]
pub trait Bolt: 'static {
    /// Handles one tuple. Emits anchor to it, and `Ok` acks it.
    /// To settle it later, take a token with [`Collector::hold`].
    ///
    /// # Errors
    /// The error's [kind](crate::ErrorKind) decides what happens to the tuple.
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result;

    /// Called before any tuple, with managed state restored.
    fn start(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called at the interval given to [`tick_every`](crate::Declaration::tick_every).
    /// A tick is not a tuple: it is never counted, acked or passed on.
    fn tick(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called when one of the task's [`Timers`](crate::Timers) is due.
    fn timer(&mut self, key: &Key, when: When, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called when [`Collector::watermark`] has advanced, after the timers that this made due.
    fn watermark(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called after another thread has used the task's [waker](crate::Task::waker).
    fn woken(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Emit or settle whatever is batched in plain fields.
    ///
    /// Under exactly once this comes before each checkpoint, which then waits for all tokens.
    /// Under the weaker guarantees it comes within 50 ms of an input. It also comes when inputs
    /// with [event time](crate::EventTime) have all gone idle.
    fn flush(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called when finite input has ended, before the last [`flush`](Self::flush).
    ///
    /// State is kept, so a resumed run calls this again, but only if it read something new.
    fn finish(&mut self, out: &mut Collector) -> Result {
        Ok(())
    }

    /// Called last when the topology ends or is stopped, but not after a failure.
    fn close(&mut self) -> Result {
        Ok(())
    }

    /// The strongest guarantee that this bolt can keep.
    fn guarantee() -> Guarantee
    where
        Self: Sized,
    {
        Guarantee::ExactlyOnce
    }
}

/// What a bolt's factory returns: the bolt, or a `Result` of it when opening can fail.
pub trait IntoBolt {
    /// The bolt inside.
    type Bolt: Bolt;

    /// Unwraps it.
    fn into_bolt(self) -> Result<Self::Bolt>;
}

impl<B: Bolt> IntoBolt for B {
    type Bolt = B;

    fn into_bolt(self) -> Result<B> {
        Ok(self)
    }
}

impl<B: Bolt> IntoBolt for Result<B> {
    type Bolt = B;

    fn into_bolt(self) -> Self {
        self
    }
}

pub(crate) struct FnBolt<F>(pub(crate) F);

impl<F: FnMut(Tuple<'_>, &mut Collector) -> Result + 'static> Bolt for FnBolt<F> {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        (self.0)(input, out)
    }
}
