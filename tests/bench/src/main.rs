//! Pampero's speed and memory goals, measured. Each answer is checked before its time counts.

mod actions;
mod cluster;
mod jobs;
mod latency;
mod measure;
mod overheads;
mod pipeline;
mod state;
mod windows;
mod words;

use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};

use crate::measure::{Bench, Outcome};

#[derive(Parser)]
#[command(about = "Measures Pampero's speed and memory beside hand-written loops")]
struct Args {
    /// The suites to run; all by default
    suites: Vec<Suite>,
    /// How many interleaved runs each median is taken from
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Divide the inputs by this, to check quickly that the jobs run. The figures then mean little
    #[arg(long, default_value_t = 1)]
    shrink: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// File spout, filter, fields grouping, count
    Actions,
    /// Word count
    Words,
    /// The whole of `pampero run log-pipeline`
    Pipeline,
    /// Three components at 100,000 tuples a second
    Latency,
    /// Blocking bolts, idling, starting and stopping
    Overheads,
    /// Ten million keys of managed state
    State,
    /// Sliding and tumbling windows
    Windows,
    /// Real nimbus, supervisor and worker processes, with ZooKeeper
    Cluster,
}

fn run(args: &Args) -> Outcome {
    if let [suite] = args.suites[..] {
        let bench = Bench::new(args.runs, args.shrink)?;
        return match suite {
            Suite::Actions => actions::run(&bench),
            Suite::Words => words::run(&bench),
            Suite::Pipeline => pipeline::run(&bench),
            Suite::Latency => latency::run(&bench),
            Suite::Overheads => overheads::run(&bench),
            Suite::State => state::run(&bench),
            Suite::Cluster => cluster::run(&bench),
            Suite::Windows => windows::run(&bench),
        };
    }
    // Each suite gets a process of its own, so that none sees another's memory.
    let suites = if args.suites.is_empty() { Suite::value_variants() } else { &args.suites };
    for suite in suites.iter().filter_map(Suite::to_possible_value) {
        println!("\n{}", suite.get_name());
        let flags = [format!("--runs={}", args.runs), format!("--shrink={}", args.shrink)];
        if !Command::new(std::env::current_exe()?)
            .arg(suite.get_name())
            .args(flags)
            .status()?
            .success()
        {
            return Err(format!("the suite {} failed", suite.get_name()).into());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    if let Some(served) = pampero::cluster::serve_launch(cluster::job) {
        return served;
    }
    run(&Args::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
