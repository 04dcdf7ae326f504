//! A task's way into the queues of the subscribers that are not chained to it.

use std::rc::Rc;

use super::Chain;
use super::route::{Chooser, Route, less_used};
use crate::flow::{Lineage, Outbound};
use crate::tuple::key::{KeyHash, KeyHasher, owner_of, range_of_hash};
use crate::{Error, MAX_NESTING, MAX_TUPLE_BYTES, Result, Tuple, ValueRef};

pub(super) struct Queues {
    pub(super) outbounds: Vec<Outbound>,
    hasher: KeyHasher,
    chain: Rc<Chain>,
}

/// A fields grouping whose fields are in the stream's order, with all that it needs at hand.
#[derive(Clone, Copy)]
pub(super) struct KeyedLane {
    /// A bit for each field of the key.
    fields: u64,
    first_outbound: usize,
    tasks: usize,
    input: u16,
}

impl KeyedLane {
    pub(super) fn of(route: &Route) -> Option<Self> {
        let Chooser::Fields(fields) = &route.chooser else { return None };
        let fits = fields.is_sorted_by(|a, b| a < b) && fields.iter().all(|&field| field < 64);
        let (first_outbound, tasks) = (route.outbounds.start, route.outbounds.len());
        fits.then(|| Self {
            fields: fields.iter().map(|field| 1 << field).sum(),
            first_outbound,
            tasks,
            input: route.input,
        })
    }
}

impl Queues {
    pub(super) fn new(outbounds: Vec<Outbound>, chain: &Rc<Chain>) -> Self {
        Self { outbounds, hasher: chain.wiring.key_hasher(), chain: Rc::clone(chain) }
    }

    /// As [`send`](Self::send), for the one route that a lane stands for.
    #[inline(always)]
    pub(super) fn send_keyed(
        &mut self,
        lane: &KeyedLane,
        values: &[ValueRef<'_>],
        lineage: Lineage<'_>,
        fault: &mut Option<Error>,
    ) -> u64 {
        let (mut key, mut fields) = (self.hasher.start(), lane.fields);
        for value in values {
            if fields & 1 == 1 {
                key.add(value);
            }
            fields >>= 1;
        }
        let (stable, key) = key.finish();
        let outbound = lane.first_outbound + owner_of(range_of_hash(stable), lane.tasks);
        noting(fault, self.push(outbound, lane.input, key, values, lineage))
    }

    /// Sends a row to the tasks that a route picks, and returns the XOR of its edges.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        route: &mut Route,
        direct: Option<(u32, u32)>,
        tuple: &Tuple<'_>,
        lineage: Lineage<'_>,
        fault: &mut Option<Error>,
    ) -> u64 {
        let (task, key) = match &mut route.chooser {
            Chooser::Fields(fields) => {
                let (stable, key) = self.hashes_of(fields, tuple.values);
                (owner_of(range_of_hash(stable), route.outbounds.len()), key)
            }
            Chooser::Shuffle(dealer) => {
                (dealer.choose(&self.outbounds[route.outbounds.clone()]), KeyHash::NONE)
            }
            Chooser::Global => (0, KeyHash::NONE),
            _ => return noting(fault, self.send_by_rare_route(route, direct, tuple, lineage)),
        };
        noting(
            fault,
            self.push(route.outbounds.start + task, route.input, key, tuple.values, lineage),
        )
    }

    /// The hash that picks a key's task, and the one that the task finds its state by.
    #[inline(always)]
    fn hashes_of(&self, fields: &[usize], values: &[ValueRef<'_>]) -> (u64, KeyHash) {
        self.hasher.hashes(fields.iter().map(|&field| values[field]))
    }

    #[inline(always)]
    fn push(
        &mut self,
        outbound: usize,
        input: u16,
        key: KeyHash,
        values: &[ValueRef<'_>],
        lineage: Lineage<'_>,
    ) -> Result<u64> {
        self.outbounds[outbound]
            .push(input, key, lineage, values, &self.chain)
            .ok_or_else(too_large)
    }

    /// The groupings that are kept out of the hot path.
    #[inline(never)]
    fn send_by_rare_route(
        &mut self,
        route: &mut Route,
        direct: Option<(u32, u32)>,
        tuple: &Tuple<'_>,
        lineage: Lineage<'_>,
    ) -> Result<u64> {
        let Route { component, input, outbounds, chooser } = route;
        let (first, tasks) = (outbounds.start, outbounds.len());
        let stable = match chooser {
            Chooser::PartialKey(fields, _) => self.hashes_of(fields, tuple.values).0,
            _ => 0,
        };
        let mut send = |xor: u64, task: usize| {
            if task >= tasks {
                return Err(Error::unrecoverable(format_args!(
                    "a custom grouping chose task {task} of only {tasks}"
                )));
            }
            Ok(xor ^ self.push(first + task, *input, KeyHash::NONE, tuple.values, lineage)?)
        };
        match (chooser, direct) {
            (Chooser::PartialKey(_, sent), _) => send(0, less_used(stable, sent)),
            (Chooser::Custom(grouping, chosen), _) => {
                chosen.clear();
                grouping.choose(*tuple, tasks, chosen)?;
                chosen.iter().copied().try_fold(0, send)
            }
            (Chooser::Direct, None) => Err(Error::unrecoverable(format_args!(
                "stream `{}` is direct, so an emit has to name its task with `to`",
                tuple.schema.stream()
            ))),
            (Chooser::Direct, Some((to, task))) if to as usize == *component => {
                send(0, task as usize)
            }
            (Chooser::Direct, Some(_)) => Ok(0),
            _ => (0..tasks).try_fold(0, send),
        }
    }
}

#[inline(always)]
fn noting(fault: &mut Option<Error>, edges: Result<u64>) -> u64 {
    edges.unwrap_or_else(|error| {
        fault.get_or_insert(error);
        0
    })
}

#[cold]
fn too_large() -> Error {
    let mebibytes = MAX_TUPLE_BYTES >> 20;
    Error::reject(format_args!(
        "a tuple is over {mebibytes} MiB, or nested over {MAX_NESTING} deep"
    ))
}
