//! `pampero state`: what a run has stored.

use std::fmt;
use std::path::PathBuf;

use indicatif::{HumanBytes, HumanCount};
use jiff::Timestamp;
use pampero::{CheckpointInfo, LocalStorage, StateError, StateInfo};

use crate::job::STATE_FOLDER;
use crate::terminal::{self, OutputError};

/// List the stored checkpoints, their components and sizes
#[derive(Clone, Debug, clap::Args)]
#[group(id = "state")]
pub struct Args {
    /// The --out folder of a run, or its state folder
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// Why nothing was listed.
#[derive(Debug, thiserror::Error)]
pub enum ListError {
    /// No topology has run in this folder.
    #[error("{} holds no state; give the --out folder of a run", .0.display())]
    NoState(PathBuf),
    /// The state is damaged or unreadable.
    #[error(transparent)]
    State(#[from] StateError),
    /// The listing cannot be put as JSON.
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    /// The listing cannot be printed.
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// Runs `pampero state`. The topology may be running.
///
/// # Errors
///
/// If there is no state, or it cannot be read.
pub fn run(args: &Args) -> Result<(), ListError> {
    let inner = args.folder.join(STATE_FOLDER);
    let storage = LocalStorage::new(if inner.is_dir() { &inner } else { &args.folder });
    let state =
        StateInfo::read(&storage)?.ok_or_else(|| ListError::NoState(args.folder.clone()))?;
    if args.json {
        terminal::print(serde_json::to_string(&state)?)?;
    } else {
        terminal::print(fmt::from_fn(|out| describe(&state, out)))?;
    }
    Ok(())
}

fn describe(state: &StateInfo, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let StateInfo { topology, id, attempts, checkpoints, .. } = state;
    write!(out, "Topology {topology}, state {id}, attempt {attempts}. ")?;
    match checkpoints.last() {
        Some(latest) => write!(out, "A run resumes from checkpoint {}.", latest.number)?,
        None => write!(out, "No checkpoint is complete yet.")?,
    }
    checkpoints.iter().try_for_each(|checkpoint| tabulate(checkpoint, out))
}

fn tabulate(checkpoint: &CheckpointInfo, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let CheckpointInfo { number, taken_at, components, .. } = checkpoint;
    let taken_at = Timestamp::from_millisecond(*taken_at).unwrap_or_default();
    let size = HumanBytes(components.iter().map(|component| component.bytes).sum());
    write!(out, "\n\nCheckpoint {number}, taken {taken_at:.0}, {size}")?;

    let width = components.iter().map(|it| it.name.len()).fold("component".len(), usize::max);
    let mut row = |[name, tasks, keys, splits, pending, size, states]: [String; 7]| {
        let row = format!(
            "{name:width$} {tasks:>6} {keys:>11} {splits:>7} {pending:>8} {size:>11}  {states}"
        );
        write!(out, "\n  {}", row.trim_end())
    };
    row(["component", "tasks", "keys", "splits", "pending", "size", "state"].map(String::from))?;
    components.iter().try_for_each(|component| {
        row([
            component.name.clone(),
            component.tasks.to_string(),
            HumanCount(component.keys).to_string(),
            component.splits.to_string(),
            component.pending_commits.to_string(),
            HumanBytes(component.bytes).to_string(),
            Vec::from_iter(component.states.iter().cloned()).join(", "),
        ])
    })
}
