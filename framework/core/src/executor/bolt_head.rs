//! The head of a chain that reads from queues: it takes turns among them, aligns their barriers and
//! merges their watermarks.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::{Chain, Head, Node, Pacer, Router, Survivors, Work};
use crate::clock::NEVER;
use crate::flow::{Barrier, Batch, BatchRow, Channel, Message, Watermark};
use crate::state::WARM_ROWS;
use crate::topology::{TaskId, upstream_of};

pub(super) struct BoltHead {
    node: Node,
    chain: Rc<Chain>,
    inbounds: Vec<Inbound>,
    /// The number of fields on each input.
    widths: Vec<usize>,
    /// The inbound that was read last, and its batch if that is not finished.
    turn: usize,
    batch: Option<Batch>,
    /// A batch is given back a step late, when the pacer knows what its rows cost.
    finished: Option<Batch>,
}

struct Inbound {
    channel: Arc<Channel>,
    watermark: Watermark,
    /// The components upstream of its sender that are spouts.
    spouts: BTreeSet<usize>,
    /// Whether there is a queue between those spouts and its sender.
    is_relayed: bool,
    /// It has delivered the barrier, so what follows has to wait for the others.
    is_paused: bool,
}

impl BoltHead {
    pub(super) fn new(id: TaskId, chain: &Rc<Chain>) -> Self {
        let wiring = &chain.wiring;
        let component = wiring.topology.component(id.component);
        let senders: BTreeSet<_> = component.inputs.iter().map(|input| input.component).collect();
        let senders = senders.into_iter().flat_map(|sender| wiring.topology.tasks_of(sender));
        let components = wiring.topology.components();
        let is_spout = |&component: &usize| components[component].spout().is_some();
        let inbound = |from: TaskId| Inbound {
            channel: wiring.channel(from, id),
            watermark: Watermark::START,
            spouts: upstream_of(components, from.component).into_iter().filter(is_spout).collect(),
            is_relayed: !is_spout(&wiring.topology.head_of(from).component),
            is_paused: false,
        };
        let node = Node::new(id, chain);
        Self {
            chain: Rc::clone(chain),
            inbounds: senders.map(inbound).collect(),
            widths: wiring.topology.input_widths(id.component),
            node,
            turn: 0,
            batch: None,
            finished: None,
        }
    }

    fn next_message(&mut self) -> Option<Message> {
        let mut in_turn = (self.turn + 1..self.inbounds.len()).chain(0..=self.turn);
        in_turn.find_map(|index| {
            let inbound = Some(&self.inbounds[index]).filter(|inbound| !inbound.is_paused)?;
            inbound.channel.receive().inspect(|_| self.turn = index)
        })
    }

    fn read(&mut self, mut batch: Batch, stride: usize) -> Work {
        let (node, chain) = (&mut self.node, &*self.chain);
        let mut rows = 0;
        while rows < stride && !batch.is_read() && !chain.may_be_blocked.get() {
            let (run, mut row) = (WARM_ROWS.min(stride - rows), 0);
            node.task.state.warm(batch.warm(run));
            rows += batch.read(
                &self.widths,
                #[inline(always)]
                |BatchRow { group, opens, closes, key, values }| {
                    if opens {
                        node.enter(&group.stamp, &group.roots);
                    }
                    node.task.state.scope.row.set(row);
                    let below = node.execute(group.input, key, values, &group.stamp, &group.roots);
                    if closes || below != 0 {
                        let xor = if closes { below ^ group.edge } else { below };
                        group.roots.iter().for_each(|&root| chain.ack(root, xor));
                    }
                    row += 1;
                    row < run && !chain.may_be_blocked.get()
                },
            );
        }
        let place = if batch.is_read() { &mut self.finished } else { &mut self.batch };
        *place = Some(batch);
        Work::Rows(rows)
    }

    /// The lowest of the inputs that are not idle. When all are, nothing holds the highest back.
    fn merged_watermark(&self) -> Watermark {
        let time = |inbound: &Inbound| inbound.watermark.time;
        let all = self.inbounds.iter();
        let lowest = all.clone().filter(|it| !it.watermark.idle).map(time).min();
        let lead = lowest.or_else(|| all.clone().map(time).max()).unwrap_or(i64::MIN);
        // An idle sender is still waited for when another is ahead on spouts that feed both:
        // then it only has yet to pass on what those spouts have said.
        let is_catching_up = |idle: &&Inbound| {
            idle.is_relayed
                && all.clone().any(|it| time(it) >= lead && it.spouts.is_subset(&idle.spouts))
        };
        let behind = all.clone().filter(|it| time(it) < lead).filter(is_catching_up);
        Watermark { time: behind.map(time).min().unwrap_or(lead), idle: lowest.is_none() }
    }
}

impl Head for BoltHead {
    fn router(&mut self) -> &mut Router {
        self.node.router()
    }

    fn for_each_node(&mut self, visit: &mut dyn FnMut(&mut Node)) {
        visit(&mut self.node);
        self.node.router().for_each_node(visit);
    }

    fn work(&mut self, pacer: &Pacer) -> Work {
        if let Some(batch) = self.finished.take() {
            self.inbounds[self.turn].channel.give_back(batch, pacer.queue_rows());
        }
        match self.batch.take().map(Message::Rows).or_else(|| self.next_message()) {
            None => return Work::IdleUntil(NEVER),
            Some(Message::Rows(batch)) => return self.read(batch, pacer.stride()),
            Some(Message::Watermark(watermark)) => {
                self.inbounds[self.turn].watermark = watermark;
                self.node.advance_watermark(self.merged_watermark());
            }
            Some(Message::Barrier(barrier)) => {
                self.inbounds[self.turn].is_paused = true;
                if self.inbounds.iter().all(|inbound| inbound.is_paused) {
                    return Work::Barrier(barrier);
                }
            }
        }
        Work::Rows(0)
    }

    fn pass(&mut self, barrier: Barrier) -> bool {
        self.node.pass(barrier)
    }

    fn retire(self: Box<Self>, survivors: &mut Survivors) {
        self.node.retire(survivors);
    }

    fn resume(&mut self) {
        self.inbounds.iter_mut().for_each(|inbound| inbound.is_paused = false);
    }
}
