//! What each kind of error does, under each guarantee.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pampero_core::prelude::*;
use pampero_core::{MAX_TUPLE_BYTES, TopologyBuilder};

use crate::fixtures::{Committed, Count, Execute, at_least_once, failure_of, seconds};

const ALL: [Guarantee; 3] = [Guarantee::AtMostOnce, Guarantee::AtLeastOnce, Guarantee::ExactlyOnce];

/// The numbers below 100 into a bolt called `bolt`, which emits `n`.
fn through(
    guarantee: Guarantee,
    execute: fn(Tuple<'_>, &mut Collector) -> Result,
) -> TopologyBuilder {
    let mut topology = Topology::builder("errors");
    topology.guarantee(guarantee).spout("numbers", IterSpout::new(["n"], 0..100));
    topology.bolt_fn("bolt", execute).emits(["n"]).shuffle("numbers");
    topology
}

#[test]
fn a_rejected_record_is_a_dead_letter_with_its_origin_and_the_run_goes_on() {
    for guarantee in ALL {
        let topology = through(guarantee, |input, _| match input.get::<i64>("n")? {
            13 | 14 => Err(Error::reject("unlucky")),
            50 => input.get::<&str>("n").map(drop),
            _ => Ok(()),
        });
        let summary = LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
        assert_eq!(
            summary.reasons(),
            [("unlucky", 2), ("field `n` is an integer, not UTF-8 text", 1)]
        );
        assert_eq!(
            summary.dead_letters()[0].to_string(),
            "dead letter from `bolt`: unlucky: 13 (iterator 0 at 13)"
        );
        assert_eq!(summary.of("bolt").executed, 100);
    }
}

#[test]
fn dead_letters_and_counts_roll_back_with_everything_else() {
    let (feed, dead) = (Feed::new(["n"]), Committed::default());
    let mut topology = Topology::builder("errors");
    topology.dead_letters(dead.sink()).spout("numbers", feed.clone());
    topology.bolt_fn("reject", |_, _| Err(Error::reject("all bad"))).local_or_shuffle("numbers");
    let mut running = LocalCluster::simulated().start(&topology.build().unwrap()).unwrap();
    for n in 0..6 {
        feed.push(n);
        running.advance(std::time::Duration::from_millis(700 * (n % 3) as u64)).unwrap();
        running.crash("reject", 0).unwrap();
    }
    feed.close();
    let summary = running.wait().unwrap();
    assert_eq!((summary.rejected(), dead.rows().len(), summary.rollbacks()), (6, 6, 6));
}

#[test]
fn under_at_least_once_a_panic_rebuilds_that_task_alone_and_keeps_its_managed_state() {
    let builds = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let mut topology = at_least_once(IterSpout::new(["word"], ["a", "a", "boom", "a"]));
    let counted = Arc::clone(&builds);
    let bystander = move |_: &mut Task| {
        counted[0].fetch_add(1, Ordering::SeqCst);
        Execute(|input: Tuple<'_>, out: &mut Collector| Ok(out.emit(input)))
    };
    topology.bolt("bystander", bystander).emits(["word"]).local_or_shuffle("numbers");
    let counted = Arc::clone(&builds);
    let fragile = move |task: &mut Task| {
        let (mut count, is_first) =
            (Count::new(task), counted[1].fetch_add(1, Ordering::SeqCst) == 0);
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            assert!(!is_first || input.get::<&str>("word")? != "boom", "on purpose");
            count.execute(input, out)
        })
    };
    topology.bolt("count", fragile).emits(["word", "total"]).fields("bystander", ["word"]);
    let mut cluster = LocalCluster::simulated();
    let (acks, totals) = (cluster.acks("numbers"), cluster.collect("count"));
    let summary = cluster.run(&topology.build().unwrap()).unwrap();

    assert_eq!(totals.column::<i64>("total"), [1, 2, 3, 1]);
    assert_eq!(
        (acks.acked().len(), acks.failed().column::<String>("word")),
        (4, vec!["boom".into()])
    );
    assert_eq!(
        (builds[0].load(Ordering::SeqCst), builds[1].load(Ordering::SeqCst), summary.rollbacks()),
        (1, 2, 0)
    );
}

#[test]
fn poisonous_records_become_dead_letters_without_stopping_the_topology() {
    let topology = through(Guarantee::AtLeastOnce, |input, _| match input.get::<i64>("n")? % 10 {
        9 => Err(Error::fatal("poison")),
        _ => Ok(()),
    });
    let summary = LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    assert_eq!(summary.reasons(), [("failed 5 times: poison", 10)]);
}

#[test]
fn repeated_failure_without_progress_stops_the_topology_with_the_cause() {
    for guarantee in ALL {
        assert_eq!(
            failure_of(through(guarantee, |_, _| Err(Error::fatal("out of ink")))),
            "component `bolt`: failed 11 times without progress: out of ink"
        );
    }
    let mut topology = Topology::builder("errors");
    topology.spout_fn("spout", |_| Err(std::io::Error::other("no signal").into())).emits(["n"]);
    assert_eq!(
        failure_of(topology),
        "component `spout`: failed 11 times without progress: no signal"
    );
}

#[test]
fn a_component_that_cannot_start_stops_the_topology_before_anything_is_read() {
    let mut topology = through(Guarantee::ExactlyOnce, |_, _| Ok(()));
    topology.bolt("locked", |_| Err::<Count, _>(Error::fail("no key"))).shuffle("bolt");
    let mut cluster = LocalCluster::new();
    let read = cluster.collect("numbers");
    assert_eq!(
        cluster.run(&topology.build().unwrap()).unwrap_err().to_string(),
        "component `locked`: no key"
    );
    assert!(read.is_empty());
}

#[test]
fn a_mistake_in_a_bolt_stops_the_topology_at_once_and_says_what_it_is() {
    let failure = |execute| {
        failure_of(through(Guarantee::AtLeastOnce, execute)).replace("component `bolt`: ", "")
    };
    assert_eq!(
        failure(|_, out| Ok(out.emit((1, 2)))),
        r#"it emitted 2 values on stream `default`, whose fields are ["n"]"#
    );
    assert_eq!(
        failure(|_, out| Ok(out.on("defualt").emit(1))),
        "it emitted on stream `defualt`, which it has not declared; the nearest is `default`"
    );
    assert_eq!(
        failure(|input, _| input.get::<i64>("m").map(drop)),
        "stream `default` of `numbers` has no field `m`; the nearest is `n`"
    );
    assert!(failure(|_, out| Ok(out.to("nobody", 0).emit(1))).contains("has no direct grouping"));
}

#[test]
fn a_tuple_that_is_too_large_costs_only_its_input() {
    let mut topology = through(Guarantee::ExactlyOnce, |input, out| {
        Ok(out.emit(vec![0_u8; if input.get::<i64>("n")? == 3 { MAX_TUPLE_BYTES } else { 1 }]))
    });
    topology.bolt_fn("last", |_, _| Ok(())).shuffle("bolt");
    let summary = LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    assert_eq!(summary.reasons(), [("a tuple is over 64 MiB, or nested over 32 deep", 1)]);
    assert_eq!(summary.of("last").executed, 99);
}

#[test]
fn a_token_that_outlasts_the_time_out_fails_the_checkpoint() {
    let mut topology =
        through(Guarantee::ExactlyOnce, |input, out| Ok(std::mem::forget(out.hold(input))));
    topology.max_restarts(0).message_timeout(seconds(5));
    assert_eq!(
        failure_of(topology),
        "component `bolt`: 100 of its tokens were not settled within 5s of `flush`"
    );
}

#[test]
fn a_record_that_breaks_a_sink_costs_no_other_record_a_try() {
    struct Fragile(crate::fixtures::Journal);

    impl Sink for Fragile {
        type Pending = <crate::fixtures::Journal as Sink>::Pending;

        fn write(&mut self, input: Tuple<'_>) -> Result {
            if input.get::<i64>("n")? == 100 {
                Err(Error::fatal("poison"))
            } else {
                self.0.write(input)
            }
        }

        fn prepare(&mut self, point: Prepare) -> Result<Option<Self::Pending>> {
            self.0.prepare(point)
        }

        fn commit(&mut self, pending: Self::Pending) -> Result {
            self.0.commit(pending)
        }
    }

    let committed = Committed::default();
    let (mut topology, journal) = (at_least_once(IterSpout::new(["n"], 0..=100)), committed.sink());
    topology
        .max_tries(2)
        .sink("fragile", move |task| Fragile(journal(task)))
        .local_or_shuffle("numbers");
    let summary = LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    assert_eq!((summary.rejected(), committed.numbers()), (1, (0..100).collect()));
}

#[test]
fn an_error_in_close_does_not_replay_a_source_that_cannot_rewind() {
    struct Jammed;

    impl Bolt for Jammed {
        fn execute(&mut self, _: Tuple<'_>, _: &mut Collector) -> Result {
            Ok(())
        }

        fn close(&mut self) -> Result {
            Err(Error::fail("jammed"))
        }
    }

    let mut topology = Topology::builder("errors");
    topology.spout_fn("once", |out| Ok((out.emit(1), Next::Done).1)).emits(["n"]);
    topology.bolt("door", |_| Jammed).shuffle("once");
    assert_eq!(failure_of(topology), "component `door`: jammed");
}

#[test]
fn a_rebuilt_spout_goes_on_at_once_and_a_huge_tuple_does_not_stall_it() {
    let mut topology = Topology::builder("errors");
    topology.checkpoint_interval(seconds(3600));
    let calls = Arc::new(AtomicUsize::new(0));
    let next = move |out: &mut SpoutCollector| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => Err(Error::fail("hiccup")),
        1 => Ok((out.emit(vec![0_u8; MAX_TUPLE_BYTES]), Next::More).1),
        _ => Ok((out.emit("small"), Next::Done).1),
    };
    topology.spout_fn("spout", next).emits(["bytes"]);
    topology
        .bolt_fn("size", |input, out| Ok(out.emit(input.get::<&[u8]>(0)?.len())))
        .emits(["size"])
        .local_or_shuffle("spout");
    topology.bolt_fn("last", |_, _| Ok(())).shuffle("size");
    let mut running = LocalCluster::simulated().start(&topology.build().unwrap()).unwrap();
    running.advance(seconds(1)).unwrap();
    assert!(running.has_ended());
}
