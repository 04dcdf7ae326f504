//! Dates as people and spreadsheets spell them.

use crate::digits::number;
use crate::{Day, ParseError};

#[rustfmt::skip]
const MONTHS: [&[u8]; 12] = [
    b"january", b"february", b"march", b"april", b"may", b"june",
    b"july", b"august", b"september", b"october", b"november", b"december",
];

#[derive(Clone, Copy)]
enum Part {
    Year(u32),
    NamedMonth(u32),
    /// One or two digits, whose meaning depends on their place.
    Short(u32),
}

#[cold]
pub(crate) fn parse(text: &[u8]) -> Result<Day, ParseError> {
    use Part::{NamedMonth, Short, Year};

    if let Some(day) = text.try_into().ok().and_then(Day::parse_compact) {
        return Ok(day);
    }
    let mut parts = text.split(is_separator).filter(|word| !word.is_empty()).map(part);
    let parts = [parts.next(), parts.next(), parts.next(), parts.next()];
    let [Some(Some(first)), Some(Some(second)), Some(Some(third)), None] = parts else {
        return Err(ParseError::BadDate);
    };
    let day = match (first, second, third) {
        (Year(year), Short(month) | NamedMonth(month), Short(day))
        | (Short(day), NamedMonth(month), Year(year))
        | (NamedMonth(month), Short(day), Year(year)) => Day::from_ymd(year, month, day),
        (Short(left), Short(right), Year(year)) => {
            match (Day::from_ymd(year, right, left), Day::from_ymd(year, left, right)) {
                (Some(one), Some(other)) if one != other => return Err(ParseError::AmbiguousDate),
                (one, other) => one.or(other),
            }
        }
        (Short(_), Short(_) | NamedMonth(_), Short(_)) => return Err(ParseError::AmbiguousDate),
        _ => None,
    };
    day.ok_or(ParseError::BadDate)
}

/// Bytes beyond ASCII cover 年, 月 and 日 in both UTF-8 and GBK.
fn is_separator(byte: &u8) -> bool {
    !byte.is_ascii() || b"-/., ".contains(byte)
}

fn part(word: &[u8]) -> Option<Part> {
    match (word.len(), number(word)) {
        (4, Some(year)) => Some(Part::Year(year as u32)),
        (1 | 2, Some(value)) => Some(Part::Short(value as u32)),
        (3.., None) => month(word).map(Part::NamedMonth),
        _ => None,
    }
}

/// The number of the month whose English name starts with these letters, in any case.
#[inline]
pub(crate) fn short_month(letters: [u8; 3]) -> Option<u32> {
    let letters = letters.map(|letter| letter | 0x20);
    MONTHS.into_iter().position(|name| name.starts_with(&letters)).map(|index| index as u32 + 1)
}

fn month(word: &[u8]) -> Option<u32> {
    let month = short_month(*word.first_chunk()?)?;
    MONTHS[month as usize - 1].get(..word.len())?.eq_ignore_ascii_case(word).then_some(month)
}
