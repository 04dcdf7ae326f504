//! `pampero submit` and `update`, and a shipped topology as a cluster's workers build it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use clap::{Parser, ValueEnum};
use pampero::cluster::command_line::{ClusterFlags, SubmitCommand, split_flags};
use pampero::cluster::{self, AnyError, Program, Update};

use crate::job::{self, Directory, Job, Name};
use crate::run;

/// Run a shipped topology, with the flags of `run`, or your own executable on a cluster
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct SubmitArgs {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

/// Give a topology another executable or other arguments, keeping its state
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct UpdateArgs {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

/// Stops the topology at a checkpoint, and starts the new one from there. Without ARGUMENTS or `--`,
/// it keeps those that it has.
#[derive(clap::Args)]
struct UpdateFlags {
    #[command(flatten)]
    flags: ClusterFlags,
    /// Lose the stored state of COMPONENT or COMPONENT/STATE
    #[arg(long, value_name = "NAME")]
    drop_state: Vec<String>,
}

#[derive(Parser)]
#[command(name = "pampero submit", no_binary_name = true)]
struct Shipped {
    #[command(flatten)]
    job: job::Args,
}

const SUBMIT_USAGE: &str = "pampero submit <TOPOLOGY|EXECUTABLE> [OPTIONS] [--] [ARGUMENTS]";
const UPDATE_USAGE: &str = "pampero update <NAME> <TOPOLOGY|EXECUTABLE> [OPTIONS] [--] [ARGUMENTS]";

pub(super) fn submit(args: &SubmitArgs) -> Result<ExitCode, AnyError> {
    let (command, words) = split_flags::<SubmitCommand>(SUBMIT_USAGE, &args.words);
    let (target, arguments) = words.split_first().ok_or(format!("the usage is: {SUBMIT_USAGE}"))?;
    Ok(command.run(&program(target, arguments)?)?)
}

pub(super) fn update(args: &UpdateArgs) -> Result<(), AnyError> {
    let (UpdateFlags { flags, drop_state }, words) = split_flags(UPDATE_USAGE, &args.words);
    let [name, target, arguments @ ..] = &words[..] else {
        return Err(format!("the usage is: {UPDATE_USAGE}").into());
    };
    let update = if arguments.is_empty() && !args.words.iter().any(|word| word == "--") {
        Update { executable: Some(executable(target)?), arguments: None, drop_state }
    } else {
        let Program { executable, arguments } = program(target, arguments)?;
        Update { executable: Some(executable), arguments: Some(arguments), drop_state }
    };
    let topology = flags.client()?.update(name, update)?;
    Ok(flags.print(&topology, topology.headline())?)
}

fn is_shipped(target: &str) -> bool {
    Name::from_str(target, true).is_ok()
}

/// The executable of a shipped topology is this one.
fn executable(target: &str) -> Result<PathBuf, AnyError> {
    if is_shipped(target) {
        return Ok(std::env::current_exe()?);
    }
    if Path::new(target).is_file() {
        return Ok(target.into());
    }
    let shipped: Vec<_> = Name::value_variants().iter().map(Name::to_string).collect();
    Err(format!(
        "`{target}` is neither a file nor one of the shipped topologies: {}",
        shipped.join(", ")
    )
    .into())
}

fn program(target: &str, arguments: &[String]) -> Result<Program, AnyError> {
    let mut program = Program::new(executable(target)?, arguments);
    if is_shipped(target) {
        program.arguments.insert(0, target.to_owned());
        let args = Shipped::parse_from(&program.arguments).job;
        if args
            .input
            .iter()
            .any(|input| input == Path::new("-") || input == Path::new("/dev/stdin"))
        {
            return Err(
                "a cluster cannot read standard input; save it to a file, or use `run`".into()
            );
        }
        // The default is this machine's cores, and every host has to build the same graph.
        if args.parallelism.is_none() {
            program.arguments.push(format!("--parallelism={}", Job::new(args)?.parallelism()));
        }
    }
    Ok(program)
}

/// A shipped topology, with all that `run` does around it.
pub(crate) fn shipped_job(arguments: &[String]) -> Result<cluster::Job, AnyError> {
    let job = Arc::new(Job::new(Shipped::try_parse_from(arguments)?.job)?);
    let (checked, begun, ended) = (Arc::clone(&job), Arc::clone(&job), Arc::clone(&job));
    let (keep, kept) = mpsc::channel();
    Ok(cluster::Job::from(job.topology()?)
        .state_dir(job.state())
        // Beside a running topology, the store may get ahead of the state between the two reads.
        .check(move || Ok(Directory::check(&checked).or_else(|_| Directory::check(&checked))?))
        .before(move || Ok(keep.send(Directory::prepare_unlocked(&begun)?)?))
        .after(move |summary| {
            // After a restart there is no directory, and the summary covers only a part of the run.
            match kept.try_recv() {
                Ok(mut directory) => run::conclude(&ended, &mut directory, summary)?,
                Err(_) => run::write_report(&ended)?,
            }
            Ok(run::Lines::of(summary))
        }))
}
