//! A cluster's answers as text for people.

use std::fmt::{self, Display, Formatter};

use crate::{Description, Savepoint, State, Submitted};

/// Rows under a heading, in columns as wide as their contents.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

impl Description {
    /// Its name and state, and the reason for that state.
    pub fn headline(&self) -> String {
        let reason = self.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
        let verb = match self.state {
            State::Finished | State::Failed => "has",
            State::Killed => "was",
            _ => "is",
        };
        format!("{} {verb} {}{reason}", self.name, self.state)
    }
}

impl Display for Description {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        writeln!(f, "guarantee   {}", self.guarantee)?;
        writeln!(f, "state       {} on {}", self.state_dir.display(), self.hosts.join(", "))?;
        if let Some((checkpoint, rollbacks)) = self.checkpoint.zip(self.rollbacks) {
            writeln!(f, "checkpoint  {checkpoint}\nroll-backs  {rollbacks}")?;
        }
        if !self.result.is_null() {
            writeln!(f, "result      {}", self.result)?;
        }
        if !self.workers.is_empty() {
            let rows = self.workers.iter().map(|it| {
                let failure = it.last_failure.as_ref().and_then(|failure| failure.lines().next());
                [
                    cell(Some(it.index)),
                    it.host.clone(),
                    it.supervisor.clone(),
                    cell(it.pid),
                    cell(Some(it.tasks)),
                    cell(failure),
                ]
            });
            write!(
                f,
                "\n{}",
                table(["WORKER", "HOST", "SUPERVISOR", "PID", "TASKS", "LAST FAILURE"], rows)
            )?;
        }
        let rows = self.components.iter().map(|it| {
            let counts = it.counts.map(|counts| [counts.executed, counts.emitted, counts.rejected]);
            let [executed, emitted, rejected] =
                [0, 1, 2].map(|at| cell(counts.map(|counts| counts[at])));
            [
                it.name.clone(),
                it.kind.to_string(),
                it.parallelism.to_string(),
                executed,
                emitted,
                rejected,
            ]
        });
        write!(
            f,
            "\n{}",
            table(["COMPONENT", "KIND", "TASKS", "EXECUTED", "EMITTED", "REJECTED"], rows)
        )
    }
}

impl Display for Submitted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.topology)?;
        let Some(repeats) = &self.repeats else { return Ok(()) };
        write!(
            f,
            "\nInput after the savepoint, checkpoint {}, is processed again",
            repeats.after_checkpoint
        )?;
        match &repeats.sinks[..] {
            [] => writeln!(f, "."),
            sinks => writeln!(f, ", so what these wrote since then repeats: {}.", sinks.join(", ")),
        }
    }
}

impl Display for Savepoint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "checkpoint {} is saved in {} on {}",
            self.checkpoint,
            self.path.display(),
            self.host
        )
    }
}
