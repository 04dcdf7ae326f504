//! What to submit, and how.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How long a topology has to stop at a checkpoint before its workers are ended without one.
pub const DEFAULT_STOP_SECONDS: u32 = 30;

/// An executable whose `main` calls [`main`](crate::main), and the arguments that it builds its topology from.
#[derive(Clone)]
pub struct Program {
    /// The file.
    pub executable: PathBuf,
    /// They may hold passwords. Relative paths in them are relative to the submitter's working folder.
    pub arguments: Vec<String>,
}

impl Program {
    /// A program with its arguments.
    pub fn new(
        executable: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self {
            executable: executable.into(),
            arguments: arguments.into_iter().map(Into::into).collect(),
        }
    }
}

/// How a topology is submitted.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct SubmitOptions {
    /// Its name on the cluster, by default the topology's own
    #[arg(long)]
    pub name: Option<String>,
    /// How many worker processes run it, by default 1
    #[arg(long, value_name = "N")]
    pub workers: Option<usize>,
    /// Run it only on this host or supervisor
    #[arg(long, value_name = "NAME")]
    pub host: Option<String>,
    /// Keep its state here, and not under the cluster's state folder
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    /// Start from this savepoint
    #[arg(long, value_name = "SAVEPOINT")]
    pub from: Option<PathBuf>,
    /// Lose the stored state of COMPONENT or COMPONENT/STATE
    #[arg(long, value_name = "NAME")]
    pub drop_state: Vec<String>,
    /// Start with the spouts paused
    #[arg(long)]
    pub inactive: bool,
}

/// What an update changes. What it leaves out stays as it is.
#[derive(Clone, Default)]
pub struct Update {
    /// The new executable.
    pub executable: Option<PathBuf>,
    /// The new arguments. They also undo the parallelism of earlier rebalances.
    pub arguments: Option<Vec<String>>,
    /// The stored state that may be lost: `component` or `component/state`.
    pub drop_state: Vec<String>,
}

/// What a rebalance changes. What it leaves out stays as it is.
#[derive(Clone, Debug, Default)]
pub struct Rebalance {
    /// How many worker processes run the topology.
    pub workers: Option<usize>,
    /// How many tasks each of these components has.
    pub parallelism: BTreeMap<String, usize>,
}
