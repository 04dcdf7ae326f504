//! A store, and small topologies that write to it.

use std::path::PathBuf;

use pampero_core::prelude::*;
use pampero_core::{RunError, Summary, TopologyBuilder};
use pampero_sql::{Column, SqlTable, StoreUrl};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

pub(crate) struct Store(pub(crate) tempfile::TempDir);

impl Store {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().expect("a folder"))
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("results.db")
    }

    pub(crate) fn table(&self, name: &str) -> SqlTable {
        SqlTable::new(StoreUrl::Sqlite(self.path()), name)
    }

    pub(crate) fn totals(&self) -> SqlTable {
        self.table("totals").period("day", Column::Integer).key("word", Column::Text).counter("n")
    }

    pub(crate) fn connect(&self) -> Connection {
        Connection::open(self.path()).expect("a database")
    }

    pub(crate) fn execute(&self, statements: &str) {
        self.connect().execute_batch(statements).expect("valid statements");
    }

    /// Each row of a query, with bars between its values.
    pub(crate) fn query(&self, query: &str) -> Vec<String> {
        let show = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
            other => format!("{other:?}"),
        };
        let connection = self.connect();
        let mut statement = connection.prepare(query).expect("a valid query");
        let columns = 0..statement.column_count();
        let rows = statement.query_map([], |row| {
            Ok(columns.clone().map(|at| show(row.get_ref_unwrap(at))).collect::<Vec<_>>().join("|"))
        });
        rows.and_then(Iterator::collect).expect("rows")
    }

    pub(crate) fn rows(&self) -> Vec<String> {
        self.query("SELECT * FROM totals ORDER BY 1, 2")
    }
}

/// Sends a feed straight to a table.
pub(crate) fn copying(feed: &Feed, table: SqlTable) -> TopologyBuilder {
    let mut topology = Topology::builder("copying");
    topology.spout("rows", feed.clone());
    topology.sink("store", move |task| table.open(task)).global("rows");
    topology
}

/// Runs [`copying`] to its end, from new state.
pub(crate) fn copy(feed: &Feed, table: SqlTable) -> Result<Summary, RunError> {
    feed.close();
    LocalCluster::new().run(&copying(feed, table).build().expect("a valid topology"))
}

pub(crate) fn totals(rows: &[(i64, &str, i64)]) -> Feed {
    let feed = Feed::new(["day", "word", "n"]);
    rows.iter().for_each(|row| feed.push(row));
    feed
}
