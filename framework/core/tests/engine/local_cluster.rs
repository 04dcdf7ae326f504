//! Starting, watching and stopping a topology in a test.

use std::sync::{Arc, Mutex};

use pampero_core::RunError;
use pampero_core::prelude::*;

use crate::fixtures::{Committed, counting, seconds, words};

#[tokio::test]
async fn it_works_inside_an_async_test() {
    let (feed, committed) = (Feed::new(["word"]), Committed::default());
    let topology = counting(feed.clone(), 2, &committed).build().unwrap();
    let mut cluster = LocalCluster::new();
    let counted = cluster.collect("count");
    let mut running = cluster.start(&topology).unwrap();
    tokio::spawn(async move { words(10, 1).for_each(|word| feed.push(word)) }).await.unwrap();
    running.wait_until(|| counted.len() == 10).unwrap();
    let summary = tokio::task::spawn_blocking(|| running.stop()).await.unwrap().unwrap();
    assert!(summary.was_stopped());
    assert_eq!(committed.totals()["w0"], 10);
}

#[test]
fn a_paused_topology_reads_nothing_until_it_is_activated() {
    let (feed, committed) = (Feed::new(["word"]), Committed::default());
    let mut running = LocalCluster::simulated()
        .start(&counting(feed.clone(), 1, &committed).build().unwrap())
        .unwrap();
    running.deactivate();
    running.advance(seconds(1)).unwrap();
    feed.push("a");
    running.advance(seconds(60)).unwrap();
    assert!(committed.rows().is_empty());
    running.activate();
    running.advance(seconds(2)).unwrap();
    assert_eq!(committed.rows().len(), 1);
}

#[test]
fn waits_that_cannot_succeed_and_probes_that_cannot_see_are_errors() {
    let topology = counting(Feed::new(["word"]), 1, &Committed::default()).build().unwrap();
    let mut running = LocalCluster::simulated().start(&topology).unwrap();
    assert!(matches!(running.wait_until(|| false), Err(RunError::TimedOut(_))));
    assert_eq!(
        running.crash("count", 1).unwrap_err().to_string(),
        "there is no task 1 of a component `count`"
    );

    let mut cluster = LocalCluster::simulated();
    cluster.collect("cuont");
    assert_eq!(
        cluster.run(&topology).unwrap_err().to_string(),
        "there is no component `cuont`; the nearest is `count`"
    );
    let mut cluster = LocalCluster::simulated();
    cluster.acks("words");
    assert!(
        cluster
            .run(&topology)
            .unwrap_err()
            .to_string()
            .starts_with("there are no acks to see under exactly once")
    );
}

#[test]
fn a_bolt_is_started_woken_finished_flushed_and_closed_in_that_order() {
    struct Diarist(Arc<Mutex<Vec<&'static str>>>, std::task::Waker);

    impl Diarist {
        fn note(&self, call: &'static str) -> Result {
            Ok(self.0.lock().unwrap().push(call))
        }
    }

    impl Bolt for Diarist {
        fn execute(&mut self, _: Tuple<'_>, _: &mut Collector) -> Result {
            self.1.wake_by_ref();
            self.note("execute")
        }
        fn start(&mut self, _: &mut Collector) -> Result {
            self.note("start")
        }
        fn woken(&mut self, _: &mut Collector) -> Result {
            self.note("woken")
        }
        fn flush(&mut self, _: &mut Collector) -> Result {
            self.note("flush")
        }
        fn finish(&mut self, _: &mut Collector) -> Result {
            self.note("finish")
        }
        fn close(&mut self) -> Result {
            self.note("close")
        }
    }

    let calls = Arc::<Mutex<Vec<_>>>::default();
    let mut topology = Topology::builder("life");
    topology.spout("one", IterSpout::new(["n"], [1]));
    let diary = Arc::clone(&calls);
    topology.bolt("diarist", move |task| Diarist(Arc::clone(&diary), task.waker())).shuffle("one");
    let (topology, mut cluster) = (topology.build().unwrap(), LocalCluster::simulated());
    cluster.run(&topology).unwrap();
    assert_eq!(
        std::mem::take(&mut *calls.lock().unwrap()),
        ["start", "execute", "woken", "finish", "flush", "close"]
    );

    // With nothing new to read, what `finish` emitted must not be emitted again.
    cluster.run(&topology).unwrap();
    assert_eq!(*calls.lock().unwrap(), ["start", "flush", "close"]);
}
