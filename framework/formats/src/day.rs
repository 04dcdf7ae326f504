//! A calendar day as one integer.

use std::fmt;
use std::str::FromStr;

use crate::digits::{pair, pairs};
use crate::{ParseError, date_spelling};

/// Days from 1 March of the year 0 to 1970-01-01. Years that start in March end in their leap day.
const EPOCH: i32 = 719_468;

/// A day of the years 1 to 9999, held as the number of days since 1970-01-01.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(i32);

impl Day {
    /// 0001-01-01.
    pub const MIN: Self = Self(-719_162);
    /// 9999-12-31.
    pub const MAX: Self = Self(2_932_896);
    /// The seconds in a day on which the clocks do not change.
    pub const SECONDS: i64 = 86_400;

    /// The day `number` days after 1970-01-01, limited to [`Day::MIN`] and [`Day::MAX`].
    #[inline]
    pub fn from_number(number: i64) -> Self {
        Self(number.clamp(Self::MIN.number(), Self::MAX.number()) as i32)
    }

    /// The number of days since 1970-01-01.
    #[inline]
    pub const fn number(self) -> i64 {
        self.0 as i64
    }

    /// The day with this date, if the calendar has it.
    #[inline(always)]
    pub fn from_ymd(year: u32, month: u32, day: u32) -> Option<Self> {
        const LENGTHS: [u8; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let longest = u32::from(*LENGTHS.get(month.wrapping_sub(1) as usize)?);
        if !(1..=9999).contains(&year) || !(1..=longest).contains(&day) {
            return None;
        }
        let leap_cycle = if year.is_multiple_of(100) { 400 } else { 4 };
        if (month, day) == (2, 29) && !year.is_multiple_of(leap_cycle) {
            return None;
        }
        let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
        let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
        Some(Self(days as i32 - 1 - EPOCH))
    }

    /// The year, month and day of the month.
    #[inline]
    pub fn ymd(self) -> (u32, u32, u32) {
        // In quarter days, every century has one length, and so has every year within it.
        let quarters = 4 * (self.0 + EPOCH) as u32 + 3;
        let (century, quarters) = (quarters / 146_097, (quarters % 146_097) | 3);
        let (year, day) = (century * 100 + quarters / 1461, quarters % 1461 / 4);
        let month = (5 * day + 2) / 153;
        let day = day - (153 * month + 2) / 5 + 1;
        if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
    }

    /// Reads `2018-12-20`, or any spelling that can mean only one day: `2018/12/20`, `20181220`,
    /// `2018年12月20日`, `20.12.2018`, `12/20/2018`, `20-dec-2018`, `December 20, 2018`.
    ///
    /// # Errors
    ///
    /// [`ParseError::AmbiguousDate`] for the likes of `01/02/2024`, else [`ParseError::BadDate`].
    #[inline]
    pub fn parse(text: &[u8]) -> Result<Self, ParseError> {
        Self::parse_dashed(text).map_or_else(|| date_spelling::parse(text), Ok)
    }

    #[inline(always)]
    pub(crate) fn parse_dashed(text: &[u8]) -> Option<Self> {
        let &[_, _, _, _, b'-', _, _, b'-', d1, d2] = text else { return None };
        // Closes up the dashes: `YYYY-MM-` becomes `YYYYMMDD`.
        let word = u64::from_le_bytes(*text.first_chunk()?);
        let day = u64::from(u16::from_le_bytes([d1, d2]));
        Self::parse_compact(
            ((word & 0xffff_ffff) | ((word >> 8) & (0xffff << 32)) | (day << 48)).to_le_bytes(),
        )
    }

    #[inline(always)]
    pub(crate) fn parse_compact(digits: [u8; 8]) -> Option<Self> {
        let [century, year, month, day] = pairs(digits)?;
        Self::from_ymd(century * 100 + year, month, day)
    }

    /// `YYYY-MM-DD`, as `Display` writes it.
    #[inline]
    pub fn dashed(self) -> [u8; 10] {
        let [y1, y2, y3, y4, m1, m2, d1, d2] = self.compact();
        [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]
    }

    /// `YYYYMMDD`.
    #[inline]
    pub fn compact(self) -> [u8; 8] {
        let (year, month, day) = self.ymd();
        let [[y1, y2], [y3, y4], [m1, m2], [d1, d2]] = [year / 100, year, month, day].map(pair);
        [y1, y2, y3, y4, m1, m2, d1, d2]
    }
}

impl FromStr for Day {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text.as_bytes())
    }
}

impl fmt::Display for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from_utf8_lossy(&self.dashed()))
    }
}

impl fmt::Debug for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
