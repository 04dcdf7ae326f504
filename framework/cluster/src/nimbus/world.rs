//! All that the leading nimbus knows, as of one reading of ZooKeeper.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, ErrorKind, Result};
use crate::records::{
    Drained, Ledger, Outcome, Phase, Sites, SupervisorRecord, Tenant, TopologyRecord, WorkerId,
    WorkerRecord,
};
use crate::zookeeper::{self, Link};
use crate::{ComponentDescription, Description, State, WorkerDescription};

#[derive(Clone, Default)]
pub(super) struct World {
    pub(super) supervisors: BTreeMap<String, SupervisorRecord>,
    pub(super) drained: Drained,
    pub(super) topologies: BTreeMap<String, Known>,
}

/// One topology: what it should be doing, and what its workers report.
#[derive(Clone)]
pub(super) struct Known {
    pub(super) record: TopologyRecord,
    pub(super) version: i32,
    pub(super) ledger: Ledger,
    pub(super) workers: Vec<WorkerRecord>,
}

impl World {
    pub(super) async fn read(link: &mut Link) -> Result<Self> {
        let drained = link.record(zookeeper::DRAINED).await?.unwrap_or_default();
        let mut world = Self { drained, ..Self::default() };
        for name in link.children(zookeeper::SUPERVISORS).await? {
            let record = link.record(&zookeeper::supervisor(&name)).await?;
            world.supervisors.extend(record.map(|record| (name, record)));
        }
        for name in link.children(zookeeper::TOPOLOGIES).await? {
            let Some((record, version)) = link.versioned(&zookeeper::topology(&name)).await? else {
                continue;
            };
            let ledger = link.workers_record(&zookeeper::ledger(&name)).await?.unwrap_or_default();
            let workers = link.workers(&name).await?;
            world.topologies.insert(name, Known { record, version, ledger, workers });
        }
        Ok(world)
    }

    pub(super) fn topology(&self, name: &str) -> Result<&Known> {
        self.topologies.get(name).ok_or_else(|| not_found("topology", name, self.topologies.keys()))
    }

    pub(super) fn tenant(&self, supervisor: &str, id: &WorkerId) -> Option<&Tenant> {
        self.supervisors.get(supervisor)?.tenants.iter().find(|tenant| tenant.id == *id)
    }

    /// The live supervisors among some sites. A name that has moved to another host is not the same site.
    pub(super) fn live(&self, sites: &Sites) -> impl Iterator<Item = (&String, &SupervisorRecord)> {
        self.supervisors.iter().filter(|(name, it)| sites.get(*name) == Some(&it.host))
    }

    pub(super) fn state(&self, known: &Known) -> State {
        let record = &known.record;
        let is_running = |(id, _)| known.worker(&id).is_some_and(|worker| worker.is_running);
        match (&record.phase, known.coordinator()) {
            (Phase::Stopping { next: Some(_), .. }, _) => State::Restarting,
            (Phase::Stopping { next: None, .. }, _) => State::Stopping,
            (Phase::Live, Some(coordinator)) if record.assigned().all(is_running) => {
                if coordinator.active { State::Running } else { State::Inactive }
            }
            (Phase::Live, _) if record.reason.is_some() => State::Waiting,
            (Phase::Live, _) => State::Starting,
            _ if self.has_processes(known) => State::Stopping,
            (Phase::Finished, _) => State::Finished,
            (Phase::Killed, _) => State::Killed,
            (Phase::Failed, _) => State::Failed,
        }
    }

    /// A supervisor sees a process end at once, while its node lasts until its session times out.
    fn has_processes(&self, known: &Known) -> bool {
        let mut tenants = self.supervisors.values().flat_map(|supervisor| &supervisor.tenants);
        tenants.any(|tenant| tenant.id.topology == known.record.name)
            || known.workers.iter().any(|worker| !self.supervisors.contains_key(&worker.supervisor))
    }

    pub(super) fn describe(&self, known: &Known) -> Description {
        let (record, outcome) = (&known.record, known.outcome());
        let deployment = &record.deployment;
        let components = deployment.outline.components.iter().map(|it| ComponentDescription {
            name: it.name.clone(),
            kind: it.kind,
            parallelism: it.parallelism,
            counts: outcome.and_then(|outcome| outcome.counts.get(&it.name).copied()),
        });
        Description {
            name: record.name.clone(),
            state: self.state(known),
            reason: record.reason.clone(),
            guarantee: deployment.outline.guarantee,
            program: deployment.program.to_string(),
            submitted_at: record.submitted_at,
            state_dir: deployment.state.clone(),
            hosts: hosts_of(&deployment.sites),
            workers: self.describe_workers(known),
            components: components.collect(),
            checkpoint: None,
            rollbacks: None,
            result: outcome.map(|outcome| outcome.result.clone()).unwrap_or_default(),
        }
    }

    fn describe_workers(&self, known: &Known) -> Vec<WorkerDescription> {
        let Some(schedule) = &known.record.schedule else { return Vec::new() };
        let describe = |(id, supervisor): (WorkerId, &str)| {
            let (tenant, worker) = (self.tenant(supervisor, &id), known.worker(&id));
            WorkerDescription {
                index: id.index,
                host: schedule.workers[id.index].host.clone(),
                supervisor: supervisor.to_owned(),
                generation: id.generation,
                pid: tenant.map_or(worker.map(|worker| worker.pid), |tenant| tenant.pid),
                address: worker.map(|worker| worker.endpoint.address.clone()),
                tasks: schedule.placement.iter().flatten().filter(|&&at| at == id.index).count(),
                last_failure: tenant.and_then(|tenant| tenant.last_failure.clone()),
            }
        };
        known.record.assigned().map(describe).collect()
    }
}

impl Known {
    pub(super) fn worker(&self, id: &WorkerId) -> Option<&WorkerRecord> {
        self.workers.iter().find(|worker| worker.id == *id)
    }

    pub(super) fn coordinator(&self) -> Option<&WorkerRecord> {
        self.worker(&self.record.assigned().next()?.0)
    }

    pub(super) fn outcome(&self) -> Option<&Outcome> {
        self.ledger.outcome.as_ref().filter(|_| self.ledger.deployment == self.record.deployment.id)
    }
}

pub(super) fn hosts_of(sites: &Sites) -> Vec<String> {
    sites.values().cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn not_found<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Error {
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(name, known));
    let hint = nearest.map_or_else(String::new, |nearest| format!("; the nearest is `{nearest}`"));
    let name = name.escape_debug();
    Error::new(ErrorKind::NotFound, format_args!("there is no {what} `{name}`{hint}"))
}
