//! Windows behind real spouts: late tuples, and partitions that are silent or held up.

use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;
use pampero_core::window::{Count, LATE};

use crate::fixtures::seconds;
use crate::windows::take;

fn timed(feed: &Feed, tasks: usize) -> TopologyBuilder {
    let mut topology = Topology::builder("watermarks");
    topology.spout("times", feed.clone()).event_time(EventTime::field("time")).parallelism(tasks);
    topology
}

fn count_ten_seconds(topology: &mut TopologyBuilder, input: &str) {
    topology.window("window", Windows::tumbling(seconds(10))).global(input).aggregate(Count);
}

#[test]
fn a_late_tuple_goes_once_to_the_late_stream_and_is_counted_and_acked() {
    let feed = Feed::new(["time"]);
    let mut topology = timed(&feed, 1);
    topology.guarantee(Guarantee::AtLeastOnce);
    let windows = Windows::sliding(seconds(10), seconds(1));
    topology.window("window", windows).global("times").aggregate(Count);
    let mut cluster = LocalCluster::simulated();
    let (late, acks) = (cluster.collect(("window", LATE)), cluster.acks("times"));
    let results = cluster.collect("window");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    for time in [31_000, 3000] {
        feed.push(time);
        running.advance(seconds(60)).unwrap();
    }
    feed.close();

    assert_eq!(running.wait().unwrap().counter(LATE), 1);
    let expected = r#"[{"component": "times", "time": 3000, "record": {"time": 3000}}]"#;
    assert_eq!(format!("{:?}", late.tuples()), expected);
    assert_eq!((acks.acked().len(), acks.failed().len()), (2, 0));
    assert_eq!(results.column::<i64>("count"), [1; 10]);
}

#[test]
fn a_slow_partition_holds_windows_back_but_an_empty_one_does_not_stall_them() {
    for tasks in [1, 2, 3, 4] {
        let feed = Feed::with_splits(["time"], 3);
        let mut topology = timed(&feed, tasks);
        count_ten_seconds(&mut topology, "times");
        let mut cluster = LocalCluster::simulated();
        let results = cluster.collect("window");
        let mut running = cluster.start(&topology.build().unwrap()).unwrap();
        for second in 0..=20 {
            feed.push_to(0, second * 5000);
            feed.push_to(1, second * 500);
            assert!(results.is_empty(), "{tasks} tasks, second {second}");
            running.advance(seconds(1)).unwrap();
        }
        assert_eq!(take::<(i64, i64, i64)>(&results), [(0, 10_000, 22)], "{tasks} tasks");
        assert_eq!(running.stop().unwrap().counter(LATE), 0);
    }
}

/// Passes tuples on, but keeps the token of those for which `is_slow` holds until its next tick.
struct Stall(fn(i64) -> bool, Vec<Token>);

impl Bolt for Stall {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        if self.0(input.get("time")?) {
            self.1.push(out.hold(input));
        }
        Ok(out.emit(input))
    }

    fn tick(&mut self, _: &mut Collector) -> Result {
        Ok(self.1.drain(..).for_each(Token::ack))
    }
}

#[test]
fn a_partition_held_up_by_back_pressure_is_not_taken_for_idle() {
    let feed = Feed::with_splits(["time"], 2);
    let mut topology = timed(&feed, 2);
    topology.guarantee(Guarantee::AtLeastOnce).max_pending(1).message_timeout(seconds(100));
    topology
        .bolt("stall", |_| Stall(|time| time == 1, Vec::new()))
        .emits(["time"])
        .tick_every(seconds(60))
        .shuffle("times");
    count_ten_seconds(&mut topology, "stall");
    let mut cluster = LocalCluster::simulated();
    let results = cluster.collect("window");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    [1, 2, 3, 10_000].into_iter().for_each(|time| feed.push_to(0, time));
    for second in 0..61 {
        feed.push_to(1, 50_000 + second);
        running.advance(seconds(1)).unwrap();
    }
    assert_eq!(take::<(i64, i64, i64)>(&results), [(0, 10_000, 3)]);
    assert_eq!(running.stop().unwrap().counter(LATE), 0);
}

#[test]
fn after_a_silence_a_short_path_does_not_make_a_long_one_late() {
    let feed = Feed::new(["time"]);
    let mut topology = timed(&feed, 1);
    // Declared against the flow, so that simulated time takes a round for each hop.
    let window = topology.window("window", Windows::tumbling(seconds(10)));
    window.global("times").global("second").aggregate(Count);
    for (name, input) in [("second", "first"), ("first", "times")] {
        topology.bolt_fn(name, |input, out| Ok(out.emit(input))).emits(["time"]).shuffle(input);
    }
    let mut cluster = LocalCluster::simulated();
    let results = cluster.collect("window");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    for burst in [0, 100_000, 200_000] {
        [burst, burst + 1, burst + 2].into_iter().for_each(|time| feed.push(time));
        running.advance(seconds(60)).unwrap();
    }
    feed.close();
    assert_eq!(running.wait().unwrap().counter(LATE), 0);
    assert_eq!(results.column::<i64>("count"), [6, 6, 6]);
}
