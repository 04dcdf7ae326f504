//! `pampero run`: a job in this process, from its first line to its summary.

mod progress;
mod signals;
mod summary;

use std::io;
use std::time::Instant;

use pampero::{LocalCluster, Summary};
use signals::StopSignals;
pub(crate) use summary::Lines;

use crate::job::{self, Directory, Job, JobError};
use crate::report::{self, ReportError};
use crate::terminal::{self, OutputError};

const EXAMPLES: &str = "\
Examples:
  pampero run log-pipeline --input samples/user-actions.log --out out
  pampero run access-stats --input '/var/log/nginx/access.log*' --out stats --follow
  zcat old/*.gz | pampero run log-filter --input - --out refunds --actions Refund

Running again with the same DIR resumes: nothing is counted twice, and new lines are added.
Ctrl-C or SIGTERM stops at a checkpoint; a second one exits at once, and loses nothing.";

/// Run a shipped topology on this machine
#[derive(Clone, Debug, clap::Args)]
#[group(id = "run")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the summary as one JSON object: read, used, filtered, rejected
    #[arg(long, display_order = 100)]
    pub json: bool,
    /// What to run.
    #[command(flatten)]
    pub job: job::Args,
}

/// Why a run failed.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// It could not begin.
    #[error(transparent)]
    Job(#[from] JobError),
    /// The topology stopped before its time.
    #[error(transparent)]
    Topology(#[from] pampero::RunError),
    /// Signals cannot be listened for.
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    /// No line was good, mostly for this reason.
    #[error("every line was rejected: {0}")]
    AllRejected(String),
    /// The totals are stored, but have no report.
    #[error("the totals are stored, but the report is not written: {0}")]
    Report(#[from] ReportError),
    /// The summary cannot be printed.
    #[error(transparent)]
    Output(#[from] OutputError),
}

/// Runs `pampero run`.
///
/// # Errors
///
/// If the job is refused, its topology fails, it rejects every line, or it cannot write its report.
pub fn run(args: Args) -> Result<(), RunError> {
    let began = Instant::now();
    let job = Job::new(args.job)?;
    let signals = StopSignals::listen().map_err(RunError::Signals)?;
    let mut directory = Directory::prepare(&job)?;
    let summary = run_topology(&job, signals)?;

    let outcome = conclude(&job, &mut directory, &summary);
    let text = summary::text(&job, &summary, began.elapsed(), outcome.is_ok());
    if args.json {
        terminal::note(text);
        terminal::print(Lines::of(&summary).json())?;
    } else {
        terminal::print(text)?;
    }
    outcome
}

/// What follows a job's topology, here or on a cluster.
pub(crate) fn conclude(
    job: &Job,
    directory: &mut Directory,
    summary: &Summary,
) -> Result<(), RunError> {
    let lines = Lines::of(summary);
    if lines.used + lines.filtered == 0 {
        directory.note_no_line_taken()?;
    }
    match summary.reasons().first() {
        Some((reason, _)) if lines.rejected == lines.read => {
            Err(RunError::AllRejected((*reason).to_owned()))
        }
        _ => write_report(job),
    }
}

pub(crate) fn write_report(job: &Job) -> Result<(), RunError> {
    let Some(store) = job.store() else { return Ok(()) };
    report::remove_drafts(&job.args().out)?;
    Ok(report::write(store, &job.report(), &report::Options::default())?)
}

fn run_topology(job: &Job, signals: StopSignals) -> Result<Summary, RunError> {
    let topology = job.topology()?;
    let mut cluster = LocalCluster::new().state_dir(job.state());
    for name in &job.args().drop_state {
        cluster.drop_state(name);
    }
    let running = cluster.start(&topology)?;
    signals.stop(running.stopper());
    let until = if job.args().follow { ", until Ctrl-C" } else { "" };
    terminal::note(format_args!("Running {}, {}{until}", topology.name(), topology.guarantee()));
    Ok(progress::show_during(job, || running.wait())?)
}
