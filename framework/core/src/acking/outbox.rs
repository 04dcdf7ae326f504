//! Acks on their way from one executor to the spouts.

use super::Root;
use crate::run::{Mail, Wiring};

/// Acks leave with the executor's rows, or sooner when this many have gathered for one spout.
const BATCH: usize = 4096;

/// For each spout task, by its number: roots, and what to XOR into them.
#[derive(Default)]
pub(crate) struct AckOutbox(Vec<Vec<(u64, u64)>>);

impl AckOutbox {
    #[inline(always)]
    pub(crate) fn push(&mut self, root: u64, xor: u64, wiring: &Wiring) {
        let Some(acks) = self.0.get_mut(Root::spout(root)).filter(|acks| acks.len() < BATCH) else {
            return self.make_room_and_push(root, xor, wiring);
        };
        match acks.last_mut() {
            // The tuples of one tree mostly arrive together.
            Some(last) if last.0 == root => last.1 ^= xor,
            _ => acks.push((root, xor)),
        }
    }

    #[cold]
    fn make_room_and_push(&mut self, root: u64, xor: u64, wiring: &Wiring) {
        self.flush(wiring);
        let spout = Root::spout(root);
        self.0.resize_with(self.0.len().max(spout + 1), Vec::new);
        self.0[spout].push((root, xor));
    }

    pub(crate) fn flush(&mut self, wiring: &Wiring) {
        for (spout, acks) in self.0.iter_mut().enumerate().filter(|(_, acks)| !acks.is_empty()) {
            let room = Vec::with_capacity(acks.len());
            wiring.post_to_number(spout, Mail::Acks(std::mem::replace(acks, room)));
        }
    }
}
