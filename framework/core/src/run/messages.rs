//! All that the coordinator and the executors say to each other.

use serde::{Deserialize, Serialize};

use crate::acking::Cause;
use crate::checkpoint::{Manifest, TaskSnapshot};
use crate::component::{Assignment, Position};
use crate::flow::Barrier;
use crate::topology::TaskId;
use crate::{Error, StateId};

/// What every task of an attempt starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) attempt: u64,
    pub(crate) state_id: StateId,
    /// The latest checkpoint, lined up with the topology's components and tasks.
    pub(crate) restored: Option<Manifest>,
    /// Its file, for messages.
    pub(crate) source: String,
}

/// To an executor. It is served even while the executor's output is blocked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Mail {
    /// Roots, and what to XOR into them.
    Acks(Vec<(u64, u64)>),
    /// A bystander failed through another tuple's fault, and spends no try.
    Failed {
        root: u64,
        cause: Cause,
        is_bystander: bool,
    },
    ResetTimeout(u64),
    Assign(Assignment),
    NoMoreSplits,
    Activate(bool),
    /// Emit nothing until the next checkpoint begins, because a sink's buffer is full.
    Throttle,
    /// To a spout: send this barrier now.
    Barrier(Barrier),
    /// The weaker guarantees' checkpoint: report the positions of this moment, once the tuples before
    /// them are acked. With `at_once`, say now whether they are.
    ReportPositions {
        checkpoint: u64,
        at_once: bool,
    },
    Committed(u64),
    Crash(TaskId),
    Close,
}

/// To the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Event {
    /// An executor has restored and started its tasks.
    Ready,
    SplitFinished {
        task: TaskId,
        id: String,
        position: Position,
        /// The last checkpoint that the task had taken its positions for.
        after_checkpoint: u64,
    },
    /// A spout's task has nothing more to emit, and nothing pending.
    Drained {
        has_read: bool,
    },
    Snapshot(Box<TaskSnapshot>),
    SinkFull,
    /// A spout holds much that a checkpoint would free.
    CheckpointWanted,
    Failed(TaskId, Error),
    /// An executor has made its last commits and closed its tasks.
    Closed,
}

impl Event {
    /// The task that it names.
    pub(crate) fn task(&self) -> Option<TaskId> {
        match self {
            Self::SplitFinished { task, .. } | Self::Failed(task, _) => Some(*task),
            Self::Snapshot(snapshot) => Some(snapshot.task),
            Self::Ready | Self::Drained { .. } | Self::Closed => None,
            Self::SinkFull | Self::CheckpointWanted => None,
        }
    }
}

/// Between the coordinating worker and the others, about one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Notice {
    /// Make the channels. No task starts until all workers have, so no row arrives too early.
    Launch(Box<Launch>),
    Wired,
    Start,
    /// The sender has lost its connection to this worker.
    Lost(usize),
    Halt,
}

/// From whoever started the run, or from the network.
#[derive(Debug)]
pub(crate) enum Command {
    Checkpoint,
    Activate(bool),
    Crash(TaskId),
    /// End at a checkpoint.
    Stop,
    /// End now, as a crash would.
    Kill,
    Connected(usize),
    Disconnected(usize),
    Notice(u64, Notice),
}
