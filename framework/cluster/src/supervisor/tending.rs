//! Carrying out supervision: real processes, pulses and folders on one side, the state machine on the other.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::supervision::{Action, Patience, Supervision};
use super::work_folder::WorkFolder;
use super::{Assignments, Supervisor, logs};
use crate::error::{Context, Error, ErrorKind, Result, presentable};
use crate::launch::{FLAG, Launch, Order, PULSE_INTERVAL, WorkOrder};
use crate::records::{Deployment, SupervisorRecord, Tenant, WorkerId};
use crate::runtime::{blocking, sleep_until};

/// A program is kept this long after its last start, which covers the time from its trial to its workers.
const PROGRAM_GRACE: Duration = Duration::from_secs(600);
const LOG_GRACE: Duration = Duration::from_secs(7 * 24 * 3600);
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Tending<'a> {
    supervisor: &'a Supervisor,
    supervision: Supervision,
    assignments: Assignments,
    processes: BTreeMap<WorkerId, Process>,
    events: FuturesUnordered<LocalBoxFuture<'a, (WorkerId, Event)>>,
    last_check: Instant,
}

struct Process {
    pid: u32,
    last_beat: Option<SystemTime>,
}

enum Event {
    /// With no child when the worker was found running.
    Started(u32, Option<Child>),
    NotStarted(Error),
    Ended(String),
}

impl<'a> Tending<'a> {
    /// Takes over the workers that an earlier supervisor left running.
    pub(super) fn adopt(supervisor: &'a Supervisor) -> Result<Self> {
        let config = &supervisor.config.supervisor;
        let supervision = Supervision::new(Patience {
            frozen_worker: Duration::from_secs(config.frozen_worker_seconds.into()),
            stuck_task: Duration::from_secs(config.stuck_task_seconds.into()),
        });
        let (assignments, processes, events) = Default::default();
        let mut tending = Self {
            supervisor,
            supervision,
            assignments,
            processes,
            events,
            last_check: Instant::now(),
        };
        for (id, folder) in WorkFolder::all(supervisor.folder())? {
            if let Ok(Some(pid)) = folder.occupant() {
                tending.take(id, Event::Started(pid, None));
            }
        }
        Ok(tending)
    }

    pub(super) fn tenants(&self) -> Vec<Tenant> {
        self.supervision.tenants()
    }

    pub(super) async fn run(
        mut self,
        mut assignments: watch::Receiver<Assignments>,
        record: watch::Sender<SupervisorRecord>,
    ) -> Infallible {
        loop {
            let now = Instant::now();
            self.supervision.step(now).into_iter().for_each(|action| self.act(action));
            let tenants = self.tenants();
            if record.borrow().tenants != tenants {
                self.clean_up();
                record.send_modify(|record| record.tenants = tenants);
            }
            let interval =
                if self.processes.is_empty() { IDLE_CHECK_INTERVAL } else { PULSE_INTERVAL };
            tokio::select! {
                // A worker that ends because it is no longer assigned has not failed.
                biased;
                Ok(()) = assignments.changed() => {
                    self.assignments = assignments.borrow_and_update().clone();
                    let ids = self.assignments.iter().flat_map(BTreeMap::keys);
                    self.supervision.assign(ids.cloned().collect(), Instant::now());
                }
                Some((id, event)) = self.events.next() => self.take(id, event),
                () = sleep_until(Some(self.last_check + interval)) => self.check(),
                () = sleep_until(self.supervision.deadline(now)) => {}
            }
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Kill(id) => self.processes.get(&id).into_iter().for_each(|it| kill(it.pid)),
            Action::Start(id) => {
                let deployment = self.assignments.as_ref().and_then(|all| all.get(&id)).cloned();
                let supervisor = self.supervisor;
                let started = async move {
                    let event = start(supervisor, &id, deployment).await;
                    (id, event.unwrap_or_else(Event::NotStarted))
                };
                self.events.push(started.boxed_local());
            }
        }
    }

    fn take(&mut self, id: WorkerId, event: Event) {
        let (folder, now) = (WorkFolder::of(self.supervisor.folder(), &id), Instant::now());
        match event {
            Event::Started(pid, child) => {
                let verb = if child.is_some() { "started" } else { "adopted" };
                tracing::info!("{verb} {id}, as process {pid}");
                self.supervision.started(&id, pid, now);
                self.processes.insert(id.clone(), Process { pid, last_beat: None });
                self.events
                    .push(end_of(child, folder).map(|how| (id, Event::Ended(how))).boxed_local());
            }
            Event::NotStarted(error) => {
                tracing::warn!("{id} was not started: {error}");
                match error.kind() {
                    ErrorKind::Unavailable => {
                        self.supervision.postponed(&id, error.to_string(), now)
                    }
                    _ => _ = self.supervision.ended(&id, error.to_string(), now),
                }
            }
            Event::Ended(how) => {
                self.processes.remove(&id);
                let pulse = folder.pulse().unwrap_or_default();
                self.supervision.beat(&id, &pulse, now);
                let log = logs::path(self.supervisor.folder(), &id);
                let reason =
                    pulse.failure.unwrap_or_else(|| format!("{how}; see {}", log.display()));
                match self.supervision.ended(&id, presentable(reason), now) {
                    Some(reason) => tracing::warn!("{id} failed: {reason}"),
                    None => tracing::info!("{id} has ended"),
                }
            }
        }
    }

    fn check(&mut self) {
        let now = Instant::now();
        if now - std::mem::replace(&mut self.last_check, now) > 3 * PULSE_INTERVAL {
            self.supervision.woke(now);
        }
        let (config, mut actions) = (&self.supervisor.config.supervisor, Vec::new());
        for (id, process) in &mut self.processes {
            let folder = WorkFolder::of(&config.dir, id);
            let beat = folder.last_beat();
            if std::mem::replace(&mut process.last_beat, beat) != beat {
                actions.extend(self.supervision.beat(id, &folder.pulse().unwrap_or_default(), now));
            }
            if let Err(error) = logs::rotate_if_full(&logs::path(&config.dir, id), config) {
                tracing::warn!("the log of {id} cannot be rotated: {error}");
            }
        }
        actions.into_iter().for_each(|action| self.act(action));
        self.clean_up();
    }

    fn clean_up(&self) {
        if let Err(error) = self.remove_unused() {
            tracing::warn!("old files could not be removed: {error}");
        }
    }

    fn remove_unused(&self) -> Result<()> {
        let Some(assignments) = &self.assignments else { return Ok(()) };
        let root = self.supervisor.folder();
        let tenants: BTreeSet<_> = self.tenants().into_iter().map(|tenant| tenant.id).collect();
        for (_, folder) in WorkFolder::all(root)?.iter().filter(|(id, _)| !tenants.contains(id)) {
            fs::remove_dir_all(&folder.0).context(folder.0.display())?;
        }
        let programs = assignments.values().map(|it| root.join(it.program.path())).collect();
        remove_old(root.join(crate::programs::FOLDER), &programs, PROGRAM_GRACE)?;
        remove_old(
            root.join(logs::LOGS),
            &tenants.iter().map(|id| logs::path(root, id)).collect(),
            LOG_GRACE,
        )
    }
}

async fn start(
    supervisor: &Supervisor,
    id: &WorkerId,
    deployment: Option<Rc<Deployment>>,
) -> Result<Event> {
    let deployment = deployment.ok_or_else(|| Error::unavailable("it is no longer assigned"))?;
    let (config, folder) = (&supervisor.config, WorkFolder::of(supervisor.folder(), id));
    if let Some(pid) = folder.occupant()? {
        return Ok(Event::Started(pid, None));
    }
    let program = supervisor.fetch_program(&deployment.program).await?;
    let arguments = match folder.arguments() {
        Some(arguments) => arguments,
        None => {
            let fetched = supervisor.fetch_arguments(&id.deployment).await?;
            folder.keep_arguments(&fetched).map(|()| fetched)?
        }
    };

    let log = logs::path(supervisor.folder(), id);
    let output = logs::open(&log).context(log.display())?;
    let mut command = Command::new(program);
    // The name and index are only for people who list processes.
    command.arg0("pampero-worker").args([FLAG, &id.topology, &id.index.to_string()]);
    command.current_dir(supervisor.working_dir(&deployment.working_dir));
    // In a group of its own, it outlives a Ctrl-C, and a kill reaches what it has started.
    command.process_group(0).stdout(output.try_clone()?).stderr(output);
    let order = WorkOrder {
        id: id.clone(),
        supervisor: supervisor.name.clone(),
        host: supervisor.host.clone(),
        ensemble: config.into(),
        credential: supervisor.credentials.for_topology(&id.topology),
        folder: folder.0,
        log,
        listen: config.listen_address(),
        ports: config.supervisor.worker_ports,
        advertise: config.advertised_host(),
    };
    let parallelism = deployment.parallelism.clone();
    let child = Launch { arguments, parallelism, order: Order::Work(Box::new(order)) }
        .start(&mut command)?;
    let pid = child.id().ok_or_else(|| Error::failed("it ended at once"))?;
    Ok(Event::Started(pid, Some(child)))
}

/// Waits for a worker's process to end, and says how it did.
async fn end_of(child: Option<Child>, folder: WorkFolder) -> String {
    let ended = match child {
        Some(mut child) => {
            child.wait().await.map(|status| format!(" ({status})")).map_err(Error::from)
        }
        None => blocking(move || folder.wait_until_vacant().map(|()| String::new())).await,
    };
    ended.map_or_else(|error| error.to_string(), |status| format!("its process ended{status}"))
}

pub(super) fn kill(pid: u32) {
    if let Some(group) = i32::try_from(pid).ok().filter(|&pid| pid > 1).and_then(Pid::from_raw) {
        // It fails only when the worker has just ended by itself.
        _ = kill_process_group(group, Signal::KILL);
    }
}

fn remove_old(folder: PathBuf, needed: &BTreeSet<PathBuf>, grace: Duration) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age =
            entry.metadata().and_then(|file| file.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|age| age > grace) && !needed.contains(&entry.path()) {
            fs::remove_file(entry.path()).context(entry.path().display())?;
        }
    }
    Ok(())
}
