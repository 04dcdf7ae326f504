//! What steps a run's state machines.

use std::sync::Arc;
use std::time::Duration;

use super::Probes;
use crate::checkpoint::CheckpointStore;
use crate::run::{Remote, Status};
use crate::{RunError, Topology};

/// How a [`LocalCluster`](crate::LocalCluster) runs: on [`Threads`](crate::Threads), or
/// [`Simulated`](crate::Simulated).
#[expect(private_bounds, reason = "sealed")]
pub trait Driver: Drive {}

/// All that a run needs to begin.
pub(super) struct Prepared {
    pub(super) topology: Topology,
    pub(super) store: CheckpointStore,
    pub(super) probes: Probes,
    pub(super) remote: Arc<Remote>,
}

pub(super) trait Drive: Sized {
    /// How long a test's wait may take.
    const PATIENCE: Duration;

    /// Begins a run, and returns the driver of that run.
    fn start(&self, run: Prepared) -> Result<Self, RunError>;

    /// Lets the run go on until `condition` holds, and returns false if `limit` passes first.
    fn run_until(
        &mut self,
        remote: &Remote,
        limit: Option<Duration>,
        condition: &mut dyn FnMut(&Status) -> bool,
    ) -> bool;
}
