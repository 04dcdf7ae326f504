//! Seating workers on supervisors.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::shortage::Lack;
use super::{Availability, Offer, Request, Resources, Seat, Shortage};

pub(super) fn seat(request: &Request<'_>, needs: &[Resources]) -> Result<Vec<Seat>, Shortage> {
    let one_host = request.outline.needs_one_host();
    let shortage = |lack| Shortage { lack, hosts: request.hosts.map(<[_]>::to_vec), one_host };
    let is_allowed = |offer: &&Offer| request.hosts.is_none_or(|it| it.contains(&offer.host));
    let mut offers: Vec<_> = request.offers.iter().filter(is_allowed).collect();
    if offers.is_empty() {
        return Err(shortage(Lack::Supervisors));
    }
    offers.retain(|offer| offer.availability != Availability::Draining);
    if offers.is_empty() {
        return Err(shortage(Lack::Undrained));
    }
    offers.retain(|offer| offer.slots > 0);

    let party = Party::new(needs, request.previous.map_or(&[], |it| &it.workers));
    let chosen = if one_host { party.seat_on_one_host(&offers) } else { party.seat(&offers) };
    let seats = chosen.map_err(shortage)?.into_iter().zip(needs).map(|(offer, &reserved)| Seat {
        supervisor: offer.supervisor.clone(),
        host: offer.host.clone(),
        reserved,
    });
    Ok(seats.collect())
}

/// How to seat workers. Each is tried when those before it leave a worker standing.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Workers stay where they were, and the rest spread over the hosts.
    Stay,
    /// Any worker may move to make room.
    Spread,
    /// Each takes the tightest place, which leaves the most room for the others.
    Pack,
}

/// The workers to be seated.
struct Party<'a> {
    needs: &'a [Resources],
    total: Resources,
    largest_first: Vec<usize>,
    previous: &'a [Seat],
}

/// Each worker's supervisor.
type Chosen<'o> = Result<Vec<&'o Offer>, Lack>;

impl<'a> Party<'a> {
    fn new(needs: &'a [Resources], previous: &'a [Seat]) -> Self {
        let total = Resources::total(needs.iter().copied());
        let mut largest_first: Vec<_> = (0..needs.len()).collect();
        largest_first.sort_by_key(|&worker| Reverse(needs[worker].share_of(total)));
        Self { needs, total, largest_first, previous }
    }

    /// Chooses the best host that has room, or tells what the host with the most slots lacks.
    fn seat_on_one_host<'o>(&self, offers: &[&'o Offer]) -> Chosen<'o> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for &offer in offers {
            hosts.entry(&offer.host).or_default().push(offer);
        }
        let cost = |chosen: &[&Offer]| {
            let stayed = chosen.iter().zip(self.previous).filter(|(new, old)| new.host == old.host);
            (chosen.iter().filter(|offer| is_avoided(offer)).count(), Reverse(stayed.count()))
        };
        let tries = hosts.values().map(|offers| (self.seat(offers), Reverse(slots(offers))));
        let best = tries
            .min_by_key(|(chosen, slots)| (chosen.as_deref().map(cost).map_err(|_| ()), *slots));
        best.map_or_else(|| self.seat(&[]), |(chosen, _)| chosen)
    }

    fn seat<'o>(&self, offers: &[&'o Offer]) -> Chosen<'o> {
        let (needed, free) = (self.needs.len(), slots(offers));
        if free < needed {
            return Err(Lack::Slots { needed, free });
        }
        let free = Resources::total(offers.iter().map(|offer| offer.free));
        if !free.covers(self.total) {
            return Err(Lack::Resources { needed: self.total, free });
        }
        self.follow(Strategy::Stay, offers)
            .or_else(|_| self.follow(Strategy::Spread, offers))
            .or_else(|_| self.follow(Strategy::Pack, offers))
    }

    fn follow<'o>(&self, strategy: Strategy, offers: &[&'o Offer]) -> Chosen<'o> {
        let mut room = Room::new(offers);
        let by_name: HashMap<_, _> = offers.iter().map(|it| &it.supervisor).zip(0..).collect();
        let home = |worker: usize| by_name.get(&self.previous.get(worker)?.supervisor).copied();
        let mut chosen = vec![None; self.needs.len()];
        if strategy == Strategy::Stay {
            // Those on avoided supervisors stay only if no open one has room for them.
            for avoided in [false, true] {
                for &worker in &self.largest_first {
                    let need = self.needs[worker];
                    let may_stay = |&at: &usize| {
                        is_avoided(offers[at]) == avoided
                            && room.fits(at, need)
                            && !(avoided && room.fitting(need).any(|it| !is_avoided(offers[it])))
                    };
                    if let Some(at) = home(worker).filter(may_stay) {
                        chosen[worker] = Some(room.take(at, need));
                    }
                }
            }
        }
        for &worker in &self.largest_first {
            if chosen[worker].is_some() {
                continue;
            }
            let (need, home) = (self.needs[worker], home(worker));
            let at = match strategy {
                Strategy::Pack => room.tightest(need, self.total),
                _ => room.least_crowded(need, home),
            };
            let at = at.ok_or_else(|| Lack::Room { needed: need, most: room.most(self.total) })?;
            chosen[worker] = Some(room.take(at, need));
        }
        Ok(chosen.into_iter().flatten().collect())
    }
}

fn is_avoided(offer: &Offer) -> bool {
    offer.availability == Availability::Avoided
}

fn slots(offers: &[&Offer]) -> usize {
    offers.iter().map(|offer| offer.slots).fold(0, usize::saturating_add)
}

/// What is left of the offers as workers take their seats.
struct Room<'o> {
    tables: Vec<Table<'o>>,
    seated_by_host: Vec<usize>,
}

struct Table<'o> {
    offer: &'o Offer,
    host: usize,
    seated: usize,
    free: Resources,
}

impl<'o> Room<'o> {
    fn new(offers: &[&'o Offer]) -> Self {
        let mut hosts = HashMap::new();
        let tables = offers.iter().enumerate().map(|(at, &offer)| {
            let host = *hosts.entry(&offer.host).or_insert(at);
            Table { offer, host, seated: 0, free: offer.free }
        });
        Self { tables: tables.collect(), seated_by_host: vec![0; offers.len()] }
    }

    fn fits(&self, at: usize, need: Resources) -> bool {
        let table = &self.tables[at];
        table.seated < table.offer.slots && table.free.covers(need)
    }

    fn fitting(&self, need: Resources) -> impl Iterator<Item = usize> {
        (0..self.tables.len()).filter(move |&at| self.fits(at, need))
    }

    fn least_crowded(&self, need: Resources, home: Option<usize>) -> Option<usize> {
        self.fitting(need).min_by_key(|&at| {
            let Table { offer, host, seated, .. } = self.tables[at];
            let crowd = self.seated_by_host[host];
            (is_avoided(offer), crowd, Some(at) != home, seated, Reverse(offer.slots))
        })
    }

    fn tightest(&self, need: Resources, whole: Resources) -> Option<usize> {
        let free = |at: usize| self.tables[at].free.share_of(whole);
        self.fitting(need).min_by_key(|&at| (is_avoided(self.tables[at].offer), free(at)))
    }

    /// What the roomiest supervisor with a free slot has left.
    fn most(&self, whole: Resources) -> Resources {
        let free = self.fitting(Resources::default()).map(|at| self.tables[at].free);
        free.max_by_key(|free| free.share_of(whole)).unwrap_or_default()
    }

    fn take(&mut self, at: usize, need: Resources) -> &'o Offer {
        let table = &mut self.tables[at];
        table.seated += 1;
        table.free = table.free.minus(need);
        self.seated_by_host[table.host] += 1;
        table.offer
    }
}
