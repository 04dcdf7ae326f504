//! The shipped topologies. Each reads the spout `lines`, with a bolt `parse` chained to it.

pub(crate) mod access;
pub(crate) mod actions;
mod retention;

use std::path::PathBuf;

use pampero::files::FileSink;
use pampero::formats::{DayRule, ParseError, Zone};
use pampero::sql::{Existing, SqlTable, StoreUrl};
use pampero::{Counter, Error, Result, StreamId, Task, TopologyBuilder};
pub(crate) use retention::KeepDays;

/// The spout that the caller declares.
pub(crate) const LINES: &str = "lines";
const PARSE: &str = "parse";

/// The counters in the summary. A line that is in neither has been rejected.
pub(crate) const USED: &str = "used";
pub(crate) const FILTERED: &str = "filtered";

/// What all the topologies are told.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) parallelism: usize,
    pub(crate) output: PathBuf,
    pub(crate) store: StoreUrl,
    pub(crate) existing: Existing,
    pub(crate) zone: Option<Zone>,
    pub(crate) keep_days: Option<KeepDays>,
}

impl Setup {
    /// The tasks of the spout, and of all that is chained to it.
    pub(crate) fn readers(&self) -> usize {
        // Days expire as a followed log grows, and readers could not agree on when.
        if self.keep_days.is_some_and(|keep| keep.follows) { 1 } else { self.parallelism }
    }

    fn day_rule(&self) -> DayRule {
        DayRule::new(self.zone.clone())
    }

    fn table(&self, name: &str) -> SqlTable {
        let zone = self.zone.as_ref().map(Zone::to_string).unwrap_or_default();
        SqlTable::new(self.store.clone(), name).existing(self.existing).meta("zone", &zone)
    }

    /// Writes the parser's stream `name` to files, on the parser's own threads.
    fn write_lines(&self, topology: &mut TopologyBuilder, name: &str, files: FileSink) {
        let sink = topology.sink(name, move |task| files.open(task));
        sink.parallelism(self.readers()).local_or_shuffle((PARSE, name)).uses_path(&self.output);
    }

    /// Writes a stream to a table. SQLite's locks do not hold across hosts, so a cluster keeps to one.
    fn write_totals(
        &self,
        topology: &mut TopologyBuilder,
        name: &str,
        table: SqlTable,
        totals: impl Into<StreamId>,
    ) {
        let StoreUrl::Sqlite(file) = &self.store;
        topology
            .sink(name, move |task| table.open(task))
            .global(totals)
            .uses_path(file)
            .on_one_host();
    }
}

/// What a parser has made of its lines.
struct Outcomes {
    used: Counter,
    filtered: Counter,
}

impl Outcomes {
    fn new(task: &mut Task) -> Self {
        Self { used: task.counter(USED), filtered: task.counter(FILTERED) }
    }

    /// A header is filtered, and any other line that does not parse is rejected.
    #[cold]
    fn unparsed(&self, error: ParseError) -> Result {
        if error != ParseError::Header {
            return Err(Error::reject(error));
        }
        self.filtered.increment();
        Ok(())
    }
}
