//! Tuples that a bolt settles after `execute` has returned.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::OwnedTuple;
use crate::flow::Mailbox;
use crate::run::Wiring;

/// The duty to settle one input tuple, from [`Collector::hold`](crate::Collector::hold).
///
/// It may be settled from any thread. Dropping it fails the tuple. Under exactly once a checkpoint
/// waits for it, so settle it by the end of [`Bolt::flush`](crate::Bolt::flush) or soon after.
#[must_use = "dropping a token fails its tuple"]
pub struct Token {
    /// `None` once it has been settled.
    held: Option<Settlement>,
    desk: Arc<TokenDesk>,
}

/// Where one task's tokens are handed in.
pub(crate) struct TokenDesk {
    pub(crate) settled: Mailbox<Settlement>,
    pub(crate) wiring: Arc<Wiring>,
}

pub(crate) struct Settlement {
    pub(crate) tuple: OwnedTuple,
    /// Each root, and the XOR of the token's own edge and of the edges anchored to it.
    pub(crate) anchors: SmallVec<[(u64, Cell<u64>); 1]>,
    pub(crate) verdict: Verdict,
}

pub(crate) enum Verdict {
    Ack,
    Error(crate::Error),
    Dropped,
}

impl Token {
    pub(crate) fn new(tuple: OwnedTuple, roots: &[u64], edge: u64, desk: Arc<TokenDesk>) -> Self {
        let anchors = roots.iter().map(|&root| (root, Cell::new(edge))).collect();
        Self { held: Some(Settlement { tuple, anchors, verdict: Verdict::Dropped }), desk }
    }

    fn held(&self) -> &Settlement {
        self.held.as_ref().unwrap_or_else(|| unreachable!("only drop settles a token"))
    }

    pub(crate) fn anchors(&self) -> &[(u64, Cell<u64>)] {
        &self.held().anchors
    }

    /// The tuple that it stands for.
    pub fn tuple(&self) -> &OwnedTuple {
        &self.held().tuple
    }

    /// The tuple has been processed.
    pub fn ack(self) {
        self.settle(Ok(()));
    }

    /// The tuple should be tried again.
    pub fn fail(self, reason: impl fmt::Display) {
        self.settle(Err(crate::Error::fail(reason)));
    }

    /// The record is bad, and becomes a dead letter.
    pub fn reject(self, reason: impl fmt::Display) {
        self.settle(Err(crate::Error::reject(reason)));
    }

    /// Settles the tuple as if `execute` had returned `result`.
    pub fn settle(mut self, result: crate::Result) {
        if let Some(held) = &mut self.held {
            held.verdict = result.map_or_else(Verdict::Error, |()| Verdict::Ack);
        }
    }

    /// Gives the tuple's trees a whole message time-out again, from now.
    pub fn reset_timeout(&self) {
        self.desk.wiring.reset_timeouts(self.anchors().iter().map(|anchor| anchor.0));
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        if let Some(settlement) = self.held.take() {
            self.desk.settled.send(settlement);
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Token").field(self.tuple()).finish()
    }
}
