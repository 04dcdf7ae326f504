//! One spout's splits: finding them, dealing them to its tasks, and knowing where each one stands.

use std::collections::{BTreeMap, HashMap};

use super::{Mail, Strikes, Wiring};
use crate::clock::{NEVER, Time};
use crate::component::{Position, SplitTable};
use crate::error::guarded;
use crate::topology::TaskId;
use crate::{Discovery, ErrorKind, Result, Split};

pub(super) struct Enumerator {
    component: usize,
    table: SplitTable,
    /// For each split being read, the last checkpoint that had begun when it was assigned.
    assigned_after: HashMap<String, u64>,
    /// How many splits each task holds.
    loads: Vec<usize>,
    /// Forgotten splits, whose labels dead letters may need until a later checkpoint completes.
    forgotten: Vec<(u64, String)>,
    pub(super) next_look: Time,
    strikes: Strikes,
}

impl Enumerator {
    pub(super) fn new(
        component: usize,
        readers: usize,
        positions: BTreeMap<String, Position>,
    ) -> Self {
        Self {
            component,
            table: SplitTable { positions, readers, ..SplitTable::default() },
            assigned_after: HashMap::new(),
            loads: vec![0; readers],
            forgotten: Vec::new(),
            next_look: Time::ZERO,
            strikes: Strikes::default(),
        }
    }

    pub(super) fn positions(&self) -> &BTreeMap<String, Position> {
        &self.table.positions
    }

    /// Runs the spout's discovery if it is due, and assigns what that asks for.
    pub(super) fn look(&mut self, wiring: &Wiring, last_checkpoint: u64, now: Time) -> Result {
        let spout = wiring.topology.component(self.component).spout();
        let Some(spout) = spout.filter(|_| self.next_look <= now) else { return Ok(()) };
        let discovery = guarded(|| spout.discover(&mut self.table));
        let is_first_look = !std::mem::replace(&mut self.table.discovered_before, true);

        for assignment in std::mem::take(&mut self.table.to_assign) {
            let index = (0..self.loads.len()).min_by_key(|&task| self.loads[task]).unwrap_or(0);
            self.loads[index] += 1;
            self.assigned_after.insert(assignment.id.clone(), last_checkpoint);
            wiring.announce_label(Split::new(&assignment.id).key(), Some(&assignment.label));
            wiring.post(TaskId { component: self.component, index }, Mail::Assign(assignment));
        }
        self.forgotten.extend(self.table.forgotten.drain(..).map(|id| (last_checkpoint, id)));

        self.next_look = match discovery {
            Ok(Discovery::Complete) => {
                wiring
                    .topology
                    .tasks_of(self.component)
                    .for_each(|task| wiring.post(task, Mail::NoMoreSplits));
                NEVER
            }
            Ok(Discovery::AgainIn(pause)) => {
                self.strikes.clear();
                now.saturating_add(pause)
            }
            Err(error) if is_first_look || error.kind() == ErrorKind::Unrecoverable => {
                return Err(error);
            }
            Err(error) => now + self.strikes.add(error, wiring.topology.settings())?,
        };
        Ok(())
    }

    pub(super) fn finish(&mut self, task: usize, id: String, position: Position) {
        self.loads[task] -= 1;
        self.assigned_after.remove(&id);
        self.table.being_read.remove(&id);
        self.table.positions.insert(id, position);
    }

    /// Takes in the positions of a completed checkpoint.
    pub(super) fn completed(
        &mut self,
        checkpoint: u64,
        stored: &BTreeMap<String, Position>,
        wiring: &Wiring,
    ) {
        // A split that has been assigned since then has a newer position than the checkpoint's.
        for (id, _) in self.assigned_after.iter().filter(|(_, after)| **after < checkpoint) {
            if let (Some(known), Some(stored)) = (self.table.positions.get_mut(id), stored.get(id))
            {
                known.clone_from(stored);
            }
        }
        for (_, id) in self.forgotten.extract_if(.., |(after, _)| *after < checkpoint) {
            if !self.table.positions.contains_key(&id) {
                wiring.announce_label(Split::new(&id).key(), None);
            }
        }
    }
}
