//! A user's program as a cluster starts it: to be inspected, or to be a worker.
//!
//! A worker keeps its `pulse` for its supervisor, follows its topology's record, and is on `duty` until
//! the record no longer assigns it. Worker 0 also keeps the `books`. It writes those, and the checkpoint
//! pointer, through a `fenced_node`.

mod books;
mod duty;
mod fenced_node;
mod pulse;

use std::process::ExitCode;
use std::sync::Arc;

use pampero_core::LocalStorage;
use pampero_core::distributed::check_state;
use tokio::sync::watch;

use crate::error::{Error, Result};
use crate::job::{AnyError, Job};
use crate::launch::{self, Inspection, Launch, Order, StateCheck, WorkOrder};
use crate::records::{TopologyRecord, WorkerId};
use crate::runtime;
use crate::security::hide_secrets_of;
use crate::transport::Directory;
use crate::zookeeper::{self, Link, Mirror, Session};
use pulse::Heart;

/// If a cluster or a submit started this process, does as it is ordered and returns the exit code.
///
/// [`main`](crate::main) begins with this. A program with a command line of its own calls it first, and
/// submits with a [`Client`](crate::Client). `build` is as for `main`.
pub fn serve_launch<J: Into<Job>>(
    build: impl FnOnce(&[String]) -> Result<J, AnyError>,
) -> Option<ExitCode> {
    if !launch::was_launched() {
        return None;
    }
    let served = match Launch::read(std::io::stdin().lock()) {
        Ok(Launch { arguments, mut parallelism, order }) => {
            hide_secrets_of(&arguments);
            runtime::redact_panics();
            let job = move || {
                let mut job: Job = build(&arguments).map_err(Error::invalid)?.into();
                // An update may have removed a component that was rebalanced.
                parallelism.retain(|name, _| job.topology.parallelism_of(name).is_some());
                job.topology =
                    job.topology.with_parallelism(&parallelism).map_err(Error::invalid)?;
                Ok(job)
            };
            match order {
                Order::Inspect(check) => {
                    launch::print_answer(&job().and_then(|job| inspect(job, check)))
                }
                Order::Work(order) => work(job, &order),
            }
        }
        Err(error) => launch::print_answer(&Err(error.clone())).and(Err(error)),
    };
    Some(crate::entry::exit_code(served.map(|()| ExitCode::SUCCESS)))
}

fn inspect(job: Job, check: Option<StateCheck>) -> Result<Inspection> {
    if let Some(StateCheck { state, dropped }) = check {
        (job.check)()?;
        check_state(&job.topology, &LocalStorage::new(state), &dropped)?;
    }
    let state = job.state.map(std::path::absolute).transpose()?;
    Ok(Inspection { outline: job.topology.outline(), state })
}

fn work(job: impl FnOnce() -> Result<Job>, order: &WorkOrder) -> Result<()> {
    let heart = Heart::claim(order)?;
    let worked = job().and_then(|job| {
        runtime::start_log();
        let session = Arc::new(Session::new(order.ensemble.clone(), order.credential.zookeeper()));
        let (assign, assignments) = watch::channel(None);
        runtime::block_on(async {
            let ended = tokio::select! {
                unassigned = follow(&session, &order.id, assign) => unassigned,
                Err(error) = duty::serve(job, order, &session, &heart, assignments) => Err(error),
                never = heart.beat() => match never {},
            };
            session.close().await;
            ended
        })
    });
    worked.inspect_err(|error| heart.fail(error))
}

/// What ZooKeeper says that a worker should be doing, and with whom.
struct Assignment {
    record: TopologyRecord,
    peers: Directory,
}

/// Returns when the worker is no longer assigned.
async fn follow(
    session: &Session,
    id: &WorkerId,
    assign: watch::Sender<Option<Assignment>>,
) -> Result<()> {
    let mut mirror = Mirror::new(session);
    loop {
        let round = async { read_assignment(mirror.link().await?, id, &assign).await }.await;
        if round == Ok(false) {
            tracing::info!("{id} is no longer assigned here");
            return Ok(());
        }
        mirror.next_round(round.map(drop)).await?;
    }
}

async fn read_assignment(
    link: &mut Link,
    id: &WorkerId,
    assign: &watch::Sender<Option<Assignment>>,
) -> Result<bool> {
    let record: Option<TopologyRecord> = link.record(&zookeeper::topology(&id.topology)).await?;
    let Some(record) = record.filter(|record| record.assigns(id)) else { return Ok(false) };
    let workers = link.workers(&id.topology).await?;
    assign.send_modify(|assignment| {
        let endpoint = |(peer, _): (WorkerId, &str)| {
            let announced = workers.iter().find(|worker| worker.id == peer);
            // A peer whose session has expired is usually still there, and its connection is worth keeping.
            let earlier = assignment.as_ref().filter(|earlier| earlier.record.assigns(&peer));
            announced
                .map(|worker| worker.endpoint.clone())
                .or_else(|| earlier?.peers[peer.index].clone())
        };
        let peers = record.assigned().map(endpoint).collect();
        *assignment = Some(Assignment { record, peers });
    });
    Ok(true)
}
