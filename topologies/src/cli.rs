//! The command line.

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

use crate::{generate, report, run, state, terminal};

const EXAMPLES: &str = "\
Examples:
  pampero generate user-actions --lines 1000000 --output logs
  pampero run log-pipeline --input logs --out out
  pampero report --store sqlite:out/results.db --out hours.xlsx --every hour
  pampero state out";

/// Storm-style stream processing, with exact results after any crash
#[derive(Parser)]
#[command(name = "pampero", version, after_help = EXAMPLES)]
enum Command {
    Run(run::Args),
    Report(report::Args),
    Generate(generate::Args),
    State(state::Args),
}

impl Command {
    fn execute(self) -> Result<(), Box<dyn Error>> {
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
        }
        Ok(())
    }
}

/// Runs the command in this process's arguments. A failure is one line on standard error.
pub fn main() -> ExitCode {
    let command = Command::parse();
    terminal::show_warnings();
    match command.execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
