//! Windows give what a plain calculation gives, through crashes, rescales and resumed runs.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;
use pampero_core::window::{Count, LATE, Sum};

use crate::windows::millis;

const LAG: i64 = 30;

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(crate) key: i64,
    pub(crate) time: i64,
    pub(crate) n: i64,
}

/// Key, start, end, count and sum.
type Total = (i64, i64, i64, i64, i64);

/// Feeds random events, none of them late, to the topology that `declare` puts behind `events`,
/// and disturbs it on the way. Returns them, and what `result` emitted.
pub(crate) fn disturb<T: serde::de::DeserializeOwned>(
    seed: u64,
    ends_midway: bool,
    declare: impl Fn(&mut TopologyBuilder, usize),
) -> (Vec<Event>, Vec<T>) {
    let (mut rng, feed) = (Rng::with_seed(seed), Feed::with_splits(["key", "time", "n"], 3));
    let (mut cluster, mut events, mut now) = (LocalCluster::simulated(), Vec::new(), -100);
    let results = cluster.collect("result");
    for runs_left in (0..5).rev() {
        let tasks = rng.usize(1..4);
        let mut topology = Topology::builder("windows");
        let event_time = EventTime::field("time").lag(millis(LAG as u64));
        topology.spout("events", feed.clone()).event_time(event_time).parallelism(tasks);
        declare(&mut topology, tasks);
        feed.reopen();
        let mut running = cluster.start(&topology.build().unwrap()).unwrap();
        for _ in 0..rng.usize(1..10) {
            for _ in 0..rng.usize(..20) {
                now += if rng.u8(..30) == 0 { rng.i64(0..200) } else { rng.i64(0..3) };
                let (key, time, n) = (rng.i64(0..6), now - rng.i64(0..=LAG), rng.i64(-9..100));
                feed.push_to(key as usize % 3, (key, time, n));
                events.push(Event { key, time, n });
            }
            running.advance(millis(rng.u64(..700))).unwrap();
            if rng.u8(..5) == 0 {
                running.crash("result", 0).unwrap();
                running.checkpoint().unwrap();
            }
        }
        let ending = if runs_left == 0 { 2 } else { rng.u8(..2 + u8::from(ends_midway)) };
        let summary = match ending {
            0 => continue,
            1 => running.stop(),
            _ => {
                feed.close();
                running.wait()
            }
        };
        let summary = summary.unwrap();
        assert_eq!((summary.counter(LATE), summary.rejected()), (0, 0), "seed {seed}");
    }
    (events, results.rows())
}

fn total<'a>(key: i64, start: i64, end: i64, events: impl Iterator<Item = &'a Event>) -> Total {
    let (count, sum) = events.fold((0, 0), |(count, sum), it| (count + 1, sum + it.n));
    (key, start, end, count, sum)
}

fn sliding(events: &[Event], length: i64, slide: i64) -> Vec<Total> {
    let ends = |it: &Event| {
        let (key, ends) = (it.key, it.time + 1..=it.time + length);
        ends.filter(move |end| end % slide == 0).map(move |end| (key, end))
    };
    let window = |(key, end)| {
        let inside = |it: &&Event| it.key == key && (end - length..end).contains(&it.time);
        total(key, end - length, end, events.iter().filter(inside))
    };
    events.iter().flat_map(ends).collect::<BTreeSet<_>>().into_iter().map(window).collect()
}

fn sessions(events: &[Event], gap: i64) -> Vec<Total> {
    let mut events = events.to_vec();
    events.sort_by_key(|it| (it.key, it.time));
    let bursts = events.chunk_by(|one, next| one.key == next.key && next.time < one.time + gap);
    bursts.map(|it| total(it[0].key, it[0].time, it[it.len() - 1].time + gap, it.iter())).collect()
}

fn counted(events: &[Event], length: usize, slide: usize) -> Vec<Total> {
    let mut events = events.to_vec();
    events.sort_by_key(|it| it.key);
    let mut totals = Vec::new();
    for own in events.chunk_by(|one, next| one.key == next.key) {
        for end in (slide..own.len() + slide).step_by(slide) {
            let start = end.saturating_sub(length);
            let inside = own[start..end.min(own.len())].iter();
            totals.push(total(own[0].key, start as i64, end as i64, inside));
        }
    }
    totals
}

/// What a reader is left with who lets each result replace those before it that `replaces` names.
fn latest(results: Vec<Total>, replaces: impl Fn(&Total, &Total) -> bool) -> Vec<Total> {
    let mut by_key = BTreeMap::<i64, Vec<Total>>::new();
    for new in results {
        let kept = by_key.entry(new.0).or_default();
        kept.retain(|old| !replaces(&new, old));
        kept.push(new);
    }
    by_key.into_values().flatten().collect()
}

fn same_window(new: &Total, old: &Total) -> bool {
    (new.1, new.2) == (old.1, old.2)
}

/// Checks windows both as aggregates and as callbacks, with and without ends of input on the way.
fn check(
    seed: u64,
    windows: Windows,
    replaces: fn(&Total, &Total) -> bool,
    expected: impl Fn(&[Event]) -> Vec<Total>,
) {
    let (ends_midway, keeps_tuples) = (seed & 1 == 1, seed & 2 == 2);
    let (events, mut results) = disturb(seed, ends_midway, |topology, tasks| {
        let window = topology.window("result", windows).fields("events", ["key"]);
        let bolt = match keeps_tuples {
            false => window.aggregate((Count, Sum::of("n"))),
            true => window.apply(["count", "sum"], |window, out| {
                let terms = window.tuples.iter().map(|it| it.get::<i64>("n"));
                Ok(out.emit((window.tuples.len(), terms.sum::<Result<i64>>()?)))
            }),
        };
        bolt.parallelism(4 - tasks);
    });
    if ends_midway {
        results = latest(results, replaces);
    }
    results.sort_unstable();
    assert_eq!(results, expected(&events), "seed {seed}, {windows}");
}

fn length_and_slide(seed: u64, longest: u32) -> (u32, u32) {
    let mut rng = Rng::with_seed(!seed);
    let length = rng.u32(1..=longest);
    (length, if rng.u8(..4) == 0 { length } else { rng.u32(1..=length) })
}

#[test]
fn tumbling_and_sliding_windows_match_a_plain_calculation() {
    for seed in 0..120 {
        let (length, slide) = length_and_slide(seed, 80);
        let windows = Windows::sliding(millis(length.into()), millis(slide.into()));
        check(seed, windows, same_window, |events| sliding(events, length.into(), slide.into()));
    }
}

#[test]
fn sessions_match_a_plain_calculation() {
    for seed in 0..120 {
        let (gap, _) = length_and_slide(seed, 40);
        let contains = |new: &Total, old: &Total| new.1 <= old.1 && old.2 <= new.2;
        let windows = Windows::session(millis(gap.into()));
        check(seed, windows, contains, |events| sessions(events, gap.into()));
    }
}

#[test]
fn count_windows_match_a_plain_calculation() {
    for seed in 0..120 {
        let (length, slide) = length_and_slide(seed, 12);
        let expected = |events: &[Event]| counted(events, length as usize, slide as usize);
        check(seed, Windows::sliding_count(length, slide), same_window, expected);
    }
}

#[test]
fn chained_windows_and_combiners_count_a_replaced_result_once() {
    let sums = |count, sum| (Sum::of(count), Sum::of(sum));
    for seed in 0..60 {
        let (events, results) = disturb(seed, true, |topology, tasks| {
            topology.combiner("early", "events", ["key"], (Count, Sum::of("n"))).parallelism(tasks);
            let short = topology.window("short", Windows::tumbling(millis(10)));
            short.fields("early", ["key"]).aggregate(sums("count", "sum_n")).parallelism(2);
            let totals = sums("sum_count", "sum_sum_n");
            let totals = pampero_core::window::Aggregate::named(totals, ["count", "sum"]);
            topology.combiner("between", "short", ["key"], totals).parallelism(2);
            let long = topology.window("result", Windows::sliding(millis(100), millis(20)));
            long.fields("between", ["key"]).aggregate(sums("count", "sum")).parallelism(tasks);
        });
        let mut results = latest(results, same_window);
        results.sort_unstable();
        assert_eq!(results, sliding(&events, 100, 20), "seed {seed}");
    }
}
