//! Compaction without a pause.
//!
//! Each checkpoint stores a table's changes, and also rewrites the next few unchanged keys, going round
//! and round the table. Once the sweep has made a whole lap, all that was stored before that lap began
//! is redundant.

use std::collections::VecDeque;

/// A lap takes at most this many checkpoints, which bounds the files that a restore reads.
pub(super) const MAX_CHECKPOINTS_A_LAP: usize = 256;

/// A table this small is simply written whole.
const MIN_QUOTA: usize = 256;

/// A place in the sweep: the lap, and the index of a key.
type Place = (u64, usize);

#[derive(Default)]
pub(super) struct Sweep {
    lap: u64,
    /// The index of the next key to rewrite.
    pub(super) next: usize,
    /// For each snapshot still needed, oldest first: how many parts it has, and the place by which
    /// it and later ones will have rewritten every key.
    history: VecDeque<(usize, Place)>,
}

impl Sweep {
    /// Begins after a restore from `parts` stored parts.
    pub(super) fn after(parts: usize) -> Self {
        Self { history: [(parts, (0, 0))].into(), ..Self::default() }
    }

    /// How many records to rewrite. At twice the changes, a restore reads 1.5 records for each live one.
    pub(super) fn quota(size: usize, changes: usize) -> usize {
        (2 * changes).max(size.div_ceil(MAX_CHECKPOINTS_A_LAP)).max(MIN_QUOTA)
    }

    /// The place at which a sweep that starts here will have been all round.
    pub(super) fn one_lap_on(&self, inside_a_key: bool) -> Place {
        (self.lap + 1, self.next + usize::from(inside_a_key))
    }

    pub(super) fn start_lap(&mut self) {
        (self.lap, self.next) = (self.lap + 1, 0);
    }

    /// Notes a new snapshot, and returns how many of the newest earlier parts are still needed.
    pub(super) fn record(&mut self, parts: usize, complete_at: Place) -> usize {
        self.history.push_back((parts, complete_at));
        while self.history.get(1).is_some_and(|second| second.1 <= (self.lap, self.next)) {
            self.history.pop_front();
        }
        self.history.iter().map(|snapshot| snapshot.0).sum::<usize>() - parts
    }
}
