//! Exactly once: roll-backs, restarts and rescales.

use std::time::Duration;

use pampero_core::prelude::*;

use crate::fixtures::{Committed, Count, Execute, counting, seconds, words};

#[test]
fn a_failure_rolls_back_and_nothing_is_counted_twice() {
    let committed = Committed::default();
    let mut topology = Topology::builder("counting");
    topology.checkpoint_interval(Duration::from_millis(1)).max_restarts(100);
    topology
        .spout("words", IterSpout::with_splits(["word"], 3, |_| words(20_000, 100)))
        .parallelism(2);
    // By attempt, because two tasks that fail at once cause a single roll-back.
    let flaky = |task: &mut Task| {
        let (attempt, mut seen) = (task.attempt(), 0);
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            seen += 1;
            match (attempt, seen) {
                (1 | 2, 3_000) => Err(Error::fail("not now")),
                (3, 3_000) => panic!("not now either"),
                _ => Ok(out.emit(input)),
            }
        })
    };
    topology.bolt("flaky", flaky).emits(["word"]).parallelism(3).shuffle("words");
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

#[test]
fn one_key_from_two_spouts_has_one_total_across_a_restart_from_three_tasks_to_five() {
    let mut cluster = LocalCluster::new();
    let totals = cluster.collect("count");
    for (tasks, rows) in [(3, 100), (5, 250)] {
        let mut topology = Topology::builder("counting");
        topology.spout("text", IterSpout::new(["word"], vec!["buy"; rows]));
        topology.spout("bytes", IterSpout::new(["id", "word"], vec![(0, &b"buy"[..]); rows]));
        let count = topology.bolt("count", Count::new).emits(["word", "total"]).parallelism(tasks);
        count.fields("text", ["word"]).fields("bytes", ["word"]);
        cluster.run(&topology.build().unwrap()).unwrap();
    }
    assert_eq!(totals.column::<i64>("total"), (1..=500).collect::<Vec<_>>());
}

#[test]
fn a_checkpoint_waits_for_the_tokens_of_a_chained_bolt() {
    let (feed, committed) = (Feed::new(["n"]), Committed::default());
    let (sender, tokens) = std::sync::mpsc::channel();
    let mut topology = Topology::builder("tokens");
    topology.spout("numbers", feed.clone());
    let hold =
        move |input: Tuple<'_>, out: &mut Collector| Ok(sender.send(out.hold(input)).unwrap());
    topology.bolt_fn("hold", hold).local_or_shuffle("numbers");
    topology.sink("journal", committed.sink()).local_or_shuffle("numbers");
    let mut running = LocalCluster::simulated().start(&topology.build().unwrap()).unwrap();
    feed.push(1);
    running.advance(seconds(5)).unwrap();
    feed.push(2);
    running.advance(seconds(5)).unwrap();
    assert_eq!(committed.numbers(), []);
    tokens.recv().unwrap().ack();
    running.advance(seconds(5)).unwrap();
    assert_eq!(committed.numbers(), [1]);
}

#[test]
fn random_crashes_kills_and_rescales_change_no_result() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (feed, committed) = (Feed::with_splits(["word"], 3), Committed::default());
        let mut cluster = LocalCluster::simulated();
        for _ in 0..5 {
            let tasks = rng.usize(1..5);
            let mut running =
                cluster.start(&counting(feed.clone(), tasks, &committed).build().unwrap()).unwrap();
            for _ in 0..4 {
                words(50, 25).for_each(|word| feed.push_to(rng.usize(..3), word));
                if rng.bool() {
                    running
                        .crash(["words", "count", "journal"][rng.usize(..3)], rng.usize(..tasks))
                        .unwrap();
                }
                running.advance(Duration::from_millis(rng.u64(..1500))).unwrap();
            }
        }
        feed.close();
        cluster.run(&counting(feed, 2, &committed).build().unwrap()).unwrap();
        assert_eq!(
            committed.totals(),
            words(25, 25).map(|word| (word, 40)).collect(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_roll_back_does_not_move_the_watermark_past_a_slow_split() {
    let feed = Feed::with_splits(["time"], 2);
    let mut topology = Topology::builder("times");
    topology
        .spout("times", feed.clone())
        .parallelism(2)
        .event_time(EventTime::field("time").idle_after(seconds(3600)));
    topology
        .bolt_fn("parse", |input, out| Ok(out.emit(input)))
        .emits(["time"])
        .parallelism(2)
        .local_or_shuffle("times");
    let is_late = |input: Tuple<'_>, out: &mut Collector| {
        Ok(out.emit(input.event_time() < Some(out.watermark())))
    };
    topology.bolt_fn("judge", is_late).emits(["late"]).global("parse");
    let mut cluster = LocalCluster::simulated();
    let judged = cluster.collect("judge");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    for (fast, slow) in [(1000, 100), (1001, 101), (1002, 102)] {
        feed.push_to(0, fast);
        feed.push_to(1, slow);
        running.advance(seconds(2)).unwrap();
        running.crash("judge", 0).unwrap();
        running.advance(seconds(2)).unwrap();
    }
    assert_eq!(judged.column::<bool>("late"), [false; 6]);
}
