//! A topology while it runs in this process.

use std::sync::Arc;
use std::time::Duration;

use super::{Driver, Simulated, Threads};
use crate::run::{Command, Remote, WorkerStatus};
use crate::topology::TaskId;
use crate::{RunError, Summary, Topology, clock};

/// A running topology, from [`LocalCluster::start`](crate::LocalCluster::start).
/// Dropping it is a [`kill`](Self::kill).
#[must_use = "dropping it kills the topology"]
pub struct Running<D: Driver = Threads> {
    driver: D,
    topology: Topology,
    remote: Arc<Remote>,
}

impl<D: Driver> Running<D> {
    pub(super) fn once_started(
        driver: D,
        topology: Topology,
        remote: Arc<Remote>,
    ) -> Result<Self, RunError> {
        let mut running = Self { driver, topology, remote };
        running.until(None, |status| status.has_started)?;
        Ok(running)
    }

    fn until(
        &mut self,
        limit: Option<Duration>,
        mut condition: impl FnMut(&WorkerStatus) -> bool,
    ) -> Result<(), RunError> {
        let mut result = None;
        self.driver.run_until(&self.remote, limit, &mut |status| {
            result = status.ends_wait(&mut condition);
            result.is_some()
        });
        result.unwrap_or(Err(RunError::TimedOut(limit.unwrap_or(24 * D::PATIENCE))))
    }

    /// Waits for the end of input.
    ///
    /// # Errors
    /// Why the topology stopped. Under simulated time, also when it has not ended after a day.
    pub fn wait(mut self) -> Result<Summary, RunError> {
        self.until(None, |status| status.outcome.is_some())?;
        self.remote.status.lock().outcome.clone().unwrap_or(Err(RunError::Ended))
    }

    /// Stops at a checkpoint, with all output committed and every file finished.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait).
    pub fn stop(self) -> Result<Summary, RunError> {
        self.remote.commands.send(Command::Stop);
        self.wait()
    }

    /// Ends the topology at once, as a crash of the process would. The next run resumes from the last checkpoint.
    pub fn kill(self) {}

    /// A handle with which another thread, such as a signal's, can [`stop`](Self::stop) the topology.
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::clone(&self.remote))
    }

    /// Whether the topology has ended, well or badly.
    pub fn has_ended(&self) -> bool {
        self.remote.status.lock().outcome.is_some()
    }

    /// Waits until `condition` holds.
    ///
    /// # Errors
    /// When the topology ends first, or after a minute (a simulated hour).
    pub fn wait_until(&mut self, mut condition: impl FnMut() -> bool) -> Result<(), RunError> {
        self.until(Some(D::PATIENCE), |_| condition())
    }

    /// Takes a checkpoint now, and waits until it is complete.
    ///
    /// # Errors
    /// As for [`wait_until`](Self::wait_until).
    pub fn checkpoint(&mut self) -> Result<(), RunError> {
        self.until(Some(D::PATIENCE), self.remote.request_checkpoint())
    }

    /// Makes one task fail as a panic would: the topology rolls back, or under a weaker guarantee that
    /// task alone is rebuilt. It happens as the topology goes on.
    ///
    /// # Errors
    /// When there is no such task.
    pub fn crash(&mut self, component: &str, index: usize) -> Result<(), RunError> {
        let found = self
            .topology
            .find(component)
            .filter(|&it| index < self.topology.component(it).parallelism);
        let missing =
            || RunError::Misuse(format!("there is no task {index} of a component `{component}`"));
        self.remote
            .commands
            .send(Command::Crash(TaskId { component: found.ok_or_else(missing)?, index }));
        Ok(())
    }

    /// Pauses the spouts. What is in flight is still processed and checkpointed.
    pub fn deactivate(&mut self) {
        self.remote.commands.send(Command::Activate(false));
    }

    /// Lets paused spouts go on.
    pub fn activate(&mut self) {
        self.remote.commands.send(Command::Activate(true));
    }
}

impl Running<Simulated> {
    /// Moves the clock on, doing all that falls due on the way. With zero it just does what is waiting.
    ///
    /// # Errors
    /// When the topology has failed.
    pub fn advance(&mut self, time: Duration) -> Result<(), RunError> {
        self.driver.run(self.driver.now() + time, || false);
        self.remote.status.lock().outcome.clone().transpose().map(drop)
    }

    /// The simulated time, in epoch milliseconds.
    pub fn now(&self) -> i64 {
        clock::millis(self.driver.now())
    }
}

impl<D: Driver> Drop for Running<D> {
    fn drop(&mut self) {
        self.remote.commands.send(Command::Kill);
        _ = self.until(None, |status| status.outcome.is_some());
    }
}

/// Stops a [`Running`] topology from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<Remote>);

impl Stopper {
    /// Asks the topology to stop at a checkpoint, and returns at once.
    pub fn stop(&self) {
        self.0.commands.send(Command::Stop);
    }
}
