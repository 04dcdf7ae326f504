//! Answering requests. An operation edits a record, and returns when the cluster has followed.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::leader::{Leader, PATIENCE};
use super::survey::QUICK_ERRAND;
use super::world::{Known, World, hosts_of, not_found};
use crate::error::{Context, Error, Result};
use crate::launch::Pulse;
use crate::name::unique_name;
use crate::records::{Phase, TopologyRecord};
use crate::request::{Errand, Request};
use crate::rpc::{Connection, in_time, reply};
use crate::zookeeper::DRAINED;
use crate::{Description, Savepoint, State, SupervisorDescription};

/// How long copying or deleting state may take.
pub(super) const LONG_ERRAND: Duration = Duration::from_secs(3600);

impl Leader<'_> {
    pub(super) async fn answer(
        &self,
        request: Request,
        caller: &mut Connection,
    ) -> Result<serde_json::Value> {
        match request {
            Request::Submit(submission) => reply(self.submit(*submission, caller).await?),
            Request::Redeploy { name, change } => {
                reply(self.redeploy(&name, change, caller).await?)
            }
            Request::SetActive { name, active } => reply(self.set_active(&name, active).await?),
            Request::Kill { name, patience_seconds } => {
                reply(self.kill(&name, patience_seconds).await?)
            }
            Request::Purge { name, keep_state, force } => {
                reply(self.purge(&name, keep_state, force).await?)
            }
            Request::Savepoint { name, to } => reply(self.savepoint(&name, to).await?),
            Request::Describe { name } => reply(self.describe(&name).await?),
            Request::AwaitEnd { name } => tokio::select! {
                ended = self.when_state(&name, State::has_ended) => reply(ended?),
                () = caller.closed() => reply(()),
            },
            Request::List => {
                let world = self.world();
                reply(Vec::from_iter(world.topologies.values().map(|known| world.describe(known))))
            }
            Request::Supervisors => reply(self.supervisors()),
            Request::Drain { supervisor, drained } => {
                reply(self.drain(&supervisor, drained).await?)
            }
            Request::Program(id) => reply(self.nimbus.uploads.programs.send(&id, caller).await?),
            Request::Arguments { deployment } => reply(self.nimbus.uploads.arguments(&deployment)?),
        }
    }

    async fn when_state(&self, name: &str, holds: impl Fn(State) -> bool) -> Result<Description> {
        self.when(|world| {
            let known = world.topology(name)?;
            Ok(holds(world.state(known)).then(|| world.describe(known)))
        })
        .await
    }

    /// Waits until a topology runs, waits or has ended.
    pub(super) async fn settled(&self, name: &str, limit: Duration) -> Result<Description> {
        let settled =
            tokio::time::timeout(limit, self.when_state(name, |state| !state.is_passing()));
        if let Ok(settled) = settled.await {
            return settled;
        }
        let Description { state, workers, .. } = self.when_state(name, |_| true).await?;
        let failure = workers.into_iter().find_map(|worker| worker.last_failure);
        let cause = failure.map_or_else(String::new, |failure| format!(": {failure}"));
        Err(Error::failed(format_args!("`{name}` is still {state} after {limit:?}{cause}")))
    }

    async fn describe(&self, name: &str) -> Result<Description> {
        let world = self.world();
        let known = world.topology(name)?;
        let mut description = world.describe(known);
        if let Some((id, supervisor)) = known.record.assigned().next()
            && let Some(supervisor) = world.supervisors.get(supervisor)
            && let Ok(pulse) =
                self.ask::<Pulse>(&supervisor.address, &Errand::Pulse(id), QUICK_ERRAND).await
        {
            description.checkpoint = Some(pulse.checkpoint);
            description.rollbacks = Some(pulse.rollbacks);
            for component in &mut description.components {
                component.counts = pulse.counts.get(&component.name).copied();
            }
        }
        Ok(description)
    }

    async fn set_active(&self, name: &str, active: bool) -> Result<Description> {
        self.change(name, |record| require_live(record).map(|()| record.active = active)).await?;
        let obeys =
            |known: &Known| known.coordinator().is_none_or(|it| it.active == known.record.active);
        self.until(|world| world.topologies.get(name).is_none_or(obeys)).await?;
        self.settled(name, PATIENCE).await
    }

    async fn kill(&self, name: &str, patience_seconds: u32) -> Result<Description> {
        let stop = |record: &mut TopologyRecord| {
            if !record.has_ended() {
                record.phase = Phase::Stopping { next: None, patience_seconds };
            }
            Ok(())
        };
        self.change(name, stop).await?;
        self.settled(name, PATIENCE + Duration::from_secs(patience_seconds.into())).await
    }

    async fn purge(&self, name: &str, keep_state: bool, force: bool) -> Result<Description> {
        let world = self.world();
        let known = world.topology(name)?;
        let description = world.describe(known);
        let deployment = &known.record.deployment;
        let _claims = (self.claims.take(name)?, self.claims.take_state(deployment)?);
        if !description.state.has_ended() {
            return Err(Error::conflict(format_args!(
                "`{name}` is {}; kill it first",
                description.state
            )));
        }
        if !keep_state {
            let state = &description.state_dir;
            let mut records = world.topologies.values().map(|known| &known.record);
            if let Some(user) =
                records.find(|it| it.deployment.shares_state_with(deployment) && !it.has_ended())
            {
                return Err(Error::conflict(format_args!(
                    "{} is in use by `{}`",
                    state.display(),
                    user.name
                )));
            }
            let (host, address) = self.site_of(known)?;
            let purge = Errand::Purge { state: state.clone(), force };
            self.ask::<()>(&address, &purge, LONG_ERRAND)
                .await
                .context(format_args!("on host `{host}`"))?;
        }
        self.term.forget(name).await?;
        self.until(|world| !world.topologies.contains_key(name)).await?;
        Ok(description)
    }

    async fn savepoint(&self, name: &str, to: Option<PathBuf>) -> Result<Savepoint> {
        let _claim = self.claims.take(name)?;
        let world = self.world();
        let known = world.topology(name)?;
        if matches!(world.state(known), State::Running | State::Inactive) {
            let asked = known.record.checkpoints_asked + 1;
            let ask = |record: &mut TopologyRecord| {
                record.checkpoints_asked = asked;
                Ok(())
            };
            self.change(name, ask).await?;
            let is_taken = |known: &Known| {
                known.record.has_ended()
                    || known.coordinator().is_some_and(|it| it.checkpoints_taken >= asked)
            };
            let taken = self.until(|world| world.topologies.get(name).is_none_or(is_taken));
            taken.await.context("waiting for a checkpoint")?;
        }
        let from = known.record.deployment.state.clone();
        let path = to.unwrap_or_else(|| {
            let name = format!("{}-{}", super::deploy::epoch_seconds(), &unique_name()[..4]);
            from.with_added_extension("savepoints").join(name)
        });
        let (host, address) = self.site_of(known)?;
        let copied =
            self.ask(&address, &Errand::CopyState { from, to: path.clone() }, LONG_ERRAND).await;
        Ok(Savepoint { checkpoint: copied.context(format_args!("on host `{host}`"))?, host, path })
    }

    /// The host and address of a supervisor that sees a topology's state: worker 0's, if it is up.
    pub(super) fn site_of(&self, known: &Known) -> Result<(String, String)> {
        let (world, sites) = (self.world(), &known.record.deployment.sites);
        let first = known.record.assigned().next().map(|(_, supervisor)| supervisor);
        let site = world.live(sites).min_by_key(|(name, _)| Some(name.as_str()) != first);
        site.map(|(_, site)| (site.host.clone(), site.address.clone())).ok_or_else(|| {
            let (name, hosts) = (&known.record.name, hosts_of(sites).join("`, `"));
            Error::unavailable(format_args!(
                "the state of `{name}` is on `{hosts}`, where no supervisor is up"
            ))
        })
    }

    fn supervisors(&self) -> Vec<SupervisorDescription> {
        let (world, now) = (self.world(), Instant::now());
        let supervisors = world.supervisors.iter().map(|(name, it)| SupervisorDescription {
            name: name.clone(),
            host: it.host.clone(),
            pid: it.pid,
            slots: it.slots,
            cpus: it.resources.millicores as f64 / 1000.0,
            memory_mib: it.resources.memory_mib,
            workers: it.tenants.iter().map(|tenant| tenant.id.topology.clone()).collect(),
            drained: world.drained.contains(name),
            avoided: self.steering.borrow().avoids(name, now),
        });
        supervisors.collect()
    }

    async fn drain(&self, name: &str, is_drained: bool) -> Result<Vec<SupervisorDescription>> {
        let claim = self.claims.take(DRAINED)?;
        let world = self.world();
        let mut drained = world.drained.clone();
        if !drained.remove(name) && !world.supervisors.contains_key(name) {
            return Err(not_found("supervisor", name, world.supervisors.keys()));
        }
        drained.extend(is_drained.then(|| name.to_owned()));
        self.term.set_drained(&drained).await?;
        self.until(|world| world.drained == drained).await?;
        drop(claim);
        if is_drained {
            in_time(PATIENCE, self.when(|world| is_vacated(world, name))).await?;
        }
        Ok(self.supervisors())
    }
}

/// A worker that fits nowhere else runs on where it is, and moves when there is room.
fn is_vacated(world: &World, supervisor: &str) -> Result<Option<()>> {
    let records = world.topologies.values().map(|known| &known.record);
    let seated: Vec<_> =
        records.filter(|it| it.assigned().any(|(_, at)| at == supervisor)).collect();
    if let Some((name, lack)) = seated.iter().find_map(|it| Some((&it.name, it.reason.as_ref()?))) {
        return Err(Error::conflict(format_args!(
            "`{supervisor}` takes no more workers, but `{name}` stays until it can move: {lack}"
        )));
    }
    let is_empty = world.supervisors.get(supervisor).is_none_or(|it| it.tenants.is_empty());
    Ok((seated.is_empty() && is_empty).then_some(()))
}

pub(super) fn require_live(record: &TopologyRecord) -> Result<()> {
    match (&record.name, &record.phase) {
        (_, Phase::Live) => Ok(()),
        (name, Phase::Stopping { .. }) => {
            Err(Error::conflict(format_args!("`{name}` is stopping")))
        }
        (name, _) => {
            Err(Error::conflict(format_args!("`{name}` has ended; submit it again to resume it")))
        }
    }
}
