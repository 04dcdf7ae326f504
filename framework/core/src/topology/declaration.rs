//! Declaring one component's parallelism, streams and inputs.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::{Component, CustomGrouping, EventTime, Grouping, Guarantee, Role, StreamId};
use crate::{DEFAULT_STREAM, Needs, Schema, names, tuple};

/// A component as declared, before it is checked.
pub(super) struct Draft {
    pub(super) component: Component,
    pub(super) subscriptions: Vec<(StreamId, Grouping)>,
    /// A type given to `emits_struct` that has no field names.
    pub(super) not_a_struct: Option<&'static str>,
}

impl Draft {
    pub(super) fn new(name: &str, role: Role, best_guarantee: Guarantee) -> Self {
        let component = Component {
            name: name.to_owned(),
            role,
            best_guarantee,
            parallelism: 1,
            streams: Vec::new(),
            inputs: Vec::new(),
            tick: None,
            event_time: None,
            key: None,
            chained: false,
            needs: Needs::default(),
            windows: None,
            check: None,
        };
        Self { component, subscriptions: Vec::new(), not_a_struct: None }
    }

    pub(super) fn add_stream(&mut self, stream: &str, fields: Vec<String>) {
        let component = self.component.name.clone();
        self.component.streams.push(Schema { component, stream: stream.to_owned(), fields });
    }
}

/// Markers for what a [`Declaration`] declares.
pub mod kind {
    /// A spout.
    pub enum Spout {}
    /// A bolt.
    pub enum Bolt {}
    /// A sink.
    pub enum Sink {}
}

/// The kinds of component that emit streams.
pub trait Sends {}
impl Sends for kind::Spout {}
impl Sends for kind::Bolt {}

/// The kinds of component that subscribe to streams.
pub trait Receives {}
impl Receives for kind::Bolt {}
impl Receives for kind::Sink {}

/// A component being added to a [`TopologyBuilder`](super::TopologyBuilder).
pub struct Declaration<'a, Kind> {
    draft: &'a mut Draft,
    kind: PhantomData<Kind>,
}

impl<'a, Kind> Declaration<'a, Kind> {
    pub(super) fn new(draft: &'a mut Draft) -> Self {
        Self { draft, kind: PhantomData }
    }

    /// For the ready bolts, which declare more than users can.
    pub(crate) fn component(&mut self) -> &mut Component {
        &mut self.draft.component
    }

    /// How many tasks run it: 1 by default.
    pub fn parallelism(self, tasks: usize) -> Self {
        self.draft.component.parallelism = tasks;
        self
    }

    /// How many cores a cluster reserves for each task, such as 0.5: none by default.
    /// It guides scheduling and is not enforced.
    pub fn cpu(self, cores: f64) -> Self {
        self.draft.component.needs.millicores = (cores * 1000.0).round() as u32;
        self
    }

    /// How many MiB of memory a cluster reserves for each task: none by default.
    /// It guides scheduling and is not enforced.
    pub fn memory(self, mebibytes: u32) -> Self {
        self.draft.component.needs.memory_mib = mebibytes;
        self
    }

    /// Names a local file, folder or glob that it reads or writes, so that a cluster runs it only
    /// where that path is seen.
    pub fn uses_path(self, path: impl Into<PathBuf>) -> Self {
        self.draft.component.needs.paths.push(path.into());
        self
    }

    /// Keeps the topology on one host of a cluster, as an SQLite file or a listening port needs.
    pub fn on_one_host(self) -> Self {
        self.draft.component.needs.one_host = true;
        self
    }
}

impl<Kind: Sends> Declaration<'_, Kind> {
    /// Declares the fields of the default stream.
    pub fn emits(self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.emits_on(DEFAULT_STREAM, fields)
    }

    /// Declares a named stream and its fields.
    pub fn emits_on(
        self,
        stream: &str,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.draft.add_stream(stream, names::owned(fields));
        self
    }

    /// Declares that the default stream has the fields of a serde struct.
    pub fn emits_struct<'de, T: Deserialize<'de>>(self) -> Self {
        let fields = tuple::field_names::<T>();
        if fields.is_none() {
            self.draft.not_a_struct = Some(std::any::type_name::<T>());
        }
        self.emits(fields.unwrap_or_default().iter().copied())
    }
}

impl Declaration<'_, kind::Spout> {
    /// Gives its tuples an event time, and makes it send watermarks.
    pub fn event_time(self, event_time: EventTime) -> Self {
        self.draft.component.event_time = Some(event_time);
        self
    }
}

impl Declaration<'_, kind::Bolt> {
    /// Has [`Bolt::tick`](crate::Bolt::tick) called at each multiple of this interval on the clock,
    /// so that a restart does not put a tick off.
    pub fn tick_every(self, interval: Duration) -> Self {
        self.draft.component.tick = Some(interval);
        self
    }
}

impl<Kind: Receives> Declaration<'_, Kind> {
    pub(crate) fn subscribe(self, source: impl Into<StreamId>, grouping: Grouping) -> Self {
        self.draft.subscriptions.push((source.into(), grouping));
        self
    }

    /// Deals runs of tuples among the tasks that have room.
    pub fn shuffle(self, source: impl Into<StreamId>) -> Self {
        self.subscribe(source, Grouping::Shuffle)
    }

    /// As [`shuffle`](Self::shuffle), but keeps tuples near their sender. When this is the only input
    /// and the parallelism is the same, each task is *chained*: it runs on its sender's thread, and
    /// values pass by reference.
    pub fn local_or_shuffle(self, source: impl Into<StreamId>) -> Self {
        self.subscribe(source, Grouping::LocalOrShuffle)
    }

    /// Sends tuples that agree in these fields to the same task. This allows keyed state.
    pub fn fields(
        self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.subscribe(source, Grouping::Fields(names::owned(fields)))
    }

    /// Shares each key between two tasks, using the one that has had less, so that a hot key does not
    /// overload one task. A later bolt has to merge the halves.
    pub fn partial_key(
        self,
        source: impl Into<StreamId>,
        fields: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.subscribe(source, Grouping::PartialKey(names::owned(fields)))
    }

    /// Sends each tuple to every task. Beside a fields grouping, such a tuple may use the keys
    /// that the task owns.
    pub fn all(self, source: impl Into<StreamId>) -> Self {
        self.subscribe(source, Grouping::All)
    }

    /// Sends every tuple to task 0. This allows keyed state, under any keys.
    pub fn global(self, source: impl Into<StreamId>) -> Self {
        self.subscribe(source, Grouping::Global)
    }

    /// Lets the sender name the task, with [`Emit::to`](crate::Emit::to).
    pub fn direct(self, source: impl Into<StreamId>) -> Self {
        self.subscribe(source, Grouping::Direct)
    }

    /// Lets `grouping` choose the tasks.
    pub fn custom(
        self,
        source: impl Into<StreamId>,
        grouping: impl CustomGrouping + Clone + Send + Sync,
    ) -> Self {
        self.subscribe(source, Grouping::Custom(Arc::new(move || Box::new(grouping.clone()))))
    }
}
