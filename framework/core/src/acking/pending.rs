//! A spout task's unfinished trees, with a copy of each one's tuple for replay.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::copies::{Copies, Place};
use super::{MAX_PENDING, Root};
use crate::ValueRef;
use crate::clock::{self, NEVER, Time};
use crate::executor::Address;
use crate::tuple::Stamp;

/// A spout pauses when the copies of its pending tuples fill this much.
const MAX_BYTES: usize = 64 << 20;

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

/// As small as a cache line, because every ack touches one.
#[derive(Default)]
pub(crate) struct Tree {
    /// Zero unless the tuple is in flight, so that stale acks match nothing.
    root: u64,
    xor: u64,
    deadline: i64,
    copy: Place,
    is_used: bool,
    /// Whether it was pending at the last [`Pending::mark`].
    is_marked: bool,
    pub(crate) id: Option<u64>,
    pub(crate) failures: u32,
    /// Set when it has run out of tries. What is in flight is then its dead letter.
    pub(crate) last_cause: Option<Box<Cause>>,
}

pub(crate) struct Pending {
    /// The number of the spout's task.
    spout: usize,
    max_trees: usize,
    /// Times are epoch milliseconds here, since adding those is cheap.
    timeout: i64,
    trees: Vec<Tree>,
    /// The slot that is filled next. It goes round the table, so that memory is used in order.
    next: usize,
    len: usize,
    /// Counts launches, from 1, so that a stale ack does not match the next tree in its slot.
    generation: u32,
    copies: Copies,
    marked: usize,
    next_timeout: i64,
    waiting: BinaryHeap<Reverse<(Time, usize)>>,
}

impl Pending {
    pub(crate) fn new(spout: usize, max_trees: usize, timeout: Duration) -> Self {
        let (trees, waiting) = Default::default();
        Self {
            spout,
            max_trees,
            timeout: clock::millis(timeout),
            trees,
            next: 0,
            len: 0,
            generation: 1,
            copies: Copies::default(),
            marked: 0,
            next_timeout: i64::MAX,
            waiting,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.max_trees
            || !self.has_slot()
            || (self.len > 0 && self.copies.bytes >= MAX_BYTES)
    }

    /// Whether a root could name one more tree. A spout that ignores `has_room` can use them all up.
    #[inline(always)]
    pub(crate) fn has_slot(&self) -> bool {
        self.len < MAX_PENDING - 1
    }

    /// The root of the slot that the next [`insert`](Self::insert) will use. Most trees end inside the
    /// spout's own chain, so a slot is filled only after sending, and only if some of the tree is still out.
    #[inline(always)]
    pub(crate) fn next_root(&self) -> u64 {
        self.root_for(self.next, false)
    }

    #[inline(always)]
    pub(crate) fn root_for(&self, slot: usize, is_replay: bool) -> u64 {
        Root::compose(self.spout, is_replay, self.generation, slot)
    }

    /// Keeps a copy of a tuple in the next slot.
    #[inline(always)]
    pub(crate) fn insert(&mut self, record: Record, values: &[ValueRef<'_>]) -> usize {
        let slot = self.next;
        if slot == self.trees.len() {
            self.trees.push(Tree::default());
        }
        let tree = &mut self.trees[slot];
        tree.copy = self.copies.push(record.address, record.stamp, values);
        (tree.is_used, tree.id, tree.failures) = (true, record.id, record.failures);
        self.len += 1;
        loop {
            self.next += 1;
            // Going round a table that is under half full soon finds a free slot.
            if self.next == self.trees.len()
                && (2 * self.len < self.next || self.next == MAX_PENDING)
            {
                self.next = 0;
            }
            if self.trees.get(self.next).is_none_or(|tree| !tree.is_used) {
                return slot;
            }
        }
    }

    /// A slot's tuple: how it was emitted, and its encoded values.
    pub(crate) fn tuple(&self, slot: usize) -> Option<(Record, &[u8])> {
        let Tree { copy, id, failures, .. } = self.trees[slot];
        self.copies
            .get(copy)
            .map(|(address, stamp, row)| (Record { address, stamp, id, failures }, row))
    }

    /// Notes that a slot's tuple has been sent as `root`, and that `xor` is still out.
    #[inline]
    pub(crate) fn launch(&mut self, slot: usize, root: u64, xor: u64, now: i64) {
        let tree = &mut self.trees[slot];
        (tree.root, tree.xor, tree.deadline) = (root, xor, now + self.timeout);
        // Generation 0 is skipped, so that no root is 0.
        self.generation = ((self.generation + 1) & Root::GENERATION_MASK).max(1);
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

    pub(crate) fn reset_timeout(&mut self, root: u64, now: i64) {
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
        self.copies.release(tree.copy);
        self.marked -= usize::from(tree.is_marked);
        (tree.root, tree.is_used, tree.is_marked, tree.last_cause) = (0, false, false, None);
        self.len -= 1;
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

    /// Replays nothing from now on, and returns the slots that hold a tuple.
    pub(crate) fn cancel_replays(&mut self) -> Vec<usize> {
        self.waiting.clear();
        (0..self.trees.len()).filter(|&slot| self.trees[slot].is_used).collect()
    }

    pub(crate) fn next_replay(&self) -> Time {
        self.waiting.peek().map_or(NEVER, |first| first.0.0)
    }

    pub(crate) fn pop_replay(&mut self, now: Time) -> Option<usize> {
        (self.next_replay() <= now).then(|| self.waiting.pop()).flatten().map(|first| first.0.1)
    }

    pub(crate) fn next_timeout(&self) -> Time {
        clock::from_millis(self.next_timeout)
    }

    /// The slots of the trees that have timed out.
    pub(crate) fn timed_out(&mut self, now: i64) -> Vec<usize> {
        if now < self.next_timeout {
            return Vec::new();
        }
        let in_flight = self.trees.iter().enumerate().filter(|(_, tree)| tree.root != 0);
        let earliest = in_flight.clone().map(|it| it.1.deadline).filter(|&it| it > now).min();
        // Looking costs a pass over the table, so it is not done for each deadline.
        self.next_timeout =
            earliest.map_or(i64::MAX, |earliest| earliest.max(now + self.timeout / 32));
        in_flight.filter(|(_, tree)| tree.deadline <= now).map(|(slot, _)| slot).collect()
    }

    /// Marks all that is pending now.
    pub(crate) fn mark(&mut self) {
        self.trees.iter_mut().for_each(|tree| tree.is_marked = tree.is_used);
        self.marked = self.len;
    }

    /// Whether all that was pending at the mark has been settled.
    pub(crate) fn is_mark_clear(&self) -> bool {
        self.marked == 0
    }

    /// Takes over the replay of tuples whose spout is gone, and with it the meaning of their ids.
    pub(crate) fn forget_ids(&mut self) {
        self.trees.iter_mut().for_each(|tree| tree.id = None);
    }
}
