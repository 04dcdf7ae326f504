//! The shop's action log.

use crate::digits::{number, thirteen};
use crate::fields::{Separator, WINDOW, bare, lowest_two, tab_bits};
use crate::{Day, ParseError};

const SEPARATORS: [Separator; 5] = [
    Separator::Byte(b'\t'),
    Separator::Byte(b','),
    Separator::Byte(b';'),
    Separator::Byte(b'|'),
    Separator::Blanks,
];

/// One user action: client, region, date, epoch milliseconds, user id, site and action.
///
/// Fields are separated by tabs, or else by commas, semicolons, bars or runs of blanks. They are
/// returned without surrounding blanks and quotes.
#[derive(Clone, Copy, Debug)]
pub struct ActionLine<'a> {
    client: &'a [u8],
    region: &'a [u8],
    date: Day,
    millis: i64,
    user: &'a [u8],
    site: &'a [u8],
    action: &'a [u8],
}

impl<'a> ActionLine<'a> {
    /// Splits a line and checks its date and time.
    ///
    /// # Errors
    ///
    /// If the line does not have seven fields, is a header, or has a bad date or time.
    #[inline(always)]
    pub fn parse(line: &'a [u8]) -> Result<Self, ParseError> {
        match Self::parse_clean(line) {
            Some(parsed) => Ok(parsed),
            None => Self::parse_any(line),
        }
    }

    /// Six tabs, a dashed date and 13 digits: two windows of the line hold every boundary.
    #[inline(always)]
    fn parse_clean(line: &'a [u8]) -> Option<Self> {
        let (head, tail) =
            (&line[..line.len().min(WINDOW)], &line[line.len().saturating_sub(WINDOW)..]);
        let (client_end, region_end, _) = lowest_two(tab_bits(head)?)?;
        let (when, rest) = line[region_end + 1..].split_first_chunk::<25>()?;
        let [date @ .., b'\t'] = when.first_chunk::<11>()? else { return None };
        let [time @ .., b'\t'] = when.last_chunk::<14>()? else { return None };
        let (date, millis) = (Day::parse_dashed(date)?, thirteen(time)? as i64);

        let rest_tabs = tab_bits(tail)?.checked_shr(tail.len().checked_sub(rest.len())? as u32)?;
        let (user_end, site_end, 0) = lowest_two(rest_tabs)? else { return None };
        let action = bare(&rest[site_end + 1..]);
        if action.is_empty() {
            return None;
        }
        Some(Self {
            client: &line[..client_end],
            region: &line[client_end + 1..region_end],
            date,
            millis,
            user: &rest[..user_end],
            site: &rest[user_end + 1..site_end],
            action,
        })
    }

    #[inline(never)]
    fn parse_any(line: &'a [u8]) -> Result<Self, ParseError> {
        let mut first_error = None;
        for separator in SEPARATORS {
            let Some(fields) = separator.split(line) else { continue };
            match Self::from_fields(fields.map(bare)) {
                Ok(parsed) => return Ok(parsed),
                Err(_) if !line.iter().any(u8::is_ascii_digit) && names_columns(fields) => {
                    return Err(ParseError::Header);
                }
                // A tabbed line that is short of a field may reach seven by a space in another.
                Err(_) if separator == Separator::Blanks && line.trim_ascii().contains(&b'\t') => {}
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(ParseError::FieldCount))
    }

    fn from_fields(fields: [&'a [u8]; 7]) -> Result<Self, ParseError> {
        let [client, region, date, time, user, site, action] = fields;
        if action.is_empty() {
            return Err(ParseError::FieldCount);
        }
        let date = Day::parse(date)?;
        Ok(Self { client, region, date, millis: epoch_millis(time, date)?, user, site, action })
    }

    /// The client's address.
    pub fn client(&self) -> &'a [u8] {
        bare(self.client)
    }

    /// The client's region.
    pub fn region(&self) -> &'a [u8] {
        bare(self.region)
    }

    /// The date written in the line, which need not be the UTC day of its time.
    #[inline]
    pub fn date(&self) -> Day {
        self.date
    }

    /// The time in epoch milliseconds.
    #[inline]
    pub fn millis(&self) -> i64 {
        self.millis
    }

    /// The time in epoch seconds.
    #[inline]
    pub fn second(&self) -> i64 {
        self.millis / 1000
    }

    /// The user's id.
    pub fn user(&self) -> &'a [u8] {
        bare(self.user)
    }

    /// The site's host name.
    pub fn site(&self) -> &'a [u8] {
        bare(self.site)
    }

    /// The action as written. [`ActionSet`](crate::ActionSet) gives its canonical spelling.
    #[inline]
    pub fn action(&self) -> &'a [u8] {
        self.action
    }
}

/// Whether the last title is more than a shop action: a line can lose its digits and not be a header.
fn names_columns([.., action]: [&[u8]; 7]) -> bool {
    !bare(action).is_empty() && crate::action_set::shop_spelling(bare(action)).is_none()
}

fn epoch_millis(text: &[u8], date: Day) -> Result<i64, ParseError> {
    match (number(text), text) {
        // As milliseconds, these would be in 1970.
        (Some(_), _) if matches!(text.len(), 9 | 10) && date.number() > 365 => {
            Err(ParseError::EpochInSeconds)
        }
        (Some(millis), _) if text.len() <= 13 => Ok(millis as i64),
        (_, [b'1'..=b'9', b'.' | b',', .., b'E' | b'e', b'+', b'1', b'2']) => {
            Err(ParseError::RoundedEpoch)
        }
        _ => formatted_millis(text).ok_or(ParseError::BadEpoch),
    }
}

/// Thirteen digits as a spreadsheet or a data frame shows them: `1,545,286,960,749` or `1545286960749.0`.
fn formatted_millis(text: &[u8]) -> Option<i64> {
    let is_grouped =
        |by: &u8| text.len() == 17 && text[1..].iter().step_by(4).all(|byte| byte == by);
    if b",. ".iter().any(is_grouped) {
        let mut groups = text[2..].chunks(4).map(|group| number(&group[..3]));
        let millis = groups.try_fold(number(&text[..1])?, |sum, group| Some(sum * 1000 + group?));
        return Some(millis? as i64);
    }
    match text.split_first_chunk()? {
        (whole, [b'.' | b',', b'0'] | [b'.' | b',', b'0', b'0']) => Some(thirteen(whole)? as i64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_slow_one() {
        let clean =
            b"115.19.62.102\tHainan\t2018-12-20\t1545286960749\t17357870746\twww.example.com\tEdit";
        let view = |line: ActionLine<'_>| {
            let texts = [line.client(), line.region(), line.user(), line.site(), line.action()];
            (line.date(), line.millis(), texts.map(<[u8]>::to_vec))
        };
        let mut compared = 0;
        for seed in 0..50_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut line = clean.to_vec();
            for _ in 0..random.usize(..4) {
                let start = random.usize(..=line.len());
                let end = line.len().min(start + random.usize(..12));
                let byte = *random.choice(b"\t \",09:/x\xff").unwrap();
                let count = if random.bool() { 1 } else { random.usize(..40) };
                line.splice(start..end, std::iter::repeat_n(byte, count));
            }
            if let Some(fast) = ActionLine::parse_clean(&line) {
                assert_eq!(ActionLine::parse_any(&line).map(view), Ok(view(fast)), "seed {seed}");
                compared += 1;
            }
        }
        assert!(compared > 10_000);
    }
}
