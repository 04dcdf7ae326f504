//! Why a report was not written.

use std::io;
use std::path::PathBuf;

use pampero::formats::{Day, UnknownZone};
use pampero::sql::{ReadError, StoreUrl};
use rust_xlsxwriter::XlsxError;

use super::Every;

/// Why a report was not written.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// The store cannot be read.
    #[error(transparent)]
    Store(#[from] ReadError),
    /// The store has none of the tables that reports are made from.
    #[error("{0} has nothing to report: no table user_actions, access_daily or access_top_clients")]
    NoTables(StoreUrl),
    /// The zone that the store records is not known.
    #[error("the store records an {0}")]
    StoredZone(#[from] UnknownZone),
    /// A stored day is not a date.
    #[error("the store has a row for the day `{0}`, which is not a date")]
    StoredDay(String),
    /// A stored second is outside the calendar.
    #[error("the store has a row for the second {0}, which is not a time in epoch seconds")]
    StoredSecond(i64),
    /// The store has more kinds of action than the limit given here.
    #[error("the store has over {0} different actions, more than a chart can show")]
    TooManyActions(usize),
    /// `--from` is after `--to`.
    #[error("--from {0} is after --to {1}")]
    BackwardRange(Day, Day),
    /// The range has more buckets than a sheet has rows.
    #[error(
        "the range has more {asked}s than a sheet has rows; use --every {fits}, or narrow it with --from and --to"
    )]
    TooManyRows {
        /// The bucket that does not fit.
        asked: Every,
        /// The finest one that does.
        fits: Every,
    },
    /// The output is not named as a workbook.
    #[error("the report is an Excel workbook, so its name must end in .xlsx: {}", .0.display())]
    NotXlsx(PathBuf),
    /// The workbook cannot be built.
    #[error("cannot build the workbook: {0}")]
    Workbook(#[from] XlsxError),
    /// The file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    File {
        /// The report's path.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}
