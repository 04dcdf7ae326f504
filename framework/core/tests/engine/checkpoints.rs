//! Exactly once: roll-backs, restarts and rescales.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use pampero_core::prelude::*;

use crate::fixtures::{Committed, Count, counting, seconds, words};

#[test]
fn a_failure_rolls_back_and_nothing_is_counted_twice() {
    let (committed, seen) = (Committed::default(), Arc::new(AtomicUsize::new(0)));
    let mut topology = Topology::builder("counting");
    topology.checkpoint_interval(Duration::from_millis(1)).max_restarts(100);
    topology
        .spout("words", IterSpout::with_splits(["word"], 3, |_| words(20_000, 100)))
        .parallelism(2);
    let flaky =
        move |input: Tuple<'_>, out: &mut Collector| match seen.fetch_add(1, Ordering::Relaxed) {
            5_000 | 20_000 => Err(Error::fail("not now")),
            40_000 => panic!("not now either"),
            _ => Ok(out.emit(input)),
        };
    topology.bolt_fn("flaky", flaky).emits(["word"]).parallelism(3).shuffle("words");
    topology
        .bolt("count", Count::new)
        .emits(["word", "total"])
        .parallelism(2)
        .fields("flaky", ["word"]);
    topology.sink("journal", committed.sink()).shuffle("count");

    let mut cluster = LocalCluster::new();
    let counted = cluster.collect("count");
    let summary = cluster.run(&topology.build().unwrap()).unwrap();

    assert_eq!(committed.totals(), words(100, 100).map(|word| (word, 600)).collect());
    assert_eq!((summary.rollbacks(), summary.of("words").emitted), (3, 60_000));
    assert_eq!((summary.of("count").executed, counted.len()), (60_000, 60_000));
}

#[test]
fn state_follows_its_keys_from_two_tasks_to_three() {
    let (committed, feed) = (Committed::default(), Feed::new(["word"]));
    let mut cluster = LocalCluster::simulated();
    for tasks in [2, 3, 1] {
        let mut running =
            cluster.start(&counting(feed.clone(), tasks, &committed).build().unwrap()).unwrap();
        words(1000, 50).for_each(|word| feed.push(word));
        running.advance(seconds(2)).unwrap();
        assert_eq!(running.stop().unwrap().of("count").executed, 1000);
    }
    assert_eq!(committed.totals(), words(50, 50).map(|word| (word, 60)).collect());
}
