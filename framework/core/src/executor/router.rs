//! Everything downstream of one task, and the life of an emitted row.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::route::{Chooser, Route, hash_of, less_used};
use super::{Chain, Node};
use crate::flow::{Barrier, Message, Outbound, RowHead, Watermark};
use crate::local::Tap;
use crate::run::Tally;
use crate::topology::{Component, TaskId};
use crate::tuple::key::{owner_of, range_of_hash};
use crate::tuple::{Stamp, with_struct_values};
use crate::{
    DEAD_LETTERS, DEFAULT_STREAM, Error, MAX_NESTING, MAX_TUPLE_BYTES, Result, Schema, Tuple,
    ValueRef, names,
};

/// Where an emit goes: one of the task's streams and, on a direct one, a component and its task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(super) stream: usize,
    pub(super) direct: Option<(u32, u32)>,
}

pub(super) struct Stream {
    pub(super) schema: Arc<Schema>,
    routes: Vec<Route>,
    /// Indices into the router's chained nodes.
    chained: Vec<usize>,
    taps: Vec<Arc<Tap>>,
}

impl Stream {
    pub(super) fn has_subscribers(&self) -> bool {
        !self.routes.is_empty() || !self.chained.is_empty()
    }
}

pub(super) struct Router {
    pub(super) task: TaskId,
    pub(super) chain: Rc<Chain>,
    pub(super) streams: Vec<Stream>,
    /// The default stream's address. If it is not declared, no stream has this index.
    pub(super) default: Address,
    pub(super) chained: Vec<Node>,
    outbounds: Vec<Outbound>,
    pub(super) edges: fastrand::Rng,
    pub(super) tally: Tally,
    /// The first misuse of `emit` since this was last taken. Emits cannot fail, so it is reported after.
    pub(super) fault: Option<Error>,
    watermark: Watermark,
    watermark_sent: Watermark,
    /// The last barrier sent, which tells taps what a roll-back undoes.
    checkpoint: u64,
    scratch: Vec<u8>,
}

impl Router {
    pub(super) fn new(task: TaskId, chain: &Rc<Chain>) -> Self {
        let wiring = &chain.wiring;
        let sender = wiring.topology.component(task.component);
        let stream = |schema: &Schema| Stream {
            schema: Arc::new(schema.clone()),
            routes: Vec::new(),
            chained: Vec::new(),
            taps: wiring.probes.taps_on(schema),
        };
        let mut streams: Vec<_> = sender.streams.iter().map(stream).collect();
        let (mut chained, mut outbounds) = (Vec::new(), Vec::new());
        // Two subscriptions of one component share its channels.
        let mut outbounds_of = BTreeMap::new();

        for (component, receiver) in wiring.topology.components().iter().enumerate() {
            let inputs = receiver.inputs.iter().enumerate();
            for (number, input) in inputs.filter(|(_, input)| input.component == task.component) {
                let stream = &mut streams[input.stream];
                if receiver.chained {
                    stream.chained.push(chained.len());
                    chained.push(Node::new(TaskId { component, ..task }, chain));
                    continue;
                }
                let range = outbounds_of.entry(component).or_insert_with(|| {
                    let first = outbounds.len();
                    let tasks = wiring.topology.tasks_of(component);
                    outbounds.extend(tasks.map(|to| Outbound::new(wiring.channel(task, to))));
                    first..outbounds.len()
                });
                let is_here = |index| wiring.is_here(TaskId { component, index });
                let chooser = Chooser::new(input, receiver.parallelism, task.index, is_here);
                let (input, outbounds) = (number as u16, range.clone());
                stream.routes.push(Route { component, input, outbounds, chooser });
            }
        }
        let default = sender.streams.iter().position(|it| it.stream() == DEFAULT_STREAM);
        Self {
            task,
            chain: Rc::clone(chain),
            streams,
            default: Address { stream: default.unwrap_or(usize::MAX), direct: None },
            chained,
            outbounds,
            edges: fastrand::Rng::new(),
            tally: Tally::default(),
            fault: None,
            watermark: Watermark::START,
            watermark_sent: Watermark::START,
            checkpoint: 0,
            scratch: Vec::new(),
        }
    }

    pub(super) fn component(&self) -> &Component {
        self.chain.wiring.topology.component(self.task.component)
    }

    /// Sends a row to all subscribers, and returns the XOR of the edges that are still out.
    #[inline]
    pub(super) fn send(
        &mut self,
        to: Address,
        values: &[ValueRef<'_>],
        stamp: &Stamp,
        roots: &[u64],
    ) -> u64 {
        let stream = match self.streams.get_mut(to.stream) {
            Some(stream) if stream.schema.fields.len() == values.len() => stream,
            _ => return self.refuse_row(to, values.len()),
        };
        let tuple = Tuple { values, schema: &stream.schema, stamp };
        let mut xor = 0;
        for route in &mut stream.routes {
            let tasks = &mut self.outbounds[route.outbounds.clone()];
            let (task, range) = match &mut route.chooser {
                Chooser::Fields(fields) => {
                    let range = range_of_hash(hash_of(fields, values));
                    (owner_of(range, tasks.len()), range)
                }
                Chooser::Shuffle(dealer) => (dealer.choose(tasks), 0),
                Chooser::Global => (0, 0),
                _ => {
                    match send_by_rare_route(
                        route,
                        tasks,
                        to,
                        tuple,
                        roots,
                        &mut self.edges,
                        &self.chain,
                    ) {
                        Ok(edges) => xor ^= edges,
                        Err(error) => _ = self.fault.get_or_insert(error),
                    }
                    continue;
                }
            };
            let edge = if roots.is_empty() { 0 } else { self.edges.u64(..) };
            let head = RowHead { input: route.input, range, edge };
            if tasks[task].push(head, stamp, roots, values, &self.chain) {
                xor ^= edge;
            } else {
                self.fault.get_or_insert_with(too_large);
            }
        }
        for &node in &stream.chained {
            xor ^= self.chained[node].process(0, None, values, stamp, roots);
        }
        for tap in &stream.taps {
            tap.record(tuple, self.chain.wiring.launch.attempt, self.checkpoint);
        }
        xor
    }

    #[cold]
    fn refuse_row(&mut self, to: Address, values: usize) -> u64 {
        let error = match self.streams.get(to.stream) {
            Some(Stream { schema, .. }) => Error::unrecoverable(format_args!(
                "it emitted {values} values on stream `{}`, whose fields are {:?}",
                schema.stream(),
                schema.fields()
            )),
            None => self.no_stream(DEFAULT_STREAM),
        };
        self.fault.get_or_insert(error);
        0
    }

    fn no_stream(&self, name: &str) -> Error {
        let declared = self.streams.iter().map(|it| it.schema.stream());
        let nearest = names::nearest(name, declared.filter(|&it| it != DEAD_LETTERS));
        Error::unrecoverable(format_args!(
            "it emitted on stream `{name}`, which it has not declared; {nearest}"
        ))
    }

    /// Points `to` at a named stream.
    #[inline]
    pub(super) fn select_stream(&mut self, name: &str, to: &mut Address) {
        let found = self.streams.iter().position(|stream| stream.schema.stream() == name);
        to.stream = found.unwrap_or_else(|| {
            let error = self.no_stream(name);
            self.fault.get_or_insert(error);
            usize::MAX
        });
    }

    /// Completes the address of a direct emit, or notes why it cannot be.
    pub(super) fn select_task(
        &mut self,
        mut to: Address,
        name: &str,
        task: usize,
    ) -> Option<Address> {
        let topology = &self.chain.wiring.topology;
        let route = self.streams.get(to.stream).and_then(|stream| {
            let mut direct =
                stream.routes.iter().filter(|it| matches!(it.chooser, Chooser::Direct));
            direct.find(|route| topology.component(route.component).name == name)
        });
        let problem = match route {
            Some(route) if task < route.outbounds.len() => {
                to.direct = Some((route.component as u32, task as u32));
                return Some(to);
            }
            Some(route) => format!("has only {} tasks", route.outbounds.len()),
            None => "has no direct grouping on that stream".to_owned(),
        };
        let message = format!("it emitted directly to task {task} of `{name}`, which {problem}");
        self.fault.get_or_insert(Error::unrecoverable(message));
        None
    }

    /// Lends the fields of a serde struct to `emit`, in the order of the stream's.
    pub(super) fn with_struct<C>(
        collector: &mut C,
        router: fn(&mut C) -> &mut Self,
        to: Address,
        record: &impl serde::Serialize,
        emit: impl FnOnce(&mut C, &[ValueRef<'_>]),
    ) {
        let this = router(collector);
        let Some(stream) = this.streams.get(to.stream) else {
            this.refuse_row(to, 0);
            return;
        };
        let (schema, mut scratch) = (Arc::clone(&stream.schema), std::mem::take(&mut this.scratch));
        let result =
            with_struct_values(record, &schema, &mut scratch, |values| emit(collector, values));
        let this = router(collector);
        this.scratch = scratch;
        this.fault = this.fault.take().or(result.err());
    }

    /// Whether the next emit might find no room in a queue.
    pub(super) fn is_full(&self) -> bool {
        self.streams.iter().flat_map(|it| &it.routes).any(|route| route.is_full(&self.outbounds))
    }

    pub(super) fn for_each_node(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        for node in &mut self.chained {
            visit(node);
            node.router().for_each_node(visit);
        }
    }

    pub(super) fn set_watermark(&mut self, watermark: Watermark) {
        if std::mem::replace(&mut self.watermark, watermark) != watermark {
            self.chained.iter_mut().for_each(|node| node.advance_watermark(watermark));
        }
    }

    /// Sends all open batches, and then the watermark if it has moved.
    pub(super) fn flush(&mut self) {
        let has_moved =
            std::mem::replace(&mut self.watermark_sent, self.watermark) != self.watermark;
        for outbound in &mut self.outbounds {
            if has_moved {
                outbound.send_mark(Message::Watermark(self.watermark), &self.chain);
            } else {
                outbound.flush(&self.chain);
            }
        }
    }

    pub(super) fn send_barrier(&mut self, barrier: Barrier) {
        self.flush();
        self.checkpoint = barrier.checkpoint;
        self.outbounds
            .iter_mut()
            .for_each(|it| it.send_mark(Message::Barrier(barrier), &self.chain));
    }

    /// Moves a barrier through the chained nodes. False while one is waiting for its tokens.
    pub(super) fn pass_to_chained(&mut self, barrier: Barrier) -> bool {
        self.chained.iter_mut().filter_map(|node| (!node.pass(barrier)).then_some(())).count() == 0
    }
}

/// The groupings that are kept out of the hot loop.
#[inline(never)]
fn send_by_rare_route(
    route: &mut Route,
    tasks: &mut [Outbound],
    to: Address,
    tuple: Tuple<'_>,
    roots: &[u64],
    edges: &mut fastrand::Rng,
    chain: &Chain,
) -> Result<u64> {
    let (count, input) = (tasks.len(), route.input);
    let mut send = |xor: u64, task: usize| {
        let outbound = tasks.get_mut(task).ok_or_else(|| {
            Error::unrecoverable(format_args!(
                "a custom grouping chose task {task} of only {count}"
            ))
        })?;
        let head = RowHead { input, range: 0, edge: edges.u64(..) };
        let fits = outbound.push(head, tuple.stamp, roots, tuple.values, chain);
        if fits { Ok(xor ^ head.edge) } else { Err(too_large()) }
    };
    match (&mut route.chooser, to.direct) {
        (Chooser::PartialKey(fields, sent), _) => {
            send(0, less_used(hash_of(fields, tuple.values), sent))
        }
        (Chooser::Custom(grouping, chosen), _) => {
            chosen.clear();
            grouping.choose(tuple, count, chosen)?;
            chosen.iter().copied().try_fold(0, send)
        }
        (Chooser::Direct, None) => Err(Error::unrecoverable(format_args!(
            "stream `{}` is direct, so an emit has to name its task with `to`",
            tuple.schema.stream()
        ))),
        (Chooser::Direct, Some((component, task))) if component as usize == route.component => {
            send(0, task as usize)
        }
        (Chooser::Direct, Some(_)) => Ok(0),
        _ => (0..count).try_fold(0, send),
    }
}

#[cold]
pub(super) fn too_large() -> Error {
    let mebibytes = MAX_TUPLE_BYTES >> 20;
    Error::reject(format_args!(
        "a tuple is over {mebibytes} MiB, or nested over {MAX_NESTING} deep"
    ))
}
