use std::sync::mpsc;

use pampero_core::prelude::*;
use pampero_sql::{Column, PendingRows, SqlSink};

use crate::fixtures::{Store, copy, copying, totals};

#[test]
fn a_table_is_created_without_any_rows() {
    let store = Store::new();
    copy(&totals(&[]), store.totals().meta("zone", "UTC")).unwrap();
    assert_eq!(store.query("SELECT count(*) FROM totals"), ["0"]);
    assert_eq!(store.query("SELECT name, value FROM pampero_meta"), ["zone|UTC"]);
}

#[test]
fn the_last_value_of_each_key_is_written_once() {
    let (store, feed) = (Store::new(), totals(&[]));
    store.execute(
        "CREATE TABLE totals (day, word, n, PRIMARY KEY (day, word)); CREATE TABLE updates (n);
        CREATE TRIGGER note AFTER UPDATE ON totals BEGIN INSERT INTO updates VALUES (1); END",
    );
    (0..100_000).for_each(|n| feed.push((n % 100, "a", n)));
    feed.close();
    LocalCluster::simulated().run(&copying(&feed, store.totals()).build().unwrap()).unwrap();
    let expected: Vec<_> = (0..100).map(|day| format!("{day}|a|{}", 99_900 + day)).collect();
    assert_eq!(store.rows(), expected);
    assert_eq!(store.query("SELECT count(*) FROM updates"), ["0"]);
}

#[test]
fn null_values_delete_a_row_only_when_asked_to() {
    let (kept, deleted) = (Store::new(), Store::new());
    for table in [kept.totals(), deleted.totals().null_deletes()] {
        let feed = totals(&[(1, "a", 5), (1, "b", 6)]);
        let mut cluster = LocalCluster::simulated();
        let topology = copying(&feed, table).build().unwrap();
        feed.close();
        cluster.run(&topology).unwrap();
        feed.reopen();
        feed.push((1, "b", Value::Null));
        feed.close();
        cluster.run(&topology).unwrap();
    }
    assert_eq!(kept.rows(), ["1|a|5", "1|b|Null"]);
    assert_eq!(deleted.rows(), ["1|a|5"]);
}

#[test]
fn names_and_values_stay_text() {
    let (store, column) = (Store::new(), "a\"; DROP TABLE x; --");
    let (feed, text) = (Feed::new([column]), "='\"\\\u{1}\0');--");
    feed.push(text);
    feed.push(&b"\xff\xfe"[..]);
    copy(&feed, store.table("select \"it\"").key(column, Column::Text)).unwrap();
    assert_eq!(store.query("SELECT * FROM \"select \"\"it\"\"\""), [text, "Blob([255, 254])"]);
}

#[test]
fn a_value_that_does_not_fit_its_column_is_a_dead_letter() {
    let (store, feed) = (Store::new(), totals(&[(1, "a", 5)]));
    feed.push((1, "a", "many"));
    feed.push((1, Value::Null, 7));
    let summary = copy(&feed, store.totals()).unwrap();
    assert_eq!(summary.reasons().len(), 2);
    assert!(summary.reasons()[0].0.contains("field `n` is text"), "{:?}", summary.reasons());
    assert_eq!(store.rows(), ["1|a|5"]);
}

#[test]
fn a_wrong_description_is_refused_before_the_store_is_made() {
    let store = Store::new();
    for (table, cause) in [
        (store.totals().value("wurd", Column::Text), "no field `wurd`"),
        (store.totals().counter("n"), "`n` is named twice"),
        (store.table("totals").counter("n"), "needs a key column"),
        (store.table("pampero_meta").key("n", Column::Integer), "reserved"),
    ] {
        let error = copy(&totals(&[]), table).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(!store.path().exists());
}

/// Follows each commit with all the earlier ones again, as a stale worker might.
struct Echoing(SqlSink, Vec<PendingRows>);

impl Sink for Echoing {
    type Pending = PendingRows;

    fn write(&mut self, input: Tuple<'_>) -> Result {
        self.0.write(input)
    }

    fn prepare(&mut self, point: Prepare) -> Result<Option<PendingRows>> {
        self.0.prepare(point)
    }

    fn commit(&mut self, pending: PendingRows) -> Result {
        self.1.insert(0, pending);
        self.1.iter().try_for_each(|pending| self.0.commit(pending.clone()))
    }
}

#[test]
fn a_stale_commit_changes_nothing() {
    let (store, feed) = (Store::new(), totals(&[]));
    let (table, mut topology) = (store.totals(), Topology::builder("echoing"));
    topology.spout("rows", feed.clone());
    topology
        .sink("store", move |task| table.open(task).map(|sink| Echoing(sink, Vec::new())))
        .parallelism(2)
        .fields("rows", ["day"]);
    let mut running = LocalCluster::simulated().start(&topology.build().unwrap()).unwrap();
    for n in 1..=3 {
        (0..10).for_each(|day| feed.push((day, "a", n)));
        running.advance(std::time::Duration::from_secs(2)).unwrap();
    }
    running.stop().unwrap();
    assert_eq!(store.query("SELECT count(*), min(n) FROM totals"), ["10|3"]);
}

/// Tells of each warning.
struct Warnings(mpsc::Sender<()>);

impl tracing::Subscriber for Warnings {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        *metadata.level() == tracing::Level::WARN
    }
    fn event(&self, _: &tracing::Event<'_>) {
        _ = self.0.send(());
    }
    fn new_span(&self, _: &tracing::span::Attributes<'_>) -> tracing::Id {
        tracing::Id::from_u64(1)
    }
    fn record(&self, _: &tracing::Id, _: &tracing::span::Record<'_>) {}
    fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
    fn enter(&self, _: &tracing::Id) {}
    fn exit(&self, _: &tracing::Id) {}
}

#[test]
fn a_locked_database_is_waited_out_with_a_warning() {
    let (store, feed) = (Store::new(), totals(&[]));
    let topology = copying(&feed, store.totals()).build().unwrap();
    let running = LocalCluster::simulated().start(&topology).unwrap();
    let (other, (warn, warned)) = (store.connect(), mpsc::channel());
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let holder = std::thread::spawn(move || warned.recv().map(|()| drop(other)));

    feed.push((1, "a", 5));
    feed.close();
    let summary = tracing::subscriber::with_default(Warnings(warn), || running.wait()).unwrap();
    holder.join().unwrap().unwrap();
    assert_eq!((store.rows(), summary.rollbacks()), (vec!["1|a|5".to_owned()], 0));
}
