//! A spout task's unfinished trees, with a copy of each one's tuple for replay.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Root;
use crate::ValueRef;
use crate::clock::{NEVER, Time};
use crate::executor::Address;
use crate::tuple::{Stamp, encoding};

/// A spout pauses when the copies of its pending tuples fill this much.
const MAX_BYTES: usize = 64 << 20;

/// A free slot keeps a buffer up to this size.
const KEPT_BUFFER_BYTES: usize = 1024;

/// Why a tree failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub(crate) component: String,
    pub(crate) reason: String,
}

/// How a spout tuple was emitted, apart from its values.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) address: Address,
    pub(crate) stamp: Stamp,
    pub(crate) id: Option<u64>,
    pub(crate) failures: u32,
}

pub(crate) struct Tree {
    /// Zero unless the tuple is in flight, so that stale acks match nothing.
    root: u64,
    xor: u64,
    generation: u32,
    is_used: bool,
    /// Whether it was pending at the last [`Pending::mark`].
    is_marked: bool,
    deadline: Time,
    pub(crate) record: Record,
    pub(crate) row: Vec<u8>,
    /// Set when it has run out of tries. What is in flight is then its dead letter.
    pub(crate) last_cause: Option<Box<Cause>>,
}

pub(crate) struct Pending {
    /// The number of the spout's task.
    spout: usize,
    max_trees: usize,
    timeout: Duration,
    trees: Vec<Tree>,
    free: Vec<u32>,
    bytes: usize,
    marked: usize,
    next_timeout: Time,
    waiting: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Pending {
    pub(crate) fn new(spout: usize, max_trees: usize, timeout: Duration) -> Self {
        let (trees, free, waiting) = Default::default();
        Self {
            spout,
            max_trees,
            timeout,
            trees,
            free,
            bytes: 0,
            marked: 0,
            next_timeout: NEVER,
            waiting,
        }
    }

    #[inline]
    fn len(&self) -> usize {
        self.trees.len() - self.free.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.len() >= self.max_trees || self.bytes >= MAX_BYTES
    }

    /// The slot that the next [`insert`](Self::insert) will use, unless no root could name it.
    #[inline]
    pub(crate) fn next_slot(&self) -> Option<usize> {
        let slot = self.free.last().map_or(self.trees.len(), |&slot| slot as usize);
        (slot < super::MAX_PENDING).then_some(slot)
    }

    /// The root to send a slot's tuple with. Most trees end inside the spout's own chain, so a slot is
    /// filled only afterwards, and only if some of the tree is still out.
    #[inline]
    pub(crate) fn next_root(&self, slot: usize, is_replay: bool) -> u64 {
        let generation = self.trees.get(slot).map_or(1, |tree| tree.generation);
        Root::compose(self.spout, is_replay, generation, slot)
    }

    /// Keeps a copy of a tuple in the [`next_slot`](Self::next_slot).
    #[inline]
    pub(crate) fn insert(&mut self, record: Record, values: &[ValueRef<'_>]) -> usize {
        let slot = self.free.pop().map_or(self.trees.len(), |slot| slot as usize);
        if slot == self.trees.len() {
            self.trees.push(Tree {
                root: 0,
                xor: 0,
                generation: 1,
                is_used: true,
                is_marked: false,
                deadline: NEVER,
                record,
                row: Vec::new(),
                last_cause: None,
            });
        }
        let tree = &mut self.trees[slot];
        (tree.is_used, tree.record) = (true, record);
        encoding::append(values, &mut tree.row);
        self.bytes += tree.row.len();
        slot
    }

    /// Notes that a slot's tuple has been sent as `root`, and that `xor` is still out.
    #[inline]
    pub(crate) fn launch(&mut self, slot: usize, root: u64, xor: u64, now: Time) {
        let tree = &mut self.trees[slot];
        (tree.root, tree.xor, tree.deadline) = (root, xor, now + self.timeout);
        // Generation 0 is skipped, so that no root is 0.
        tree.generation = tree.generation % Root::GENERATION_MASK + 1;
        self.next_timeout = self.next_timeout.min(tree.deadline);
    }

    /// The slot of a tree that is in flight.
    #[inline]
    pub(crate) fn find(&self, root: u64) -> Option<usize> {
        let slot = Root::slot(root);
        (self.trees.get(slot)?.root == root).then_some(slot)
    }

    /// Returns the tree's slot if this completes it.
    #[inline]
    pub(crate) fn ack(&mut self, root: u64, xor: u64) -> Option<usize> {
        let slot = self.find(root)?;
        self.trees[slot].xor ^= xor;
        (self.trees[slot].xor == 0).then_some(slot)
    }

    pub(crate) fn reset_timeout(&mut self, root: u64, now: Time) {
        if let Some(slot) = self.find(root) {
            self.trees[slot].deadline = now + self.timeout;
        }
    }

    #[inline]
    pub(crate) fn tree(&mut self, slot: usize) -> &mut Tree {
        &mut self.trees[slot]
    }

    #[inline]
    pub(crate) fn remove(&mut self, slot: usize) {
        let tree = &mut self.trees[slot];
        self.bytes -= tree.row.len();
        self.marked -= usize::from(tree.is_marked);
        (tree.root, tree.is_used, tree.is_marked, tree.last_cause) = (0, false, false, None);
        tree.row.clear();
        tree.row.shrink_to(KEPT_BUFFER_BYTES);
        self.free.push(slot as u32);
    }

    /// Takes a tree out of flight, to be sent again at `due`.
    pub(crate) fn replay_at(&mut self, slot: usize, due: Time) {
        self.trees[slot].root = 0;
        self.waiting.push(Reverse((due, slot)));
    }

    /// Has every tree in flight sent again, at no cost to its tries, because its channels are gone.
    pub(crate) fn replay_all(&mut self, now: Time) {
        for slot in 0..self.trees.len() {
            if self.trees[slot].root != 0 {
                self.replay_at(slot, now);
            }
        }
    }

    /// The slots that hold a tuple.
    pub(crate) fn used(&self) -> Vec<usize> {
        (0..self.trees.len()).filter(|&slot| self.trees[slot].is_used).collect()
    }

    pub(crate) fn next_replay(&self) -> Time {
        self.waiting.peek().map_or(NEVER, |first| first.0.0)
    }

    pub(crate) fn pop_replay(&mut self, now: Time) -> Option<usize> {
        (self.next_replay() <= now).then(|| self.waiting.pop()).flatten().map(|first| first.0.1)
    }

    pub(crate) fn next_timeout(&self) -> Time {
        self.next_timeout
    }

    /// The slots of the trees that have timed out.
    pub(crate) fn timed_out(&mut self, now: Time) -> Vec<usize> {
        if now < self.next_timeout {
            return Vec::new();
        }
        let in_flight = self.trees.iter().enumerate().filter(|(_, tree)| tree.root != 0);
        let earliest = in_flight.clone().map(|it| it.1.deadline).filter(|&it| it > now).min();
        // Looking costs a pass over the table, so it is not done for each deadline.
        self.next_timeout =
            earliest.map_or(NEVER, |earliest| earliest.max(now + self.timeout / 32));
        in_flight.filter(|(_, tree)| tree.deadline <= now).map(|(slot, _)| slot).collect()
    }

    /// Marks all that is pending now.
    pub(crate) fn mark(&mut self) {
        self.trees.iter_mut().for_each(|tree| tree.is_marked = tree.is_used);
        self.marked = self.len();
    }

    /// Whether all that was pending at the mark has been settled.
    pub(crate) fn is_mark_clear(&self) -> bool {
        self.marked == 0
    }

    /// Takes over the replay of tuples whose spout is gone, and with it the meaning of their ids.
    pub(crate) fn forget_ids(&mut self) {
        self.trees.iter_mut().for_each(|tree| tree.record.id = None);
    }
}
