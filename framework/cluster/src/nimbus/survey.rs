//! Proving which supervisors share a topology's files.
//!
//! Two share them when each input is the very same file to both, and one finds the marks that the
//! other has just left in the state folder and at every output.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::home::{Leanings, Sighting, choose_home};
use super::leader::Leader;
use super::world::World;
use crate::error::Result;
use crate::name::unique_name;
use crate::paths::{Paths, View};
use crate::records::{Deployment, Sites, TopologyRecord};
use crate::request::Errand;

/// A supervisor that takes longer is left out, so that a frozen one holds nobody up.
pub(super) const QUICK_ERRAND: Duration = Duration::from_secs(3);
const ASKED_AT_ONCE: usize = 64;

impl Leader<'_> {
    /// Finds a topology's home, and the sites that share its files.
    pub(super) async fn survey(
        &self,
        paths: &Paths,
        one_host: bool,
        leanings: Leanings<'_>,
    ) -> Result<(Sighting, Sites)> {
        let sightings = self.look(paths, |_| true).await;
        let home = choose_home(&sightings, paths, leanings)?;
        Ok((home.clone(), self.prove(paths, home, &sightings, one_host, leanings.host).await))
    }

    async fn look(&self, paths: &Paths, is_asked: impl Fn(&str) -> bool) -> Vec<Sighting> {
        let (world, errand) = (&*self.world(), &Errand::Look(paths.clone()));
        let asked = world.supervisors.iter().filter(|(name, _)| is_asked(name));
        let sightings = asked.map(|(name, supervisor)| async move {
            let view: View = self.ask(&supervisor.address, errand, QUICK_ERRAND).await.ok()?;
            (view.inputs.len() == paths.inputs.len()).then(|| Sighting {
                supervisor: name.clone(),
                host: supervisor.host.clone(),
                address: supervisor.address.clone(),
                is_drained: world.drained.contains(name),
                workers: supervisor.tenants.len(),
                view,
            })
        });
        gather(sightings).await
    }

    async fn prove(
        &self,
        paths: &Paths,
        home: &Sighting,
        sightings: &[Sighting],
        one_host: bool,
        host: Option<&str>,
    ) -> Sites {
        let site = |it: &Sighting| (it.supervisor.clone(), it.host.clone());
        let is_likely = |it: &&Sighting| {
            it.supervisor != home.supervisor
                && it.view.inputs == home.view.inputs
                && it.answers_to(host)
                && (!one_host || it.host == home.host)
        };
        let likely: Vec<_> = sightings.iter().filter(is_likely).collect();
        let mut sites = Sites::from([site(home)]);
        if likely.is_empty() {
            return sites;
        }
        let mark = unique_name();
        let [leave, find, remove] = [Errand::Mark, Errand::FindMarks, Errand::RemoveMarks]
            .map(|errand| errand(paths.clone(), mark.clone()));
        match self.ask(&home.address, &leave, QUICK_ERRAND).await {
            Ok(()) => {
                let finder = async |it: &Sighting| {
                    self.ask::<bool>(&it.address, &find, QUICK_ERRAND).await.ok()?.then(|| site(it))
                };
                sites.extend(gather(likely.into_iter().map(|it| finder(it))).await);
            }
            Err(error) => {
                tracing::warn!("what `{}` shares is not proved: {error}", home.supervisor)
            }
        }
        _ = self.ask::<()>(&home.address, &remove, QUICK_ERRAND).await;
        sites
    }

    /// Surveys each supervisor that joins, ahead of the day when a topology has to move there.
    pub(super) async fn survey_newcomers(&self) -> Infallible {
        let (mut changes, mut asked) = (self.changes(), BTreeSet::new());
        loop {
            let world = changes.borrow_and_update().clone();
            let mut strangers = BTreeSet::new();
            for record in world.topologies.values().map(|known| &known.record) {
                let theirs = strangers_to(record, &world);
                if !theirs.is_subset(&asked) {
                    let is_stranger = |name: &str| theirs.iter().any(|it| it.supervisor == name);
                    if let Err(error) = self.admit(record, is_stranger).await {
                        tracing::warn!("the hosts of `{}` stay as they are: {error}", record.name);
                    }
                }
                strangers.extend(theirs);
            }
            asked = strangers;
            _ = changes.changed().await;
        }
    }

    async fn admit(
        &self,
        record: &TopologyRecord,
        is_stranger: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let Deployment { id, outline, working_dir, state, host, sites, .. } = &record.deployment;
        let paths = Paths::of(outline, working_dir, state);
        let sightings =
            self.look(&paths, |name| is_stranger(name) || sites.contains_key(name)).await;
        let witness = sightings.iter().find(|it| !is_stranger(&it.supervisor));
        let Some(witness) = witness else { return Ok(()) };
        let one_host = outline.needs_one_host();
        let proved = self.prove(&paths, witness, &sightings, one_host, host.as_deref()).await;
        let admit = |record: &mut TopologyRecord| {
            if record.deployment.id == *id {
                record.deployment.sites.extend(proved.clone());
            }
            Ok(())
        };
        self.change(&record.name, admit).await
    }
}

/// One life of a supervisor that is not yet a site of one deployment.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stranger {
    deployment: String,
    supervisor: String,
    pid: u32,
}

/// Nothing can be proved while no site is there to be the witness.
fn strangers_to(record: &TopologyRecord, world: &World) -> BTreeSet<Stranger> {
    let Deployment { id, sites, .. } = &record.deployment;
    if record.has_ended() || world.live(sites).next().is_none() {
        return BTreeSet::new();
    }
    let strangers =
        world.supervisors.iter().filter(|(name, it)| sites.get(*name) != Some(&it.host));
    strangers
        .map(|(name, it)| Stranger {
            deployment: id.clone(),
            supervisor: name.clone(),
            pid: it.pid,
        })
        .collect()
}

async fn gather<T>(answers: impl Iterator<Item: Future<Output = Option<T>>>) -> Vec<T> {
    let answers: Vec<_> = stream::iter(answers).buffered(ASKED_AT_ONCE).collect().await;
    answers.into_iter().flatten().collect()
}
