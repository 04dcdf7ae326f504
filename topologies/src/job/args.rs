//! The arguments that say which topology to build, wherever it is to run.

use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ValueEnum, value_parser};
use jiff::SignedDuration;
use pampero::formats::{ActionSet, Zone};

/// A shipped topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Name {
    /// Pass on a shop's Buy and Shopping_Car lines, unchanged
    LogFilter,
    /// Count those actions by second, with each day's running total
    LogProcess,
    /// Both in one topology
    LogPipeline,
    /// Daily views, clients and bounces from Apache or nginx logs
    AccessStats,
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// What to do with a table that holds totals from another DIR or another program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Existing {
    /// Overwrite the days that this run sees
    Replace,
    /// Count on from the stored values (not for distinct counts)
    Add,
}

/// A topology and its flags.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "job")]
pub struct Args {
    /// The topology
    #[arg(ignore_case = true)]
    pub topology: Name,
    /// Files, folders or globs, plain or gzip; - is standard input
    #[arg(long, value_name = "SOURCE", num_args = 1.., required = true)]
    pub input: Vec<PathBuf>,
    /// The folder for results and state; using it again resumes
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// The folder for lines [default: DIR/filtered or DIR/cleaned]
    #[arg(long, value_name = "DESTINATION")]
    pub output: Option<PathBuf>,
    /// Where totals go [default: sqlite:DIR/results.db]
    // Parsed later, since clap would quote a wrong URL with its password.
    #[arg(long, value_name = "URL")]
    pub store: Option<String>,
    /// Keep reading as files grow, rotate and appear, until stopped
    #[arg(long)]
    pub follow: bool,
    /// Tasks for each step [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_PARALLELISM as i64))]
    pub parallelism: Option<u16>,
    /// Use a table that holds totals from another DIR or program [default: refuse it]
    #[arg(long, value_name = "HOW", ignore_case = true)]
    pub existing: Option<Existing>,
    /// The time between checkpoints, such as 200ms or 10s
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    pub checkpoint_interval: Duration,
    /// Lose the stored state of COMPONENT or COMPONENT/STATE, as `pampero state` names them
    #[arg(long, value_name = "NAME")]
    pub drop_state: Vec<String>,

    /// Count by the days of this zone, such as Asia/Shanghai or +08:00 [default: the date in each line]
    #[arg(long, allow_hyphen_values = true, help_heading = RECORDED)]
    pub zone: Option<Zone>,
    /// The actions to pass on and count, in any letter case [default: Buy,Shopping_Car]
    #[arg(long, value_name = "LIST", help_heading = RECORDED)]
    pub actions: Option<ActionSet>,
    /// A folder of the site whose requests are not views; repeat it, or give '' for none
    /// [default: /static,/uc_server]
    #[arg(long, value_name = "FOLDER", value_delimiter = ',', help_heading = RECORDED)]
    pub skip_folder: Vec<String>,
    /// Keep state for only the newest N days, and reject later lines for older ones [default: all]
    #[arg(long, value_name = "N", help_heading = RECORDED)]
    pub keep_days: Option<NonZeroU32>,
    /// Reject lines longer than this
    #[arg(long, value_name = "BYTES", default_value_t = 1 << 20, help_heading = RECORDED)]
    #[arg(value_parser = value_parser!(u32).range(1..=32 << 20))]
    pub max_line_bytes: u32,
}

pub(super) const MAX_PARALLELISM: usize = 256;

const RECORDED: &str = "Options that affect results (DIR records them, and refuses a change)";

fn interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = SignedDuration::from_millis(1)..=SignedDuration::from_hours(24);
    let interval = text.parse().ok().filter(|interval| allowed.contains(interval));
    interval.map(SignedDuration::unsigned_abs).ok_or("give a time from 1ms to 24h, with its unit")
}
