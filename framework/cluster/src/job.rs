//! A topology with what surrounds it.

use std::fmt;
use std::path::PathBuf;

use pampero_core::{Summary, Topology};

use crate::error::{Error, Result};

/// The error of a user's own code. `?` makes one from any other.
pub type AnyError = Box<dyn std::error::Error>;

pub(crate) type Step = Box<dyn FnOnce() -> Result<()> + Send>;
pub(crate) type Closing = Box<dyn FnOnce(&Summary) -> Result<serde_json::Value> + Send>;

/// A topology with its state folder and the work that is done once around it, such as a closing report.
///
/// A [`Topology`] converts into a job with none of these. On a cluster the steps run in worker 0, once
/// for each submit, update or rebalance. A crash can repeat one, or put them in different processes.
pub struct Job {
    pub(crate) topology: Topology,
    pub(crate) state: Option<PathBuf>,
    pub(crate) check: Step,
    pub(crate) before: Step,
    pub(crate) after: Closing,
}

impl From<Topology> for Job {
    fn from(topology: Topology) -> Self {
        Self {
            topology,
            state: None,
            check: Box::new(|| Ok(())),
            before: Box::new(|| Ok(())),
            after: Box::new(|_| Ok(serde_json::Value::Null)),
        }
    }
}

impl Job {
    /// Keeps the state in this folder, which `--state` then cannot change.
    #[must_use]
    pub fn state_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { state: Some(folder.into()), ..self }
    }

    /// Refuses a submit or an update by what is found on the topology's host. It must change nothing,
    /// because an update runs it beside the old topology.
    #[must_use]
    pub fn check(self, step: impl FnOnce() -> Result<(), AnyError> + Send + 'static) -> Self {
        Self { check: Box::new(|| step().map_err(Error::invalid)), ..self }
    }

    /// Runs before the topology starts. An error makes it count as failed.
    #[must_use]
    pub fn before(self, step: impl FnOnce() -> Result<(), AnyError> + Send + 'static) -> Self {
        Self { before: Box::new(|| step().map_err(Error::failed)), ..self }
    }

    /// Runs when the topology has finished or stopped. An error makes it count as failed.
    /// What it returns, up to 64 KiB of JSON, is the [`result`](crate::Description::result).
    #[must_use]
    pub fn after<T: serde::Serialize>(
        self,
        step: impl FnOnce(&Summary) -> Result<T, AnyError> + Send + 'static,
    ) -> Self {
        let after =
            |summary: &Summary| Ok(serde_json::to_value(step(summary).map_err(Error::failed)?)?);
        Self { after: Box::new(after), ..self }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.topology.fmt(f)
    }
}
