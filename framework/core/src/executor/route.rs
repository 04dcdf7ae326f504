//! One subscription as its sender sees it: which of the subscriber's tasks get a row.

use std::ops::Range;

use crate::CustomGrouping;
use crate::flow::Outbound;
use crate::topology::{Grouping, Input};
use crate::tuple::key::{owner_of, range_of_hash};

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
    pub(super) fn new(
        input: &Input,
        tasks: usize,
        sender: usize,
        is_here: impl Fn(usize) -> bool,
    ) -> Self {
        match &input.grouping {
            Grouping::LocalOrShuffle if (0..tasks).any(&is_here) => Self::Shuffle(Dealer::new(
                (0..tasks).filter(|&task| is_here(task)).collect(),
                sender,
            )),
            Grouping::Shuffle | Grouping::LocalOrShuffle => {
                Self::Shuffle(Dealer::new((0..tasks).collect(), sender))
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
        let tasks = &outbounds[self.outbounds.clone()];
        match &self.chooser {
            Chooser::Shuffle(dealer) => dealer.players.iter().all(|&task| tasks[task].is_full()),
            _ => tasks.iter().any(Outbound::is_full),
        }
    }
}

/// Deals a batch's worth of rows at a time.
pub(super) struct Dealer {
    /// The tasks that it deals to, and which of them has the turn.
    players: Vec<usize>,
    turn: usize,
}

impl Dealer {
    /// Senders begin at different tasks, so that a few rows from each are spread too.
    fn new(players: Vec<usize>, sender: usize) -> Self {
        Self { turn: (sender + players.len() - 1) % players.len(), players }
    }

    #[inline]
    pub(super) fn choose(&mut self, tasks: &[Outbound]) -> usize {
        if !tasks[self.players[self.turn]].has_rows() {
            let mut in_turn =
                (1..=self.players.len()).map(|step| (self.turn + step) % self.players.len());
            let with_room = in_turn.find(|&turn| !tasks[self.players[turn]].is_full());
            self.turn = with_room.unwrap_or((self.turn + 1) % self.players.len());
        }
        self.players[self.turn]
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
