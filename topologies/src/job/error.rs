//! Why a job cannot begin.

use std::io;
use std::path::PathBuf;

use pampero::sql::StoreUrlError;
use pampero::{BuildError, StateError};

use super::Name;

/// Wrong arguments, or a DIR or a store that does not fit them.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum JobError {
    #[error("{flag}: `{scheme}://` is not supported; give a local path")]
    UnsupportedUrl { flag: &'static str, scheme: String },
    #[error("--store: {0}")]
    StoreUrl(#[from] StoreUrlError),
    #[error("{flag} does not apply to {topology}")]
    NotApplicable { flag: &'static str, topology: Name },
    #[error("--output takes a folder of its own, not {}", .0.display())]
    OutputNotApart(PathBuf),
    #[error(transparent)]
    Graph(#[from] BuildError),
    #[error("cannot use {}: {cause}", path.display())]
    Path { path: PathBuf, cause: io::Error },
    #[error("{} is in use by another run", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} was made with {recorded}, and this run has {given}; keep to that, or use another --out",
        dir.display()
    )]
    Changed { dir: PathBuf, recorded: String, given: String },
    #[error(
        "{} has files from a run whose state is gone, and its lines would be written twice; \
         move it away, or use another --out",
        .0.display()
    )]
    OrphanedLines(PathBuf),
    #[error("--drop-state: nothing is stored under `{0}`; `pampero state` lists the names")]
    UnknownState(String),
    #[error(transparent)]
    State(#[from] StateError),
    #[error("{0}")]
    Store(pampero::Error),
}

impl JobError {
    pub(super) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Path { path: path.into(), cause }
    }
}
