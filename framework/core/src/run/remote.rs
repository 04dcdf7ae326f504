//! A run as other threads see it: commands go in, and its status comes out.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use super::Command;
use crate::flow::Mailbox;
use crate::{RunError, Summary};

/// Where a topology stands. Only the worker that coordinates knows of checkpoints and counts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Whether the current attempt's tasks are running.
    pub is_running: bool,
    /// The current attempt.
    pub attempt: u64,
    /// The last checkpoint that this run completed, or 0.
    pub checkpoint: u64,
    /// How often this run has rolled back.
    pub rollbacks: u32,
    /// The cause of the last roll-back.
    pub last_failure: Option<String>,
    /// What this run had done at its last checkpoint.
    pub summary: Option<Summary>,
    /// How the run ended, once it has.
    pub outcome: Option<Result<Summary, RunError>>,
    pub(crate) has_started: bool,
    pub(crate) checkpoint_requests_met: u64,
}

type Listener = Box<dyn Fn() + Send + Sync>;

pub(crate) struct Remote {
    pub(crate) commands: Mailbox<Command>,
    pub(crate) status: Mutex<WorkerStatus>,
    pub(crate) changed: Condvar,
    pub(crate) listeners: Mutex<Vec<Listener>>,
    checkpoints_requested: Mutex<u64>,
}

impl Remote {
    pub(crate) fn new() -> Self {
        let (status, changed, listeners, checkpoints_requested) = Default::default();
        Self {
            commands: Mailbox::new(Arc::default()),
            status,
            changed,
            listeners,
            checkpoints_requested,
        }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut WorkerStatus)) {
        change(&mut self.status.lock());
        self.changed.notify_all();
        self.listeners.lock().iter().for_each(|notify| notify());
    }

    /// Asks for a checkpoint, and returns the condition under which it is complete.
    pub(crate) fn request_checkpoint(&self) -> impl Fn(&WorkerStatus) -> bool + use<> {
        let mut requested = self.checkpoints_requested.lock();
        *requested += 1;
        self.commands.send(Command::Checkpoint);
        let requested = *requested;
        move |status| status.checkpoint_requests_met >= requested
    }
}

impl WorkerStatus {
    /// How a wait for `condition` ends, or `None` while it has to go on.
    pub(crate) fn ends_wait(
        &self,
        condition: impl FnOnce(&Self) -> bool,
    ) -> Option<Result<(), RunError>> {
        if condition(self) {
            return Some(Ok(()));
        }
        self.outcome.clone().map(|outcome| outcome.and(Err(RunError::Ended)))
    }
}
