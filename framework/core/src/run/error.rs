//! Why a run ended badly.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::{Error, StateError};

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

impl From<StateError> for RunError {
    fn from(error: StateError) -> Self {
        Self::State(Arc::new(error))
    }
}

/// The message alone, because this is what a `main` that returns the error prints.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
