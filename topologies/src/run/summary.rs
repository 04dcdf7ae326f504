//! The closing summary.

use std::fmt::{self, Display};
use std::time::Duration;

use indicatif::HumanCount;
use pampero::Summary;

use crate::job::Job;
use crate::shipped::{FILTERED, LINES, USED};

/// What became of this run's lines: `read = used + filtered + rejected`.
#[derive(serde::Serialize)]
pub(crate) struct Lines {
    pub(super) read: u64,
    pub(super) used: u64,
    pub(super) filtered: u64,
    pub(super) rejected: u64,
}

impl Lines {
    pub(crate) fn of(summary: &Summary) -> Self {
        let spout = summary.of(LINES);
        Self {
            read: spout.emitted + spout.rejected,
            used: summary.counter(USED),
            filtered: summary.counter(FILTERED),
            rejected: summary.rejected(),
        }
    }

    pub(super) fn json(&self) -> String {
        let Self { read, used, filtered, rejected } = self;
        format!(r#"{{"read":{read},"used":{used},"filtered":{filtered},"rejected":{rejected}}}"#)
    }
}

/// The counts, the commonest reason for rejection, and where the results are.
pub(super) fn text(job: &Job, summary: &Summary, took: Duration, has_report: bool) -> impl Display {
    fmt::from_fn(move |out| {
        let lines = Lines::of(summary);
        let [read, used, filtered, rejected] =
            [lines.read, lines.used, lines.filtered, lines.rejected].map(HumanCount);
        let ending =
            if summary.was_stopped() { "Stopped at a checkpoint after" } else { "Finished in" };
        write!(out, "{ending} {:.1} s: ", took.as_secs_f64())?;
        write!(out, "read {read} = used {used} + filtered {filtered} + rejected {rejected}")?;

        let mut detail = |name: &str, value: &dyn Display| write!(out, "\n  {name:18}{value}");
        if let Some(&(reason, count)) = summary.reasons().first() {
            detail("Commonest reason", &format_args!("{reason} ({})", HumanCount(count)))?;
            detail("Rejected lines", &job.dead_letters().display())?;
        }
        if let Some(folder) = job.lines() {
            detail("Lines", &folder.display())?;
        }
        if let Some(store) = job.store() {
            detail("Totals", store)?;
            if has_report {
                detail("Report", &job.report().display())?;
            }
        }
        Ok(())
    })
}
