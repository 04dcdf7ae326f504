//! The life of a submit, and of an update or a rebalance. All that can be checked is checked before
//! the record is written, so a refusal changes nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use pampero_core::{ComponentKind, Outline};

use super::home::Leanings;
use super::leader::{Leader, PATIENCE};
use super::operations::{LONG_ERRAND, require_live};
use super::survey::QUICK_ERRAND;
use super::world::{World, not_found};
use crate::error::{Context, Error, Result};
use crate::launch::{INSPECTION_TIME, Inspection, StateCheck};
use crate::name::{check_name, unique_name};
use crate::paths::Paths;
use crate::records::{Deployment, Phase, TopologyRecord};
use crate::request::{Change, Errand, Submission, Trial};
use crate::rpc::Connection;
use crate::zookeeper::{MAX_NODE_BYTES, encode};
use crate::{DEFAULT_STOP_SECONDS, Description, Repeats, Submitted};

/// Ended ones count until they are purged.
const MAX_TOPOLOGIES: usize = 1000;
const MAX_WORKERS: usize = 256;

/// A record holds two deployments during an update, and a schedule.
const MAX_OUTLINE_BYTES: usize = MAX_NODE_BYTES / 6;

impl Leader<'_> {
    pub(super) async fn submit(
        &self,
        submission: Submission,
        caller: &mut Connection,
    ) -> Result<Submitted> {
        let Submission { program, arguments, working_dir, options, inspection, view } = submission;
        let name = options.name.unwrap_or_else(|| inspection.outline.name.clone());
        check_name(&name)?;
        let state = inspection.state.or(options.state);
        let mut deployment = Deployment {
            id: unique_name(),
            program,
            working_dir,
            parallelism: BTreeMap::new(),
            outline: inspection.outline,
            workers: options.workers.unwrap_or(1),
            state: state.unwrap_or_else(|| self.nimbus.config.nimbus.state.join(&name)),
            real_state: Default::default(),
            dropped_state: options.drop_state,
            host: options.host,
            sites: Default::default(),
        };
        check_limits(&deployment)?;
        let name_claim = self.claims.take(&name)?;
        let world = self.world();
        check_vacant(&world, &name, &deployment)?;
        self.nimbus.uploads.take_program(&deployment.program, caller).await?;

        let Deployment { outline, working_dir, state, host, .. } = &deployment;
        let paths = Paths::of(outline, working_dir, state).reading(options.from.clone());
        let earlier = world.topologies.values().map(|known| &known.record);
        let earlier =
            earlier.filter(|it| it.deployment.state == *state).max_by_key(|it| it.submitted_at);
        let recorded = earlier.map(|record| &record.deployment.sites);
        let leanings = Leanings { host: host.as_deref(), recorded, submitter: Some(&view) };
        let (home, sites) = self.survey(&paths, outline.needs_one_host(), leanings).await?;

        // Only the home can tell which other paths lead to the same folder.
        deployment.real_state = home.view.real_state.clone();
        let claims = (name_claim, self.claims.take_state(&deployment)?);
        check_vacant(&self.world(), &name, &deployment)?;

        let Deployment { outline, state, .. } = &deployment;
        let at_home = async {
            let unused = Errand::CheckUnused { state: state.clone() };
            self.ask::<()>(&home.address, &unused, QUICK_ERRAND).await?;
            let mut trial = trial(&deployment, arguments.clone());
            trial.check.state = options.from.clone().unwrap_or(trial.check.state);
            if let Some(difference) =
                outline.difference(&self.try_out(&home.address, trial).await?.outline)
            {
                return Err(Error::invalid(format_args!(
                    "the program builds another graph than where it was submitted: {difference}; \
                     a graph may depend on the arguments only"
                )));
            }
            let Some(from) = options.from else { return Ok(None) };
            let copy = Errand::CopyState { from, to: state.clone() };
            let after_checkpoint = self.ask(&home.address, &copy, LONG_ERRAND).await?;
            Ok(Some(Repeats { after_checkpoint, sinks: sinks(outline) }))
        };
        let repeats = at_home.await.context(format_args!("on host `{}`", home.host))?;

        self.nimbus.uploads.keep_arguments(&deployment.id, &arguments).await?;
        self.record(&name, Deployment { sites, ..deployment }, !options.inactive).await?;
        drop(claims);
        Ok(Submitted { topology: self.settled(&name, PATIENCE).await?, repeats })
    }

    async fn record(&self, name: &str, deployment: Deployment, active: bool) -> Result<()> {
        let world = self.world();
        let earlier = world.topologies.get(name);
        let last_generation = earlier.map_or(0, |known| known.record.last_generation);
        let record = TopologyRecord {
            active,
            last_generation,
            ..TopologyRecord::new(name, deployment, epoch_seconds())
        };
        let version = |world: &World| world.topologies.get(name).map(|known| known.version);
        if !self.term.submit(&record, version(&world)).await? {
            return Err(Error::conflict(format_args!("`{name}` changed while it was submitted")));
        }
        self.until(|now| version(now) != version(&world)).await
    }

    pub(super) async fn redeploy(
        &self,
        name: &str,
        change: Change,
        caller: &mut Connection,
    ) -> Result<Description> {
        let claim = self.claims.take(name)?;
        let world = self.world();
        let known = world.topology(name)?;
        require_live(&known.record)?;
        let present = &known.record.deployment;
        let (mut next, arguments) = self.changed(present, change, caller).await?;

        let (host, address) = self.site_of(known)?;
        let tried = self.try_out(&address, trial(&next, arguments.clone())).await;
        let inspection = tried.context(format_args!("on host `{host}`"))?;
        if inspection.state.is_some_and(|state| state != present.state) {
            let state = present.state.display();
            return Err(Error::invalid(format_args!("an update must keep the state in {state}")));
        }
        next.outline = inspection.outline;
        check_limits(&next)?;
        let paths = Paths::of(&next.outline, &next.working_dir, &next.state);
        let leanings = Leanings {
            host: present.host.as_deref(),
            recorded: Some(&present.sites),
            submitter: None,
        };
        (_, next.sites) = self.survey(&paths, next.outline.needs_one_host(), leanings).await?;
        let room = self.steering.borrow().check_room(&self.world(), known, &next, Instant::now());
        room.map_err(|lack| Error::conflict(format_args!("`{name}` stays as it is: {lack}")))?;

        self.nimbus.uploads.keep_arguments(&next.id, &arguments).await?;
        let stop = |record: &mut TopologyRecord| {
            require_live(record)?;
            let next = Some(Box::new(next.clone()));
            record.phase = Phase::Stopping { next, patience_seconds: DEFAULT_STOP_SECONDS };
            Ok(())
        };
        self.change(name, stop).await?;
        drop(claim);
        self.settled(name, PATIENCE + Duration::from_secs(DEFAULT_STOP_SECONDS.into())).await
    }

    /// The next deployment and its arguments, with the outline and sites still to be found.
    async fn changed(
        &self,
        present: &Deployment,
        change: Change,
        caller: &mut Connection,
    ) -> Result<(Deployment, Vec<String>)> {
        let components = || present.outline.components.iter().map(|component| &component.name);
        if let Some(unknown) =
            change.parallelism.keys().find(|it| components().all(|name| name != *it))
        {
            return Err(not_found("component", unknown, components()));
        }
        let mut next = Deployment {
            id: unique_name(),
            workers: change.workers.unwrap_or(present.workers),
            dropped_state: change.dropped_state,
            ..present.clone()
        };
        if let Some(program) = change.program {
            self.nimbus.uploads.take_program(&program, caller).await?;
            next.program = program;
        }
        let mut arguments = self.nimbus.uploads.arguments(&present.id)?;
        if let Some(given) = change.arguments {
            // They may set the parallelism themselves.
            next.parallelism.clear();
            (arguments, next.working_dir) = given;
        }
        next.parallelism.extend(change.parallelism);
        Ok((next, arguments))
    }

    async fn try_out(&self, address: &str, trial: Trial) -> Result<Inspection> {
        self.ask(address, &Errand::Inspect(trial), PATIENCE + INSPECTION_TIME).await
    }
}

fn trial(deployment: &Deployment, arguments: Vec<String>) -> Trial {
    let Deployment { program, working_dir, parallelism, state, dropped_state, .. } =
        deployment.clone();
    let check = StateCheck { state, dropped: dropped_state };
    Trial { program, arguments, working_dir, parallelism, check }
}

fn check_limits(deployment: &Deployment) -> Result<()> {
    if !(1..=MAX_WORKERS).contains(&deployment.workers) {
        return Err(Error::invalid(format_args!("a topology has 1 to {MAX_WORKERS} workers")));
    }
    if encode(&deployment.outline).context("the graph")?.len() > MAX_OUTLINE_BYTES {
        let limit = MAX_OUTLINE_BYTES >> 10;
        return Err(Error::invalid(format_args!(
            "the graph's outline is over the limit of {limit} KiB"
        )));
    }
    Ok(())
}

fn check_vacant(world: &World, name: &str, deployment: &Deployment) -> Result<()> {
    for (other, known) in &world.topologies {
        let (state, folder) = (world.state(known), &known.record.deployment.state);
        if other == name && !state.has_ended() {
            return Err(Error::conflict(format_args!(
                "a topology named `{name}` is already {state}; update it, kill it, or choose another --name"
            )));
        }
        if known.record.deployment.shares_state_with(deployment) && !state.has_ended() {
            return Err(Error::conflict(format_args!(
                "{} is in use by `{other}`",
                folder.display()
            )));
        }
    }
    if world.topologies.len() >= MAX_TOPOLOGIES && !world.topologies.contains_key(name) {
        return Err(Error::conflict(format_args!(
            "the cluster has its limit of {MAX_TOPOLOGIES} topologies; purge some that have ended"
        )));
    }
    Ok(())
}

fn sinks(outline: &Outline) -> Vec<String> {
    let sinks = outline.components.iter().filter(|it| it.kind == ComponentKind::Sink);
    sinks.map(|sink| sink.name.clone()).collect()
}

pub(super) fn epoch_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}
