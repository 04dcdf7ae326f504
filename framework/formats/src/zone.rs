//! Time zones, and the rule that gives a line its day.

use std::fmt;
use std::num::NonZeroU32;
use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::time::parse_offset;
use crate::{Day, LocalTime, LogTime};

/// A named zone such as `Asia/Shanghai`, or a fixed offset such as `+08:00`. The default is UTC.
///
/// It displays in one canonical spelling, which parses back to the same zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(TimeZone);

/// A text that is neither a zone's name nor an offset.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown time zone `{0}`; give a name such as Asia/Shanghai or an offset such as +08:00")]
pub struct UnknownZone(String);

impl Zone {
    /// The offset in force at an epoch second, in seconds east of UTC, and the seconds around it
    /// in which that offset holds.
    fn offset_span(&self, second: i64) -> (i32, Range<i64>) {
        let instant = |second: i64| {
            Timestamp::from_second(second).unwrap_or(if second < 0 {
                Timestamp::MIN
            } else {
                Timestamp::MAX
            })
        };
        // `preceding` leaves out a change at the very instant that it is given.
        let before = self.0.preceding(instant(second.saturating_add(1))).next();
        let after = self.0.following(instant(second)).next();
        let start = before.map_or(i64::MIN, |change| change.timestamp().as_second());
        let end = after.map_or(i64::MAX, |change| change.timestamp().as_second());
        (self.0.to_offset(instant(second)).seconds(), start..end)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = UnknownZone;

    fn from_str(text: &str) -> Result<Self, UnknownZone> {
        let name = text.trim();
        let zone = match parse_offset(name.as_bytes()) {
            Some(seconds) => Offset::from_seconds(seconds).map(TimeZone::fixed),
            None => TimeZone::get(name),
        };
        zone.ok()
            .filter(|zone| !zone.is_unknown())
            .map(Self)
            .ok_or_else(|| UnknownZone(text.into()))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.0.iana_name() {
            return formatter.write_str(name);
        }
        let minutes = self.0.to_offset(Timestamp::UNIX_EPOCH).seconds() / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        write!(formatter, "{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
    }
}

/// Gives each line its day: the date written in it or, given a zone, the day of its instant there.
///
/// It remembers the offset between two clock changes, so keep one for each task.
#[derive(Clone, Debug, Default)]
pub struct DayRule {
    zone: Option<Zone>,
    offset: i32,
    offset_holds: Range<i64>,
}

impl DayRule {
    /// The rule for `zone`, or for days as they are written.
    pub fn new(zone: Option<Zone>) -> Self {
        Self { zone, ..Self::default() }
    }

    /// The day of a line that has both a date and an epoch second.
    #[inline]
    pub fn day(&mut self, written: Day, second: i64) -> Day {
        if self.zone.is_some() { self.at_epoch(second).day() } else { written }
    }

    /// The day and time of a line that has a clock reading. One without an offset is taken to be in
    /// the zone already.
    #[inline]
    pub fn local(&mut self, time: LogTime) -> LocalTime {
        match time.instant() {
            Some(second) if self.zone.is_some() => self.at_epoch(second),
            _ => time.written,
        }
    }

    /// An epoch second on the zone's clock, or in UTC without a zone.
    #[inline]
    pub fn at_epoch(&mut self, second: i64) -> LocalTime {
        if let Some(zone) = &self.zone
            && !self.offset_holds.contains(&second)
        {
            (self.offset, self.offset_holds) = zone.offset_span(second);
        }
        LocalTime::from_seconds(second.saturating_add(self.offset.into()))
    }

    /// The epoch seconds of the minute, hour or other `length` of seconds on the zone's clock that
    /// holds `second`. A clock change ends a period, so a repeated hour is two periods.
    pub fn period(&mut self, second: i64, length: NonZeroU32) -> Range<i64> {
        let length = i64::from(length.get());
        let start = second.saturating_sub(self.at_epoch(second).seconds().rem_euclid(length));
        let end = start.saturating_add(length);
        match self.zone {
            Some(_) => start.max(self.offset_holds.start)..end.min(self.offset_holds.end),
            None => start..end,
        }
    }
}
