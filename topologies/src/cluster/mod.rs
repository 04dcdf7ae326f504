//! The commands that run a cluster, and that operate topologies on one.

mod dev_cluster;
mod dev_zookeeper;
mod init;
mod operate;
mod submit;

use std::path::PathBuf;
use std::process::ExitCode;

use pampero::cluster::{AnyError, Config, Lifetime, run_nimbus, run_supervisor};
pub(crate) use submit::shipped_job;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    /// Run nimbus, as the leader or as a standby
    Nimbus(Daemon),
    /// Run this host's supervisor
    Supervisor(Daemon),
    DevCluster(dev_cluster::Args),
    Submit(submit::SubmitArgs),
    Update(submit::UpdateArgs),
    #[command(flatten)]
    Operate(operate::Command),
}

#[derive(clap::Args)]
pub(crate) struct Daemon {
    /// The cluster's config file
    #[arg(long, value_name = "CONFIG", env = "PAMPERO_CLUSTER", default_value = "cluster.toml")]
    cluster: PathBuf,
    /// End, with any workers, when standard input closes
    #[arg(long, hide = true)]
    tethered: bool,
}

impl Daemon {
    fn run(
        self,
        daemon: fn(Config, Lifetime) -> pampero::cluster::Result<()>,
    ) -> Result<(), AnyError> {
        let lifetime = if self.tethered { Lifetime::Tethered } else { Lifetime::Service };
        Ok(daemon(Config::load(self.cluster)?, lifetime)?)
    }
}

impl Command {
    pub(crate) fn execute(self) -> Result<ExitCode, AnyError> {
        match self {
            Self::Init(args) => init::run(&args)?,
            Self::Nimbus(daemon) => daemon.run(run_nimbus)?,
            Self::Supervisor(daemon) => daemon.run(run_supervisor)?,
            Self::DevCluster(args) => dev_cluster::run(&args)?,
            Self::Submit(args) => return submit::submit(&args),
            Self::Update(args) => submit::update(&args)?,
            Self::Operate(command) => command.execute()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
