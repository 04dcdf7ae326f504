//! log-filter, log-process and log-pipeline: a shop's purchases and carts.
//!
//! ```text
//! lines ─ parse ┬ filtered                 the wanted lines, unchanged
//!               └ count ─ user-actions     events and running totals by second
//! ```

mod count;
mod parse;

use count::Count;
use pampero::TopologyBuilder;
use pampero::files::FileSink;
use pampero::formats::ActionSet;
use pampero::sql::{Column, SqlTable};
use parse::Parse;

use super::retention::{EXPIRY, EXPIRY_FIELDS, Expiry};
use super::{LINES, PARSE, Setup};

/// The stream of wanted lines, its sink, and its folder.
pub(crate) const FILTERED: &str = "filtered";
const STORE: &str = "user-actions";

pub(crate) fn table(setup: &Setup) -> SqlTable {
    setup
        .table("user_actions")
        .period("day", Column::Text)
        .key("action", Column::Text)
        .key("second", Column::Integer)
        .counter("events")
        .running_total("running_total", "events")
}

pub(crate) fn parse(topology: &mut TopologyBuilder, setup: &Setup, wanted: &ActionSet) {
    let (own_setup, wanted) = (setup.clone(), wanted.clone());
    topology
        .bolt(PARSE, move |task| Parse::new(task, &own_setup, &wanted))
        .emits(["day", "action", "second"])
        .emits_on(FILTERED, ["line"])
        .emits_on(EXPIRY, EXPIRY_FIELDS)
        .parallelism(setup.readers())
        .local_or_shuffle(LINES);
}

pub(crate) fn filter(topology: &mut TopologyBuilder, setup: &Setup) {
    setup.write_lines(topology, FILTERED, FileSink::new(&setup.output));
}

pub(crate) fn count(topology: &mut TopologyBuilder, setup: &Setup) {
    let (refilled, written) = (table(setup), table(setup));
    topology
        .bolt("count", move |task| Count::new(task, &refilled))
        .emits(["day", "action", "second", "events", "running_total"])
        .parallelism(setup.parallelism)
        .fields(PARSE, ["day", "action"])
        .all(Expiry::stream());
    setup.write_totals(topology, STORE, written, "count");
}
