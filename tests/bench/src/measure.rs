//! Interleaved runs, medians, and the lines of the table.

use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::TempDir;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Something that gives one figure each time that it is run.
pub(crate) type Contender<'a> = &'a mut dyn FnMut() -> Outcome<f64>;

pub(crate) struct Bench {
    runs: usize,
    shrink: u64,
    scratch: TempDir,
}

impl Bench {
    pub(crate) fn new(runs: usize, shrink: u64) -> Outcome<Self> {
        Ok(Self { runs: runs.max(1), shrink: shrink.max(1), scratch: TempDir::new()? })
    }

    pub(crate) fn size(&self, full: u64) -> u64 {
        (full / self.shrink).max(1)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// An empty folder for one run.
    pub(crate) fn folder(&self) -> Outcome<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }

    /// Runs the contenders in turn, again and again, so that noise hits all alike. Returns their medians.
    pub(crate) fn race<const N: usize>(
        &self,
        mut contenders: [Contender<'_>; N],
    ) -> Outcome<[f64; N]> {
        let mut figures = [const { Vec::new() }; N];
        for _ in 0..self.runs {
            for (contender, figures) in contenders.iter_mut().zip(&mut figures) {
                figures.push(contender()?);
            }
        }
        Ok(figures.map(|mut figures| percentile(&mut figures, 50)))
    }
}

pub(crate) fn percentile(figures: &mut [f64], percent: usize) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len() * percent / 100).copied().unwrap_or(f64::NAN)
}

/// The seconds that `work` takes, provided that it gives the `expected` answer.
pub(crate) fn timed<T: PartialEq + std::fmt::Debug>(
    expected: &T,
    work: impl FnOnce() -> Outcome<T>,
) -> Outcome<f64> {
    let began = Instant::now();
    let answer = work()?;
    let seconds = began.elapsed().as_secs_f64();
    if answer == *expected {
        Ok(seconds)
    } else {
        Err(format!("got {answer:?}, not {expected:?}").into())
    }
}

/// Writes an input and waits until it is on disk, so that no run pays for that.
pub(crate) fn write_input(
    path: &Path,
    write: impl FnOnce(&mut std::io::BufWriter<std::fs::File>) -> std::io::Result<()>,
) -> Outcome {
    let mut file = std::io::BufWriter::new(std::fs::File::create(path)?);
    write(&mut file)?;
    Ok(file.into_inner()?.sync_all()?)
}

/// A size from a process's status, such as `VmRSS`, in bytes.
pub(crate) fn memory_of(process: &str, name: &str) -> Outcome<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(name)).ok_or("no such size")?;
    Ok(line.trim_matches(|it: char| !it.is_ascii_digit()).parse::<f64>()? * 1024.0)
}

#[derive(Clone, Copy)]
pub(crate) enum Goal {
    None,
    AtLeast(f64),
    Under(f64),
}

pub(crate) fn show(what: &str, figure: f64, unit: &str, goal: Goal) {
    let verdict = |is_met| if is_met { "met" } else { "MISSED" };
    let goal = match goal {
        Goal::None => String::new(),
        Goal::AtLeast(least) => format!("goal: at least {least}, {}", verdict(figure >= least)),
        Goal::Under(limit) => format!("goal: under {limit}, {}", verdict(figure < limit)),
    };
    println!("{}", format!("  {what:<58}{figure:>9.2} {unit:<12}{goal}").trim_end());
}
