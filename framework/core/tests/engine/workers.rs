//! Several workers, joined by connections in memory that a test can cut.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;

use pampero_core::distributed::{
    self, Arbiter, Frame, Transport, Worker, WorkerPlan, WorkerStatus,
};
use pampero_core::prelude::*;
use pampero_core::{MemoryStorage, RunError};

use crate::fixtures::{Committed, counting, seconds, words};

const WORKERS: usize = 3;

/// The workers that are up, and the pairs of them that are connected.
#[derive(Default)]
struct Switchboard(Mutex<([Option<distributed::Inlet>; WORKERS], Pairs)>);

type Pairs = BTreeSet<(usize, usize)>;

impl Switchboard {
    fn set(&self, a: usize, b: usize, is_connected: bool) {
        let (inlets, pairs) = &mut *self.0.lock().unwrap();
        for (from, to) in [(a, b), (b, a)] {
            let inlet = inlets[to].as_ref().unwrap();
            match is_connected {
                true if pairs.insert((from, to)) => inlet.connected(from),
                false if pairs.remove(&(from, to)) => inlet.disconnected(from),
                _ => {}
            }
        }
    }
}

/// One worker's way out, until another has taken its place.
struct Port(Arc<Switchboard>, usize, Weak<()>);

impl Transport for Port {
    fn send(&self, worker: usize, frame: Frame) {
        let (inlets, pairs) = &*self.0.0.lock().unwrap();
        let is_connected = pairs.contains(&(self.1, worker)) && self.2.strong_count() > 0;
        if let Some(inlet) = inlets[worker].as_ref().filter(|_| is_connected) {
            inlet.receive(self.1, frame.head(), frame.body().to_vec()).unwrap();
        }
    }
}

/// The agreed pointer, and the number of the one arbiter that may write it.
type Agreed = Arc<Mutex<(Option<Vec<u8>>, usize)>>;

struct Agreement(Agreed, usize);

impl Arbiter for Agreement {
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.lock().unwrap().0.clone())
    }

    fn compare_and_set(&mut self, pointer: &[u8]) -> io::Result<()> {
        let mut agreed = self.0.lock().unwrap();
        (agreed.1 == self.1)
            .then(|| agreed.0 = Some(pointer.to_vec()))
            .ok_or(io::Error::other("stale"))
    }
}

struct Cluster {
    topology: Topology,
    placement: Vec<Vec<usize>>,
    storage: MemoryStorage,
    agreed: Agreed,
    switchboard: Arc<Switchboard>,
    workers: [Option<Worker>; WORKERS],
    places: [Arc<()>; WORKERS],
    changed: Arc<Condvar>,
}

impl Cluster {
    fn start(topology: Topology, placement: Vec<Vec<usize>>, storage: &MemoryStorage) -> Self {
        let (agreed, switchboard, workers, places, changed) = Default::default();
        let mut cluster = Self {
            topology,
            placement,
            storage: storage.clone(),
            agreed,
            switchboard,
            workers,
            places,
            changed,
        };
        (0..WORKERS).for_each(|index| cluster.restart(index));
        cluster
    }

    /// Cuts a worker off, and starts another in its place.
    fn restart(&mut self, index: usize) {
        let others =
            || (0..WORKERS).filter(|&other| other != index && self.workers[other].is_some());
        if self.workers[index].is_some() {
            others().for_each(|other| self.switchboard.set(index, other, false));
        }
        self.places[index] = Arc::default();
        let mut agreed = self.agreed.lock().unwrap();
        agreed.1 += usize::from(index == 0);
        let arbiter = Box::new(Agreement(Arc::clone(&self.agreed), agreed.1));
        drop(agreed);
        let worker = Worker::start(WorkerPlan {
            topology: self.topology.clone(),
            storage: Arc::new(self.storage.clone()),
            dropped_state: Vec::new(),
            placement: self.placement.clone(),
            workers: WORKERS,
            active: true,
            index,
            transport: Arc::new(Port(
                Arc::clone(&self.switchboard),
                index,
                Arc::downgrade(&self.places[index]),
            )),
            arbiter,
        })
        .unwrap();
        let changed = Arc::clone(&self.changed);
        worker.on_change(move || changed.notify_all());
        self.switchboard.0.lock().unwrap().0[index] = Some(worker.inlet());
        others().for_each(|other| self.switchboard.set(index, other, true));
        self.workers[index] = Some(worker);
    }

    fn cut(&self, a: usize, b: usize) {
        self.switchboard.set(a, b, false);
        self.switchboard.set(a, b, true);
    }

    fn leader(&self) -> &Worker {
        self.workers[0].as_ref().unwrap()
    }

    fn wait_for(&self, worker: &Worker, condition: impl Fn(&WorkerStatus) -> bool) -> WorkerStatus {
        let (lock, began) = (Mutex::new(()), std::time::Instant::now());
        loop {
            let status = worker.status();
            if condition(&status) {
                return status;
            }
            assert!(began.elapsed() < seconds(60), "{status:?}");
            drop(self.changed.wait_timeout(lock.lock().unwrap(), Duration::from_millis(5)));
        }
    }

    fn outcome(&self) -> Result<pampero_core::Summary, RunError> {
        self.wait_for(self.leader(), |status| status.outcome.is_some()).outcome.unwrap()
    }
}

fn spread(components: usize) -> Vec<Vec<usize>> {
    vec![(0..WORKERS).collect(); components]
}

#[test]
fn results_are_exact_while_connections_are_cut_and_workers_replaced() {
    for seed in 0..5 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (committed, feed) = (Committed::default(), Feed::with_splits(["word"], 4));
        let mut topology = counting(feed.clone(), WORKERS, &committed);
        topology.checkpoint_interval(Duration::from_millis(2));
        let mut cluster =
            Cluster::start(topology.build().unwrap(), spread(3), &MemoryStorage::default());
        for _ in 0..20 {
            words(500, 50).for_each(|word| feed.push_to(rng.usize(..4), word));
            if rng.bool() {
                cluster.leader().checkpoint().unwrap();
            }
            let worker = rng.usize(..WORKERS);
            if rng.bool() {
                cluster.restart(worker)
            } else {
                cluster.cut(worker, (worker + 1) % WORKERS)
            }
        }
        feed.close();
        assert!(!cluster.outcome().unwrap().was_stopped(), "seed {seed}");
        assert_eq!(
            committed.totals(),
            words(50, 50).map(|word| (word, 200)).collect(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_local_run_resumes_what_a_cluster_stopped_and_cannot_start_beside_it() {
    let (committed, feed, storage) =
        (Committed::default(), Feed::new(["word"]), MemoryStorage::default());
    let topology = counting(feed.clone(), WORKERS, &committed).build().unwrap();
    let cluster = Cluster::start(topology.clone(), spread(3), &storage);
    words(100, 10).for_each(|word| feed.push(word));
    cluster.wait_for(cluster.leader(), |it| {
        it.summary.as_ref().is_some_and(|it| it.of("count").executed == 100)
    });

    let mut local = LocalCluster::new().storage(storage.clone());
    assert!(local.run(&topology).unwrap_err().to_string().contains("in use by another run"));
    let savepoint = MemoryStorage::default();
    distributed::copy_state(&storage, &savepoint).unwrap();
    cluster.leader().stop();
    assert!(cluster.outcome().unwrap().was_stopped());
    drop(cluster);

    words(100, 10).for_each(|word| feed.push(word));
    feed.close();
    assert_eq!(local.run(&topology).unwrap().of("count").executed, 100);
    assert_eq!(committed.totals(), words(10, 10).map(|word| (word, 20)).collect());

    let mut from_savepoint = LocalCluster::new().storage(savepoint);
    let counted = from_savepoint.collect("count");
    from_savepoint.run(&topology).unwrap();
    assert_eq!((counted.len(), counted.column::<i64>("total").into_iter().max()), (100, Some(20)));

    distributed::purge_state(&storage).unwrap();
    assert_eq!(local.run(&topology).unwrap().of("count").executed, 200);
}

#[test]
fn a_superseded_coordinator_commits_nothing() {
    let (committed, feed) = (Committed::default(), Feed::new(["word"]));
    let mut topology = counting(feed.clone(), WORKERS, &committed);
    topology.checkpoint_interval(seconds(3600));
    let cluster = Cluster::start(topology.build().unwrap(), spread(3), &MemoryStorage::default());
    cluster.wait_for(cluster.leader(), |status| status.is_running);
    cluster.agreed.lock().unwrap().1 += 1;
    feed.push("word");
    feed.close();
    assert!(matches!(cluster.outcome(), Err(RunError::Superseded(_))));
    assert!(committed.rows().is_empty());
}

#[test]
fn under_at_least_once_a_surviving_spout_sends_again_what_a_lost_worker_held() {
    let committed = Committed::default();
    let (held, holding) = std::sync::mpsc::channel();
    let mut topology = Topology::builder("reliable");
    // Too long for a time-out to be what recovers them.
    topology.message_timeout(seconds(3600));
    let mut next = 0;
    topology
        .spout_fn("numbers", move |out| {
            out.emit(next);
            next += 1;
            Ok(if next < 100 { Next::More } else { Next::Done })
        })
        .emits(["n"]);
    topology
        .bolt("hoard", move |task| {
            let (held, is_first) = (held.clone(), task.attempt() == 1);
            crate::fixtures::Execute(move |input: Tuple<'_>, out: &mut Collector| {
                if is_first {
                    held.send(out.hold(input)).unwrap()
                } else {
                    out.emit(input)
                }
                Ok(())
            })
        })
        .emits(["n"])
        .shuffle("numbers");
    topology.sink("journal", committed.sink()).shuffle("hoard");
    let mut cluster = Cluster::start(
        topology.build().unwrap(),
        vec![vec![1], vec![2], vec![0]],
        &MemoryStorage::default(),
    );

    let tokens: Vec<Token> = holding.iter().take(100).collect();
    cluster.restart(2);
    let summary = cluster.outcome().unwrap();
    assert_eq!((summary.of("numbers").acked, summary.rejected()), (100, 0));
    assert_eq!(committed.numbers(), (0..100).collect::<Vec<_>>());
    drop(tokens);
}

#[test]
fn garbage_frames_are_refused() {
    let topology = counting(Feed::new(["word"]), WORKERS, &Committed::default()).build().unwrap();
    let cluster = Cluster::start(topology, spread(3), &MemoryStorage::default());
    let attempt = cluster.wait_for(cluster.leader(), |status| status.is_running).attempt as u8;
    let receive = |head: &[u8], body: &[u8]| {
        cluster.leader().inlet().receive(1, head, body.to_vec()).map_err(|error| error.to_string())
    };
    assert!(receive(b"", b"").unwrap_err().contains("head is malformed"));
    assert!(receive(&[attempt, 200], b"").unwrap_err().contains("head is malformed"));
    // Rows from the spout's task 1, and then from a task that worker 1 does not have.
    assert!(
        receive(&[attempt, 0, 0, 1, 1, 0], b"junk").unwrap_err().contains("rows are malformed")
    );
    assert!(receive(&[attempt, 0, 0, 2, 1, 0], b"").unwrap_err().contains("wrong worker"));
}
