//! The command line.

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

use crate::{cluster, generate, new, report, run, state, terminal};

const EXAMPLES: &str = "\
Examples:
  pampero generate user-actions --lines 1000000 --output logs
  pampero run log-pipeline --input logs --out out
  pampero report --store sqlite:out/results.db --out hours.xlsx --every hour
  pampero state out
  pampero dev-cluster --dir dev
  pampero submit log-pipeline --input logs --out out --cluster dev/cluster.toml --workers 3";

/// Storm-style stream processing, with exact results after any crash
#[derive(Parser)]
#[command(name = "pampero", version, after_help = EXAMPLES)]
enum Command {
    Run(run::Args),
    Report(report::Args),
    Generate(generate::Args),
    State(state::Args),
    New(new::Args),
    #[command(flatten)]
    Cluster(cluster::Command),
}

impl Command {
    fn execute(self) -> Result<ExitCode, Box<dyn Error>> {
        match self {
            Self::Run(args) => run::run(args)?,
            Self::Report(args) => {
                report::run(&args)?;
                terminal::note(format_args!("Wrote {}", args.out.display()));
            }
            Self::Generate(args) => {
                if let Some(file) = generate::run(&args)? {
                    terminal::note(format_args!("Wrote {}", file.display()));
                }
            }
            Self::State(args) => state::run(&args)?,
            Self::New(args) => {
                new::run(&args)?;
                let folder = args.folder.display();
                terminal::note(format_args!("Made {folder}. Its README.md says how to run it."));
            }
            Self::Cluster(command) => return command.execute(),
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs the command in this process's arguments. A failure is one line on standard error.
pub fn main() -> ExitCode {
    if let Some(code) = pampero::cluster::serve_launch(cluster::shipped_job) {
        return code;
    }
    let command = Command::parse();
    // Daemons set up a fuller log.
    if !matches!(command, Command::Cluster(_)) {
        terminal::show_warnings();
    }
    match command.execute() {
        Ok(code) => code,
        Err(error) => {
            terminal::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
