//! Moving each topology toward what its record asks for: a state machine with no clock or network in it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::world::{Known, World, hosts_of};
use crate::records::{Deployment, Phase, TopologyRecord, WorkerId};
use crate::scheduler::{self, Availability, Offer, Request, Resources, Schedule, Seat, Shortage};

/// After this many failures in a row, a worker is moved and its supervisor is avoided.
const FAILURES_TO_MOVE: u32 = 3;
const AVOIDANCE: Duration = Duration::from_secs(300);

/// After this many failures in a row in one seat, or on this many supervisors, the topology is to blame.
const FAILURES_TO_GIVE_UP: u32 = 10;
const SUPERVISORS_TO_GIVE_UP: usize = 3;

/// What a leader remembers. Its successor does well enough without it.
#[derive(Default)]
pub(super) struct Steering {
    /// Until when each supervisor is avoided on account of each deployment.
    avoided: BTreeMap<(String, String), Instant>,
    /// When each stopping deployment is ended without its checkpoint.
    stop_deadlines: BTreeMap<String, Instant>,
}

#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) now: Instant,
    /// After an outage of ZooKeeper everyone looks lost, until they have had the time to come back.
    pub(super) absence_counts_from: Instant,
}

impl Steering {
    /// The records that have to change, each with the version that it replaces.
    pub(super) fn steer(&mut self, world: &World, moment: Moment) -> Vec<(TopologyRecord, i32)> {
        self.avoided.retain(|_, until| *until > moment.now);
        let is_current = |id: &String| {
            let mut records = world.topologies.values().map(|known| &known.record);
            records.any(|record| record.deployment.id == *id && !record.has_ended())
        };
        self.stop_deadlines.retain(|id, _| is_current(id));

        let mut live: Vec<_> =
            world.topologies.values().filter(|it| !it.record.has_ended()).collect();
        live.sort_by_key(|known| known.record.submitted_at);
        let mut records: Vec<_> = live.iter().map(|known| known.record.clone()).collect();
        for (known, record) in live.iter().zip(&mut records) {
            self.end_if_over(world, known, record, moment.now);
        }
        for (at, known) in live.iter().enumerate() {
            if self.needs_seating(world, known, &records[at], moment) {
                let seated = self.seat(world, known, &records[at].deployment, &records, moment);
                assign(&mut records[at], seated);
            }
        }
        let changed =
            records.into_iter().zip(live).filter(|(record, known)| *record != known.record);
        changed.map(|(record, known)| (record, known.version)).collect()
    }

    /// When to steer again though nothing has changed.
    pub(super) fn deadline(&self, moment: Moment) -> Option<Instant> {
        let deadlines = self.stop_deadlines.values().copied().chain([moment.absence_counts_from]);
        deadlines.filter(|&deadline| deadline > moment.now).min()
    }

    pub(super) fn avoids(&self, supervisor: &str, now: Instant) -> bool {
        self.avoided.iter().any(|((avoided, _), &until)| avoided == supervisor && until > now)
    }

    /// Whether a deployment would find room in place of the topology's present one.
    pub(super) fn check_room(
        &self,
        world: &World,
        known: &Known,
        next: &Deployment,
        now: Instant,
    ) -> Result<(), Shortage> {
        let records: Vec<_> = world.topologies.values().map(|it| it.record.clone()).collect();
        self.seat(world, known, next, &records, Moment { now, absence_counts_from: now }).map(drop)
    }

    fn end_if_over(
        &mut self,
        world: &World,
        known: &Known,
        record: &mut TopologyRecord,
        now: Instant,
    ) {
        let outcome = known.outcome();
        let failure =
            outcome.and_then(|it| it.failure.clone()).or_else(|| self.blame(world, record, now));
        let has_finished = outcome.is_some_and(|outcome| !outcome.was_stopped);
        let mut forced = None;
        if outcome.is_none() && failure.is_none() {
            let Phase::Stopping { patience_seconds, .. } = record.phase else { return };
            // A second kill may shorten the wait, and nothing lengthens it.
            let latest = now + Duration::from_secs(patience_seconds.into());
            let deadline = self.stop_deadlines.entry(record.deployment.id.clone());
            let deadline = *deadline.and_modify(|it| *it = latest.min(*it)).or_insert(latest);
            let is_seated = !record.generations.is_empty();
            let can_stop =
                record.reason.is_none() || known.coordinator().is_some_and(|it| it.is_running);
            if is_seated && can_stop && now < deadline {
                return;
            }
            let cost = "it did not stop at a checkpoint, and resumes from its last one";
            forced = is_seated.then(|| cost.to_owned());
        }
        record.generations.clear();
        (record.phase, record.reason) = match std::mem::replace(&mut record.phase, Phase::Live) {
            Phase::Stopping { next: Some(next), .. } => {
                record.deployment = *next;
                (Phase::Live, None)
            }
            _ if failure.is_some() => (Phase::Failed, failure),
            _ if has_finished => (Phase::Finished, None),
            _ => (Phase::Killed, forced),
        };
    }

    /// Avoids the supervisors on which a topology keeps failing, until it is clear that the topology
    /// itself is to blame. It then returns why.
    fn blame(&mut self, world: &World, record: &TopologyRecord, now: Instant) -> Option<String> {
        let deployment = &record.deployment.id;
        for (id, supervisor) in record.assigned() {
            let tenant = world.tenant(supervisor, &id);
            let Some(tenant) = tenant.filter(|it| it.failures >= FAILURES_TO_MOVE) else {
                continue;
            };
            self.avoided.insert((supervisor.to_owned(), deployment.clone()), now + AVOIDANCE);
            let blamed = self.avoided.keys().filter(|(_, cause)| cause == deployment).count();
            if blamed >= SUPERVISORS_TO_GIVE_UP || tenant.failures >= FAILURES_TO_GIVE_UP {
                self.avoided.retain(|(_, cause), _| cause != deployment);
                let (index, cause) = (id.index, tenant.last_failure.as_deref().unwrap_or_default());
                return Some(format!(
                    "worker {index} keeps failing, last on `{supervisor}`: {cause}"
                ));
            }
        }
        None
    }

    fn needs_seating(
        &self,
        world: &World,
        known: &Known,
        record: &TopologyRecord,
        moment: Moment,
    ) -> bool {
        let must_move = |(id, supervisor): (WorkerId, &str)| {
            world.drained.contains(supervisor)
                || world.tenant(supervisor, &id).is_some_and(|it| it.failures >= FAILURES_TO_MOVE)
                || !(is_live_site(world, &record.deployment, supervisor)
                    || holds_on(known, &id, moment))
        };
        let is_unseated = record.generations.is_empty() || record.reason.is_some();
        !record.has_ended() && (is_unseated || record.assigned().any(must_move))
    }

    /// Where a deployment of `known` fits beside the other `records`.
    fn seat(
        &self,
        world: &World,
        known: &Known,
        deployment: &Deployment,
        records: &[TopologyRecord],
        moment: Moment,
    ) -> Result<Schedule, Shortage> {
        let mut offers = BTreeMap::new();
        for (name, supervisor) in world.live(&deployment.sites) {
            let availability = match name {
                _ if world.drained.contains(name) => Availability::Draining,
                _ if self.avoids(name, moment.now) => Availability::Avoided,
                _ => Availability::Open,
            };
            let (host, slots, free) =
                (supervisor.host.clone(), supervisor.slots, supervisor.resources);
            offers.insert(
                &**name,
                Offer { supervisor: name.clone(), host, slots, free, availability },
            );
        }
        let others = records.iter().filter(|other| other.name != known.record.name);
        for (_, seat) in others.flat_map(seats) {
            if let Some(offer) = offers.get_mut(&*seat.supervisor) {
                offer.slots = offer.slots.saturating_sub(1);
                offer.free = offer.free.minus(seat.reserved);
            }
        }
        // A worker outlives its supervisor, and keeps its seat though no other can be had there.
        let live: BTreeSet<_> = offers.keys().copied().collect();
        for (id, seat) in seats(&known.record).filter(|(id, _)| id.deployment == deployment.id) {
            let name = &*seat.supervisor;
            let is_away = !live.contains(name) && !world.drained.contains(name);
            // With no site up, that is what the topology lacks, and not slots.
            if is_away && !live.is_empty() && holds_on(known, &id, moment) {
                let offer = offers.entry(name).or_insert_with(|| no_room(seat));
                (offer.slots, offer.free) = (offer.slots + 1, offer.free.plus(seat.reserved));
            }
        }
        scheduler::schedule(&Request {
            outline: &deployment.outline,
            workers: deployment.workers,
            offers: &offers.into_values().collect::<Vec<_>>(),
            hosts: Some(&hosts_of(&deployment.sites)),
            previous: known.record.schedule.as_ref(),
        })
    }
}

/// Gives a new generation to each worker that moves, which fences the process in its old seat.
/// Without room, workers keep their seats: a lost supervisor may come back.
fn assign(record: &mut TopologyRecord, seated: Result<Schedule, Shortage>) {
    record.reason = seated.as_ref().err().map(Shortage::to_string);
    let Ok(schedule) = seated else { return };
    let previous = record.schedule.take().map_or_else(Vec::new, |it| it.workers);
    let next = record.last_generation + 1;
    let generation = |(index, seat): (usize, &Seat)| match record.generations.get(index) {
        Some(&kept) if previous.get(index) == Some(seat) => kept,
        _ => next,
    };
    record.generations = schedule.workers.iter().enumerate().map(generation).collect();
    record.last_generation += u64::from(record.generations.contains(&next));
    record.schedule = Some(schedule);
}

fn seats(record: &TopologyRecord) -> impl Iterator<Item = (WorkerId, &Seat)> {
    record.assigned().map(|(id, _)| id).zip(record.schedule.iter().flat_map(|it| &it.workers))
}

fn is_live_site(world: &World, deployment: &Deployment, name: &str) -> bool {
    world.supervisors.get(name).is_some_and(|it| deployment.sites.get(name) == Some(&it.host))
}

/// Whether a worker whose supervisor is away may still be at work.
fn holds_on(known: &Known, id: &WorkerId, moment: Moment) -> bool {
    known.worker(id).is_some() || moment.now < moment.absence_counts_from
}

fn no_room(seat: &Seat) -> Offer {
    Offer {
        supervisor: seat.supervisor.clone(),
        host: seat.host.clone(),
        slots: 0,
        free: Resources::default(),
        availability: Availability::Open,
    }
}

#[cfg(test)]
#[path = "steering_tests.rs"]
mod tests;
