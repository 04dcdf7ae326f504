//! A topology without its code: what a cluster schedules, and what a worker checks its graph against.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Component, Grouping, Guarantee, Input, Role, Topology};

/// The shape of a [`Topology`], as plain data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The topology's name.
    pub name: String,
    /// The guarantee in force.
    pub guarantee: Guarantee,
    /// In the order of declaration, with the dead-letter sink last.
    pub components: Vec<ComponentOutline>,
}

/// One component of an [`Outline`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComponentOutline {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: ComponentKind,
    /// How many tasks run it.
    pub parallelism: usize,
    /// What it emits.
    pub streams: Vec<StreamOutline>,
    /// What it subscribes to.
    pub inputs: Vec<InputOutline>,
    /// The component on whose threads its tasks run, each with the task of the same index.
    pub chained_to: Option<String>,
    /// What it asks of the hosts that run it.
    pub needs: Needs,
}

/// What a component asks of the hosts that run it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needs {
    /// The CPU reserved for each task, in thousandths of a core.
    pub millicores: u32,
    /// The memory reserved for each task, in MiB.
    pub memory_mib: u32,
    /// The local files, folders and globs that it uses, as they were declared.
    pub paths: Vec<PathBuf>,
    /// Whether it must stay on one host.
    pub one_host: bool,
}

/// Whether a component is a spout, a bolt or a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ComponentKind {
    /// It emits and has no input.
    Spout,
    /// It has inputs and may emit.
    Bolt,
    /// It has inputs and commits output.
    Sink,
}

/// A stream that a component emits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamOutline {
    /// Its name.
    pub name: String,
    /// The names of its fields, in order.
    pub fields: Vec<String>,
}

/// A component's subscription to a stream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputOutline {
    /// The component that emits the stream.
    pub component: String,
    /// The stream's name.
    pub stream: String,
    /// The name of the [`Declaration`](crate::Declaration) method that made it, such as `shuffle`.
    pub grouping: String,
    /// The fields that the grouping routes by.
    pub fields: Vec<String>,
}

impl Topology {
    /// The topology's shape, without its code.
    pub fn outline(&self) -> Outline {
        Outline {
            name: self.name().to_owned(),
            guarantee: self.guarantee(),
            components: self.components().iter().map(|it| self.outline_component(it)).collect(),
        }
    }

    fn outline_component(&self, component: &Component) -> ComponentOutline {
        let streams = component.streams.iter().map(|schema| StreamOutline {
            name: schema.stream.clone(),
            fields: schema.fields.clone(),
        });
        let inputs: Vec<_> = component.inputs.iter().map(|it| self.outline_input(it)).collect();
        ComponentOutline {
            name: component.name.clone(),
            kind: match component.role {
                Role::Spout(_) => ComponentKind::Spout,
                Role::Bolt(_) => ComponentKind::Bolt,
                Role::Sink(_) => ComponentKind::Sink,
            },
            parallelism: component.parallelism,
            streams: streams.collect(),
            chained_to: component.chained.then(|| inputs[0].component.clone()),
            inputs,
            needs: component.needs.clone(),
        }
    }

    fn outline_input(&self, input: &Input) -> InputOutline {
        let schema = &self.component(input.component).streams[input.stream];
        let grouping = match input.grouping {
            Grouping::Shuffle => "shuffle",
            Grouping::LocalOrShuffle => "local_or_shuffle",
            Grouping::Fields(_) => "fields",
            Grouping::PartialKey(_) => "partial_key",
            Grouping::All => "all",
            Grouping::Global => "global",
            Grouping::Direct => "direct",
            Grouping::Custom(_) => "custom",
        };
        InputOutline {
            component: schema.component.clone(),
            stream: schema.stream.clone(),
            grouping: grouping.to_owned(),
            fields: input.grouping.fields().unwrap_or_default().to_vec(),
        }
    }
}

impl Outline {
    /// How many tasks the topology has.
    pub fn tasks(&self) -> usize {
        self.components.iter().map(|component| component.parallelism).sum()
    }

    /// Whether some component must stay on one host.
    pub fn needs_one_host(&self) -> bool {
        self.components.iter().any(|component| component.needs.one_host)
    }

    /// A hash of the whole outline, the same in every process and build.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = Xxh3::new();
        for (_, value) in self.facts() {
            hasher.update(&(value.len() as u64).to_le_bytes());
            hasher.update(value.as_bytes());
        }
        hasher.digest()
    }

    /// The first way in which `found` departs from this outline, such as
    /// "the parallelism of `count` is 3, not 4".
    pub fn difference(&self, found: &Outline) -> Option<String> {
        let mut pairs = self.facts().zip(found.facts());
        let ((subject, expected), (_, found)) = pairs.find(|(ours, theirs)| ours != theirs)?;
        Some(format!("the {subject} {found}, not {expected}"))
    }

    /// Each thing that can differ, as a subject and its value. The components' names come before
    /// their details, so two outlines have the same subjects up to their first difference.
    fn facts(&self) -> impl Iterator<Item = (String, String)> {
        let whole = [
            ("name is", format!("`{}`", self.name)),
            ("guarantee is", self.guarantee.to_string()),
            ("components are", list(self.components.iter().map(|it| &it.name))),
        ];
        let whole = whole.into_iter().map(|(subject, value)| (subject.to_owned(), value));
        whole.chain(self.components.iter().flat_map(ComponentOutline::facts))
    }
}

impl ComponentOutline {
    fn facts(&self) -> [(String, String); 9] {
        let Self { name, kind, parallelism, streams, inputs, chained_to, needs } = self;
        let Needs { millicores, memory_mib, paths, one_host } = needs;
        [
            ("kind", "is", kind.to_string()),
            ("parallelism", "is", parallelism.to_string()),
            ("streams", "are", list(streams)),
            ("inputs", "are", list(inputs)),
            ("chaining", "is", list(chained_to)),
            ("CPU", "is", format!("{millicores} millicores")),
            ("memory", "is", format!("{memory_mib} MiB")),
            ("paths", "are", list(paths.iter().map(|path| path.display()))),
            ("placement", "is", if *one_host { "one host" } else { "any host" }.to_owned()),
        ]
        .map(|(what, verb, value)| (format!("{what} of `{name}` {verb}"), value))
    }
}

fn list(items: impl IntoIterator<Item: fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    format!("[{}]", items.join(", "))
}

impl fmt::Display for ComponentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::Sink => "sink",
        })
    }
}

impl fmt::Display for StreamOutline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.fields.join(", "))
    }
}

impl fmt::Display for InputOutline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} by {}", self.component, self.stream, self.grouping)?;
        if self.fields.is_empty() { Ok(()) } else { write!(f, "({})", self.fields.join(", ")) }
    }
}
