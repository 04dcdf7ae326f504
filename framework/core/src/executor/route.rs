//! One subscription as its sender sees it: which of the subscriber's tasks get a row.

use std::ops::Range;

use crate::flow::Outbound;
use crate::topology::{Grouping, Input};
use crate::tuple::key::{owner_of, range_of_hash, stable_hash};
use crate::{CustomGrouping, ValueRef};

pub(super) struct Route {
    /// The subscriber, and which of its inputs this is.
    pub(super) component: usize,
    pub(super) input: u16,
    /// The router's outbounds to the subscriber's tasks.
    pub(super) outbounds: Range<usize>,
    pub(super) chooser: Chooser,
}

pub(super) enum Chooser {
    Fields(Vec<usize>),
    Shuffle(Dealer),
    PartialKey(Vec<usize>, Vec<u64>),
    Global,
    All,
    Direct,
    Custom(Box<dyn CustomGrouping>, Vec<usize>),
}

impl Chooser {
    pub(super) fn new(input: &Input, tasks: usize, sender: usize) -> Self {
        match &input.grouping {
            // Senders begin at different tasks, so that a few rows from each are spread too.
            Grouping::Shuffle | Grouping::LocalOrShuffle => {
                Self::Shuffle(Dealer { current: (sender + tasks - 1) % tasks })
            }
            Grouping::Fields(_) => Self::Fields(input.fields.clone()),
            Grouping::PartialKey(_) => Self::PartialKey(input.fields.clone(), vec![0; tasks]),
            Grouping::All => Self::All,
            Grouping::Global => Self::Global,
            Grouping::Direct => Self::Direct,
            Grouping::Custom(make) => Self::Custom(make(), Vec::new()),
        }
    }
}

impl Route {
    /// Whether the next row might find no room.
    pub(super) fn is_full(&self, outbounds: &[Outbound]) -> bool {
        let mut tasks = outbounds[self.outbounds.clone()].iter();
        match self.chooser {
            Chooser::Shuffle(_) => tasks.all(Outbound::is_full),
            _ => tasks.any(Outbound::is_full),
        }
    }
}

/// Deals a batch's worth of rows at a time.
pub(super) struct Dealer {
    current: usize,
}

impl Dealer {
    #[inline]
    pub(super) fn choose(&mut self, tasks: &[Outbound]) -> usize {
        if !tasks[self.current].has_rows() {
            let mut in_turn = (1..=tasks.len()).map(|step| (self.current + step) % tasks.len());
            let with_room = in_turn.find(|&task| !tasks[task].is_full());
            self.current = with_room.unwrap_or((self.current + 1) % tasks.len());
        }
        self.current
    }
}

#[inline(always)]
pub(super) fn hash_of(fields: &[usize], values: &[ValueRef<'_>]) -> u64 {
    match fields {
        // Apart from the loop, so that the hash is compiled for a seed of zero.
        [field] => stable_hash(0, &values[*field]),
        _ => fields.iter().fold(0, |hash, &field| stable_hash(hash, &values[field])),
    }
}

/// Of the key's own task and one other, the one that has been sent less.
pub(super) fn less_used(hash: u64, sent: &mut [u64]) -> usize {
    let first = owner_of(range_of_hash(hash), sent.len());
    let second = (first + 1 + hash as u32 as usize % (sent.len() - 1).max(1)) % sent.len();
    let chosen = if sent[second] < sent[first] { second } else { first };
    sent[chosen] += 1;
    chosen
}
