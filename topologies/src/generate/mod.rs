//! Made-up logs for trials and benchmarks: `pampero generate`.

mod access_log;
mod command;
mod rhythm;
#[cfg(test)]
mod tests;
mod user_actions;
mod visitors;

use std::io::{self, Write};
use std::num::{NonZeroU16, NonZeroU64};
use std::time::{Duration, Instant};

pub use command::{Args, GenerateError, run};
use fastrand::Rng;
use rhythm::Rhythm;
use visitors::Visitors;

/// Lines in one write: about 100 KB, which stays in the processor's cache.
const BATCH_LINES: u64 = 1024;

/// A kind of log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A shop's user actions, for log-filter, log-process and log-pipeline
    #[value(aliases = ["log-filter", "log-process", "log-pipeline"])]
    UserActions,
    /// A forum's Apache log in the combined format, for access-stats
    #[value(alias = "access-stats")]
    AccessLog,
}

/// A log to make up. Equal values give equal bytes.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Log {
    /// The kind of log, or the name of a topology that reads it
    #[arg(ignore_case = true)]
    pub format: Format,
    /// How many lines to write
    #[arg(long, value_name = "N")]
    pub lines: u64,
    /// The same seed gives the same lines
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// How many days the lines are spread over, from 2018-12-20
    #[arg(long, value_name = "N", default_value = "1")]
    pub days: NonZeroU16,
}

impl Log {
    /// Writes the log as fast as `out` takes it. `out` needs no buffer.
    ///
    /// # Errors
    ///
    /// The first error from `out`.
    pub fn write_to(&self, out: impl Write) -> io::Result<()> {
        self.write_batches(out, |_| BATCH_LINES)
    }

    /// Writes the same bytes as [`Log::write_to`], at `rate` lines a second.
    ///
    /// # Errors
    ///
    /// The first error from `out`.
    pub fn write_at_rate(&self, out: impl Write, rate: NonZeroU64) -> io::Result<()> {
        let (start, rate) = (Instant::now(), rate.get());
        self.write_batches(out, |written| {
            // Times count from the start, so a late wake-up does not slow the whole run.
            let due = Duration::from_secs_f64(written as f64 / rate as f64);
            std::thread::sleep(due.saturating_sub(start.elapsed()));
            (rate / 1000).clamp(1, BATCH_LINES)
        })
    }

    /// `next_batch` is told how many lines are written, and answers how many to write now.
    fn write_batches(
        &self,
        mut out: impl Write,
        mut next_batch: impl FnMut(u64) -> u64,
    ) -> io::Result<()> {
        let mut random = Rng::with_seed(self.seed);
        let mut visitors = Visitors::new(random.fork());
        let mut rhythm = Rhythm::new(self.lines, self.days);
        let write_line = match self.format {
            Format::UserActions => user_actions::write_line,
            Format::AccessLog => access_log::write_line,
        };
        let (mut buffer, mut arrivals, mut written) = (Vec::new(), Vec::new(), 0);
        while written < self.lines {
            let count = next_batch(written).min(self.lines - written);
            buffer.clear();
            // Fetched together, the visitors' cache misses overlap.
            arrivals.extend((0..count).map(|_| visitors.pick()));
            for visitor in &arrivals {
                write_line(&mut buffer, rhythm.next_millis(&mut random), visitor, &mut random);
            }
            arrivals.clear();
            out.write_all(&buffer)?;
            out.flush()?;
            written += count;
        }
        Ok(())
    }
}

/// A table in which each choice appears as often as its weight. The weights add up to `N`.
const fn weighted<const N: usize, T: Copy>(choices: &[(T, usize)]) -> [T; N] {
    let mut table = [choices[0].0; N];
    let (mut slot, mut choice, mut taken) = (0, 0, 0);
    while choice < choices.len() {
        table[slot] = choices[choice].0;
        (slot, taken) = (slot + 1, taken + 1);
        if taken == choices[choice].1 {
            (choice, taken) = (choice + 1, 0);
        }
    }
    assert!(slot == N);
    table
}

/// Draws a `u32`, since a `usize` would give other lines on a 32-bit machine.
fn pick<T: Copy>(choices: &[T], random: &mut Rng) -> T {
    choices[random.u32(..choices.len() as u32) as usize]
}
