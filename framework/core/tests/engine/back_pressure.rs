//! Slow consumers, and what must go on despite them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use pampero_core::prelude::*;

use crate::fixtures::{Committed, seconds};

#[test]
fn a_paused_sink_pauses_the_spout_and_then_everything_arrives() {
    const TUPLES: u64 = 100_000;
    for guarantee in [Guarantee::AtMostOnce, Guarantee::AtLeastOnce, Guarantee::ExactlyOnce] {
        let (gate, emitted) = (Arc::new(Mutex::new(())), Arc::new(AtomicU64::new(0)));
        let lead = Arc::new(AtomicU64::new(0));
        let mut topology = Topology::builder("pressure");
        let counted = Arc::clone(&emitted);
        let rows = move |_| {
            let counted = Arc::clone(&counted);
            (0..TUPLES)
                .map(move |_| (counted.fetch_add(1, Ordering::SeqCst) as i64, [0_u8; 200].to_vec()))
        };
        topology
            .guarantee(guarantee)
            .spout("rows", IterSpout::with_splits(["n", "padding"], 1, rows));
        let (sinks_gate, sinks_emitted, sinks_lead) =
            (Arc::clone(&gate), Arc::clone(&emitted), Arc::clone(&lead));
        let sink = move |input: Tuple<'_>, _: &mut Collector| {
            let n: u64 = input.get("n")?;
            if n == 20_000 {
                drop(sinks_gate.lock());
            }
            sinks_lead.fetch_max(sinks_emitted.load(Ordering::SeqCst) - n, Ordering::SeqCst);
            Ok(())
        };
        topology.bolt_fn("sink", sink).shuffle("rows");

        let closed = gate.lock().unwrap();
        let mut running = LocalCluster::new().start(&topology.build().unwrap()).unwrap();
        // The pause lasts until the spout has been seen to stand still many times.
        let (mut last, mut still) = (0, 0);
        running
            .wait_until(|| {
                let now = emitted.load(Ordering::SeqCst);
                still = if std::mem::replace(&mut last, now) == now && now > 20_000 {
                    still + 1
                } else {
                    0
                };
                still == 100
            })
            .unwrap();
        drop(closed);
        assert_eq!(running.wait().unwrap().of("sink").executed, TUPLES);
        // A queue holds half a mebibyte and a batch or two.
        assert!(lead.load(Ordering::SeqCst) < 4_000, "{guarantee}: {lead:?}");
    }
}

#[test]
fn one_tuple_with_a_flood_of_emits_waits_for_room() {
    let (emitted, lead) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let mut topology = Topology::builder("flood");
    topology.spout("one", IterSpout::new(["n"], [1]));
    let counted = Arc::clone(&emitted);
    let flood = move |_: Tuple<'_>, out: &mut Collector| {
        (0..20_000).for_each(|_| {
            out.emit((counted.fetch_add(1, Ordering::SeqCst) as i64, &[0_u8; 4096][..]))
        });
        Ok(())
    };
    topology.bolt_fn("flood", flood).emits(["n", "padding"]).shuffle("one");
    let seen = Arc::clone(&lead);
    let slow = move |input: Tuple<'_>, _: &mut Collector| {
        std::hint::black_box(
            input.get::<&[u8]>("padding")?.iter().map(|&it| std::hint::black_box(it)).max(),
        );
        Ok(_ = seen
            .fetch_max(emitted.load(Ordering::SeqCst) - input.get::<u64>("n")?, Ordering::SeqCst))
    };
    topology.bolt_fn("slow", slow).shuffle("flood");
    assert_eq!(
        LocalCluster::new().run(&topology.build().unwrap()).unwrap().of("slow").executed,
        20_000
    );
    assert!(lead.load(Ordering::SeqCst) < 600, "{lead:?}");
}

#[test]
fn a_shuffle_keeps_all_of_its_blocking_tasks_busy_at_once() {
    // Nobody gets past this until all eight tasks hold a tuple.
    let all_busy = Arc::new(Barrier::new(8));
    let mut topology = Topology::builder("spread");
    topology.spout("numbers", IterSpout::new(["n"], 0..800));
    let mut has_met = false;
    let meet = move |_: Tuple<'_>, _: &mut Collector| {
        if !std::mem::replace(&mut has_met, true) {
            all_busy.wait();
        }
        Ok(())
    };
    topology.bolt_fn("block", meet).parallelism(8).shuffle("numbers");
    assert_eq!(
        LocalCluster::new().run(&topology.build().unwrap()).unwrap().of("block").executed,
        800
    );
}

#[test]
fn checkpoints_complete_under_full_back_pressure_and_after_a_spout_has_finished() {
    let committed = Committed::default();
    let mut topology = Topology::builder("pressure");
    topology.spout("brief", IterSpout::new(["n"], [-1]));
    topology.spout("endless", IterSpout::new(["n"], 0_i64..));
    let slow = |input: Tuple<'_>, out: &mut Collector| {
        std::thread::sleep(Duration::from_millis(1));
        Ok(out.emit(input))
    };
    topology.bolt_fn("slow", slow).emits(["n"]).shuffle("brief").shuffle("endless");
    topology.sink("journal", committed.sink()).shuffle("slow");
    topology.checkpoint_interval(Duration::from_millis(10));
    let mut running = LocalCluster::new().start(&topology.build().unwrap()).unwrap();
    running.wait_until(|| committed.rows().len() > 300).unwrap();
    let read = running.stop().unwrap().of("endless").emitted as i64;
    assert_eq!(committed.numbers(), (-1..read).collect::<Vec<_>>());
}

#[test]
fn a_full_sink_brings_the_checkpoint_forward() {
    struct Hungry(usize, Arc<AtomicU64>);

    impl Sink for Hungry {
        type Pending = ();

        fn write(&mut self, _: Tuple<'_>) -> Result {
            Ok(self.0 += 1 << 10)
        }

        fn prepare(&mut self, _: Prepare) -> Result<Option<()>> {
            self.1.fetch_max(std::mem::take(&mut self.0) as u64, Ordering::SeqCst);
            Ok(Some(()))
        }

        fn commit(&mut self, (): ()) -> Result {
            Ok(())
        }

        fn buffered_bytes(&self) -> usize {
            self.0
        }
    }

    let most = Arc::new(AtomicU64::new(0));
    let mut topology = Topology::builder("hungry");
    topology.checkpoint_interval(seconds(3600)).spout("numbers", IterSpout::new(["n"], 0..500_000));
    let seen = Arc::clone(&most);
    topology.sink("hungry", move |_| Hungry(0, Arc::clone(&seen))).shuffle("numbers");
    LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    assert!((32..64).contains(&(most.load(Ordering::SeqCst) >> 20)), "{most:?}");
}
