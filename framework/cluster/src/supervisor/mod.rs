//! The supervisor, which keeps one host's workers running.
//!
//! It announces itself in ZooKeeper and follows the assignments there. `supervision` decides what to
//! start and kill, and `tending` carries that out in each worker's `work_folder`. Nimbus sends it on
//! `errands` that need this host's files. Its workers do not depend on it, and it adopts them when it
//! starts again.

mod errands;
mod logs;
mod supervision;
mod tending;
mod work_folder;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use pampero_core::{LocalStorage, Storage};
use tokio::sync::{Mutex, watch};

use crate::config::system_host_name;
use crate::error::{Context, Error, Result};
use crate::folder::{identity_of, make_private_folder};
use crate::name::check_name;
use crate::programs::Programs;
use crate::records::{Deployment, LeaderRecord, SupervisorRecord, TopologyRecord, WorkerId};
use crate::runtime::{self, Lifetime};
use crate::scheduler::Resources;
use crate::security::Credentials;
use crate::zookeeper::{self, Link, Mirror, Session, announce};
use crate::{Config, rpc};
use tending::Tending;
use work_folder::WorkFolder;

/// The workers that should run here. It is `None` until ZooKeeper has been read.
type Assignments = Option<BTreeMap<WorkerId, Rc<Deployment>>>;

struct Supervisor {
    config: Config,
    name: String,
    host: String,
    identity: String,
    credentials: Credentials,
    session: Session,
    programs: Programs,
    leader: RefCell<Option<LeaderRecord>>,
    /// Held while a program is fetched, so that several workers of one topology fetch it once.
    fetching: Mutex<()>,
}

/// Runs a supervisor in this process.
///
/// # Errors
/// When its key, folder, name or port cannot be used. An outage of ZooKeeper or nimbus is waited out.
pub fn run_supervisor(config: Config, lifetime: Lifetime) -> Result<()> {
    runtime::start_log();
    let credentials = Credentials::load(&config.credentials)?;
    let folder = &config.supervisor.dir;
    make_private_folder(folder)?;
    let storage = LocalStorage::new(folder);
    let _lock = storage.lock().context("is another supervisor using this folder?")?;
    let host = config.supervisor.host.clone().unwrap_or_else(system_host_name);
    let name = config.supervisor.name.clone().unwrap_or_else(|| host.clone());
    check_name(&name).context("set the supervisor's `name`")?;
    let supervisor = Supervisor {
        identity: identity_of(&storage)?,
        session: Session::of_daemon(&config, credentials.zookeeper()),
        programs: Programs::cache(Arc::new(storage))?,
        leader: RefCell::default(),
        fetching: Mutex::default(),
        config,
        name,
        host,
        credentials,
    };
    runtime::block_on(async {
        let ended = tokio::select! {
            Err(error) = supervisor.serve() => Err(error),
            () = runtime::termination()? => Ok(()),
            () = lifetime.cut() => end_workers(&supervisor.config),
        };
        supervisor.session.close().await;
        ended
    })
}

/// Kills the workers that a stopped supervisor has left running on this host.
///
/// # Errors
/// When its folder cannot be read.
pub fn end_workers(config: &Config) -> Result<()> {
    for (_, folder) in WorkFolder::all(&config.supervisor.dir)? {
        if let Some(pid) = folder.occupant()? {
            tending::kill(pid);
        }
    }
    Ok(())
}

impl Supervisor {
    async fn serve(&self) -> Result<Infallible> {
        let Self { config, name, credentials, session, .. } = self;
        let (mut port, address) =
            rpc::listen(config, config.supervisor.port, rpc::SUPERVISOR, credentials).await?;
        tracing::info!("supervising as `{name}`, at {address}");
        let tending = Tending::adopt(self)?;
        let (record, records) = watch::channel(SupervisorRecord {
            identity: self.identity.clone(),
            host: self.host.clone(),
            address,
            pid: std::process::id(),
            slots: config.supervisor.slots as usize,
            resources: self.resources(),
            tenants: tending.tenants(),
        });
        let is_own = |other: &SupervisorRecord| {
            let problem =
                format_args!("a supervisor on `{}` is named `{name}` already", other.host);
            if other.identity == self.identity { Ok(()) } else { Err(Error::conflict(problem)) }
        };
        let (path, acl) = (zookeeper::supervisor(name), [session.own_acl()]);
        let (assign, assignments) = watch::channel(None);
        tokio::select! {
            failed = announce(session, &path, &acl, records, is_own) => failed,
            failed = self.follow(assign) => failed,
            never = tending.run(assignments, record) => match never {},
            never = rpc::serve(&mut port, async |errand, _| self.run_errand(errand).await) => match never {},
        }
    }

    async fn follow(&self, assign: watch::Sender<Assignments>) -> Result<Infallible> {
        let mut mirror = Mirror::new(&self.session);
        loop {
            let round = async {
                if let assignments @ Some(_) = self.read_assignments(mirror.link().await?).await? {
                    assign.send_replace(assignments);
                }
                Ok(())
            };
            let round = round.await;
            mirror.next_round(round).await?;
        }
    }

    /// What is assigned to a name is for the supervisor that holds the name.
    async fn read_assignments(&self, link: &mut Link) -> Result<Assignments> {
        self.leader.replace(link.record(zookeeper::LEADER).await?);
        let holder: Option<SupervisorRecord> =
            link.record(&zookeeper::supervisor(&self.name)).await?;
        if holder.is_none_or(|holder| holder.identity != self.identity) {
            return Ok(None);
        }
        let mut assignments = BTreeMap::new();
        for name in link.children(zookeeper::TOPOLOGIES).await? {
            let record: Option<TopologyRecord> = link.record(&zookeeper::topology(&name)).await?;
            let Some(record) = record else { continue };
            let here = record.assigned().filter(|(_, supervisor)| *supervisor == self.name);
            assignments.extend(here.map(|(id, _)| (id, Rc::new(record.deployment.clone()))));
        }
        Ok(Some(assignments))
    }

    fn resources(&self) -> Resources {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let system = rustix::system::sysinfo();
        let memory_mib = (system.totalram as f64 * f64::from(system.mem_unit)) as u64 >> 20;
        Resources {
            millicores: (self.config.supervisor.cpus.unwrap_or(cores as f64) * 1000.0) as u64,
            memory_mib: self.config.supervisor.memory_mib.unwrap_or(memory_mib),
        }
    }

    fn folder(&self) -> &Path {
        &self.config.supervisor.dir
    }

    /// A topology with relative paths runs only where its submitter's folder is. Any other may run
    /// without it, in a folder that is never cleaned up.
    fn working_dir(&self, submitters: &Path) -> PathBuf {
        if submitters.is_dir() { submitters } else { self.folder() }.to_owned()
    }
}
