//! Cutting a range of time into the rows of a table.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::Range;

use pampero::formats::{Day, DayRule, LocalTime};

use super::scope::Scope;
use super::sheet::MAX_ROWS;

const MINUTE: NonZeroU32 = NonZeroU32::new(60).unwrap();
const HOUR: NonZeroU32 = NonZeroU32::new(3600).unwrap();

/// An empty stretch longer than this is taken to lead to a stray date.
const LONG_GAP: i64 = 366 * Day::SECONDS;

/// The time that one row covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[expect(missing_docs, reason = "the names say it all, and would be repeated in the help")]
pub enum Every {
    Second,
    Minute,
    Hour,
    Day,
    Month,
}

impl Every {
    pub(super) fn coarser(self) -> Self {
        match self {
            Self::Second => Self::Minute,
            Self::Minute => Self::Hour,
            Self::Hour => Self::Day,
            Self::Day | Self::Month => Self::Month,
        }
    }

    /// The most rows for which this bucket is the default.
    pub(super) fn readable_rows(self) -> usize {
        match self {
            Self::Second => 120,
            Self::Minute => 180,
            Self::Hour => 8 * 24,
            Self::Day => 366,
            Self::Month => MAX_ROWS,
        }
    }

    /// Buckets within a day are keyed by epoch seconds; days and months by [`day_key`].
    pub(super) fn is_within_day(self) -> bool {
        self < Self::Day
    }
}

impl fmt::Display for Every {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["second", "minute", "hour", "day", "month"][*self as usize])
    }
}

/// A day's midnight on a clock that never changes.
pub(super) fn day_key(day: Day) -> i64 {
    day.number() * Day::SECONDS
}

/// Buckets of one size, each known by the key at which it starts.
pub(super) struct Buckets {
    pub(super) every: Every,
    clock: DayRule,
}

/// The buckets that a table lists, in order.
#[derive(Default)]
pub(super) struct Rows {
    pub(super) starts: Vec<i64>,
    skipped_gap: bool,
}

impl Buckets {
    pub(super) fn new(every: Every, scope: &Scope) -> Self {
        Self { every, clock: scope.clock() }
    }

    /// The bucket that holds `key`.
    pub(super) fn around(&mut self, key: i64) -> Range<i64> {
        let day = || LocalTime::from_seconds(key).day();
        match self.every {
            Every::Second => key..key + 1,
            Every::Minute => self.clock.period(key, MINUTE),
            Every::Hour => self.clock.period(key, HOUR),
            Every::Day => day_key(day())..day_key(day()) + Day::SECONDS,
            Every::Month => {
                let (year, month, day_of_month) = day().ymd();
                let length = (28..=31).rfind(|&last| Day::from_ymd(year, month, last).is_some());
                let start = day_key(day()) - i64::from(day_of_month - 1) * Day::SECONDS;
                start..start + i64::from(length.unwrap_or(31)) * Day::SECONDS
            }
        }
    }

    /// What the zone's calendar and clock show at `key`.
    pub(super) fn local(&mut self, key: i64) -> LocalTime {
        if self.every.is_within_day() {
            self.clock.at_epoch(key)
        } else {
            LocalTime::from_seconds(key)
        }
    }

    /// Every bucket from the scope's first day, or the first of `keys`, to its last day, or the last
    /// of `keys`. `keys` are in order. Gives up past `limit` rows.
    ///
    /// Unless the user chose the bucket or the whole range, long gaps between keys are left out, so
    /// that one stray date does not squeeze all the rest into one bucket.
    pub(super) fn rows(
        &mut self,
        keys: impl Iterator<Item = i64>,
        scope: &Scope,
        limit: usize,
    ) -> Option<Rows> {
        let skips_gaps = scope.every != Some(self.every) && scope.from.and(scope.to).is_none();
        let mut keys = keys.peekable();
        let Some(&first) = keys.peek() else { return Some(Rows::default()) };
        let from = scope.from.map_or(first, |day| self.first_key(day_key(day)).min(first));
        let to = scope.to.map(|day| self.first_key(day_key(day) + Day::SECONDS) - 1);

        let mut rows = Rows::default();
        let mut next = self.around(from).start;
        for (key, has_events) in keys.map(|key| (key, true)).chain(to.map(|key| (key, false))) {
            if skips_gaps && has_events && key != first && key - next > LONG_GAP {
                next = self.around(key).start;
                rows.skipped_gap = true;
            }
            while next <= key {
                if rows.starts.len() == limit {
                    return None;
                }
                rows.starts.push(next);
                next = self.around(next).end;
            }
        }
        Some(rows)
    }

    /// The key at which the day with this [`day_key`] starts. Some days have no midnight.
    fn first_key(&mut self, midnight: i64) -> i64 {
        if !self.every.is_within_day() {
            return midnight;
        }
        let mut second = midnight - Day::SECONDS;
        while self.clock.at_epoch(second).seconds() < midnight && second < midnight + Day::SECONDS {
            second = self.clock.period(second, HOUR).end;
        }
        second
    }
}

impl Rows {
    /// What a reader must be told about these rows.
    pub(super) fn remark(&self) -> &'static str {
        if self.skipped_gap { " Gaps of over a year without events are left out." } else { "" }
    }
}
