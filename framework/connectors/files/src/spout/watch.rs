//! What discovery remembers between looks while following. Time is the sum of the pauses.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use pampero_core::Splits;

use super::FilePosition;
use super::inputs::Found;
use super::position::{Inode, Version};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// A look costs up to 20 µs for each file. This much rest for each keeps it under 1% of a core.
const REST_PER_FILE: Duration = Duration::from_millis(4);

/// How many times sooner a look may come when there is a sign of change.
const HURRY: u32 = 40;

#[derive(Default)]
pub(super) struct Watch {
    now: Duration,
    last_look: Duration,
    files: u32,
    folders: Vec<(PathBuf, Option<Version>)>,
    held_splits: Vec<String>,
    /// Files about which nothing has been decided yet.
    undecided: HashMap<Inode, Sighting>,
    /// Known files that were not found, with the first and last time of that.
    missing: HashMap<String, (Duration, Duration)>,
}

struct Sighting {
    version: Version,
    first: Duration,
    changed: Duration,
    last: Duration,
}

/// How long an undecided file has been known, and how long it has been as it is now.
#[derive(Clone, Copy)]
pub(super) struct Age {
    pub(super) known: Duration,
    pub(super) unchanged: Duration,
}

impl Watch {
    /// Notes a file that is left for a later look.
    pub(super) fn put_off(&mut self, found: &Found) {
        let (Age { known, unchanged }, now) = (self.age(found), self.now);
        let sighting = Sighting {
            version: found.version,
            first: now - known,
            changed: now - unchanged,
            last: now,
        };
        self.undecided.insert(found.version.inode, sighting);
    }

    pub(super) fn age(&self, found: &Found) -> Age {
        let sighting = self.undecided.get(&found.version.inode);
        let unchanged = sighting.filter(|it| it.version == found.version);
        Age {
            known: sighting.map_or(Duration::ZERO, |it| self.now - it.first),
            unchanged: unchanged.map_or(Duration::ZERO, |it| self.now - it.changed),
        }
    }

    pub(super) fn has_looked(&self) -> bool {
        !self.now.is_zero()
    }

    pub(super) fn has_put_off_any(&self) -> bool {
        self.undecided.values().any(|it| it.last == self.now)
    }

    /// Notes that a known file was not found, and says how long that has been so.
    pub(super) fn miss(&mut self, file_id: &str) -> Duration {
        let (first, last) = self.missing.entry(file_id.to_owned()).or_insert((self.now, self.now));
        *last = self.now;
        self.now - *first
    }

    /// Whether to list all files again, rather than only glance at their folders.
    pub(super) fn is_look_due(&self, splits: &Splits<'_, FilePosition>) -> bool {
        self.now - self.last_look >= REST_PER_FILE * self.files
            || !self.undecided.is_empty()
            || !self.missing.is_empty()
            || self.held_splits.iter().any(|id| !splits.is_being_read(id))
            || self.folders.iter().any(|(folder, version)| Version::at(folder) != *version)
    }

    pub(super) fn note_look(
        &mut self,
        files: usize,
        folders: impl Iterator<Item = PathBuf>,
        held_splits: Vec<String>,
    ) {
        let with_version = |folder: PathBuf| {
            let version = Version::at(&folder);
            (folder, version)
        };
        self.folders = folders.map(with_version).collect();
        // A folder is visited at every glance as well.
        let cost = files + self.folders.len().saturating_sub(1) * 4;
        self.files = cost.try_into().unwrap_or(u32::MAX);
        (self.last_look, self.held_splits) = (self.now, held_splits);
        self.undecided.retain(|_, it| it.last == self.now);
        self.missing.retain(|_, (_, last)| *last == self.now);
    }

    pub(super) fn pause(&mut self) -> Duration {
        let pause = SHORTEST_PAUSE.max(REST_PER_FILE * self.files / HURRY);
        self.now += pause;
        pause
    }
}
