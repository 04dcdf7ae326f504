//! A user's `main`, and the parts of the command line that it shares with the `pampero` program.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Command, FromArgMatches};
use pampero_core::LocalCluster;

use crate::error::{Error, Result};
use crate::job::{AnyError, Job};
use crate::runtime::{self, blocking};
use crate::{Client, Program, State, SubmitOptions, serve_launch};

/// The exit code of a submit whose topology is recorded, but waits for room.
const WAITING: u8 = 3;

/// The whole `main` of a program with one topology, which `build` makes from the program's arguments.
///
/// | Command line | What happens |
/// |---|---|
/// | `PROGRAM ARGUMENTS` | the topology runs in this process, with its state in `pampero-state/NAME` |
/// | `PROGRAM run [--state DIR] [--drop-state NAME] ARGUMENTS` | the same |
/// | `PROGRAM submit [--cluster CONFIG] [--workers N] ... ARGUMENTS` | it runs on a cluster |
///
/// Every worker calls `build` too. So the graph must depend on the arguments alone, and files and
/// connections are opened by components when they start, not here.
///
/// # Examples
/// ```no_run
/// use pampero_core::prelude::*;
///
/// fn main() -> std::process::ExitCode {
///     pampero_cluster::main(|words| {
///         let mut topology = Topology::builder("shout");
///         topology.spout("words", IterSpout::new(["word"], words.to_vec()));
///         topology
///             .bolt_fn("print", |input, _| Ok(println!("{}!", input.get::<&str>("word")?)))
///             .shuffle("words");
///         Ok(topology.build()?)
///     })
/// }
/// ```
pub fn main<J: Into<Job>>(build: impl Fn(&[String]) -> Result<J, AnyError>) -> ExitCode {
    serve_launch(&build).unwrap_or_else(|| {
        let job = |arguments: &[String]| build(arguments).map(Into::into).map_err(Error::invalid);
        exit_code(run_or_submit(job))
    })
}

fn run_or_submit(job: impl Fn(&[String]) -> Result<Job>) -> Result<ExitCode> {
    let words = std::env::args_os().skip(1).map(|word| {
        word.into_string().map_err(|word| Error::invalid(format_args!("{word:?} is not UTF-8")))
    });
    let words = words.collect::<Result<Vec<_>>>()?;
    match words.split_first() {
        Some((first, rest)) if first == "submit" => {
            let (command, arguments) =
                split_flags::<SubmitCommand>("PROGRAM submit [OPTIONS] [--] [ARGUMENTS]", rest);
            command.run(&Program::new(std::env::current_exe()?, arguments))
        }
        Some((first, rest)) if first == "run" => {
            let (command, arguments) =
                split_flags::<RunCommand>("PROGRAM run [OPTIONS] [--] [ARGUMENTS]", rest);
            command.run(job(&arguments)?)
        }
        _ => RunCommand::default().run(job(&words)?),
    }
}

pub(crate) fn exit_code(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

/// Parses the long flags of `T` wherever they stand among `words`, and returns the other words, which are
/// a topology's arguments. All that follows `--` is the topology's. A wrong flag or `--help` ends the process.
pub fn split_flags<T: Args + FromArgMatches>(
    usage: &'static str,
    words: &[String],
) -> (T, Vec<String>) {
    let mut command =
        T::augment_args(Command::new("pampero").override_usage(usage).no_binary_name(true));
    command.build();
    let (mut flags, mut others, mut words) = (Vec::new(), Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let name = word.strip_prefix("--").and_then(|flag| flag.split('=').next());
        match command.get_arguments().find(|flag| name.is_some() && flag.get_long() == name) {
            Some(flag) if flag.get_action().takes_values() && !word.contains('=') => {
                flags.extend([word].into_iter().chain(words.next()));
            }
            Some(_) => flags.push(word),
            None if word == "--" => others.extend(words.by_ref().cloned()),
            None => others.push(word.clone()),
        }
    }
    (
        T::from_arg_matches(&command.get_matches_from(flags)).unwrap_or_else(|error| error.exit()),
        others,
    )
}

/// The flags of every command that talks to a cluster.
#[derive(Clone, Debug, Args)]
pub struct ClusterFlags {
    /// The cluster's config file
    #[arg(long, value_name = "CONFIG", env = "PAMPERO_CLUSTER", default_value = "cluster.toml")]
    pub cluster: PathBuf,
    /// Print the answer as JSON
    #[arg(long)]
    pub json: bool,
}

impl ClusterFlags {
    /// A client of the cluster.
    ///
    /// # Errors
    /// When its config or key cannot be read.
    pub fn client(&self) -> Result<Client> {
        Client::open(&self.cluster)
    }

    /// Prints an answer as JSON, or else as `text`.
    ///
    /// # Errors
    /// When standard output is closed.
    pub fn print(
        &self,
        answer: &impl serde::Serialize,
        text: impl std::fmt::Display,
    ) -> Result<()> {
        let shown = if self.json { serde_json::to_string(answer)? } else { text.to_string() };
        Ok(std::io::Write::write_all(
            &mut std::io::stdout(),
            format!("{}\n", shown.trim_end()).as_bytes(),
        )?)
    }
}

/// Submits the topology to a cluster. Other arguments, and all after `--`, are the topology's own.
#[derive(Clone, Debug, Args)]
pub struct SubmitCommand {
    #[command(flatten)]
    flags: ClusterFlags,
    #[command(flatten)]
    options: SubmitOptions,
    /// Return only when the topology has ended
    #[arg(long)]
    wait: bool,
}

impl SubmitCommand {
    /// Submits a program, and prints how its topology stands.
    ///
    /// # Errors
    /// As for [`Client::submit`].
    pub fn run(self, program: &Program) -> Result<ExitCode> {
        let client = self.flags.client()?;
        let mut submitted = client.submit(program, self.options)?;
        if self.wait {
            if submitted.topology.state == State::Waiting {
                eprintln!("{}", submitted.topology.headline());
            }
            submitted.topology = client.wait(&submitted.topology.name)?;
        }
        self.flags.print(&submitted, &submitted)?;
        Ok(match submitted.topology.state {
            State::Waiting => WAITING.into(),
            State::Failed => ExitCode::FAILURE,
            _ => ExitCode::SUCCESS,
        })
    }
}

/// Runs the topology in this process. Other arguments, and all after `--`, are the topology's own.
#[derive(Default, Args)]
struct RunCommand {
    /// Keep its state here, and not in pampero-state/NAME
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Lose the stored state of COMPONENT or COMPONENT/STATE
    #[arg(long, value_name = "NAME")]
    drop_state: Vec<String>,
}

impl RunCommand {
    fn run(self, job: Job) -> Result<ExitCode> {
        runtime::start_log();
        let Job { topology, state, check, before, after } = job;
        let state = one_state_dir(state, self.state)?;
        let state = state.unwrap_or_else(|| PathBuf::from("pampero-state").join(topology.name()));
        check().and_then(|()| before())?;
        tracing::info!("the state is kept in {}, and a later run resumes from it", state.display());
        let mut cluster = LocalCluster::new().state_dir(state);
        self.drop_state.iter().for_each(|name| _ = cluster.drop_state(name));
        let summary = runtime::block_on(async {
            let first_signal = runtime::termination()?;
            let running = cluster.start(&topology)?;
            let stopper = running.stopper();
            let signals = async {
                first_signal.await;
                stopper.stop();
                runtime::termination()?.await;
                Err(Error::failed(
                    "interrupted again; the next run resumes from the last checkpoint",
                ))
            };
            tokio::select! {
                ended = blocking(|| Ok(running.wait()?)) => ended,
                interrupted = signals => interrupted,
            }
        })?;
        match after(&summary)? {
            serde_json::Value::Null => {}
            result => println!("{result}"),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The state folder that a job or the user chose.
pub(crate) fn one_state_dir(
    jobs: Option<PathBuf>,
    users: Option<PathBuf>,
) -> Result<Option<PathBuf>> {
    match (jobs, users) {
        (Some(_), Some(_)) => {
            Err(Error::invalid("this topology chooses its own state folder, so leave out --state"))
        }
        (jobs, users) => Ok(jobs.or(users)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_flags_are_taken_from_among_the_topologys_until_two_dashes() {
        let words = "--input a --workers 3 -x --json --name=n b -- --name theirs";
        let words: Vec<_> = words.split(' ').map(str::to_owned).collect();
        let (command, others) = split_flags::<SubmitCommand>("submit", &words);
        assert_eq!(others.join(" "), "--input a -x b --name theirs");
        assert_eq!((command.options.workers, command.options.name), (Some(3), Some("n".into())));
        assert!(command.flags.json);
    }
}
