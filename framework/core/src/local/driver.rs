//! What steps a run's state machines.

use std::time::Duration;

use crate::RunError;
use crate::checkpoint::CheckpointStore;
use crate::run::{Remote, Site, WorkerStatus};

/// How a [`LocalCluster`](crate::LocalCluster) runs: on [`Threads`](crate::Threads), or
/// [`Simulated`](crate::Simulated).
#[expect(private_bounds, reason = "sealed")]
pub trait Driver: Drive {}

pub(super) trait Drive: Sized {
    /// How long a test's wait may take.
    const PATIENCE: Duration;

    /// Begins a run, and returns the driver of that run.
    fn start(&self, site: Site, store: CheckpointStore) -> Result<Self, RunError>;

    /// Lets the run go on until `condition` holds, and returns false if `limit` passes first.
    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&WorkerStatus) -> bool,
    ) -> bool;
}
