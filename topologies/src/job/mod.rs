//! From arguments to a topology. Only [`Directory`] touches anything, so any process that has the
//! arguments can build the same graph.

mod args;
mod directory;
mod error;
mod record;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use args::{Args, Existing, Name};
pub use directory::Directory;
pub use error::JobError;
use pampero::files::{DeadLetterFiles, FileSpout, Progress};
use pampero::formats::ActionSet;
use pampero::sql::{self, SqlTable, StoreUrl};
use pampero::{Guarantee, Topology};

use crate::shipped::{KeepDays, LINES, Setup, access, actions};

pub(crate) const STATE_FOLDER: &str = "state";

const SKIPPED_FOLDERS: [&str; 2] = ["/static", "/uc_server"];

impl Name {
    /// The folder under DIR for its lines, if it writes any.
    fn line_folder(self) -> Option<&'static str> {
        match self {
            Self::LogFilter | Self::LogPipeline => Some(actions::FILTERED),
            Self::LogProcess => None,
            Self::AccessStats => Some(access::CLEANED),
        }
    }

    fn counts(self) -> bool {
        self != Self::LogFilter
    }
}

/// Arguments that have been checked, with their defaults filled in.
pub struct Job {
    args: Args,
    setup: Setup,
    spout: FileSpout,
    lines: Option<PathBuf>,
    actions: ActionSet,
    skipped_folders: Vec<String>,
}

impl Job {
    /// Checks the arguments, without looking at any file.
    ///
    /// # Errors
    ///
    /// If a URL is not supported, or a flag does not apply to the topology.
    pub fn new(args: Args) -> Result<Self, JobError> {
        check(&args)?;
        let default_lines = args.topology.line_folder().map(|folder| args.out.join(folder));
        let lines = args.output.clone().or(default_lines);
        let store = match &args.store {
            Some(url) => url.parse()?,
            None => StoreUrl::Sqlite(args.out.join("results.db")),
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let setup = Setup {
            parallelism: args.parallelism.map_or(cores.min(args::MAX_PARALLELISM), usize::from),
            output: lines.as_ref().unwrap_or(&args.out).clone(),
            store,
            existing: match args.existing {
                None => sql::Existing::Refuse,
                Some(Existing::Replace) => sql::Existing::Replace,
                Some(Existing::Add) => sql::Existing::Add,
            },
            zone: args.zone.clone(),
            keep_days: args.keep_days.map(|days| KeepDays { days, follows: args.follow }),
        };
        let spout = FileSpout::from_sources(&args.input)
            .follow(args.follow)
            .max_line_bytes(args.max_line_bytes as usize);
        let destinations = [args.out.clone()].into_iter().chain(lines.clone());
        Ok(Self {
            spout: destinations.chain(setup.store.files()).fold(spout, FileSpout::exclude),
            actions: args.actions.clone().unwrap_or_default(),
            skipped_folders: skipped_folders(&args.skip_folder),
            args,
            setup,
            lines,
        })
    }

    /// Builds the topology. Nothing is opened until it starts.
    ///
    /// # Errors
    ///
    /// If the engine refuses the graph.
    pub fn topology(&self) -> Result<Topology, JobError> {
        let (name, setup) = (self.args.topology, &self.setup);
        let mut topology = Topology::builder(&name.to_string());
        let dead_letters = DeadLetterFiles::new(self.dead_letters());
        topology
            .guarantee(Guarantee::ExactlyOnce)
            .checkpoint_interval(self.args.checkpoint_interval)
            .dead_letters(move |task| dead_letters.open(task));
        topology.spout(LINES, self.spout.clone()).parallelism(setup.readers());
        if name == Name::AccessStats {
            access::declare(&mut topology, setup, &self.skipped_folders);
        } else {
            actions::parse(&mut topology, setup, &self.actions);
            if self.lines.is_some() {
                actions::filter(&mut topology, setup);
            }
            if name.counts() {
                actions::count(&mut topology, setup);
            }
        }
        Ok(topology.build()?)
    }

    fn tables(&self) -> Vec<SqlTable> {
        match self.args.topology {
            Name::LogFilter => Vec::new(),
            Name::LogProcess | Name::LogPipeline => vec![actions::table(&self.setup)],
            Name::AccessStats => access::tables(&self.setup).into(),
        }
    }

    /// The arguments as given.
    pub fn args(&self) -> &Args {
        &self.args
    }

    /// The tasks of each step.
    pub fn parallelism(&self) -> usize {
        self.setup.parallelism
    }

    /// How much of the input this process has read.
    pub fn progress(&self) -> Progress {
        self.spout.progress()
    }

    /// The folder of checkpoints.
    pub fn state(&self) -> PathBuf {
        self.args.out.join(STATE_FOLDER)
    }

    /// The folder of rejected lines.
    pub fn dead_letters(&self) -> PathBuf {
        self.args.out.join("dead-letters")
    }

    /// The folder of lines, if the topology writes any.
    pub fn lines(&self) -> Option<&Path> {
        self.lines.as_deref()
    }

    /// The store of totals, if the topology counts.
    pub fn store(&self) -> Option<&StoreUrl> {
        self.args.topology.counts().then_some(&self.setup.store)
    }

    /// Where a run leaves the store's report.
    pub fn report(&self) -> PathBuf {
        self.args.out.join("report.xlsx")
    }
}

fn check(args: &Args) -> Result<(), JobError> {
    let paths = args.input.iter().map(|path| ("--input", path)).chain([("--out", &args.out)]);
    for (flag, path) in paths.chain(args.output.iter().map(|path| ("--output", path))) {
        if let Some((scheme, _)) = path.to_string_lossy().split_once("://")
            && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '+')
        {
            return Err(JobError::UnsupportedUrl { flag, scheme: scheme.to_owned() });
        }
    }
    let is_taken = |it: &&PathBuf| *it == Path::new("-") || args.out.starts_with(it);
    if let Some(output) = args.output.as_ref().filter(is_taken) {
        return Err(JobError::OutputNotApart(output.clone()));
    }
    let topology = args.topology;
    let misplaced = [
        ("--output", args.output.is_some() && topology.line_folder().is_none()),
        ("--actions", args.actions.is_some() && topology == Name::AccessStats),
        ("--skip-folder", !args.skip_folder.is_empty() && topology != Name::AccessStats),
        ("--keep-days", args.keep_days.is_some() && !topology.counts()),
    ];
    match misplaced.into_iter().find(|&(_, is_misplaced)| is_misplaced) {
        Some((flag, _)) => Err(JobError::NotApplicable { flag, topology }),
        None => Ok(()),
    }
}

/// In one spelling and order, so that DIR takes two ways to write the same folders for the same.
fn skipped_folders(given: &[String]) -> Vec<String> {
    if given.is_empty() {
        return SKIPPED_FOLDERS.map(String::from).into();
    }
    let names = given.iter().map(|it| it.trim().trim_matches('/')).filter(|it| !it.is_empty());
    BTreeSet::from_iter(names).into_iter().map(|name| format!("/{name}")).collect()
}
