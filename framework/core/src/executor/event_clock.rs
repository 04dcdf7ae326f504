//! A spout task's watermark, from the event times and the silences of its splits.

use std::time::Duration;

use indexmap::IndexMap;

use crate::EventTime;
use crate::clock;
use crate::flow::Watermark;

pub(super) struct EventClock {
    pub(super) policy: EventTime,
    /// By the split's key. A spout without splits has the one key 0.
    splits: IndexMap<u64, SplitClock, foldhash::fast::RandomState>,
    /// The split that was seen last, since rows come in runs.
    last: usize,
    newest_finished: i64,
}

struct SplitClock {
    newest: i64,
    has_spoken: bool,
    silence: Duration,
}

impl EventClock {
    pub(super) fn new(policy: EventTime) -> Self {
        Self { policy, splits: IndexMap::default(), last: 0, newest_finished: i64::MIN }
    }

    pub(super) fn add(&mut self, split: u64) {
        let new = SplitClock { newest: i64::MIN, has_spoken: false, silence: Duration::ZERO };
        self.splits.entry(split).or_insert(new);
    }

    pub(super) fn remove(&mut self, split: u64) {
        if let Some(finished) = self.splits.swap_remove(&split) {
            self.newest_finished = self.newest_finished.max(finished.newest);
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, split: u64, time: i64) {
        if self.splits.get_index(self.last).is_none_or(|(&key, _)| key != split) {
            // A row that names no split counts for the task's first.
            self.last = self.splits.get_index_of(&split).unwrap_or(0);
        }
        if let Some((_, clock)) = self.splits.get_index_mut(self.last) {
            (clock.newest, clock.has_spoken) = (clock.newest.max(time), true);
        }
    }

    /// The watermark, after `listened` more time in which the spout was free to emit.
    pub(super) fn watermark(
        &mut self,
        listened: Duration,
        has_backlog: impl Fn(u64) -> bool,
    ) -> Watermark {
        let (mut lowest, mut newest) = (None::<i64>, self.newest_finished);
        for (&key, clock) in &mut self.splits {
            clock.silence += listened;
            let is_overdue = clock.silence >= self.policy.idle_after;
            if std::mem::take(&mut clock.has_spoken) || (is_overdue && has_backlog(key)) {
                clock.silence = Duration::ZERO;
            }
            if clock.silence.is_zero() || !is_overdue {
                lowest = Some(lowest.map_or(clock.newest, |lowest| lowest.min(clock.newest)));
            }
            newest = newest.max(clock.newest);
        }
        let time = lowest.unwrap_or(newest).saturating_sub(clock::millis(self.policy.lag));
        Watermark { time, idle: lowest.is_none() }
    }

    /// How much more silence would make another split idle.
    pub(super) fn until_idle(&self) -> Option<Duration> {
        let left =
            self.splits.values().map(|clock| self.policy.idle_after.saturating_sub(clock.silence));
        left.filter(|left| !left.is_zero()).min()
    }
}
