//! access-stats: daily site figures from a web server's log.
//!
//! ```text
//! lines ─ parse ┬ cleaned                          one short line for each view
//!               └ clients ─ days ┬ access-daily    the day's figures
//!                                └ top-clients     its busiest clients
//! ```
//!
//! Each client of a day belongs to one task of `clients`, which alone can say that it is new, or has
//! stopped being a bounce. So what those tasks report can be added up, and the counts stay exact.

mod clients;
mod days;
mod figures;
mod parse;

use clients::Clients;
use days::Days;
use figures::Figures;
use pampero::TopologyBuilder;
use pampero::files::FileSink;
use pampero::formats::Day;
use pampero::sql::{Column, SqlTable};
use parse::Parse;

use super::retention::{EXPIRY, EXPIRY_FIELDS, Expiry};
use super::{LINES, PARSE, Setup};

/// The stream of views as lines, its sink, and its folder.
pub(crate) const CLEANED: &str = "cleaned";
/// The sinks of the two tables. The second is also the name of the streams that lead to it.
const DAILY: &str = "access-daily";
const TOP: &str = "top-clients";

pub(crate) fn tables(setup: &Setup) -> [SqlTable; 2] {
    let daily = setup
        .table("access_daily")
        .period("day", Column::Text)
        .counter("views")
        .counter("pages")
        .value("clients", Column::Integer)
        .counter("registrations")
        .value("bounces", Column::Integer);
    let top = setup
        .table("access_top_clients")
        .period("day", Column::Text)
        .key("rank", Column::Integer)
        .value("client", Column::Text)
        .value("views", Column::Integer)
        .null_deletes();
    [daily, top]
}

pub(crate) fn declare(topology: &mut TopologyBuilder, setup: &Setup, skipped_folders: &[String]) {
    let (own_setup, skipped_folders) = (setup.clone(), skipped_folders.to_vec());
    topology
        .bolt(PARSE, move |task| Parse::new(task, &own_setup, &skipped_folders))
        .emits(["day", "client", "is_page", "is_registration"])
        .emits_on(CLEANED, ["day", "line"])
        .emits_on(EXPIRY, EXPIRY_FIELDS)
        .parallelism(setup.readers())
        .local_or_shuffle(LINES);
    let by_day = FileSink::new(&setup.output).partition_by(|input, folder| {
        folder.push_str("logdate=");
        folder.extend(Day::from_number(input.get("day")?).compact().map(char::from));
        Ok(())
    });
    setup.write_lines(topology, CLEANED, by_day);

    topology
        .bolt("clients", Clients::new)
        .emits_struct::<Figures>()
        .emits_on(TOP, ["day", "client", "views"])
        .parallelism(setup.parallelism)
        .fields(PARSE, ["day", "client"])
        .all(Expiry::stream());

    let (refilled, [daily, top]) = (tables(setup), tables(setup));
    topology
        .bolt("days", move |task| Days::new(task, &refilled))
        .emits(["day", "views", "pages", "clients", "registrations", "bounces"])
        .emits_on(TOP, ["day", "rank", "client", "views"])
        .fields("clients", ["day"])
        .fields(("clients", TOP), ["day"])
        .all(Expiry::stream());
    setup.write_totals(topology, DAILY, daily, "days");
    setup.write_totals(topology, TOP, top, ("days", TOP));
}
