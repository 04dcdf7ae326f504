//! How a stream's tuples are shared among a subscriber's tasks.

use std::sync::Arc;

use super::Component;
use crate::{DEAD_LETTERS, DEFAULT_STREAM, Result, Schema, Tuple, names};

/// A stream to subscribe to: `"component"` for its default stream, or `("component", "stream")`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamId {
    pub(crate) component: String,
    pub(crate) stream: String,
}

impl StreamId {
    /// The indices of its component and its stream, or a message with the nearest valid name.
    pub(crate) fn find_in<'a>(
        &self,
        components: impl Iterator<Item = &'a Component> + Clone,
    ) -> Result<(usize, usize), String> {
        let Self { component: sender, stream: name } = self;
        let Some((index, found)) = components.clone().enumerate().find(|it| it.1.name == *sender)
        else {
            let nearest = names::nearest(sender, components.map(|it| &*it.name));
            return Err(format!("there is no component `{sender}`; {nearest}"));
        };
        let streams = found.streams.iter().map(Schema::stream);
        let stream = streams.clone().position(|it| it == name).ok_or_else(|| {
            let nearest = names::nearest(name, streams.filter(|&it| it != DEAD_LETTERS));
            format!("`{sender}` has no stream `{name}`; {nearest}")
        })?;
        Ok((index, stream))
    }
}

impl From<&str> for StreamId {
    fn from(component: &str) -> Self {
        (component, DEFAULT_STREAM).into()
    }
}

impl From<(&str, &str)> for StreamId {
    fn from((component, stream): (&str, &str)) -> Self {
        Self { component: component.to_owned(), stream: stream.to_owned() }
    }
}

/// Chooses which of a subscriber's tasks get a tuple. Each sending task has its own clone.
pub trait CustomGrouping: 'static {
    /// Pushes onto `chosen` the index, below `tasks`, of each task that is to get `tuple`.
    ///
    /// # Errors
    /// An error counts as the sender's own.
    fn choose(&mut self, tuple: Tuple<'_>, tasks: usize, chosen: &mut Vec<usize>) -> Result;
}

impl<F: FnMut(Tuple<'_>, usize, &mut Vec<usize>) -> Result + 'static> CustomGrouping for F {
    fn choose(&mut self, tuple: Tuple<'_>, tasks: usize, chosen: &mut Vec<usize>) -> Result {
        self(tuple, tasks, chosen)
    }
}

/// Each is documented on the builder's method of the same name.
#[derive(Clone)]
pub(crate) enum Grouping {
    Shuffle,
    LocalOrShuffle,
    Fields(Vec<String>),
    PartialKey(Vec<String>),
    All,
    Global,
    Direct,
    Custom(Arc<dyn Fn() -> Box<dyn CustomGrouping> + Send + Sync>),
}

impl Grouping {
    /// The fields that it routes by.
    pub(crate) fn fields(&self) -> Option<&[String]> {
        match self {
            Self::Fields(fields) | Self::PartialKey(fields) => Some(fields),
            _ => None,
        }
    }
}
