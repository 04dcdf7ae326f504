//! Clock readings, with and without an offset from UTC.

use crate::digits::{number, pair, pairs, split_digits};
use crate::{Day, ParseError, date_spelling};

/// What a calendar and a wall clock show, in no particular zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalTime {
    day: Day,
    second_of_day: u32,
}

impl LocalTime {
    /// The reading `seconds` after the clock showed 1970-01-01 00:00:00.
    #[inline]
    pub fn from_seconds(seconds: i64) -> Self {
        Self {
            day: Day::from_number(seconds.div_euclid(Day::SECONDS)),
            second_of_day: seconds.rem_euclid(Day::SECONDS) as u32,
        }
    }

    /// The inverse of [`LocalTime::from_seconds`].
    #[inline]
    pub fn seconds(self) -> i64 {
        self.day.number() * Day::SECONDS + i64::from(self.second_of_day)
    }

    /// The date.
    #[inline]
    pub fn day(self) -> Day {
        self.day
    }

    /// `yyyyMMddHHmmss`.
    #[inline]
    pub fn compact(self) -> [u8; 14] {
        let second = self.second_of_day;
        let mut text = [0; 14];
        text[..8].copy_from_slice(&self.day.compact());
        text[8..].copy_from_slice(
            [second / 3600, second / 60 % 60, second % 60].map(pair).as_flattened(),
        );
        text
    }
}

/// A time as a log line gives it. [`DayRule`](crate::DayRule) places it in a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogTime {
    /// The date and time as written.
    pub written: LocalTime,
    /// Seconds east of UTC, if the line says.
    pub offset: Option<i32>,
}

impl LogTime {
    /// Reads `30/May/2013:17:38:21 +0800`, `2013-05-30T17:38:21.250+08:00` or `2013-05-30 17:38:21`.
    /// The date may be in any spelling that [`Day::parse`] takes. A fraction of a second is dropped.
    ///
    /// # Errors
    ///
    /// Those of [`Day::parse`], and [`ParseError::BadTime`].
    #[inline]
    pub fn parse(text: &[u8]) -> Result<Self, ParseError> {
        let apache = text.try_into().ok().and_then(Self::parse_apache);
        apache.map_or_else(|| Self::parse_any(text.trim_ascii()), Ok)
    }

    /// The epoch second, if the line gives an offset.
    #[inline]
    pub fn instant(self) -> Option<i64> {
        self.offset.map(|offset| self.written.seconds() - i64::from(offset))
    }

    /// Reads exactly `30/May/2013:17:38:21 +0800`.
    #[inline(always)]
    pub(crate) fn parse_apache(text: &[u8; 26]) -> Option<Self> {
        let &[d1, d2, b'/', m1, m2, m3, b'/', y1, y2, y3, y4, b':', ..] = text else { return None };
        let &[.., b' ', sign, o1, o2, o3, o4] = text else { return None };
        let [day, century, year, _] = pairs([d1, d2, y1, y2, y3, y4, b'0', b'0'])?;
        let [hours, minutes, ..] = pairs([o1, o2, o3, o4, b'0', b'0', b'0', b'0'])?;
        let month = date_spelling::short_month([m1, m2, m3])?;
        let day = Day::from_ymd(century * 100 + year, month, day)?;
        let written = LocalTime { day, second_of_day: second_of_day(&text[12..20])? };
        Some(Self { written, offset: Some(offset(sign, hours.into(), minutes.into())?) })
    }

    #[cold]
    fn parse_any(text: &[u8]) -> Result<Self, ParseError> {
        let starts_clock =
            |at: &[u8]| matches!(at, [b':' | b'T' | b't' | b' ', _, _, b':', _, _, b':']);
        let date_end = text.windows(7).position(starts_clock).ok_or(ParseError::BadTime)?;
        let day = Day::parse(&text[..date_end])?;
        let (clock, rest) = text[date_end + 1..].split_at_checked(8).ok_or(ParseError::BadTime)?;
        let second_of_day = second_of_day(clock).ok_or(ParseError::BadTime)?;
        let zone = match rest {
            [b'.' | b',', fraction @ ..] => split_digits(fraction).1,
            _ => rest,
        };
        let offset = match zone.trim_ascii() {
            [] => None,
            zone => Some(parse_offset(zone).ok_or(ParseError::BadTime)?),
        };
        Ok(Self { written: LocalTime { day, second_of_day }, offset })
    }
}

/// Reads `HH:MM:SS`. A leap second stays in its minute.
#[inline]
fn second_of_day(text: &[u8]) -> Option<u32> {
    let &[h1, h2, b':', m1, m2, b':', s1, s2] = text else { return None };
    let [hour, minute, second, _] = pairs([h1, h2, m1, m2, s1, s2, b'0', b'0'])?;
    (hour < 24 && minute < 60 && second <= 60).then(|| hour * 3600 + minute * 60 + second.min(59))
}

/// Reads `+0800`, `+08:00`, `+8`, `UTC+8`, `GMT` or `Z` as seconds east of UTC.
#[inline]
pub(crate) fn parse_offset(text: &[u8]) -> Option<i32> {
    let (sign, digits) = match text {
        [b'Z' | b'z'] | b"UTC" | b"GMT" | b"utc" | b"gmt" => return Some(0),
        [b'U', b'T', b'C', sign, digits @ ..]
        | [b'G', b'M', b'T', sign, digits @ ..]
        | [sign, digits @ ..] => (sign, digits),
        [] => return None,
    };
    let (hours, minutes) = match digits {
        [_] | [_, _] => (number(digits)?, 0),
        &[ref hours @ .., b':', m1, m2] | &[ref hours @ .., m1, m2] => {
            (number(hours)?, number(&[m1, m2])?)
        }
        [] => return None,
    };
    offset(*sign, hours, minutes)
}

#[inline]
fn offset(sign: u8, hours: u64, minutes: u64) -> Option<i32> {
    let seconds = (hours < 24 && minutes < 60).then(|| (hours * 3600 + minutes * 60) as i32)?;
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}
