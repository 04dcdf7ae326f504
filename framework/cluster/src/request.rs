//! What is asked of nimbus, and what nimbus asks of a supervisor.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::SubmitOptions;
use crate::launch::{Inspection, StateCheck};
use crate::paths::{Paths, View};
use crate::programs::ProgramId;
use crate::records::WorkerId;

/// A request that names a new program is first answered with whether to send that program.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Request {
    Submit(Box<Submission>),
    Redeploy { name: String, change: Change },
    SetActive { name: String, active: bool },
    Kill { name: String, patience_seconds: u32 },
    Purge { name: String, keep_state: bool, force: bool },
    Savepoint { name: String, to: Option<PathBuf> },
    Describe { name: String },
    AwaitEnd { name: String },
    List,
    Supervisors,
    Drain { supervisor: String, drained: bool },
    Program(ProgramId),
    Arguments { deployment: String },
}

impl Request {
    /// Whether asking twice does no more than asking once.
    pub(crate) fn is_repeatable(&self) -> bool {
        !matches!(
            self,
            Self::Submit(_) | Self::Redeploy { .. } | Self::Purge { .. } | Self::Savepoint { .. }
        )
    }
}

/// All of its paths are absolute.
#[derive(Serialize, Deserialize)]
pub(crate) struct Submission {
    pub(crate) program: ProgramId,
    pub(crate) arguments: Vec<String>,
    pub(crate) working_dir: PathBuf,
    pub(crate) options: SubmitOptions,
    /// What the program built where it was submitted, and what that host sees of its paths.
    pub(crate) inspection: Inspection,
    pub(crate) view: View,
}

/// An update or a rebalance. What it leaves out stays as it is.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) program: Option<ProgramId>,
    /// With the working folder that they were given in.
    pub(crate) arguments: Option<(Vec<String>, PathBuf)>,
    pub(crate) workers: Option<usize>,
    pub(crate) parallelism: BTreeMap<String, usize>,
    pub(crate) dropped_state: Vec<String>,
}

/// Work that needs a host's files.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Errand {
    Look(Paths),
    Mark(Paths, String),
    FindMarks(Paths, String),
    RemoveMarks(Paths, String),
    Inspect(Trial),
    CheckUnused { state: PathBuf },
    CopyState { from: PathBuf, to: PathBuf },
    Purge { state: PathBuf, force: bool },
    Pulse(WorkerId),
}

/// A program to try on a host, before anything depends on it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) program: ProgramId,
    pub(crate) arguments: Vec<String>,
    pub(crate) working_dir: PathBuf,
    pub(crate) parallelism: BTreeMap<String, usize>,
    pub(crate) check: StateCheck,
}
