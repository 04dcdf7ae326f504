//! Why a line does not parse.

/// Why a line does not parse.
///
/// Messages quote nothing from the line, so that lines with one cause can be tallied together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{}", self.reason())]
#[non_exhaustive]
pub enum ParseError {
    /// An action line does not have seven fields.
    FieldCount,
    /// The line names the columns. It holds no event, so a caller may filter it.
    Header,
    /// The date is in no known spelling, or is not in the calendar.
    BadDate,
    /// The date can be read in more than one way, like `01/02/2024`.
    AmbiguousDate,
    /// The epoch time is not a number of at most 13 digits.
    BadEpoch,
    /// The epoch time has the length of a count of seconds.
    EpochInSeconds,
    /// The epoch time is in scientific notation.
    RoundedEpoch,
    /// An access line does not start with a client.
    NoClient,
    /// An access line has no time in brackets.
    NoTime,
    /// The time of day or its offset is wrong.
    BadTime,
    /// An access line has no request between quotes.
    NoRequest,
    /// The status is not three digits.
    BadStatus,
    /// The size is neither a number nor `-`.
    BadSize,
}

impl ParseError {
    /// The message, without allocating.
    pub const fn reason(self) -> &'static str {
        match self {
            Self::FieldCount => {
                "the line does not have seven fields (client, region, date, time, user, site, action)"
            }
            Self::Header => "the line is a header of column names",
            Self::BadDate => "the date is not a calendar date such as 2018-12-20",
            Self::AmbiguousDate => {
                "the order of day, month and year in the date is ambiguous; write it as YYYY-MM-DD"
            }
            Self::BadEpoch => "the time is not in epoch milliseconds",
            Self::EpochInSeconds => "the time looks like epoch seconds, not milliseconds",
            Self::RoundedEpoch => {
                "the time is in scientific notation, as a spreadsheet rounds it; save all 13 digits"
            }
            Self::NoClient => "the line does not start with a client address",
            Self::NoTime => "the line has no time in brackets, like [30/May/2013:17:38:21 +0800]",
            Self::BadTime => "the time of day or its offset is not valid",
            Self::NoRequest => "the quoted request is missing or cut short",
            Self::BadStatus => "the three-digit status after the request is missing",
            Self::BadSize => "the size after the status is missing, or is neither a number nor -",
        }
    }
}
