//! The graph of a topology: how it is declared, checked and described to the engine.

mod builder;
mod check;
mod declaration;
mod event_time;
mod grouping;
pub(crate) mod outline;
mod settings;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use builder::TopologyBuilder;
pub use check::BuildError;
pub use declaration::{Declaration, Receives, Sends, kind};
pub use event_time::EventTime;
pub(crate) use grouping::Grouping;
pub use grouping::{CustomGrouping, StreamId};
pub use settings::Guarantee;
pub(crate) use settings::{MAX_PENDING, Settings};

use crate::component::{AnySink, AnySpout};
use crate::window::Windows;
use crate::{Bolt, Needs, Result, Schema, Task};

/// The stream on which every component emits its dead letters.
///
/// Its fields are `component`, `reason`, `source` (the label of the record's split, or null),
/// `position` (in that split, or null) and `record`: the tuple's only value, or a map of its fields.
pub const DEAD_LETTERS: &str = "dead-letters";

const DEAD_LETTER_FIELDS: [&str; 5] = ["component", "reason", "source", "position", "record"];

/// A checked graph of spouts, bolts and sinks, ready to run. Clones share it.
#[derive(Clone)]
pub struct Topology(Arc<Graph>);

struct Graph {
    name: String,
    settings: Settings,
    guarantee: Guarantee,
    components: Vec<Component>,
}

impl Topology {
    /// Starts a topology. Its name, like those of its components and streams, is 1 to 100 letters,
    /// digits, `-`, `_` or `.`, and starts with a letter or digit.
    pub fn builder(name: &str) -> TopologyBuilder {
        TopologyBuilder::new(name)
    }

    /// The topology's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The guarantee in force.
    pub fn guarantee(&self) -> Guarantee {
        self.0.guarantee
    }

    /// How many tasks a component has.
    pub fn parallelism_of(&self, component: &str) -> Option<usize> {
        self.find(component).map(|index| self.component(index).parallelism)
    }

    /// The same topology with other numbers of tasks, such as a map from component to tasks.
    /// Chaining is worked out again.
    ///
    /// # Errors
    /// An unknown component, with the nearest valid name; no task; too many tasks.
    pub fn with_parallelism<'a>(
        &self,
        overrides: impl IntoIterator<Item = (impl AsRef<str>, &'a usize)>,
    ) -> Result<Self, BuildError> {
        let mut components = self.components().to_vec();
        for (name, &tasks) in overrides {
            components[check::find_component(self, name.as_ref())?].parallelism = tasks;
        }
        check::rescale(self, components)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn components(&self) -> &[Component] {
        &self.0.components
    }

    pub(crate) fn component(&self, index: usize) -> &Component {
        &self.0.components[index]
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.components().iter().position(|component| component.name == name)
    }

    pub(crate) fn tasks_of(&self, component: usize) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.component(component).parallelism).map(move |index| TaskId { component, index })
    }

    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        (0..self.components().len()).flat_map(|component| self.tasks_of(component))
    }

    /// The first task of each chain.
    pub(crate) fn heads(&self) -> impl Iterator<Item = TaskId> {
        self.tasks().filter(|task| !self.component(task.component).chained)
    }

    /// The number of fields on each of a component's inputs.
    pub(crate) fn input_widths(&self, component: usize) -> Vec<usize> {
        let width = |it: &Input| self.component(it.component).streams[it.stream].fields.len();
        self.component(component).inputs.iter().map(width).collect()
    }

    /// The task at the head of the chain that `task` runs in.
    pub(crate) fn head_of(&self, mut task: TaskId) -> TaskId {
        while self.component(task.component).chained {
            task.component = self.component(task.component).inputs[0].component;
        }
        task
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let components = self.components().iter().map(|it| (&it.name, it.parallelism));
        write!(f, "{} ({}) ", self.name(), self.guarantee())?;
        f.debug_map().entries(components).finish()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TaskId {
    pub(crate) component: usize,
    pub(crate) index: usize,
}

type Factory<T> = Arc<dyn Fn(&mut Task) -> Result<Box<T>> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Role {
    Spout(Arc<dyn AnySpout>),
    Bolt(Factory<dyn Bolt>),
    Sink(Factory<dyn AnySink>),
}

#[derive(Clone)]
pub(crate) struct Component {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) best_guarantee: Guarantee,
    pub(crate) parallelism: usize,
    /// The last is the dead-letter stream, except on the dead-letter sink, which has none.
    pub(crate) streams: Vec<Schema>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) tick: Option<Duration>,
    pub(crate) event_time: Option<EventTime>,
    /// The fields that keyed state is kept by, which are none under a global grouping.
    pub(crate) key: Option<Vec<String>>,
    /// Whether each task runs on the thread of the task that feeds it.
    pub(crate) chained: bool,
    pub(crate) needs: Needs,
    /// The windows that it gathers its input in.
    pub(crate) windows: Option<Windows>,
    pub(crate) check: Option<Check>,
}

/// A ready bolt's own check of the graph, given all components and itself.
pub(crate) type Check = Arc<dyn Fn(&[Component], &Component) -> Result + Send + Sync>;

/// A component and all that feed it, directly or not.
pub(crate) fn upstream_of(components: &[Component], component: usize) -> BTreeSet<usize> {
    let (mut found, mut to_visit) = (BTreeSet::new(), vec![component]);
    while let Some(next) = to_visit.pop() {
        if found.insert(next) {
            to_visit.extend(components[next].inputs.iter().map(|input| input.component));
        }
    }
    found
}

impl Component {
    pub(crate) fn spout(&self) -> Option<&dyn AnySpout> {
        match &self.role {
            Role::Spout(spout) => Some(&**spout),
            _ => None,
        }
    }
}

/// A subscription, with its names resolved to indices.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) component: usize,
    pub(crate) stream: usize,
    pub(crate) grouping: Grouping,
    /// The indices of the fields that the grouping routes by.
    pub(crate) fields: Vec<usize>,
}

impl Input {
    pub(crate) fn schema<'a>(&self, components: &'a [Component]) -> &'a Schema {
        &components[self.component].streams[self.stream]
    }
}
