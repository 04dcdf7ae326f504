//! Testing one bolt alone.

use std::time::Duration;

use super::Violation;
use super::rig::{Blueprint, Rig, Step};
use crate::{
    Acks, Collected, DEAD_LETTERS, DEFAULT_STREAM, Error, Result, Row, RunError, StreamId,
    TopologyBuilder, names,
};

/// Runs one bolt on the real engine, under [simulated time](crate::Simulated), a step at a time.
///
/// Each step returns when the bolt has done all that it makes due. Its error is whatever stopped the
/// topology: under exactly once, any error of the bolt's but a rejection.
///
/// # Examples
/// ```
/// use pampero_core::prelude::*;
/// use pampero_core::testing::Harness;
///
/// struct Number(Keyed<i64>);
///
/// impl Bolt for Number {
///     fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
///         let mut seen = self.0.entry(input).or_default();
///         *seen += 1;
///         Ok(out.emit(*seen))
///     }
/// }
///
/// let mut bolt = Harness::new("number", [("words", ["word"])], |topology| {
///     topology.bolt("number", |task| Number(task.keyed("seen"))).emits(["n"]).global("words");
/// })?;
/// bolt.feed("to")?.feed("be")?.feed("to")?;
/// assert_eq!(bolt.emitted().column::<i64>("n"), [1, 1, 2]);
/// bolt.check_rebuilds()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Harness {
    blueprint: Blueprint,
    rig: Rig,
    steps: Vec<Step>,
    input: usize,
}

impl Harness {
    /// `declare` adds the component named `bolt` as a real topology would, and may change settings
    /// such as the guarantee. `inputs` are the streams that it subscribes to, with their fields.
    ///
    /// # Errors
    /// When the declaration is wrong, or the bolt cannot start.
    pub fn new(
        bolt: &str,
        inputs: impl IntoIterator<
            Item = (impl Into<StreamId>, impl IntoIterator<Item = impl Into<String>>),
        >,
        declare: impl Fn(&mut TopologyBuilder) + 'static,
    ) -> Result<Self, RunError> {
        let inputs = inputs.into_iter().map(|(id, fields)| (id.into(), names::owned(fields)));
        let blueprint =
            Blueprint { bolt: bolt.into(), declare: Box::new(declare), inputs: inputs.collect() };
        let mut this = Self { rig: Rig::new(&blueprint)?, blueprint, steps: Vec::new(), input: 0 };
        this.advance(Duration::ZERO)?;
        Ok(this)
    }

    fn take(&mut self, step: Step) -> Result<&mut Self, RunError> {
        let taken = self.rig.take(&step);
        self.steps.push(step);
        taken.map(|()| self)
    }

    /// Chooses the input of the tuples that follow. Until then it is the first.
    pub fn from(&mut self, input: impl Into<StreamId>) -> Result<&mut Self, RunError> {
        let input = input.into();
        let found = self.blueprint.inputs.iter().position(|it| it.0 == input);
        self.input = found.ok_or_else(|| {
            let StreamId { component, stream } = input;
            RunError::Misuse(format!("stream `{stream}` of `{component}` is not among the inputs"))
        })?;
        Ok(self)
    }

    /// Gives the bolt a tuple.
    pub fn feed(&mut self, row: impl Row) -> Result<&mut Self, RunError> {
        self.feed_tuple(None, row)
    }

    /// Gives the bolt a tuple with an event time. The watermark stays where it is.
    pub fn feed_at(&mut self, event_time: i64, row: impl Row) -> Result<&mut Self, RunError> {
        self.feed_tuple(Some(event_time), row)
    }

    fn feed_tuple(&mut self, time: Option<i64>, row: impl Row) -> Result<&mut Self, RunError> {
        let values = row.with_values(|values| values.iter().map(|it| it.into_owned()).collect());
        self.take(Step::Tuple { input: self.input, time, values })
    }

    /// Moves the watermark on to this event time.
    pub fn watermark(&mut self, time: i64) -> Result<&mut Self, RunError> {
        self.take(Step::Watermark(time))
    }

    /// Moves the clock on, with the ticks, timers and time-outs that fall due on the way.
    pub fn advance(&mut self, time: Duration) -> Result<&mut Self, RunError> {
        self.take(Step::Advance(time))
    }

    /// Moves the clock on by the bolt's tick interval, which brings one tick.
    pub fn tick(&mut self) -> Result<&mut Self, RunError> {
        let (topology, bolt) = (&self.rig.topology, &self.blueprint.bolt);
        let interval = topology.find(bolt).and_then(|bolt| topology.component(bolt).tick);
        let no_ticks = || RunError::Misuse(format!("`{bolt}` is declared without `tick_every`"));
        self.advance(interval.ok_or_else(no_ticks)?)
    }

    /// Takes a checkpoint, which under exactly once flushes the bolt. None comes unasked.
    pub fn checkpoint(&mut self) -> Result<&mut Self, RunError> {
        self.take(Step::Checkpoint)
    }

    /// Takes a checkpoint, drops the bolt, and makes another from the stored bytes.
    /// Under a weaker guarantee it crashes the bolt instead, and state stays in memory.
    pub fn rebuild(&mut self) -> Result<&mut Self, RunError> {
        self.take(Step::Rebuild)
    }

    /// Ends the input. A further step resumes, as a later run would.
    pub fn finish(&mut self) -> Result<&mut Self, RunError> {
        self.take(Step::Finish)
    }

    /// What the bolt has emitted on the default stream.
    #[track_caller]
    pub fn emitted(&self) -> Collected {
        self.emitted_on(DEFAULT_STREAM)
    }

    /// What the bolt has emitted on a stream.
    ///
    /// # Panics
    /// When it has no such stream.
    #[track_caller]
    pub fn emitted_on(&self, stream: &str) -> Collected {
        let Some(collected) = self.rig.streams.get(stream) else {
            let nearest = names::nearest(stream, self.rig.streams.keys().map(String::as_str));
            panic!("`{}` has no stream `{stream}`; {nearest}", self.blueprint.bolt);
        };
        collected.clone()
    }

    /// The bolt's [dead letters](DEAD_LETTERS).
    pub fn rejected(&self) -> Collected {
        self.emitted_on(DEAD_LETTERS)
    }

    /// The tuples that have been acked, by their place among those fed, from 0.
    ///
    /// # Panics
    /// Unless the guarantee is at least once.
    #[track_caller]
    pub fn acked(&self) -> Vec<usize> {
        self.outcomes(Acks::acked)
    }

    /// The tuples that have failed or timed out, once for each time. See [`acked`](Self::acked).
    #[track_caller]
    pub fn failed(&self) -> Vec<usize> {
        self.outcomes(Acks::failed)
    }

    #[track_caller]
    fn outcomes(&self, which: fn(&Acks) -> Collected) -> Vec<usize> {
        let Some(acks) = &self.rig.acks else {
            panic!("there are no acks to see; choose at least once with `guarantee`");
        };
        which(acks).column::<Option<usize>>("number").into_iter().flatten().collect()
    }

    /// Takes two new bolts through all the steps so far. After each step one is only checkpointed and
    /// the other is [rebuilt](Self::rebuild), and both must emit the same tuples, in any order.
    /// A bolt that keeps something in a plain field, or in a type that serde does not restore, differs.
    ///
    /// # Errors
    /// The first difference.
    pub fn check_rebuilds(&self) -> Result<(), Violation> {
        let start =
            |error: RunError| Violation { case: "the start".into(), fault: error.to_string() };
        let mut kept = Rig::new(&self.blueprint).map_err(start)?;
        let mut rebuilt = Rig::new(&self.blueprint).map_err(start)?;
        for (number, step) in self.steps.iter().enumerate() {
            let mut compare = || -> Result {
                let is_asked_for = matches!(step, Step::Rebuild);
                let first = if is_asked_for { &Step::Checkpoint } else { step };
                let expected = emitted_by(&mut kept, [first, &Step::Checkpoint])?;
                let found = emitted_by(&mut rebuilt, [step, &Step::Rebuild])?;
                if found == expected {
                    return Ok(());
                }
                let (found, expected) = (found.join(", "), expected.join(", "));
                Err(Error::fail(format_args!("rebuilt, it emitted [{found}] and not [{expected}]")))
            };
            Violation::check(format_args!("step {number}, {step:?}"), compare())?;
        }
        Ok(())
    }
}

/// The tuples as sorted text, in which even a NaN equals itself.
fn emitted_by(rig: &mut Rig, steps: [&Step; 2]) -> Result<Vec<String>> {
    steps.into_iter().try_for_each(|step| rig.take(step))?;
    let tuples = rig.streams.values().flat_map(Collected::take).map(|tuple| {
        let time = tuple.event_time().map_or(String::new(), |time| format!(" at {time}"));
        format!("{tuple:?} on `{}`{time}", tuple.schema().stream())
    });
    let mut tuples: Vec<_> = tuples.collect();
    tuples.sort_unstable();
    Ok(tuples)
}
