//! The error that components return, which says whose fault it is.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a component's work.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is, and so what the engine does about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The record is bad. It becomes a dead letter and the run goes on.
    Reject,
    /// Try this tuple again: its spout replays it, or the topology rolls back.
    Fail,
    /// The component is broken: it is rebuilt, or the topology rolls back. A panic counts as this.
    Fatal,
    /// No retry can help. The topology stops and reports the cause.
    Unrecoverable,
}

/// What went wrong in a spout, bolt or sink.
///
/// `?` turns any standard error into an [`ErrorKind::Fail`]. [`Blame`] picks another kind.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// The record is bad. Runs tally these reasons, so leave the record's own text out.
    pub fn reject(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Reject, reason)
    }

    /// This tuple should be tried again.
    pub fn fail(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fail, message)
    }

    /// This component must be rebuilt.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Fatal, message)
    }

    /// The topology must stop.
    pub fn unrecoverable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unrecoverable, message)
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Says what was being done: `"{context}: {message}"`.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{context}: {self}"))
    }

    pub(crate) fn crashed_on_purpose() -> Self {
        Self::fatal("crashed on purpose")
    }

    fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.0 = kind;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

// This blanket conversion is why `Error` cannot itself implement `std::error::Error`.
impl<E: std::error::Error> From<E> for Error {
    #[cold]
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::fail(message)
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}

/// Says whose fault a library's error is.
///
/// ```
/// use pampero_core::{Blame, ErrorKind};
///
/// let price = "free".parse::<i64>().or_reject();
/// assert_eq!(price.unwrap_err().kind(), ErrorKind::Reject);
/// ```
pub trait Blame<T>: Sized {
    /// Gives the error this kind.
    fn blame(self, kind: ErrorKind) -> Result<T>;

    /// The record is bad.
    #[inline]
    fn or_reject(self) -> Result<T> {
        self.blame(ErrorKind::Reject)
    }

    /// The component must be rebuilt.
    fn or_fatal(self) -> Result<T> {
        self.blame(ErrorKind::Fatal)
    }

    /// The topology must stop.
    fn or_unrecoverable(self) -> Result<T> {
        self.blame(ErrorKind::Unrecoverable)
    }
}

impl<T, E: Into<Error>> Blame<T> for Result<T, E> {
    #[inline]
    fn blame(self, kind: ErrorKind) -> Result<T> {
        self.map_err(|error| error.into().with_kind(kind))
    }
}

/// Runs users' code, turning a panic into a fatal error.
#[inline(always)]
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    // Whatever a panic leaves half-done is dropped with the component.
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(panic) => Err(panicked(panic)),
    }
}

#[cold]
fn panicked(panic: Box<dyn std::any::Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::fatal(format_args!("panicked: {message}"))
}

/// Drops a component that has failed, whose destructor may well panic too.
pub(crate) fn discard<T>(broken: T) {
    _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(broken)));
}
