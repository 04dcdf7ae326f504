//! The real program's main job, with its files, database, checkpoints and report.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use wait4::Wait4;

use crate::actions;
use crate::measure::{Bench, Goal, Outcome, show, timed};

/// The `pampero` program that was built beside this one.
pub(crate) fn program() -> Outcome<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("pampero"))
}

/// Returns the seconds that a run takes, and raises `peak` to its peak memory.
fn log_pipeline(bench: &Bench, log: &Path, used: u64, peak: &mut f64) -> Outcome<f64> {
    let out = bench.folder()?;
    let mut command = Command::new(program()?);
    command
        .args(["run", "log-pipeline", "--json", "--input"])
        .arg(log)
        .arg("--out")
        .arg(out.path());
    timed(&Some(used), || {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let summary: serde_json::Value =
            serde_json::from_reader(child.stdout.take().ok_or("no output")?)?;
        let ended = child.wait4()?;
        *peak = peak.max(ended.rusage.maxrss as f64);
        Ok(summary["used"].as_u64().filter(|_| ended.status.success()))
    })
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let lines = bench.size(actions::LINES);
    let (log, tenth) = (actions::write_log(bench, lines)?, actions::write_log(bench, lines / 10)?);
    let (expected, used_of_tenth) = (actions::plain_loop(&log)?, actions::plain_loop(&tenth)?.1);
    let (mut peak, mut peak_of_tenth) = (0.0, 0.0);
    let [plain, whole, _] = bench.race([
        &mut || timed(&expected, || actions::plain_loop(&log)),
        &mut || log_pipeline(bench, &log, expected.1, &mut peak),
        &mut || log_pipeline(bench, &tenth, used_of_tenth, &mut peak_of_tenth),
    ])?;
    show("log-pipeline", lines as f64 / whole / 1e6, "M lines/s", Goal::None);
    show("its time, over the action loop's", whole / plain, "times", Goal::Under(4.0));
    show("its peak memory", peak / 1e6, "MB", Goal::Under(200.0));
    show("its peak memory on a tenth of the lines", peak_of_tenth / 1e6, "MB", Goal::None);
    Ok(())
}
