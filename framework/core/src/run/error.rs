//! Why a run ended badly.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Error, StateError, Topology};

/// Why a topology stopped before its time.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A component could not start, hit an unrecoverable error, or kept failing.
    #[error("component `{component}`: {error}")]
    Component {
        /// The component's name.
        component: String,
        /// Its last error.
        error: Error,
    },
    /// The stored state cannot be used, or a checkpoint cannot be written.
    #[error(transparent)]
    State(Arc<StateError>),
    /// A task did not return within the message time-out of being told to go.
    #[error("component `{component}` is stuck, and did not stop after {cause}")]
    Stuck {
        /// The first component of its chain.
        component: String,
        /// Why it was told to.
        cause: String,
    },
    /// The cause of a roll-back in a cluster. It never ends a run.
    #[error("the connection to worker {0} was lost")]
    Disconnected(usize),
    /// Another worker now coordinates this topology.
    #[error("this worker has been superseded: {0}")]
    Superseded(String),
    /// A test named a component, task or stream that is not there, or asked for what cannot be.
    #[error("{0}")]
    Misuse(String),
    /// What a test waited for did not happen in time.
    #[error("what was waited for did not happen within {0:?}")]
    TimedOut(Duration),
    /// The topology ended before what a test waited for.
    #[error("the topology ended before what was waited for")]
    Ended,
}

impl RunError {
    pub(super) fn of(topology: &Topology, component: usize, error: Error) -> Self {
        Self::Component { component: topology.component(component).name.clone(), error }
    }

    /// Says what a stuck task was told to go for.
    pub(super) fn after(self, failure: &Self) -> Self {
        match self {
            Self::Stuck { component, .. } => {
                Self::Stuck { component, cause: format!("this: {failure}") }
            }
            other => other,
        }
    }
}

impl From<StateError> for RunError {
    fn from(error: StateError) -> Self {
        match error {
            StateError::Superseded(cause) => Self::Superseded(cause.to_string()),
            error => Self::State(Arc::new(error)),
        }
    }
}

/// The message alone, because this is what a `main` that returns the error prints.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
