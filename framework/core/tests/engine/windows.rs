//! Each kind of window, case by case.

use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::testing::Harness;
use pampero_core::window::{Aggregate, Count, LATE, Max, Min, Sum, WindowDeclaration};
use pampero_core::{Collected, TopologyBuilder};

use crate::fixtures::seconds;

pub(crate) fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Takes the rows so far.
pub(crate) fn take<T: serde::de::DeserializeOwned>(stream: &Collected) -> Vec<T> {
    stream.take().iter().map(|tuple| tuple.parse().unwrap()).collect()
}

/// A global window over numbers, which lists each window's tuples, the new and the expiring.
fn listing(windows: Windows) -> Harness {
    let declare = move |topology: &mut TopologyBuilder| {
        let window = topology.window("window", windows).global("numbers");
        window.apply(["all", "new", "expiring"], |window, out| {
            let list = |tuples: &[Tuple<'_>]| -> Result<Vec<Value>> {
                tuples.iter().map(|it| it.get::<i64>("n").map(Value::Int)).collect()
            };
            Ok(out.emit((list(window.tuples)?, list(window.new)?, list(window.expiring)?)))
        });
    };
    Harness::new("window", [("numbers", ["n"])], declare).unwrap()
}

type Listed = (i64, i64, Vec<i64>, Vec<i64>, Vec<i64>);

fn contents(window: &Harness) -> Vec<Vec<i64>> {
    take::<Listed>(&window.emitted()).into_iter().map(|row| row.2).collect()
}

fn feed_times(window: &mut Harness, times: &[i64]) {
    times.iter().for_each(|&time| _ = window.feed_at(time, time).unwrap());
}

fn by_key(windows: Windows, aggregate: impl Aggregate + Clone) -> Harness {
    let declare = move |topology: &mut TopologyBuilder| {
        let window = topology.window("window", windows).fields("rows", ["key"]);
        window.aggregate(aggregate.clone()).parallelism(2);
    };
    Harness::new("window", [("rows", ["key", "n"])], declare).unwrap()
}

/// Takes the results so far, as `key start..end=count`.
fn counts(window: &Harness) -> Vec<String> {
    let mut rows = take::<(String, i64, i64, i64)>(&window.emitted());
    rows.sort();
    rows.iter().map(|(key, start, end, count)| format!("{key} {start}..{end}={count}")).collect()
}

#[test]
fn a_sliding_count_window_shows_its_new_and_expiring_tuples() {
    let mut window = listing(Windows::sliding_count(5, 2));
    (1..=8).for_each(|n| _ = window.feed(n).unwrap());
    window.finish().unwrap();
    let expected: [Listed; 4] = [
        (0, 2, vec![1, 2], vec![1, 2], vec![]),
        (0, 4, vec![1, 2, 3, 4], vec![3, 4], vec![1]),
        (1, 6, vec![2, 3, 4, 5, 6], vec![5, 6], vec![2, 3]),
        (3, 8, vec![4, 5, 6, 7, 8], vec![7, 8], vec![4, 5]),
    ];
    assert_eq!(window.emitted().rows::<Listed>(), expected);
    window.check_rebuilds().unwrap();
}

#[test]
fn a_tumbling_count_window_fires_when_full_and_at_the_end() {
    let mut window = listing(Windows::tumbling_count(3));
    (1..=7).for_each(|n| _ = window.feed(n).unwrap());
    assert_eq!(contents(&window), [[1, 2, 3], [4, 5, 6]]);
    assert_eq!(contents(window.finish().unwrap()), [[7]]);
    assert_eq!(contents(window.feed(8).unwrap().feed(9).unwrap()), [[7, 8, 9]]);
}

#[test]
fn event_time_windows_fire_on_the_watermark_and_never_empty() {
    let mut window = listing(Windows::sliding(millis(20), millis(10)));
    feed_times(&mut window, &[603, 607, 605]);
    assert!(window.watermark(609).unwrap().emitted().is_empty());
    feed_times(&mut window, &[618, 626, 636]);
    let expected = [&[603, 605, 607][..], &[603, 605, 607, 618], &[618, 626]];
    assert_eq!(contents(window.watermark(631).unwrap()), expected);
    feed_times(&mut window, &[825, 826, 827, 839]);
    assert_eq!(
        contents(window.watermark(834).unwrap()),
        [&[626, 636][..], &[636], &[825, 826, 827]]
    );
    window.check_rebuilds().unwrap();
}

#[test]
fn a_window_holds_its_start_but_not_its_end_on_either_side_of_the_epoch() {
    let mut window = listing(Windows::tumbling(millis(10)).aligned_to(1003));
    feed_times(&mut window, &[-8, -7, 2, 3, 12]);
    window.watermark(13).unwrap();
    let times: Vec<_> = window.emitted().tuples().iter().map(|it| it.event_time()).collect();
    assert_eq!(times, [Some(-8), Some(2), Some(12)]);
    assert_eq!(contents(&window), [&[-8][..], &[-7, 2], &[3, 12]]);
}

#[test]
fn a_tuple_between_two_sessions_joins_them() {
    let mut window = by_key(Windows::session(millis(10)), Count);
    for (time, key) in [(0, "a"), (18, "a"), (9, "a"), (28, "a"), (5, "b")] {
        window.feed_at(time, (key, 0)).unwrap();
    }
    assert_eq!(counts(window.watermark(27).unwrap()), ["b 5..15=1"]);
    assert_eq!(counts(window.watermark(38).unwrap()), ["a 0..28=3", "a 28..38=1"]);
    window.check_rebuilds().unwrap();
}

#[test]
fn processing_time_windows_fire_on_the_clock() {
    const START: i64 = 1_704_067_200_000;
    let row = |key, start, end, count| format!("{key} {}..{}={count}", START + start, START + end);
    let keys = ["a", "b", "c", "d"];
    let mut window = by_key(Windows::sliding(seconds(2), seconds(1)).by_processing_time(), Count);
    keys.iter().for_each(|key| _ = window.feed((key, 0)).unwrap());
    assert!(window.advance(millis(999)).unwrap().emitted().is_empty());
    assert_eq!(counts(window.advance(millis(1)).unwrap()), keys.map(|it| row(it, -1000, 1000, 1)));
    window.feed(("a", 0)).unwrap().rebuild().unwrap();
    assert_eq!(
        counts(window.advance(seconds(1)).unwrap())[..2],
        [row("a", 0, 2000, 2), row("b", 0, 2000, 1)]
    );
    assert_eq!(counts(window.advance(seconds(60)).unwrap()), [row("a", 1000, 3000, 1)]);
    window.check_rebuilds().unwrap();

    let mut window = by_key(Windows::session(seconds(5)).by_processing_time(), Count);
    for _ in 0..3 {
        assert!(window.feed(("a", 0)).unwrap().advance(seconds(4)).unwrap().emitted().is_empty());
    }
    assert_eq!(counts(window.advance(seconds(1)).unwrap()), [row("a", 0, 13_000, 3)]);
}

#[test]
fn a_resumed_run_replaces_only_the_windows_that_changed() {
    let mut window = by_key(Windows::tumbling(millis(10)), Count);
    window.feed_at(1, ("a", 0)).unwrap().feed_at(2, ("b", 0)).unwrap();
    assert_eq!(counts(window.finish().unwrap()), ["a 0..10=1", "b 0..10=1"]);
    assert!(window.finish().unwrap().emitted().is_empty());
    assert_eq!(counts(window.feed_at(3, ("a", 0)).unwrap().finish().unwrap()), ["a 0..10=2"]);
    assert_eq!(counts(window.feed_at(4, ("b", 0)).unwrap().watermark(10).unwrap()), ["b 0..10=2"]);
    assert!(window.emitted_on(LATE).is_empty());
}

#[test]
fn numbers_follow_sql_and_a_bad_one_changes_no_result() {
    let all = (Count, Sum::of("n"), Min::of("n"), Max::of("n").named(["top"]));
    let mut window = by_key(Windows::tumbling(millis(10)), all);
    let rows: [(_, Value); 9] = [
        ("huge", i64::MAX.into()),
        ("huge", i64::MAX.into()),
        ("mixed", 2.into()),
        ("mixed", 0.5.into()),
        ("mixed", "many".into()),
        ("none", Value::Null),
        ("whole", 3.into()),
        ("whole", Value::Null),
        ("whole", (-5).into()),
    ];
    rows.iter().for_each(|row| _ = window.feed_at(0, row).unwrap());
    window.rebuild().unwrap().watermark(10).unwrap();

    let results = window.emitted().tuples();
    let fields = ["key", "window_start", "window_end", "count", "sum_n", "min_n", "top"];
    assert_eq!(results[0].schema().fields(), fields);
    let show =
        |it: &pampero_core::OwnedTuple| format!("{:?} {:?}", it.values()[0], &it.values()[3..]);
    let mut results: Vec<_> = results.iter().map(show).collect();
    results.sort();
    let expected = [
        r#""huge" [2, 1.8446744073709552e19, 9223372036854775807, 9223372036854775807]"#,
        r#""mixed" [2, 2.5, 0.5, 2]"#,
        r#""none" [1, null, null, null]"#,
        r#""whole" [3, -2, -5, 3]"#,
    ];
    assert_eq!(results, expected);
    assert_eq!(window.rejected().column::<String>("reason"), ["field `n` is text, not a number"]);
}

#[test]
fn tuples_that_no_window_can_use_are_dead_letters() {
    let mut window = listing(Windows::tumbling(millis(10)));
    window.feed(1).unwrap().feed_at(i64::MAX, 2).unwrap();
    window.feed_at(0, "three").unwrap().feed_at(10, 4).unwrap().watermark(20).unwrap();
    let reasons = [
        "it has no event time",
        "its event time is out of range",
        "field `n` is text, not an integer",
    ];
    assert_eq!(window.rejected().column::<String>("reason"), reasons);
    assert_eq!(contents(&window), [[4]]);
}

fn refusal(windows: Windows, declare: impl FnOnce(WindowDeclaration<'_>)) -> String {
    let mut topology = Topology::builder("windows");
    topology.spout("timed", Feed::new(["key", "time"])).event_time(EventTime::field("time"));
    topology.spout("timeless", Feed::new(["key"]));
    declare(topology.window("window", windows));
    topology.build().unwrap_err().to_string()
}

#[test]
fn a_window_that_cannot_work_is_refused_when_it_is_built() {
    for (windows, problem) in [
        (Windows::tumbling(Duration::ZERO), "the length must be above zero"),
        (Windows::sliding_count(5, 0), "count windows of 5 every 0: the slide must be above zero"),
        (Windows::sliding(seconds(1), seconds(2)), "the slide is longer than the window"),
        (Windows::sliding(seconds(1000), millis(1)), "in over 100000 windows"),
        (Windows::tumbling(Duration::from_micros(1500)), "whole milliseconds"),
        (Windows::tumbling(seconds(u64::MAX)), "at most 100 years"),
        (Windows::session(Duration::ZERO), "the gap must be"),
        (Windows::session(seconds(1)).aligned_to(5), "cannot be aligned"),
        (Windows::tumbling_count(1).by_processing_time(), "goes by no clock"),
    ] {
        let refusal = refusal(windows, |window| _ = window.global("timed").aggregate(Count));
        assert!(
            refusal.starts_with("component `window`") && refusal.contains(problem),
            "{refusal}"
        );
    }
    let says = |problem: &str, declare: fn(WindowDeclaration<'_>)| {
        let refusal = refusal(Windows::tumbling(seconds(1)), declare);
        assert!(refusal.contains(problem), "{refusal}");
    };
    says("`timeless` has no event time", |it| _ = it.global("timeless").aggregate(Count));
    says("no field `tim`", |it| _ = it.global("timed").aggregate(Sum::of("tim")));
    says("it has no input", |it| _ = it.aggregate(Count));
    says("all be global", |it| _ = it.global("timed").fields("timeless", ["key"]).aggregate(Count));
}

#[test]
fn stored_panes_are_not_read_as_those_of_another_window() {
    let mut cluster = LocalCluster::simulated();
    let mut run = |length| {
        let mut topology = Topology::builder("windows");
        topology.spout("times", IterSpout::new(["time"], [5])).event_time(EventTime::field("time"));
        topology
            .window("window", Windows::tumbling(millis(length)))
            .global("times")
            .aggregate(Count);
        cluster.run(&topology.build().unwrap())
    };
    run(10).unwrap();
    let refusal = run(20).unwrap_err().to_string();
    assert!(refusal.contains("windows of 10 ms every 10 ms: count"), "{refusal}");
}
