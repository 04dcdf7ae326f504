//! What a cluster says about its topologies and supervisors. The serde forms are those of `--json`.

use std::fmt;
use std::path::PathBuf;

use pampero_core::{ComponentKind, Counts, Guarantee};
use serde::{Deserialize, Serialize};

/// Where a topology is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum State {
    /// The cluster lacks something that it needs.
    Waiting,
    /// Its workers are starting, or are recovering from a failure.
    Starting,
    /// Tuples flow.
    Running,
    /// Its spouts are paused.
    Inactive,
    /// It is stopping at a checkpoint, to start again after an update or a rebalance.
    Restarting,
    /// It is ending, and some of its workers are still there.
    Stopping,
    /// Its input has ended.
    Finished,
    /// It was killed.
    Killed,
    /// It stopped on an error.
    Failed,
}

impl State {
    /// Whether it has no workers, and will have none until it is submitted again.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Killed | Self::Failed)
    }

    pub(crate) fn is_passing(self) -> bool {
        matches!(self, Self::Starting | Self::Restarting | Self::Stopping)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// One topology. Its arguments are never shown, because they may hold passwords.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// Its name on the cluster.
    pub name: String,
    /// Where it is in its life.
    pub state: State,
    /// What it lacks, or why it ended as it did.
    pub reason: Option<String>,
    /// The guarantee in force.
    pub guarantee: Guarantee,
    /// The SHA-256 of its executable.
    pub program: String,
    /// In epoch seconds.
    pub submitted_at: u64,
    /// Where its checkpoints are.
    pub state_dir: PathBuf,
    /// The hosts that see its state and paths, and so may run it.
    pub hosts: Vec<String>,
    /// Its workers, by index.
    pub workers: Vec<WorkerDescription>,
    /// Its components, in the order of declaration.
    pub components: Vec<ComponentDescription>,
    /// The last checkpoint that worker 0 completed. A listing leaves it out.
    pub checkpoint: Option<u64>,
    /// How often it has rolled back since worker 0 started. A listing leaves it out.
    pub rollbacks: Option<u32>,
    /// What its program [returned](crate::Job::after) when it ended, or null.
    pub result: serde_json::Value,
}

/// One worker of a topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerDescription {
    /// Worker 0 coordinates checkpoints.
    pub index: usize,
    /// Its host.
    pub host: String,
    /// Its supervisor.
    pub supervisor: String,
    /// It rises each time that the worker is given a new seat.
    pub generation: u64,
    /// Its process, while it has one.
    pub pid: Option<u32>,
    /// Where its peers reach it.
    pub address: Option<String>,
    /// How many tasks it runs.
    pub tasks: usize,
    /// Why it was last restarted.
    pub last_failure: Option<String>,
}

/// One component of a topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComponentDescription {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: ComponentKind,
    /// How many tasks run it.
    pub parallelism: usize,
    /// What it has done since worker 0 started, as of the last checkpoint.
    pub counts: Option<Counts>,
}

/// A topology that has been submitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Submitted {
    /// How it stands.
    #[serde(flatten)]
    pub topology: Description,
    /// What it does a second time, if it starts from a savepoint.
    pub repeats: Option<Repeats>,
}

/// The output that a start from a savepoint repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Repeats {
    /// The savepoint's checkpoint. All input after it is processed again.
    pub after_checkpoint: u64,
    /// The components that write again whatever they wrote after it.
    pub sinks: Vec<String>,
}

/// A copy of a topology's state that nothing cleans up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Savepoint {
    /// The host that wrote it.
    pub host: String,
    /// Its folder there.
    pub path: PathBuf,
    /// The checkpoint that it holds.
    pub checkpoint: u64,
}

/// A live supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SupervisorDescription {
    /// Its name.
    pub name: String,
    /// Its host.
    pub host: String,
    /// Its process.
    pub pid: u32,
    /// How many workers it can run.
    pub slots: usize,
    /// The cores that it offers.
    pub cpus: f64,
    /// The memory that it offers.
    pub memory_mib: u64,
    /// The topology of each of its workers.
    pub workers: Vec<String>,
    /// Whether it has been told to take no workers.
    pub drained: bool,
    /// Whether it is a last resort for now, because workers kept failing on it.
    pub avoided: bool,
}
