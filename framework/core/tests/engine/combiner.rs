//! Pre-aggregating before a fields grouping.

use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;
use pampero_core::testing::Harness;
use pampero_core::window::{Count, LATE, Sum};

use crate::fixtures::{seconds, words};
use crate::windows::{millis, take};

fn combining(declare_more: fn(&mut TopologyBuilder)) -> Harness {
    let declare = move |topology: &mut TopologyBuilder| {
        topology.combiner("partial", "words", ["word"], Count);
        declare_more(topology);
    };
    Harness::new("partial", [("words", ["word"])], declare).unwrap()
}

fn partials(combiner: &Harness) -> Vec<String> {
    let rows = take::<(String, i64)>(&combiner.emitted());
    rows.iter().map(|(word, count)| format!("{word}={count}")).collect()
}

#[test]
fn it_emits_one_row_for_each_key_before_a_checkpoint() {
    let mut combiner = combining(|_| {});
    words(7, 2).for_each(|word| _ = combiner.feed(word).unwrap());
    assert!(combiner.emitted().is_empty());
    assert_eq!(partials(combiner.checkpoint().unwrap()), ["w0=4", "w1=3"]);
    combiner.check_rebuilds().unwrap();
}

#[test]
fn it_empties_itself_when_full() {
    let mut topology = Topology::builder("combining");
    topology.checkpoint_interval(seconds(3600));
    topology.spout("words", IterSpout::new(["word"], words(140_000, 70_000)));
    topology.combiner("partial", "words", ["word"], Count);
    let summary = LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    // Each word comes again only after its first count has had to leave.
    assert_eq!(summary.of("partial").emitted, 140_000);
}

#[test]
fn inputs_are_acked_and_failed_with_the_result_that_they_are_in() {
    let mut combiner = combining(|topology| {
        topology.guarantee(Guarantee::AtLeastOnce).retry_back_off(seconds(10));
        let refuse_bad = |input: Tuple<'_>, _: &mut Collector| match input.get("word")? {
            "bad" => Err(Error::fail("not now")),
            _ => Ok(()),
        };
        topology.bolt_fn("total", refuse_bad).fields("partial", ["word"]);
    });
    ["good", "bad", "good", "bad"].iter().for_each(|word| _ = combiner.feed(word).unwrap());
    assert_eq!((combiner.acked(), combiner.failed()), (vec![], vec![]));
    combiner.advance(millis(50)).unwrap();
    let (mut acked, mut failed) = (combiner.acked(), combiner.failed());
    acked.sort_unstable();
    failed.sort_unstable();
    assert_eq!((acked, failed), (vec![0, 2], vec![1, 3]));
}

#[test]
fn it_folds_a_pane_of_the_window_downstream_and_lets_go_before_the_watermark() {
    let mut combiner = combining(|topology| {
        let window = topology.window("window", Windows::tumbling(millis(10)));
        window.fields("partial", ["word"]).aggregate(Sum::of("count"));
    });
    for time in [1, 5, 9] {
        combiner.feed_at(time, "a").unwrap().watermark(time).unwrap();
    }
    assert!(combiner.feed_at(10, "a").unwrap().emitted().is_empty());
    let emitted = combiner.watermark(10).unwrap().emitted().tuples();
    assert_eq!(emitted.iter().map(|it| it.event_time()).collect::<Vec<_>>(), [Some(9), Some(19)]);
    assert_eq!(partials(&combiner), ["a=3", "a=1"]);
    assert_eq!(partials(combiner.feed_at(2, "late").unwrap()), ["late=1"]);
}

#[test]
fn before_any_other_bolt_it_keeps_event_times_apart() {
    let mut combiner = combining(|topology| {
        topology.bolt_fn("other", |_, _| Ok(())).shuffle("partial");
    });
    [1, 2, 1].into_iter().for_each(|time| _ = combiner.feed_at(time, "a").unwrap());
    assert_eq!(partials(combiner.watermark(2).unwrap()), ["a=2", "a=1"]);
}

#[test]
fn it_holds_nothing_back_once_its_partition_is_idle() {
    let feed = Feed::with_splits(["time"], 2);
    let mut topology = Topology::builder("combining");
    topology.checkpoint_interval(seconds(3600));
    topology.spout("times", feed.clone()).event_time(EventTime::field("time")).parallelism(2);
    topology.combiner("partial", "times", None::<&str>, Count).parallelism(2);
    let window = topology.window("window", Windows::tumbling(millis(10)));
    window.global("partial").aggregate(Sum::of("count"));
    let mut cluster = LocalCluster::simulated();
    let results = cluster.collect("window");
    let mut running = cluster.start(&topology.build().unwrap()).unwrap();
    feed.push_to(0, 5);
    for _ in 0..20 {
        feed.push_to(1, 100);
        running.advance(seconds(1)).unwrap();
    }
    assert_eq!(take::<(i64, i64, i64)>(&results), [(0, 10, 1)]);
    assert_eq!(running.stop().unwrap().counter(LATE), 0);
}
