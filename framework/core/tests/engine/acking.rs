//! At least once: tuple trees, time-outs, retries and dead letters.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::{Acks, DEAD_LETTERS, Running, Simulated, TopologyBuilder};

use crate::fixtures::{Committed, Execute, at_least_once, seconds, sorted};

/// Numbers from a feed into a bolt called `bolt`, with a 10 s time-out and no second try.
fn feed_into<B: Bolt>(bolt: fn() -> B) -> (Feed, Acks, Running<Simulated>) {
    let feed = Feed::new(["n"]);
    let mut topology = at_least_once(feed.clone());
    topology.message_timeout(seconds(10)).max_tries(1);
    topology.bolt("bolt", move |_| bolt()).tick_every(seconds(1)).shuffle("numbers");
    watch(feed, topology)
}

fn watch(feed: Feed, topology: TopologyBuilder) -> (Feed, Acks, Running<Simulated>) {
    let mut cluster = LocalCluster::simulated();
    (feed, cluster.acks("numbers"), cluster.start(&topology.build().unwrap()).unwrap())
}

fn outcomes(acks: &Acks) -> (Vec<i64>, Vec<i64>) {
    (sorted(acks.acked().column("n")), sorted(acks.failed().column("n")))
}

#[test]
fn a_tuple_that_is_never_acked_fails_at_the_time_out() {
    let (feed, acks, mut running) = feed_into(|| {
        let mut ignored = Vec::new();
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            ignored.extend((input.get::<i64>("n")? == 2).then(|| out.hold(input)));
            Ok(())
        })
    });
    (1..=3).for_each(|n| feed.push(n));
    running.advance(seconds(9)).unwrap();
    assert_eq!(outcomes(&acks), (vec![1, 3], vec![]));
    running.advance(seconds(2)).unwrap();
    assert_eq!(outcomes(&acks), (vec![1, 3], vec![2]));
}

#[test]
fn resetting_the_time_out_keeps_a_tuple_alive() {
    #[derive(Default)]
    struct KeepFirstAlive(VecDeque<Token>, u32);

    impl Bolt for KeepFirstAlive {
        fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
            self.0.push_back(out.hold(input));
            Ok(())
        }

        fn tick(&mut self, _: &mut Collector) -> Result {
            self.1 += 1;
            match self.1 {
                ..25 => self.0[0].reset_timeout(),
                25 => self.0.pop_front().unwrap().ack(),
                _ => {}
            }
            Ok(())
        }
    }

    let (feed, acks, mut running) = feed_into(KeepFirstAlive::default);
    (1..=2).for_each(|n| feed.push(n));
    running.advance(seconds(20)).unwrap();
    assert_eq!(outcomes(&acks), (vec![], vec![2]));
    running.advance(seconds(6)).unwrap();
    assert_eq!(outcomes(&acks), (vec![1], vec![2]));
}

/// Two identity bolts into one that emits once for each four inputs, anchored to them all, into `last`.
fn diamond(last: fn(Tuple<'_>, &mut Collector) -> Result) -> (Feed, Acks, Running<Simulated>) {
    let feed = Feed::new(["n"]);
    let mut topology = at_least_once(feed.clone());
    topology.max_tries(1);
    topology.bolt_fn("left", |input, out| Ok(out.emit(input))).emits(["n"]).shuffle("numbers");
    topology
        .bolt_fn("right", |input, out| Ok(out.emit(input)))
        .emits(["n"])
        .local_or_shuffle("numbers");
    let gather = |_: &mut Task| {
        let mut tokens = Vec::new();
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            tokens.push(out.hold(input));
            if tokens.len() == 4 {
                out.anchored(&tokens).emit(4);
                tokens.drain(..).for_each(Token::ack);
            }
            Ok(())
        })
    };
    topology.bolt("gather", gather).emits(["n"]).shuffle("left").shuffle("right");
    topology.bolt_fn("last", last).shuffle("gather");
    watch(feed, topology)
}

#[test]
fn a_tuple_anchored_to_several_trees_completes_them_all() {
    let (feed, acks, mut running) = diamond(|_, _| Ok(()));
    feed.push(1);
    running.advance(seconds(1)).unwrap();
    assert_eq!(outcomes(&acks), (vec![], vec![]));
    feed.push(2);
    running.advance(seconds(1)).unwrap();
    assert_eq!(outcomes(&acks), (vec![1, 2], vec![]));
}

#[test]
fn a_tuple_anchored_to_several_trees_fails_each_of_them_once() {
    let (feed, acks, mut running) = diamond(|_, _| Err(Error::fail("no")));
    (1..=2).for_each(|n| feed.push(n));
    running.advance(seconds(1)).unwrap();
    assert_eq!(outcomes(&acks), (vec![], vec![1, 2]));
}

#[test]
fn a_token_is_settled_from_another_thread_and_a_dropped_one_fails() {
    let (sender, tokens) = std::sync::mpsc::channel::<Token>();
    let mut topology = at_least_once(IterSpout::new(["n"], 0..3));
    topology.max_tries(1);
    topology
        .bolt_fn("send", move |input, out| Ok(sender.send(out.hold(input)).unwrap()))
        .shuffle("numbers");
    let mut cluster = LocalCluster::new();
    let acks = cluster.acks("numbers");
    let running = cluster.start(&topology.build().unwrap()).unwrap();

    tokens.recv().unwrap().ack();
    tokens.recv().unwrap().reject("odd");
    drop(tokens.recv().unwrap());
    let summary = running.wait().unwrap();
    assert_eq!(outcomes(&acks), (vec![0, 1], vec![2]));
    assert_eq!(
        summary.reasons(),
        [("failed 1 times: its token was dropped unsettled", 1), ("odd", 1)]
    );
}

/// 110 records with at most 100 pending, of which the tenth fails this many times.
fn tenth_fails(mut times: u32, chained: bool) -> (pampero_core::Summary, Committed, Committed) {
    let (done, dead) = (Committed::default(), Committed::default());
    let mut topology = at_least_once(IterSpout::new(["n"], 1..=110));
    topology.max_pending(100).dead_letters(dead.sink());
    let flaky = topology.bolt_fn("flaky", move |input, out| {
        if input.get::<i64>("n")? == 10 && times > 0 {
            times -= 1;
            return Err(Error::fail("not this one"));
        }
        Ok(out.emit(input))
    });
    if chained { flaky.local_or_shuffle("numbers") } else { flaky.shuffle("numbers") }.emits(["n"]);
    topology.sink("done", done.sink()).shuffle("flaky");
    (LocalCluster::simulated().run(&topology.build().unwrap()).unwrap(), done, dead)
}

#[test]
fn a_tuple_that_fails_once_is_retried_and_all_finish() {
    for chained in [false, true] {
        let (summary, done, dead) = tenth_fails(1, chained);
        assert_eq!(done.numbers(), (1..=110).collect::<Vec<_>>());
        assert_eq!(
            (summary.of("numbers").acked, summary.of("numbers").failed, dead.rows().len()),
            (110, 1, 0)
        );
    }
}

#[test]
fn a_tuple_that_always_fails_is_one_dead_letter_and_the_run_ends() {
    for chained in [false, true] {
        let (summary, done, dead) = tenth_fails(u32::MAX, chained);
        assert_eq!(
            (done.numbers().len(), summary.of("numbers").acked, summary.rejected()),
            (109, 109, 1)
        );
        let letter: [Value; 5] = [
            "flaky".into(),
            "failed 5 times: not this one".into(),
            "iterator 0".into(),
            9.into(),
            10.into(),
        ];
        assert_eq!(dead.rows(), [letter]);
    }
}

#[test]
fn retries_back_off() {
    let mut topology = at_least_once(IterSpout::new(["n"], [1]));
    let fail = |_: Tuple<'_>, out: &mut Collector| {
        let now = out.now();
        out.unanchored().emit(now);
        Err(Error::fail("no"))
    };
    topology.bolt_fn("fail", fail).emits(["at"]).shuffle("numbers");
    let mut cluster = LocalCluster::simulated();
    let tries = cluster.collect("fail");
    cluster.run(&topology.build().unwrap()).unwrap();
    let pauses: Vec<_> =
        tries.column::<i64>("at").windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(pauses, [50, 100, 200, 400]);
}

#[test]
fn the_spout_waits_at_max_pending() {
    let mut topology = at_least_once(IterSpout::new(["n"], 0..1000));
    topology.max_pending(100);
    let hoard = |_: &mut Task| {
        let mut tokens = Vec::new();
        Execute(move |input: Tuple<'_>, out: &mut Collector| Ok(tokens.push(out.hold(input))))
    };
    topology.bolt("hoard", hoard).shuffle("numbers");
    let mut cluster = LocalCluster::simulated();
    let emitted = cluster.collect("numbers");
    cluster.start(&topology.build().unwrap()).unwrap().advance(seconds(29)).unwrap();
    assert_eq!(emitted.len(), 100);
}

#[test]
fn a_sink_commits_a_few_tuples_long_before_their_time_out() {
    let (feed, committed) = (Feed::new(["n"]), Committed::default());
    let mut topology = at_least_once(feed.clone());
    topology.sink("journal", committed.sink()).shuffle("numbers");
    let (feed, acks, mut running) = watch(feed, topology);
    (1..=3).for_each(|n| feed.push(n));
    running.advance(Duration::ZERO).unwrap();
    assert_eq!(
        (committed.numbers(), outcomes(&acks).0),
        (vec![], vec![]),
        "acks wait for the commit"
    );
    running.advance(seconds(120)).unwrap();
    assert_eq!(committed.numbers(), [1, 2, 3]);
    assert_eq!(outcomes(&acks), (vec![1, 2, 3], vec![]));
}

#[test]
fn ticks_are_not_counted_and_reach_no_sink() {
    struct CountTicks(pampero_core::Counter);

    impl Bolt for CountTicks {
        fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
            Ok(out.emit(input))
        }

        fn tick(&mut self, _: &mut Collector) -> Result {
            Ok(self.0.increment())
        }
    }

    let (feed, committed) = (Feed::new(["n"]), Committed::default());
    let mut topology = at_least_once(feed.clone());
    topology
        .bolt("count", |task| CountTicks(task.counter("ticks")))
        .emits(["n"])
        .tick_every(seconds(1))
        .shuffle("numbers");
    topology.sink("journal", committed.sink()).shuffle("count");
    let (feed, _, mut running) = watch(feed, topology);
    (1..=5).for_each(|n| feed.push(n));
    running.advance(seconds(20)).unwrap();
    let summary = running.stop().unwrap();
    assert_eq!((summary.counter("ticks"), summary.of("count").executed), (20, 5));
    assert_eq!(committed.numbers(), [1, 2, 3, 4, 5]);
}

/// A queue in Storm's style, which emits again whatever fails, and keeps a log of what it is told.
struct Queue {
    waiting: VecDeque<u64>,
    log: Arc<Mutex<Vec<String>>>,
}

impl Queue {
    fn note(&self, what: &str, id: u64) -> Result {
        Ok(self.log.lock().unwrap().push(format!("{what} {id}")))
    }
}

impl SimpleSpout for Queue {
    fn next_tuple(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        let Some(id) = self.waiting.pop_front() else { return Ok(Next::Done) };
        out.with_id(id).emit(id as i64);
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result {
        self.note("ack", id)
    }

    fn fail(&mut self, id: u64) -> Result {
        self.waiting.push_back(id);
        self.note("fail", id)
    }

    fn dead_lettered(&mut self, id: u64) -> Result {
        self.note("dead", id)
    }
}

fn what_a_queue_is_told(guarantee: Guarantee) -> Vec<String> {
    let log = Arc::<Mutex<Vec<String>>>::default();
    let mut topology = Topology::builder("queue");
    topology.guarantee(guarantee).max_tries(3);
    let spouts_log = Arc::clone(&log);
    topology
        .simple_spout("queue", move |_| Queue {
            waiting: [1, 2].into(),
            log: Arc::clone(&spouts_log),
        })
        .emits(["n"]);
    topology
        .bolt_fn(
            "odd",
            |input, _| if input.get::<i64>("n")? == 1 { Ok(()) } else { Err(Error::fail("even")) },
        )
        .shuffle("queue");
    assert_eq!(LocalCluster::simulated().run(&topology.build().unwrap()).unwrap().rejected(), 1);
    sorted(log.lock().unwrap().clone())
}

#[test]
fn a_spout_with_ids_hears_of_each_outcome_and_its_own_replays_are_bounded() {
    assert_eq!(
        what_a_queue_is_told(Guarantee::AtLeastOnce),
        ["ack 1", "dead 2", "fail 2", "fail 2"]
    );
    assert_eq!(what_a_queue_is_told(Guarantee::AtMostOnce), ["ack 1", "ack 2"]);
}

#[test]
fn an_unanchored_tuple_that_fails_replays_nothing_and_is_kept() {
    let mut topology = at_least_once(IterSpout::new(["n"], [7]));
    topology
        .bolt_fn("cut", |input, out| Ok(out.unanchored().emit(input)))
        .emits(["n"])
        .shuffle("numbers");
    topology.bolt_fn("fail", |_, _| Err(Error::fail("no"))).shuffle("cut");
    let mut cluster = LocalCluster::simulated();
    let (acks, dead) = (cluster.acks("numbers"), cluster.collect(("fail", DEAD_LETTERS)));
    cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!((outcomes(&acks), dead.column::<i64>("record")), ((vec![7], vec![]), vec![7]));
}

#[test]
fn a_resumed_run_starts_after_the_acked_prefix() {
    let (feed, holds) = (Feed::new(["n"]), Arc::new(AtomicBool::new(true)));
    let mut topology = at_least_once(feed.clone());
    let bolt_holds = Arc::clone(&holds);
    let hold_four = move |_: &mut Task| {
        let (holds, mut held) = (bolt_holds.load(Ordering::SeqCst), Vec::new());
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            Ok(held.extend((holds && input.get::<i64>("n")? == 4).then(|| out.hold(input))))
        })
    };
    topology.bolt("hold", hold_four).shuffle("numbers");
    let (topology, mut cluster) = (topology.build().unwrap(), LocalCluster::simulated());

    let mut running = cluster.start(&topology).unwrap();
    for n in 1..=6 {
        feed.push(n);
        running.advance(seconds(2)).unwrap();
    }
    running.stop().unwrap();
    holds.store(false, Ordering::SeqCst);
    feed.close();
    let again = cluster.collect("numbers");
    cluster.run(&topology).unwrap();
    assert_eq!(again.column::<i64>("n"), [4, 5, 6]);
}

#[test]
fn what_a_source_that_cannot_rewind_has_pending_at_a_stop_is_not_lost_in_silence() {
    let mut topology = Topology::builder("socket");
    topology.retry_back_off(seconds(10));
    topology.spout_fn("once", |out| Ok((out.emit("only copy"), Next::Done).1)).emits(["text"]);
    topology.bolt_fn("fail", |_, _| Err(Error::fail("no"))).shuffle("once");
    let mut running = LocalCluster::simulated().start(&topology.build().unwrap()).unwrap();
    running.advance(seconds(1)).unwrap();
    assert_eq!(running.stop().unwrap().dead_letters()[0].record, "only copy".into());
}
