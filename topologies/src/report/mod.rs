//! Excel workbooks from a store's totals: `pampero report`.

mod access;
mod action_totals;
mod actions;
mod buckets;
mod chart;
mod error;
mod scope;
mod sheet;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};

pub use buckets::Every;
pub use error::ReportError;
use pampero::formats::{Day, Zone};
use pampero::sql::{StoreReader, StoreUrl};
use rust_xlsxwriter::{Workbook, XlsxError};
use scope::Scope;

const DRAFT_PREFIX: &str = ".report-";

/// Write a store's totals as an Excel workbook with charts
#[derive(Clone, Debug, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// The store to read, such as sqlite:out/results.db
    #[arg(long, value_name = "URL")]
    pub store: StoreUrl,
    /// The workbook to write or replace
    #[arg(long, value_name = "FILE.xlsx")]
    pub out: PathBuf,
    /// What the report covers.
    #[command(flatten)]
    pub options: Options,
}

/// What a report covers. The default is everything in the store.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "report-options")]
pub struct Options {
    /// The first day, such as 2018-12-20
    #[arg(long, value_name = "DAY")]
    pub from: Option<Day>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    pub to: Option<Day>,
    /// The time that one row covers [default: what suits the range]
    #[arg(long, ignore_case = true)]
    pub every: Option<Every>,
    /// Show days and times in this zone, such as Asia/Shanghai or +08:00 [default: the store's]
    #[arg(long, allow_hyphen_values = true)]
    pub zone: Option<Zone>,
}

/// Runs `pampero report`.
///
/// # Errors
///
/// As for [`write()`].
pub fn run(args: &Args) -> Result<(), ReportError> {
    write(&args.store, &args.out, &args.options)
}

/// Writes a workbook with sheets for each kind of totals that `store` holds.
///
/// # Errors
///
/// If the store cannot be read, the range does not fit, or `out` cannot be written. An existing
/// `out` is then untouched.
pub fn write(store: &StoreUrl, out: &Path, options: &Options) -> Result<(), ReportError> {
    // This also keeps a slip of the hand from replacing a log or the store itself.
    if !out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xlsx")) {
        return Err(ReportError::NotXlsx(out.into()));
    }
    let reader = StoreReader::open(store)?;
    let scope = Scope::new(options, &reader)?;
    let mut workbook = Workbook::new();
    if reader.has_table("user_actions")? {
        actions::add_sheets(&mut workbook, &reader, &scope)?;
    }
    if reader.has_table("access_daily")? {
        access::add_traffic(&mut workbook, &reader, &scope)?;
    }
    if reader.has_table("access_top_clients")? {
        access::add_top_clients(&mut workbook, &reader, &scope)?;
    }
    drop(reader);
    if workbook.worksheets().is_empty() {
        return Err(ReportError::NoTables(store.clone()));
    }
    replace(out, &mut workbook).map_err(|error| match error {
        XlsxError::IoError(cause) => ReportError::File { path: out.into(), cause },
        other => other.into(),
    })
}

/// Removes the unfinished workbooks that killed runs have left in their own folder.
pub(crate) fn remove_drafts(folder: &Path) -> Result<(), ReportError> {
    let removed = fs::read_dir(folder).and_then(|mut entries| {
        entries.try_for_each(|entry| match entry? {
            draft if draft.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) => {
                fs::remove_file(draft.path())
            }
            _ => Ok(()),
        })
    });
    removed.map_err(|cause| ReportError::File { path: folder.into(), cause })
}

/// Readers of `path` see the old workbook or the new one, never part of one.
fn replace(path: &Path, workbook: &mut Workbook) -> Result<(), XlsxError> {
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)?;
    // A temporary file's own mode would hide the report from other users.
    let mut draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .make_in(folder, |draft| fs::File::create_new(draft))?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    workbook.save_to_writer(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
