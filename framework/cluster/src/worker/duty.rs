//! Running the engine over the mesh, obeying the topology's record, and reporting how it went.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use pampero_core::distributed::{Worker, WorkerPlan};
use pampero_core::{LocalStorage, RunError, Summary};
use tokio::sync::{Notify, watch};
use zookeeper_client::Permission;

use super::Assignment;
use super::books::Books;
use super::fenced_node::FencedNode;
use super::pulse::Heart;
use crate::error::{Context, Error, Result};
use crate::job::Job;
use crate::launch::WorkOrder;
use crate::records::{Phase, WorkerRecord};
use crate::runtime::blocking;
use crate::transport::{DEFAULT_SILENCE_LIMIT, Directory, Member, Mesh};
use crate::zookeeper::{self, Session, announce, grant};

type Assignments = watch::Receiver<Option<Assignment>>;

/// Serves until the worker is dismissed. An error is this process's own, and a restart may cure it.
pub(super) async fn serve(
    job: Job,
    order: &WorkOrder,
    session: &Arc<Session>,
    heart: &Heart<'_>,
    mut assignments: Assignments,
) -> Result<Infallible> {
    let (id, Job { topology, before, after, .. }) = (&order.id, job);
    let record = next_where(&mut assignments, |it| Some(it.record.clone())).await;
    let (deployment, outline) = (&record.deployment, topology.outline());
    if outline.fingerprint() != deployment.outline.fingerprint() {
        let difference = deployment.outline.difference(&outline).unwrap_or_default();
        return Err(Error::invalid(format_args!(
            "it builds another graph than was submitted: {difference}"
        )));
    }

    let (mut books, mut dropped_state) = (Books::new(session, id), Vec::new());
    if id.index == 0 {
        match books.open(deployment, before).await? {
            Some(dropped) => dropped_state = dropped,
            None => return std::future::pending().await,
        }
    }

    let mesh = bind(order, record.generations.len()).await?;
    let engine = Worker::start(WorkerPlan {
        topology,
        storage: Arc::new(LocalStorage::new(&deployment.state)),
        dropped_state,
        placement: record.schedule.map(|schedule| schedule.placement).unwrap_or_default(),
        workers: record.generations.len(),
        active: record.active,
        index: id.index,
        transport: mesh.transport(),
        arbiter: Box::new(FencedNode::new(session, id, zookeeper::pointer(&id.topology))),
    })?;
    tracing::info!("{id} runs {}, as generation {}", outline.guarantee, id.generation);
    let components: Vec<_> = outline.components.into_iter().map(|it| it.name).collect();
    heart.watch(&engine, components.clone());

    let (report, reports) = watch::channel(WorkerRecord {
        id: id.clone(),
        supervisor: order.supervisor.clone(),
        endpoint: mesh.endpoint(&order.advertise),
        pid: std::process::id(),
        is_running: false,
        active: record.active,
        checkpoints_taken: 0,
    });
    let conclude = async {
        let ended = match end_of(&engine, &report).await {
            Err(error @ (RunError::Stuck { .. } | RunError::Superseded(_))) => {
                return Err(error.into());
            }
            Err(error) if id.index > 0 => return Err(error.into()),
            ended => ended,
        };
        books.close(ended, components, after).await?;
        std::future::pending().await
    };
    let (path, (peers, directory)) = (zookeeper::worker(id), watch::channel(Directory::new()));
    let acl = [session.own_acl(), grant(Permission::ALL, order.credential.daemons_acl_id())];
    tokio::select! {
        failed = conclude => failed,
        failed = announce(session, &path, &acl, reports, |_| Ok(())) => failed,
        never = obey(&engine, assignments.clone(), &report, peers) => match never {},
        never = take_checkpoints(&engine, assignments, &report), if id.index == 0 => match never {},
        never = mesh.run(engine.inlet(), directory) => match never {},
    }
}

/// Waits for an assignment in which `find` finds something.
async fn next_where<T>(
    assignments: &mut Assignments,
    find: impl Fn(&Assignment) -> Option<T>,
) -> T {
    loop {
        if let Some(found) = assignments.borrow_and_update().as_ref().and_then(&find) {
            return found;
        }
        if assignments.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}

async fn bind(order: &WorkOrder, workers: usize) -> Result<Mesh> {
    let member = Member {
        credential: order.credential.clone(),
        // Seats have generations of their own, and a stale one is in nobody's directory.
        generation: u64::from_str_radix(&order.id.deployment, 16).unwrap_or_default(),
        workers,
        index: order.id.index,
        host: order.host.clone(),
        silence_limit: DEFAULT_SILENCE_LIMIT,
    };
    let (first, last) = order.ports.unwrap_or((0, 0));
    let addresses: Vec<_> =
        (first..=last).map(|port| SocketAddr::new(order.listen, port)).collect();
    Mesh::bind(&addresses[..], member)
        .await
        .context(format_args!("cannot listen on {}", order.listen))
}

async fn obey(
    engine: &Worker,
    mut assignments: Assignments,
    report: &watch::Sender<WorkerRecord>,
    directory: watch::Sender<Directory>,
) -> Infallible {
    let mut is_stopping = false;
    loop {
        let news = |Assignment { record, peers }: &Assignment| {
            let must_stop = matches!(record.phase, Phase::Stopping { .. });
            let wishes = (record.active, must_stop, peers.clone());
            (wishes != (report.borrow().active, is_stopping, directory.borrow().clone()))
                .then_some(wishes)
        };
        let (active, must_stop, peers) = next_where(&mut assignments, news).await;
        directory.send_replace(peers);
        if report.send_if_modified(|it| std::mem::replace(&mut it.active, active) != active) {
            engine.set_active(active);
        }
        if must_stop && !is_stopping {
            engine.stop();
        }
        is_stopping = must_stop;
    }
}

async fn take_checkpoints(
    engine: &Worker,
    mut assignments: Assignments,
    report: &watch::Sender<WorkerRecord>,
) -> Infallible {
    loop {
        let taken = report.borrow().checkpoints_taken;
        let is_new =
            |it: &Assignment| Some(it.record.checkpoints_asked).filter(|&asked| asked > taken);
        let (asked, engine) = (next_where(&mut assignments, is_new).await, engine.clone());
        // It fails only when the topology has ended, and then its last checkpoint is the latest.
        _ = blocking(move || Ok(engine.checkpoint()?)).await;
        report.send_modify(|record| record.checkpoints_taken = asked);
    }
}

/// Reports whether the engine runs, until it has ended.
async fn end_of(
    engine: &Worker,
    report: &watch::Sender<WorkerRecord>,
) -> Result<Summary, RunError> {
    let changed = Arc::new(Notify::new());
    let notifier = Arc::clone(&changed);
    engine.on_change(move || notifier.notify_one());
    loop {
        let status = engine.status();
        if let Some(outcome) = status.outcome {
            return outcome;
        }
        let is_running = status.is_running;
        report
            .send_if_modified(|it| std::mem::replace(&mut it.is_running, is_running) != is_running);
        changed.notified().await;
    }
}
