//! Why something could not be done on a cluster.

use std::{fmt, io};

use pampero_core::{RunError, StateError};
use serde::{Deserialize, Serialize};
use zookeeper_client as zk;

use crate::security::{CredentialError, HandshakeError, redact};

/// Messages are stored in ZooKeeper, so they are cut to this length.
const MAX_MESSAGE_BYTES: usize = 4096;

/// The result of an operation on a cluster.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request, program or config cannot be right.
    Invalid,
    /// There is no such topology or supervisor.
    NotFound,
    /// The name or state is in use, or the topology is in no state for this.
    Conflict,
    /// The credential is missing or was refused.
    Denied,
    /// A part of the cluster does not answer. The same request may work later.
    Unavailable,
    /// Anything else, such as a full disk.
    Failed,
}

/// Why something could not be done on a cluster. Its message never shows a password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: presentable(message) }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn conflict(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn failed(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Failed, message)
    }
}

/// A message that is fit to be logged, listed and stored.
pub(crate) fn presentable(message: impl fmt::Display) -> String {
    let mut message = redact(message.to_string().trim_end());
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

/// The message alone, because this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::failed(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<StateError> for Error {
    fn from(error: StateError) -> Self {
        match error {
            StateError::InUse(_) | StateError::Incompatible { .. } => Self::conflict(error),
            _ => Self::failed(error),
        }
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        Self::failed(error)
    }
}

impl From<CredentialError> for Error {
    fn from(error: CredentialError) -> Self {
        Self::new(ErrorKind::Denied, error)
    }
}

impl From<HandshakeError> for Error {
    fn from(error: HandshakeError) -> Self {
        match error {
            HandshakeError::WrongCredential => Self::new(ErrorKind::Denied, error),
            HandshakeError::Version { .. } => Self::invalid(error),
            _ => Self::unavailable(error),
        }
    }
}

pub(crate) fn from_zookeeper(error: impl Into<zk::Error>) -> Error {
    match error.into() {
        zk::Error::NoAuth | zk::Error::AuthFailed => Error::new(
            ErrorKind::Denied,
            "ZooKeeper refused the credential: the cluster there was made with another key",
        ),
        error => Error::unavailable(format_args!("ZooKeeper: {error}")),
    }
}

/// Says what an error was about.
pub(crate) trait Context<T> {
    fn context(self, subject: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, subject: impl fmt::Display) -> Result<T> {
        self.map_err(Into::into)
            .map_err(|error| Error::new(error.kind, format_args!("{subject}: {error}")))
    }
}
