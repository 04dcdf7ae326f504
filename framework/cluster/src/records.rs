//! What ZooKeeper's nodes hold, as JSON. Readers ignore unknown fields, so that a release can add some.
//!
//! Nothing here is secret, and nothing changes while a topology simply runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use pampero_core::{Counts, Outline};
use serde::{Deserialize, Serialize};

use crate::programs::ProgramId;
use crate::scheduler::{Resources, Schedule};
use crate::transport::Endpoint;

/// The nimbus that leads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeaderRecord {
    pub(crate) host: String,
    pub(crate) address: String,
    pub(crate) pid: u32,
}

/// A live supervisor, as it describes itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SupervisorRecord {
    /// Kept in its folder, which tells its own restart from another supervisor of the same name.
    pub(crate) identity: String,
    pub(crate) host: String,
    pub(crate) address: String,
    pub(crate) pid: u32,
    pub(crate) slots: usize,
    pub(crate) resources: Resources,
    pub(crate) tenants: Vec<Tenant>,
}

/// A worker that a supervisor runs, is about to start, or has yet to see gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tenant {
    pub(crate) id: WorkerId,
    pub(crate) pid: Option<u32>,
    /// Failures in a row, with no progress between them.
    pub(crate) failures: u32,
    pub(crate) last_failure: Option<String>,
}

/// One worker in one seat. A restart keeps it; a move, an update or a rebalance does not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct WorkerId {
    pub(crate) topology: String,
    pub(crate) deployment: String,
    pub(crate) index: usize,
    pub(crate) generation: u64,
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "worker {} of `{}`", self.index, self.topology)
    }
}

/// What a topology should be doing, and where. Only the leading nimbus writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TopologyRecord {
    pub(crate) name: String,
    /// In epoch seconds. Earlier topologies are seated first.
    pub(crate) submitted_at: u64,
    pub(crate) deployment: Deployment,
    pub(crate) phase: Phase,
    pub(crate) active: bool,
    /// Raising it has worker 0 take a checkpoint.
    pub(crate) checkpoints_asked: u64,
    /// Where it runs, or last ran.
    pub(crate) schedule: Option<Schedule>,
    /// The generation of each seat of the schedule. It is empty while no worker should run.
    pub(crate) generations: Vec<u64>,
    pub(crate) last_generation: u64,
    /// What it lacks, or why it ended as it did.
    pub(crate) reason: Option<String>,
}

/// A program, its arguments and its parallelism: all that makes workers build the same graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Deployment {
    /// It also names the arguments in nimbus's storage.
    pub(crate) id: String,
    pub(crate) program: ProgramId,
    /// The submitter's working folder, which gives relative paths their meaning.
    pub(crate) working_dir: PathBuf,
    pub(crate) parallelism: BTreeMap<String, usize>,
    pub(crate) outline: Outline,
    pub(crate) workers: usize,
    pub(crate) state: PathBuf,
    /// The same folder without links or `..`, as its home saw it at the submit.
    #[serde(default)]
    pub(crate) real_state: PathBuf,
    pub(crate) dropped_state: Vec<String>,
    /// The host or supervisor that the user chose.
    pub(crate) host: Option<String>,
    /// The supervisors that were proved to see the same state and paths, with their hosts.
    pub(crate) sites: Sites,
}

impl Deployment {
    /// The paths by which its state folder is known.
    pub(crate) fn state_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let is_another = |it: &&PathBuf| **it != self.state && it.is_absolute();
        std::iter::once(&self.state).chain(Some(&self.real_state).filter(is_another))
    }

    pub(crate) fn shares_state_with(&self, other: &Self) -> bool {
        self.state_paths().any(|path| other.state_paths().any(|it| it == path))
    }
}

pub(crate) type Sites = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Phase {
    Live,
    /// Worker 0 is to stop at a checkpoint. Then `next` starts, or the topology counts as killed.
    Stopping {
        next: Option<Box<Deployment>>,
        patience_seconds: u32,
    },
    Finished,
    Killed,
    Failed,
}

impl TopologyRecord {
    /// A topology that is yet to be seated.
    pub(crate) fn new(name: &str, deployment: Deployment, submitted_at: u64) -> Self {
        Self {
            name: name.to_owned(),
            submitted_at,
            deployment,
            phase: Phase::Live,
            active: true,
            checkpoints_asked: 0,
            schedule: None,
            generations: Vec::new(),
            last_generation: 0,
            reason: None,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        !matches!(self.phase, Phase::Live | Phase::Stopping { .. })
    }

    /// The workers that should run, each with its supervisor.
    pub(crate) fn assigned(&self) -> impl Iterator<Item = (WorkerId, &str)> {
        let seats = self.schedule.iter().flat_map(|schedule| &schedule.workers);
        seats.zip(&self.generations).enumerate().map(|(index, (seat, &generation))| {
            let (topology, deployment) = (self.name.clone(), self.deployment.id.clone());
            (WorkerId { topology, deployment, index, generation }, &*seat.supervisor)
        })
    }

    pub(crate) fn assigns(&self, id: &WorkerId) -> bool {
        self.deployment.id == id.deployment
            && self.generations.get(id.index) == Some(&id.generation)
    }

    /// The deployments whose programs and arguments are still needed.
    pub(crate) fn deployments(&self) -> impl Iterator<Item = &Deployment> {
        let next = match &self.phase {
            Phase::Stopping { next, .. } => next.as_deref(),
            _ => None,
        };
        (!self.has_ended()).then_some(&self.deployment).into_iter().chain(next)
    }
}

/// A live worker, as it describes itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerRecord {
    pub(crate) id: WorkerId,
    pub(crate) supervisor: String,
    pub(crate) endpoint: Endpoint,
    pub(crate) pid: u32,
    pub(crate) is_running: bool,
    /// The last of the topology's wishes that it has carried out.
    pub(crate) active: bool,
    pub(crate) checkpoints_taken: u64,
}

/// What worker 0 must not forget when it restarts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    pub(crate) deployment: String,
    /// The checkpoint that the deployment began from, and that alone loses the dropped state:
    /// what is made later under the same name must survive.
    pub(crate) began_from: u64,
    pub(crate) outcome: Option<Outcome>,
}

/// How a deployment ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) was_stopped: bool,
    pub(crate) failure: Option<String>,
    pub(crate) counts: BTreeMap<String, Counts>,
    pub(crate) result: serde_json::Value,
}

/// The supervisors that take no workers.
pub(crate) type Drained = BTreeSet<String>;
