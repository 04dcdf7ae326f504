//! Everything downstream of one task, and the life of an emitted row.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::queues::{KeyedLane, Queues};
use super::route::{Chooser, Route};
use super::{Chain, Node};
use crate::flow::{Barrier, Lineage, Message, Outbound, Watermark};
use crate::local::Tap;
use crate::run::Tally;
use crate::topology::{Component, TaskId};
use crate::tuple::with_struct_values;
use crate::{DEAD_LETTERS, DEFAULT_STREAM, Error, Row, Schema, Tuple, ValueRef, names};

/// Where an emit goes: one of the task's streams and, on a direct one, a component and its task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) stream: usize,
    pub(crate) direct: Option<(u32, u32)>,
}

pub(super) struct Stream {
    pub(super) schema: Arc<Schema>,
    routes: Vec<Route>,
    /// Indices into the router's chained nodes.
    chained: Vec<usize>,
    taps: Vec<Arc<Tap>>,
}

impl Stream {
    fn lane(&self) -> Lane {
        match (&self.routes[..], &self.chained[..], self.taps.is_empty()) {
            ([route], [], true) => KeyedLane::of(route).map_or(Lane::Closed, Lane::Keyed),
            ([], &[node], true) => Lane::Chained(node),
            _ => Lane::Closed,
        }
    }

    pub(super) fn has_subscribers(&self) -> bool {
        !self.routes.is_empty() || !self.chained.is_empty()
    }
}

/// A short cut for the default stream's two commonest cases, each with one subscriber. It is compiled
/// into each `emit`, where the number and the types of the values are known.
#[derive(Clone, Copy)]
enum Lane {
    Chained(usize),
    Keyed(KeyedLane),
    Closed,
}

pub(super) struct Router {
    lane: Lane,
    /// The number of fields on the default stream.
    width: usize,
    pub(super) task: TaskId,
    pub(super) chain: Rc<Chain>,
    pub(super) streams: Vec<Stream>,
    /// The default stream's address. If it is not declared, no stream has this index.
    pub(super) default: Address,
    pub(super) chained: Vec<Node>,
    queues: Queues,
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
        let (lane, width) = default
            .map_or((Lane::Closed, 0), |it| (streams[it].lane(), streams[it].schema.fields.len()));
        Self {
            lane,
            width,
            task,
            chain: Rc::clone(chain),
            streams,
            default: Address { stream: default.unwrap_or(usize::MAX), direct: None },
            chained,
            queues: Queues::new(outbounds, chain),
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

    /// As [`send`](Self::send), on the default stream.
    #[inline(always)]
    pub(super) fn send_by_default(&mut self, row: &impl Row, lineage: Lineage<'_>) -> u64 {
        // Each path asks for the values anew, so that those that need them in memory do not slow the first.
        let fits = row.with_values(|values| values.len() == self.width);
        match &self.lane {
            Lane::Keyed(lane) if fits => row.with_values(
                #[inline(always)]
                |values| self.queues.send_keyed(lane, values, lineage, &mut self.fault),
            ),
            Lane::Chained(node) if fits => row.with_values(
                #[inline(always)]
                |values| self.chained[*node].process(values, lineage.stamp, lineage.roots),
            ),
            _ => row.with_values(|values| {
                self.send(self.default, values, Lineage { stamp: &{ *lineage.stamp }, ..lineage })
            }),
        }
    }

    /// Sends a row to all subscribers, and returns the XOR of the edges that are still out.
    #[inline(never)]
    pub(super) fn send(
        &mut self,
        to: Address,
        values: &[ValueRef<'_>],
        lineage: Lineage<'_>,
    ) -> u64 {
        let stream = match self.streams.get_mut(to.stream) {
            Some(stream) if stream.schema.fields.len() == values.len() => stream,
            _ => return self.refuse_row(to, values.len()),
        };
        let tuple = Tuple { values, schema: &stream.schema, stamp: lineage.stamp };
        let mut xor = 0;
        for route in &mut stream.routes {
            xor ^= self.queues.send(route, to.direct, &tuple, lineage, &mut self.fault);
        }
        for &node in &stream.chained {
            xor ^= self.chained[node].process(values, lineage.stamp, lineage.roots);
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
        self.streams
            .iter()
            .flat_map(|it| &it.routes)
            .any(|route| route.is_full(&self.queues.outbounds))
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
        for outbound in &mut self.queues.outbounds {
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
        self.queues
            .outbounds
            .iter_mut()
            .for_each(|it| it.send_mark(Message::Barrier(barrier), &self.chain));
    }

    /// Moves a barrier through the chained nodes. False while one is waiting for its tokens.
    pub(super) fn pass_to_chained(&mut self, barrier: Barrier) -> bool {
        self.chained.iter_mut().filter_map(|node| (!node.pass(barrier)).then_some(())).count() == 0
    }
}
