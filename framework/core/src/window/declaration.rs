//! Declaring a window, and refusing one that could not work.

use std::sync::Arc;

use super::bolt::WindowBolt;
use super::callback::Callback;
use super::folding::Folding;
use super::function::Function;
use super::shape::Measure;
use super::{Aggregate, LATE, Results, Window, Windows};
use crate::topology::{Component, Grouping, upstream_of};
use crate::{Declaration, Error, Result, Schema, StreamId, Task, TopologyBuilder, kind, names};

pub(super) const SPAN_FIELDS: [&str; 2] = ["window_start", "window_end"];

impl TopologyBuilder {
    /// Begins a bolt that gathers tuples in windows. Give it an input, and then say what it makes of
    /// each window.
    ///
    /// It emits the key's fields, `window_start`, `window_end` and the result's fields. The event
    /// time of a result is the last millisecond of its window, so windows can be chained.
    pub fn window(&mut self, name: &str, windows: Windows) -> WindowDeclaration<'_> {
        WindowDeclaration { topology: self, name: name.to_owned(), windows, inputs: Vec::new() }
    }
}

/// A window being declared, from [`TopologyBuilder::window`].
#[must_use = "nothing is declared until `aggregate` or `apply`"]
pub struct WindowDeclaration<'a> {
    topology: &'a mut TopologyBuilder,
    name: String,
    windows: Windows,
    inputs: Vec<(StreamId, Grouping)>,
}

impl<'a> WindowDeclaration<'a> {
    /// Adds an input, with separate windows for each value of these fields.
    pub fn fields(
        mut self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.inputs.push((source.into(), Grouping::Fields(names::owned(fields))));
        self
    }

    /// Adds an input whose tuples all share the same windows, in one task.
    pub fn global(mut self, source: impl Into<StreamId>) -> Self {
        self.inputs.push((source.into(), Grouping::Global));
        self
    }

    /// Emits one row for each window, and keeps only a summary of each pane.
    pub fn aggregate(self, aggregate: impl Aggregate) -> Declaration<'a, kind::Bolt> {
        let (fields, reads) = (self.output_fields(aggregate.emits()), aggregate.reads());
        let aggregate = Arc::new(aggregate);
        let has_fields = move |inputs: &[&Schema]| {
            let has =
                |input: &&Schema| reads.iter().try_for_each(|it| input.index_of(it).map(drop));
            inputs.iter().try_for_each(has)
        };
        self.declare(fields, has_fields, move |_| Ok(Folding::new(Arc::clone(&aggregate))))
    }

    /// Keeps the tuples, and calls back with each window's. The callback emits any number of rows of
    /// these `fields`. Each task gets a clone.
    ///
    /// If it rejects a window, the window's tuples become dead letters.
    pub fn apply(
        self,
        fields: impl IntoIterator<Item = impl Into<String>>,
        callback: impl FnMut(Window<'_>, &mut Results<'_>) -> Result + Clone + Send + Sync + 'static,
    ) -> Declaration<'a, kind::Bolt> {
        let fields = self.output_fields(names::owned(fields));
        self.declare(fields, |_| Ok(()), move |task| Ok(Callback::new(callback.clone(), task)))
    }

    fn output_fields(&self, results: Vec<String>) -> Vec<String> {
        let key = self.inputs.first().and_then(|input| input.1.fields()).unwrap_or_default();
        [key, &names::owned(SPAN_FIELDS), &results].concat()
    }

    pub(super) fn declare<F: Function>(
        self,
        fields: Vec<String>,
        check_inputs: impl Fn(&[&Schema]) -> Result + Send + Sync + 'static,
        function: impl Fn(&Task) -> Result<F> + Send + Sync + 'static,
    ) -> Declaration<'a, kind::Bolt> {
        let Self { topology, name, windows, inputs } = self;
        let factory = move |task: &mut Task| -> Result<_> {
            Ok(WindowBolt::new(function(task)?, windows, task))
        };
        let mut bolt = topology.bolt(&name, factory).emits(fields);
        if windows.measure == Measure::EventTime {
            bolt = bolt.emits_on(LATE, ["component", "time", "record"]);
        }
        bolt.component().windows = Some(windows);
        bolt.component().check = Some(Arc::new(move |components, this| {
            windows.check()?;
            check_groupings(this)?;
            if windows.measure == Measure::EventTime {
                check_event_time(components, this)?;
            }
            check_inputs(&this.inputs.iter().map(|it| it.schema(components)).collect::<Vec<_>>())
        }));
        inputs.into_iter().fold(bolt, |bolt, (source, grouping)| bolt.subscribe(source, grouping))
    }
}

fn check_groupings(this: &Component) -> Result {
    let has_a_key =
        |grouping: &Grouping| matches!(grouping, Grouping::Fields(_) | Grouping::Global);
    if this.key.is_none() || !this.inputs.iter().all(|input| has_a_key(&input.grouping)) {
        return Err(Error::unrecoverable(
            "its inputs must all be global, or all have keys of equally many fields",
        ));
    }
    Ok(())
}

fn check_event_time(components: &[Component], this: &Component) -> Result {
    let is_timeless = |&sender: &usize| {
        upstream_of(components, sender).into_iter().all(|it| components[it].event_time.is_none())
    };
    match this.inputs.iter().map(|input| input.component).find(is_timeless) {
        None => Ok(()),
        Some(sender) => Err(Error::unrecoverable(format_args!(
            "its input `{}` has no event time; give the spout one with `event_time`, \
             or make the windows go `by_processing_time`",
            components[sender].name
        ))),
    }
}
