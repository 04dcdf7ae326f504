//! Declaring a topology's components and settings.

use std::sync::Arc;
use std::time::Duration;

use super::declaration::{Declaration, Draft, kind};
use super::{BuildError, DEAD_LETTERS, Guarantee, Role, Settings, Topology, check};
use crate::component::{FnBolt, FnSpout, Staged, Unsplit};
use crate::{
    Bolt, Collector, IntoBolt, IntoSimpleSpout, IntoSink, Next, Result, Sink, Spout,
    SpoutCollector, Task, Tuple,
};

/// Declares a [`Topology`]. Components may be declared in any order, and every mistake is reported by
/// [`build`](Self::build).
///
/// A factory runs on its task's thread, when the task starts and again after a failure, so that is the
/// place to open resources. It returns the component, or a `Result` of it.
pub struct TopologyBuilder {
    pub(super) name: String,
    pub(super) settings: Settings,
    pub(super) drafts: Vec<Draft>,
    pub(super) dead_letters: Option<Draft>,
}

impl TopologyBuilder {
    pub(super) fn new(name: &str) -> Self {
        let settings = Settings::default();
        Self { name: name.to_owned(), settings, drafts: Vec::new(), dead_letters: None }
    }

    fn add<Kind>(&mut self, draft: Draft) -> Declaration<'_, Kind> {
        let index = self.drafts.len();
        self.drafts.push(draft);
        Declaration::new(&mut self.drafts[index])
    }

    /// Adds a spout that can rewind.
    pub fn spout(&mut self, name: &str, spout: impl Spout) -> Declaration<'_, kind::Spout> {
        let (fields, guarantee, paths) = (spout.fields(), spout.guarantee(), spout.paths());
        let declaration = self.add(Draft::new(name, Role::Spout(Arc::new(spout)), guarantee));
        paths.into_iter().fold(declaration.emits(fields), Declaration::uses_path)
    }

    /// Adds a [`SimpleSpout`](crate::SimpleSpout), which cannot.
    pub fn simple_spout<S: IntoSimpleSpout>(
        &mut self,
        name: &str,
        factory: impl Fn(&mut Task) -> S + Send + Sync + 'static,
    ) -> Declaration<'_, kind::Spout> {
        self.add(Draft::new(name, Role::Spout(Arc::new(Unsplit(factory))), Guarantee::AtLeastOnce))
    }

    /// Adds a simple spout whose [`next_tuple`](crate::SimpleSpout::next_tuple) is a closure.
    /// Each task gets a clone.
    pub fn spout_fn(
        &mut self,
        name: &str,
        next: impl FnMut(&mut SpoutCollector) -> Result<Next> + Clone + Send + Sync + 'static,
    ) -> Declaration<'_, kind::Spout> {
        self.simple_spout(name, move |_| FnSpout(next.clone()))
    }

    /// Adds a bolt.
    pub fn bolt<B: IntoBolt>(
        &mut self,
        name: &str,
        factory: impl Fn(&mut Task) -> B + Send + Sync + 'static,
    ) -> Declaration<'_, kind::Bolt> {
        let role = Role::Bolt(Arc::new(move |task| Ok(Box::new(factory(task).into_bolt()?))));
        self.add(Draft::new(name, role, B::Bolt::guarantee()))
    }

    /// Adds a bolt whose [`execute`](Bolt::execute) is a closure. Each task gets a clone.
    pub fn bolt_fn(
        &mut self,
        name: &str,
        execute: impl FnMut(Tuple<'_>, &mut Collector) -> Result + Clone + Send + Sync + 'static,
    ) -> Declaration<'_, kind::Bolt> {
        self.bolt(name, move |_| FnBolt(execute.clone()))
    }

    /// Adds a sink.
    pub fn sink<S: IntoSink>(
        &mut self,
        name: &str,
        factory: impl Fn(&mut Task) -> S + Send + Sync + 'static,
    ) -> Declaration<'_, kind::Sink> {
        self.add(sink_draft(name, factory))
    }

    /// Sends every component's [`DEAD_LETTERS`] to a sink, which has that name and one task.
    ///
    /// Without one, each dead letter is logged, and each task's first 1,000 are in the
    /// [`Summary`](crate::Summary).
    pub fn dead_letters<S: IntoSink>(
        &mut self,
        factory: impl Fn(&mut Task) -> S + Send + Sync + 'static,
    ) -> &mut Self {
        self.dead_letters = Some(sink_draft(DEAD_LETTERS, factory));
        self
    }

    /// Chooses the guarantee. The default is the strongest that every component can keep.
    /// Managed state is refused under a weaker guarantee than exactly once unless it is chosen here.
    pub fn guarantee(&mut self, guarantee: Guarantee) -> &mut Self {
        self.settings.guarantee = Some(guarantee);
        self
    }

    /// The time from the start of one checkpoint to the next: 1 s by default.
    pub fn checkpoint_interval(&mut self, interval: Duration) -> &mut Self {
        self.settings.checkpoint_interval = interval;
        self
    }

    /// How long a tuple's tree may take before it fails, and how long a checkpoint waits for a
    /// bolt's tokens: 30 s by default.
    pub fn message_timeout(&mut self, timeout: Duration) -> &mut Self {
        self.settings.message_timeout = timeout;
        self
    }

    /// Under at least once, how many tuples a spout task may have unacked: 32,768 by default, and at
    /// most 1,048,576. It also pauses when their copies fill 64 MiB.
    pub fn max_pending(&mut self, tuples: usize) -> &mut Self {
        self.settings.max_pending = tuples;
        self
    }

    /// Under at least once, how often a tuple is tried before it is a dead letter: 5 by default.
    pub fn max_tries(&mut self, tries: u32) -> &mut Self {
        self.settings.max_tries = tries;
        self
    }

    /// The pause before a tuple's second try: 50 ms by default. It doubles with each try, up to the
    /// message time-out.
    pub fn retry_back_off(&mut self, first: Duration) -> &mut Self {
        self.settings.retry_back_off = first;
        self
    }

    /// How many roll-backs, or rebuilds of one task, may follow each other without progress before
    /// the topology stops: 10 by default.
    pub fn max_restarts(&mut self, restarts: u32) -> &mut Self {
        self.settings.max_restarts = restarts;
        self
    }

    /// Checks the graph.
    ///
    /// # Errors
    /// The first mistake, with the component's name and the nearest valid name.
    pub fn build(self) -> Result<Topology, BuildError> {
        check::build(self)
    }
}

fn sink_draft<S: IntoSink>(
    name: &str,
    factory: impl Fn(&mut Task) -> S + Send + Sync + 'static,
) -> Draft {
    let role = Role::Sink(Arc::new(move |task| {
        Ok(Box::new(Staged { sink: factory(task).into_sink()?, pending: None }))
    }));
    Draft::new(name, role, S::Sink::guarantee())
}
