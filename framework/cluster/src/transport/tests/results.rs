//! Word counts over three workers whose connections keep failing.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pampero_core::prelude::*;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};

use super::*;

const WORKERS: usize = 3;
const ROUNDS: usize = 12;
const WORDS: usize = 50;
const EACH_A_ROUND: usize = 100;

/// The ids that have been counted, and each word's latest total.
type Seen = Arc<Mutex<(BTreeSet<i64>, BTreeMap<String, i64>)>>;

struct Count(Keyed<i64>, Seen);

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        let word: &str = input.get("word")?;
        let mut total = self.0.entry(word).or_default();
        *total += 1;
        let (ids, totals) = &mut *self.1.lock();
        ids.insert(input.get("id")?);
        totals.insert(word.to_owned(), *total);
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Path {
    OneHost,
    ThreeHosts,
    /// One host, through relays that cut each connection in mid-frame.
    Relayed,
}

/// Passes a seeded number of bytes from each caller, and records them.
async fn relay(to: &Endpoint, mut rng: Rng, overheard: Arc<Mutex<Vec<u8>>>) -> Endpoint {
    let port = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = Endpoint { address: port.local_addr().unwrap().to_string(), ..*to };
    let to = to.address.clone();
    tokio::spawn(async move {
        for call in 0.. {
            let (mut caller, _) = port.accept().await.unwrap();
            let Ok(mut callee) = TcpStream::connect(&to).await else { continue };
            // The later ones are spared, so that the count can finish.
            let budget = if call < 6 { rng.u64(..60_000) } else { u64::MAX };
            let overheard = overheard.clone();
            tokio::spawn(async move {
                caller.set_nodelay(true).and(callee.set_nodelay(true)).unwrap();
                let ((from_caller, mut to_caller), (mut from_callee, mut to_callee)) =
                    (caller.split(), callee.split());
                let record = |bytes: &[u8]| overheard.lock().extend(bytes);
                let mut tapped =
                    tokio_util::io::InspectReader::new(from_caller.take(budget), record);
                tokio::select! {
                    _ = tokio::io::copy(&mut tapped, &mut to_callee) => {}
                    _ = tokio::io::copy(&mut from_callee, &mut to_caller) => {}
                }
            });
        }
    });
    relayed
}

async fn count_through_faults(guarantee: Guarantee, path: Path, seed: u64) -> Seen {
    let mut rng = Rng::with_seed(seed);
    let (feed, seen) = (Feed::with_splits(["word", "id"], WORKERS), Seen::default());
    let mut topology = Topology::builder("test");
    topology.guarantee(guarantee).checkpoint_interval(Duration::from_millis(5));
    topology.spout("words", feed.clone()).parallelism(WORKERS);
    let shared = seen.clone();
    let count = topology.bolt("count", move |task| Count(task.keyed("totals"), shared.clone()));
    count.parallelism(WORKERS).fields("words", ["word"]);
    let (topology, storage) = (topology.build().unwrap(), MemoryStorage::default());

    let (first, overheard) = (first_of(WORKERS), Arc::default());
    let start = async |index, rng: Rng| {
        let host = if path == Path::ThreeHosts { format!("host-{index}") } else { "here".into() };
        let mut node =
            Node::start(Member { index, host, ..first.clone() }, &topology, &storage).await;
        if path == Path::Relayed {
            node.endpoint = relay(&node.endpoint, rng, Arc::clone(&overheard)).await;
        }
        node
    };
    let publish = |nodes: &[Node], index: usize| {
        nodes.iter().for_each(|node| node.learn(index, Some(nodes[index].endpoint.clone())));
    };
    let mut nodes = Vec::new();
    for index in 0..WORKERS {
        nodes.push(start(index, rng.fork()).await);
    }
    (0..WORKERS).for_each(|index| publish(&nodes, index));

    let mut ids = 0_i64..;
    for _ in 0..ROUNDS {
        let attempt = nodes[0].until(|status| status.is_running).await.attempt;
        for id in ids.by_ref().take(WORDS * EACH_A_ROUND) {
            feed.push_to(rng.usize(..WORKERS), (format!("private-{}", id as usize % WORDS), id));
        }
        let victim = rng.usize(1..WORKERS);
        if rng.u8(..4) == 0 {
            nodes[victim] = start(victim, rng.fork()).await;
            (0..WORKERS).for_each(|index| publish(&nodes, index));
        } else {
            let witness = &nodes[(victim + rng.usize(1..WORKERS)) % WORKERS];
            witness.learn(victim, None);
            nodes[0].until(|status| !status.is_running || status.attempt > attempt).await;
            publish(&nodes, victim);
        }
        nodes[0].until(|status| status.attempt > attempt).await;
    }
    feed.close();
    let outcome = nodes[0].until(|status| status.outcome.is_some()).await.outcome;
    assert_eq!(outcome.unwrap().unwrap().rejected(), 0, "{path:?}, seed {seed}");

    let overheard = overheard.lock();
    assert_eq!(overheard.len() > 100_000, path == Path::Relayed, "seed {seed}");
    assert!(!overheard.windows(8).any(|bytes| bytes == b"private-"), "seed {seed}");
    seen
}

const CASES: [(Path, u64); 4] =
    [(Path::OneHost, 1), (Path::OneHost, 2), (Path::ThreeHosts, 3), (Path::Relayed, 4)];

#[tokio::test(flavor = "multi_thread")]
async fn exactly_once_totals_survive_cuts_and_restarts() {
    for (path, seed) in CASES {
        let seen = count_through_faults(Guarantee::ExactlyOnce, path, seed).await;
        let totals: Vec<_> = seen.lock().1.values().map(|&total| total as usize).collect();
        assert_eq!(totals, [ROUNDS * EACH_A_ROUND; WORDS], "{path:?}, seed {seed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn at_least_once_loses_no_word_to_cuts_and_restarts() {
    for (path, seed) in CASES {
        let seen = count_through_faults(Guarantee::AtLeastOnce, path, seed).await;
        assert_eq!(seen.lock().0.len(), ROUNDS * EACH_A_ROUND * WORDS, "{path:?}, seed {seed}");
    }
}
