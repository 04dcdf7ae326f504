//! At least once: tuple trees, kept by the spout's own executor.
//!
//! Each spout tuple is a `Root`. Each group of rows sent gets a random edge id, which is XORed into its roots
//! once by its sender and once by its receiver, so a tree is complete when its value is zero.
//! `pending` is the spout's table of trees and `copies` keeps their tuples, the `outbox`
//! merges a bolt's acks on their way there, and a
//! `token` is an edge that users' code settles later.

mod copies;
mod outbox;
mod pending;
mod token;

pub(crate) use outbox::AckOutbox;
pub(crate) use pending::{Cause, Pending, Record};
pub use token::Token;
pub(crate) use token::{Settlement, TokenDesk, Verdict};

use crate::topology::MAX_PENDING;

/// A random id for an edge that is not in a batch.
#[inline]
pub(crate) fn new_edge() -> u64 {
    fastrand::u64(..)
}

/// What a spout is told about a tuple that it emitted with an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Acked,
    Failed,
    DeadLettered,
}

/// A tree's id, which is also its address. From the top: the number of the spout's task in 14 bits,
/// whether this is a replay, a generation in 29, and the slot in 20.
pub(crate) struct Root;

impl Root {
    const SLOT_BITS: u32 = MAX_PENDING.ilog2();
    const GENERATION_MASK: u32 = (1 << 29) - 1;
    const REPLAY: u64 = 1 << 49;

    #[inline]
    fn compose(spout: usize, is_replay: bool, generation: u32, slot: usize) -> u64 {
        (spout as u64) << 50
            | if is_replay { Self::REPLAY } else { 0 }
            | u64::from(generation & Self::GENERATION_MASK) << Self::SLOT_BITS
            | slot as u64
    }

    #[inline]
    pub(crate) fn spout(root: u64) -> usize {
        (root >> 50) as usize
    }

    pub(crate) fn is_replay(root: u64) -> bool {
        root & Self::REPLAY != 0
    }

    #[inline]
    fn slot(root: u64) -> usize {
        root as usize % MAX_PENDING
    }
}
