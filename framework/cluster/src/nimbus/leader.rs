//! Nimbus while it leads: one loop that reads the world and steers it, and the means by which
//! operations change a record and wait for what comes of it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::Nimbus;
use super::claims::Claims;
use super::election::Term;
use super::steering::{Moment, Steering};
use super::world::World;
use crate::error::{Error, Result};
use crate::records::TopologyRecord;
use crate::request::Errand;
use crate::rpc::{self, Connection, in_time};
use crate::runtime::sleep_until;
use crate::security::Listener;
use crate::zookeeper::{Link, Mirror};

/// How long an operation waits for the cluster to do its part.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Leader<'a> {
    pub(super) nimbus: &'a Nimbus,
    pub(super) term: Term<'a>,
    pub(super) claims: Claims,
    pub(super) steering: RefCell<Steering>,
    world: watch::Sender<Rc<World>>,
}

impl<'a> Leader<'a> {
    /// Leads until the term is over.
    pub(super) async fn lead(
        nimbus: &'a Nimbus,
        term: Term<'a>,
        mirror: &mut Mirror<'_>,
        port: &mut Listener,
    ) -> Result<()> {
        let (claims, steering, world) = Default::default();
        let leader = Self { nimbus, term, claims, steering, world };
        let mut first_reading = leader.changes();
        let calls = async {
            _ = first_reading.changed().await;
            rpc::serve(port, async |request, caller| leader.answer(request, caller).await).await
        };
        tokio::select! {
            over = leader.steer(mirror) => over,
            never = calls => match never {},
            never = leader.survey_newcomers() => match never {},
        }
    }

    async fn steer(&self, mirror: &mut Mirror<'_>) -> Result<()> {
        loop {
            let mut deadline = None;
            let round = async {
                let lull = self.claims.lull();
                let link = mirror.link().await?;
                if self.term.is_over(link).await? {
                    return Ok(false);
                }
                deadline = self.steer_once(link).await?;
                if let Err(error) = self.clean_up(lull).await {
                    tracing::warn!("old uploads could not be removed: {error}");
                }
                Ok(true)
            };
            let round = round.await;
            if round == Ok(false) {
                return Ok(());
            }
            tokio::select! {
                biased;
                next = mirror.next_round(round.map(drop)) => next?,
                () = self.claims.released.notified() => {}
                () = sleep_until(deadline) => {}
            }
        }
    }

    async fn steer_once(&self, link: &mut Link) -> Result<Option<Instant>> {
        let world = Rc::new(World::read(link).await?);
        let absence_counts_from = link.since + link.client.session_timeout();
        let moment = Moment { now: Instant::now(), absence_counts_from };
        let changes = self.steering.borrow_mut().steer(&world, moment);
        self.world.send_replace(world);
        for (record, version) in changes {
            // The later ones may count on room that this one was to give up.
            if !self.term.replace(&record, version).await? {
                break;
            }
            log_change(&record);
        }
        Ok(self.steering.borrow().deadline(moment))
    }

    /// An operation's upload is in no record yet, so this needs a lull that began before the world was read.
    async fn clean_up(&self, lull: Option<u64>) -> Result<()> {
        let unneeded = self.nimbus.uploads.unneeded(&self.world())?;
        if lull.is_none() || unneeded.is_empty() {
            return Ok(());
        }
        self.term.confirm().await?;
        if self.claims.lull() == lull { self.nimbus.uploads.remove(&unneeded) } else { Ok(()) }
    }

    pub(super) fn world(&self) -> Rc<World> {
        self.world.borrow().clone()
    }

    pub(super) fn changes(&self) -> watch::Receiver<Rc<World>> {
        self.world.subscribe()
    }

    /// Waits until `find` finds something in the world, for as long as that takes.
    pub(super) async fn when<T>(&self, find: impl Fn(&World) -> Result<Option<T>>) -> Result<T> {
        let mut changes = self.changes();
        loop {
            if let Some(found) = find(&changes.borrow_and_update())? {
                return Ok(found);
            }
            changes.changed().await.map_err(Error::unavailable)?;
        }
    }

    pub(super) async fn until(&self, holds: impl Fn(&World) -> bool) -> Result<()> {
        in_time(PATIENCE, self.when(|world| Ok(holds(world).then_some(())))).await
    }

    /// Edits a topology's record, and returns once the world shows the edit.
    pub(super) async fn change(
        &self,
        name: &str,
        edit: impl Fn(&mut TopologyRecord) -> Result<()>,
    ) -> Result<()> {
        loop {
            let world = self.world();
            let known = world.topology(name)?;
            let mut record = known.record.clone();
            edit(&mut record)?;
            if record == known.record {
                return Ok(());
            }
            let is_written = self.term.replace(&record, known.version).await?;
            let version = |world: &World| world.topologies.get(name).map(|known| known.version);
            self.until(|world| version(world) != Some(known.version)).await?;
            if is_written {
                return Ok(());
            }
        }
    }

    /// Sends a supervisor on an errand.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        address: &str,
        errand: &Errand,
        limit: Duration,
    ) -> Result<T> {
        in_time(limit, async {
            let credentials = &self.nimbus.credentials;
            let mut connection = Connection::open(address, rpc::SUPERVISOR, credentials).await?;
            connection.send(errand).await?;
            connection.answer().await
        })
        .await
    }
}

fn log_change(record: &TopologyRecord) {
    let seats: Vec<_> = record.assigned().map(|(_, supervisor)| supervisor).collect();
    match (&record.name, &record.reason) {
        (name, reason) if record.has_ended() => {
            let reason = reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
            tracing::info!("`{name}` has ended as {:?}{reason}", record.phase);
        }
        (name, Some(lack)) => tracing::warn!("`{name}` cannot be seated: {lack}"),
        (name, None) => tracing::info!("`{name}` has its workers on {}", seats.join(", ")),
    }
}
