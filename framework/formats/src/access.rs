//! Apache and nginx access logs, in the common or the combined format.

use memchr::{memchr, memchr_iter};

use crate::digits::{number, split_digits};
use crate::fields::bare;
use crate::{LogTime, ParseError, Request};

/// The longest time that is looked for between brackets.
const LONGEST_TIME: usize = 64;

/// An access log line, up to its size field. What follows that may be cut short or absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessLine<'a> {
    /// An address or a host name; the first, if the line has a list of proxies.
    pub client: &'a [u8],
    /// When the request arrived.
    pub time: LogTime,
    /// `None` when the client sent nothing (`""`, `"-"`) or something other than HTTP.
    pub request: Option<Request<'a>>,
    /// The HTTP status.
    pub status: u16,
    /// The bytes sent, or `None` for `-`.
    pub size: Option<u64>,
}

impl<'a> AccessLine<'a> {
    /// Reads `client ident user [time] "request" status size`.
    ///
    /// # Errors
    ///
    /// Names the first of those parts that is missing or wrong.
    pub fn parse(line: &'a [u8]) -> Result<Self, ParseError> {
        let (client, time, after) = match anonymous_start(line) {
            Some(start) => start,
            None => any_start(line)?,
        };
        let rest = after.trim_ascii_start().strip_prefix(b"\"").ok_or(ParseError::NoRequest)?;

        // Some servers leave quotes in the request unescaped, so the status marks its end.
        let mut first_error = None;
        let mut from = 0;
        while let Some(found) = memchr(b'"', &rest[from..]) {
            let quote = from + found;
            from = quote + 1;
            let request = &rest[..quote];
            if request.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1 {
                continue;
            }
            match status_and_size(&rest[from..]) {
                Ok((status, size)) => {
                    return Ok(Self {
                        client,
                        time,
                        request: Request::parse(request),
                        status,
                        size,
                    });
                }
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or(ParseError::NoRequest))
    }
}

/// The client, the time and the rest of a line that starts `client - - [30/May/2013:17:38:21 +0800]`.
#[inline]
fn anonymous_start(line: &[u8]) -> Option<(&[u8], LogTime, &[u8])> {
    // Blanks, quotes and commas all sort before the dash.
    let (client, rest) = line.split_at(line.iter().position(|&byte| byte < b'-')?);
    let (time, rest) = rest.strip_prefix(b" - - [")?.split_first_chunk()?;
    (!client.is_empty()).then_some((client, LogTime::parse_apache(time)?, rest.strip_prefix(b"]")?))
}

/// Tries each bracket, since an IPv6 address or a user name may have some too.
#[inline(never)]
fn any_start(line: &[u8]) -> Result<(&[u8], LogTime, &[u8]), ParseError> {
    let mut first_error = None;
    for open in memchr_iter(b'[', line) {
        let rest = &line[open + 1..];
        let Some(close) = memchr(b']', &rest[..rest.len().min(LONGEST_TIME)]) else { continue };
        let after = &rest[close + 1..];
        match LogTime::parse(&rest[..close]) {
            Ok(time) => {
                return Ok((client(&line[..open]).ok_or(ParseError::NoClient)?, time, after));
            }
            // This one is in the time's place; a later one would be the client's own text.
            Err(error) if after.trim_ascii_start().starts_with(b"\"") => return Err(error),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(ParseError::NoTime))
}

fn client(before_time: &[u8]) -> Option<&[u8]> {
    let mut words = before_time.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut word = words.next()?;
    // Apache's `vhost_combined` puts `host:port` before the client.
    if let Some(second) = words.next().filter(|&second| second != b"-")
        && word.rsplit(|&byte| byte == b':').next().and_then(number).is_some()
        && words.next() == Some(b"-")
        && words.next().is_some()
    {
        word = second;
    }
    let first_of_list = bare(&word[..memchr(b',', word).unwrap_or(word.len())]);
    (!first_of_list.is_empty()).then_some(first_of_list)
}

#[inline]
fn status_and_size(text: &[u8]) -> Result<(u16, Option<u64>), ParseError> {
    let ends_field = |rest: &[u8]| rest.first().is_none_or(u8::is_ascii_whitespace);
    let (digits, rest) = split_digits(text.trim_ascii_start());
    let status = number(digits).filter(|_| digits.len() == 3 && ends_field(rest));
    let status = status.ok_or(ParseError::BadStatus)? as u16;
    match split_digits(rest.trim_ascii_start()) {
        ([], [b'-', rest @ ..]) if ends_field(rest) => Ok((status, None)),
        (digits, rest) if ends_field(rest) => {
            Ok((status, Some(number(digits).ok_or(ParseError::BadSize)?)))
        }
        _ => Err(ParseError::BadSize),
    }
}
