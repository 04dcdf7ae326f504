use std::fs;

use pampero_core::prelude::*;
use pampero_sql::{Column, Existing};

use crate::fixtures::{Store, copy, copying, totals};

fn filled() -> Store {
    let store = Store::new();
    copy(&totals(&[(1, "a", 5), (2, "a", 6), (2, "b", 7)]), store.totals()).expect("a first run");
    store
}

#[test]
fn another_states_totals_are_refused_untouched() {
    let store = filled();
    let before = fs::read(store.path()).unwrap();
    let error = copy(&totals(&[(1, "a", 1)]), store.totals()).unwrap_err().to_string();
    assert!(error.contains("another run's state") && error.contains("`totals`"), "{error}");
    assert!(store.totals().check(None).is_err());
    assert!(fs::read(store.path()).unwrap() == before, "the file has changed");
}

#[test]
fn another_programs_table_is_refused_untouched_and_can_be_taken_over() {
    let store = Store::new();
    store.execute("CREATE TABLE totals (day, word, n); INSERT INTO totals VALUES (1, 'a', 5)");
    let before = fs::read(store.path()).unwrap();
    let error = copy(&totals(&[]), store.totals()).unwrap_err().to_string();
    assert!(error.contains("another program"), "{error}");
    assert!(fs::read(store.path()).unwrap() == before, "the file has changed");

    copy(&totals(&[(1, "a", 2)]), store.totals().existing(Existing::Add)).unwrap();
    assert_eq!(store.rows(), ["1|a|7"]);
}

#[test]
fn a_table_with_other_columns_is_refused() {
    let store = Store::new();
    store.execute("CREATE TABLE totals (day, word)");
    let error = copy(&totals(&[]), store.totals().existing(Existing::Replace)).unwrap_err();
    assert!(error.to_string().contains("no column `n`"), "{error}");
}

#[test]
fn replace_clears_each_period_once_and_only_those_it_sees() {
    let (store, feed, mut cluster) = (filled(), totals(&[]), LocalCluster::new());
    for (row, existing) in [((2, "a", 1), Existing::Replace), ((2, "c", 2), Existing::Refuse)] {
        feed.reopen();
        feed.push(row);
        feed.close();
        cluster.run(&copying(&feed, store.totals().existing(existing)).build().unwrap()).unwrap();
    }
    assert_eq!(store.rows(), ["1|a|5", "2|a|1", "2|c|2"]);
}

#[test]
fn add_counts_on_from_the_stored_values_once() {
    let (store, feed, mut cluster) = (filled(), totals(&[]), LocalCluster::new());
    let topology = copying(&feed, store.totals().existing(Existing::Add)).build().unwrap();
    for n in [1, 2] {
        feed.reopen();
        feed.push((2, "a", n));
        feed.push((3, "a", n));
        feed.close();
        cluster.run(&topology).unwrap();
    }
    assert_eq!(store.rows(), ["1|a|5", "2|a|8", "2|b|7", "3|a|2"]);
}

#[test]
fn add_is_refused_for_values_that_are_not_counters() {
    let table = Store::new().totals().value("clients", Column::Integer).existing(Existing::Add);
    let error = table.check(None).unwrap_err().to_string();
    assert!(error.contains("`clients` cannot be added up"), "{error}");
}

#[test]
fn a_run_whose_table_is_taken_over_stops_without_writing() {
    let (store, feed) = (Store::new(), totals(&[]));
    let topology = copying(&feed, store.totals()).build().unwrap();
    let running = LocalCluster::new().start(&topology).unwrap();
    copy(&totals(&[(1, "a", 5)]), store.totals()).unwrap();
    feed.push((1, "a", 1));
    feed.close();
    assert!(running.wait().unwrap_err().to_string().contains("taken it over"));
    assert_eq!(store.rows(), ["1|a|5"]);
}

#[test]
fn totals_under_two_zones_never_share_a_store() {
    let store = Store::new();
    copy(&totals(&[(1, "a", 5)]), store.totals().meta("zone", "UTC")).unwrap();
    let other = store.table("other").key("day", Column::Integer).meta("zone", "+08:00");
    let error = copy(&totals(&[]), other).unwrap_err().to_string();
    assert!(error.contains("the zone UTC") && error.contains("the zone +08:00"), "{error}");
}

#[test]
fn add_is_refused_to_a_state_whose_own_totals_are_in_the_table() {
    let (store, feed, mut first) = (Store::new(), totals(&[(1, "a", 5)]), LocalCluster::new());
    let with = |existing| copying(&feed, store.totals().existing(existing)).build().unwrap();
    feed.close();
    first.run(&with(Existing::Refuse)).unwrap();
    copy(&totals(&[(1, "a", 2)]), store.totals().existing(Existing::Add)).unwrap();

    for existing in [Existing::Refuse, Existing::Add] {
        let error = first.run(&with(existing)).unwrap_err().to_string();
        assert!(error.contains("twice") && !error.contains("--existing add"), "{error}");
    }
    assert_eq!(store.rows(), ["1|a|7"]);
}
