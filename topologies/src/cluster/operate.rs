//! The commands that look at a cluster, or change a topology that is already on it.

use std::path::PathBuf;

use pampero::cluster::command_line::{ClusterFlags, table};
use pampero::cluster::{
    Client, DEFAULT_STOP_SECONDS, Description, Rebalance, Result, SupervisorDescription,
};

#[derive(clap::Subcommand)]

pub(crate) enum Command {
    /// List a cluster's topologies
    List(ClusterFlags),
    /// Show a topology's state, workers and counts
    Describe(Target),
    /// Let a topology's paused spouts go on
    Activate(Target),
    /// Pause a topology's spouts
    Deactivate(Target),
    /// Change a topology's workers or parallelism, keeping its state
    Rebalance {
        #[command(flatten)]
        target: Target,
        /// How many worker processes run it
        #[arg(long, value_name = "N", required_unless_present = "parallelism")]
        workers: Option<usize>,
        /// How many tasks a component has; repeat it for others
        #[arg(long, value_name = "COMPONENT=N", value_delimiter = ',', value_parser = tasks)]
        parallelism: Vec<(String, usize)>,
    },
    /// Copy a topology's state, to start from later with `submit --from`
    Savepoint {
        #[command(flatten)]
        target: Target,
        /// A new folder on the topology's host [default: beside its state]
        #[arg(long, value_name = "DIR")]
        to: Option<PathBuf>,
    },
    /// Stop a topology at a checkpoint, keeping its state
    Kill {
        #[command(flatten)]
        target: Target,
        /// After this long, end its workers without that checkpoint
        #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_STOP_SECONDS)]
        timeout: u32,
    },
    /// Delete the state of a topology that has ended, and take it off the list
    Purge {
        #[command(flatten)]
        target: Target,
        /// Only take it off the list
        #[arg(long)]
        keep_state: bool,
        /// Delete it even if that loses output which is not yet committed
        #[arg(long, conflicts_with = "keep_state")]
        force: bool,
    },
    /// List a cluster's supervisors
    Supervisors(ClusterFlags),
    /// Move a supervisor's workers elsewhere, and give it no more
    Drain {
        /// The supervisor's name
        supervisor: String,
        /// Let it take workers again
        #[arg(long)]
        undo: bool,
        #[command(flatten)]
        flags: ClusterFlags,
    },
}

#[derive(clap::Args)]
pub(crate) struct Target {
    /// The topology's name
    name: String,
    #[command(flatten)]
    flags: ClusterFlags,
}

impl Target {
    /// Does something to the topology, and says in one line how it then stands.
    fn apply(&self, operation: impl FnOnce(&Client, &str) -> Result<Description>) -> Result<()> {
        let topology = operation(&self.flags.client()?, &self.name)?;
        self.flags.print(&topology, topology.headline())
    }
}

impl Command {
    pub(super) fn execute(self) -> Result<()> {
        match self {
            Self::List(flags) => {
                let topologies = flags.client()?.list()?;
                flags.print(
                    &topologies,
                    table(["NAME", "STATE", "WORKERS", "REASON"], topologies.iter().map(row)),
                )
            }
            Self::Describe(Target { name, flags }) => {
                let topology = flags.client()?.describe(&name)?;
                flags.print(&topology, &topology)
            }
            Self::Activate(target) => target.apply(Client::activate),
            Self::Deactivate(target) => target.apply(Client::deactivate),
            Self::Rebalance { target, workers, parallelism } => {
                let rebalance =
                    Rebalance { workers, parallelism: parallelism.into_iter().collect() };
                target.apply(|client, name| client.rebalance(name, rebalance))
            }
            Self::Savepoint { target: Target { name, flags }, to } => {
                let savepoint = flags.client()?.savepoint(&name, to.as_deref())?;
                flags.print(&savepoint, &savepoint)
            }
            Self::Kill { target, timeout } => {
                target.apply(|client, name| client.kill(name, timeout))
            }
            Self::Purge { target: Target { name, flags }, keep_state, force } => {
                let (remove, fate): (fn(&Client, &str) -> _, _) = if keep_state {
                    (Client::forget, "stays in")
                } else if force {
                    (Client::force_purge, "is deleted from")
                } else {
                    (Client::purge, "is deleted from")
                };
                let topology = remove(&flags.client()?, &name)?;
                let folder = topology.state_dir.display();
                flags.print(
                    &topology,
                    format!("{name} is off the list, and its state {fate} {folder}"),
                )
            }
            Self::Supervisors(flags) => print_supervisors(&flags, &flags.client()?.supervisors()?),
            Self::Drain { supervisor, undo, flags } => {
                let change = if undo { Client::undrain } else { Client::drain };
                print_supervisors(&flags, &change(&flags.client()?, &supervisor)?)
            }
        }
    }
}

fn row(topology: &Description) -> [String; 4] {
    let reason = topology.reason.as_deref().and_then(|reason| reason.lines().next());
    let (state, workers) = (topology.state.to_string(), topology.workers.len().to_string());
    [topology.name.clone(), state, workers, reason.unwrap_or_default().to_owned()]
}

fn print_supervisors(flags: &ClusterFlags, supervisors: &[SupervisorDescription]) -> Result<()> {
    let rows = supervisors.iter().map(|it| {
        let state = match (it.drained, it.avoided) {
            (true, _) => "drained",
            (_, true) => "avoided",
            _ => "open",
        };
        let slots = format!("{}/{}", it.workers.len(), it.slots);
        [
            it.name.clone(),
            it.host.clone(),
            it.pid.to_string(),
            state.to_owned(),
            slots,
            it.workers.join(", "),
        ]
    });
    flags.print(&supervisors, table(["NAME", "HOST", "PID", "STATE", "SLOTS", "WORKERS"], rows))
}

fn tasks(text: &str) -> Result<(String, usize), &'static str> {
    let tasks =
        text.split_once('=').and_then(|(name, tasks)| Some((name.to_owned(), tasks.parse().ok()?)));
    tasks.ok_or("give a component and its tasks, such as count=4; `describe` lists the components")
}
