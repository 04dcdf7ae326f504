//! What a run did. Under exactly once, only what its completed checkpoints cover is counted.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Guarantee, Topology, Value, codec};

/// Further reasons for rejection are tallied together.
const MAX_REASONS: usize = 100;
const OTHER_REASONS: &str = "other reasons";

/// How many dead letters are kept when the topology has no sink for them, and in how much memory.
const MAX_DEAD_LETTERS: usize = 1000;
const MAX_DEAD_LETTER_BYTES: usize = 8 << 20;

/// Exact counts for one component, over all of its tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Tuples that a bolt or sink was given.
    pub executed: u64,
    /// Tuples emitted, without dead letters and the engine's own replays.
    pub emitted: u64,
    /// A spout's trees that were acked, under at least once.
    pub acked: u64,
    /// A spout's trees, or a bolt's inputs, that failed, under the weaker guarantees.
    pub failed: u64,
    /// Dead letters made.
    pub rejected: u64,
}

/// A record that could not be processed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The component that rejected it, or where it last failed.
    pub component: String,
    /// Why.
    pub reason: String,
    /// The label of the split that it came from.
    pub source: Option<String>,
    /// Its position in that split.
    pub position: Option<u64>,
    /// The tuple's only value, or a map of its fields.
    pub record: Value,
}

impl fmt::Display for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "dead letter from `{}`: {}: {:?}",
            self.component,
            self.reason.escape_debug(),
            self.record
        )?;
        match (&self.source, self.position) {
            (Some(source), Some(position)) => {
                write!(f, " ({} at {position})", source.escape_debug())
            }
            _ => Ok(()),
        }
    }
}

/// What one task has counted in one attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) counts: Counts,
    pub(crate) counters: BTreeMap<String, u64>,
    reasons: BTreeMap<String, u64>,
    /// Encoded, because the engine's own messages cannot carry a [`Value`].
    dead_letters: Vec<Vec<u8>>,
    dead_letter_bytes: usize,
}

impl Tally {
    /// Whether a spout has taken any record from its source.
    pub(crate) fn has_read(&self) -> bool {
        self.counts.emitted + self.counts.rejected > 0
    }

    pub(crate) fn count_rejection(&mut self, reason: &str) {
        self.counts.rejected += 1;
        add_reason(&mut self.reasons, reason, 1);
    }

    /// Deals with a dead letter that no sink will get.
    pub(crate) fn keep_dead_letter(&mut self, letter: DeadLetter) {
        let has_room = self.dead_letters.len() < MAX_DEAD_LETTERS
            && self.dead_letter_bytes < MAX_DEAD_LETTER_BYTES;
        if tracing::enabled!(tracing::Level::WARN) {
            tracing::warn!("{letter}");
        } else if !has_room {
            // With no log and no room, this is the last place where the record is not lost.
            eprintln!("{letter}");
        }
        if has_room && let Ok(bytes) = codec::encode_value(&letter) {
            self.dead_letter_bytes += bytes.len();
            self.dead_letters.push(bytes);
        }
    }
}

fn add_reason(reasons: &mut BTreeMap<String, u64>, reason: &str, count: u64) {
    if let Some(tally) = reasons.get_mut(reason) {
        *tally += count;
    } else {
        let reason = if reasons.len() < MAX_REASONS { reason } else { OTHER_REASONS };
        *reasons.entry(reason.to_owned()).or_default() += count;
    }
}

/// What a run did. Under exactly once nothing that was rolled back is counted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    guarantee: Guarantee,
    counts: BTreeMap<String, Counts>,
    counters: BTreeMap<String, u64>,
    reasons: BTreeMap<String, u64>,
    dead_letters: Vec<DeadLetter>,
    pub(super) rollbacks: u32,
    pub(super) was_stopped: bool,
}

impl Summary {
    pub(super) fn new(topology: &Topology) -> Self {
        let counts =
            topology.components().iter().map(|it| (it.name.clone(), Counts::default())).collect();
        let (counters, reasons, dead_letters) = Default::default();
        Self {
            guarantee: topology.guarantee(),
            counts,
            counters,
            reasons,
            dead_letters,
            rollbacks: 0,
            was_stopped: false,
        }
    }

    pub(super) fn add(&mut self, component: &str, tally: &Tally) {
        let total = self.counts.entry(component.to_owned()).or_default();
        total.executed += tally.counts.executed;
        total.emitted += tally.counts.emitted;
        total.acked += tally.counts.acked;
        total.failed += tally.counts.failed;
        total.rejected += tally.counts.rejected;
        for (name, count) in &tally.counters {
            *self.counters.entry(name.clone()).or_default() += count;
        }
        tally
            .reasons
            .iter()
            .for_each(|(reason, &count)| add_reason(&mut self.reasons, reason, count));
        self.dead_letters
            .extend(tally.dead_letters.iter().filter_map(|it| codec::decode_value(it).ok()));
    }

    /// The guarantee that was in force.
    pub fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    /// One component's counts.
    ///
    /// # Panics
    /// When the topology has no such component.
    #[track_caller]
    pub fn of(&self, component: &str) -> Counts {
        let Some(counts) = self.counts.get(component) else {
            let nearest = crate::names::nearest(component, self.counts.keys().map(String::as_str));
            panic!("there is no component `{component}`; {nearest}");
        };
        *counts
    }

    /// The total of the [`Counter`](crate::Counter)s of this name, in whichever components.
    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }

    /// How many dead letters there were.
    pub fn rejected(&self) -> u64 {
        self.counts.values().map(|counts| counts.rejected).sum()
    }

    /// The reasons for dead letters and their counts, commonest first.
    pub fn reasons(&self) -> Vec<(&str, u64)> {
        let mut reasons: Vec<_> =
            self.reasons.iter().map(|(reason, &count)| (&**reason, count)).collect();
        reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        reasons
    }

    /// Each task's first 1,000 dead letters, when the topology has no sink for them.
    pub fn dead_letters(&self) -> &[DeadLetter] {
        &self.dead_letters
    }

    /// How often the whole topology rolled back to a checkpoint.
    pub fn rollbacks(&self) -> u32 {
        self.rollbacks
    }

    /// Whether it was stopped before its input ended.
    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }
}
