//! What tests watch: the tuples on a stream, and a spout's acks and fails.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use crate::acking::Outcome;
use crate::{FromValue, Guarantee, OwnedTuple, Result, Schema, StreamId, Topology, Tuple, names};

#[derive(Clone, Default)]
pub(crate) struct Probes {
    taps: Vec<(StreamId, Arc<Tap>)>,
    ack_logs: Vec<(String, Arc<AckLog>)>,
}

impl Probes {
    pub(super) fn add_tap(&mut self, stream: StreamId) -> Collected {
        let tap = Arc::<Tap>::default();
        self.taps.push((stream, Arc::clone(&tap)));
        Collected(tap)
    }

    pub(super) fn add_ack_log(&mut self, spout: &str) -> Acks {
        let log = Arc::<AckLog>::default();
        self.ack_logs.push((spout.to_owned(), Arc::clone(&log)));
        Acks(log)
    }

    /// Refuses probes that could never see anything.
    pub(super) fn check(&self, topology: &Topology) -> Result<(), String> {
        for (stream, _) in &self.taps {
            stream.find_in(topology.components().iter())?;
        }
        let spouts =
            || topology.components().iter().filter(|it| it.spout().is_some()).map(|it| &*it.name);
        for (spout, _) in &self.ack_logs {
            if !spouts().any(|name| name == spout) {
                return Err(format!(
                    "there is no spout `{spout}`; {}",
                    names::nearest(spout, spouts())
                ));
            }
            if topology.guarantee() != Guarantee::AtLeastOnce {
                let guarantee = topology.guarantee();
                return Err(format!(
                    "there are no acks to see under {guarantee}; choose at least once with `guarantee`"
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn taps_on(&self, schema: &Schema) -> Vec<Arc<Tap>> {
        let stream = StreamId::from((schema.component(), schema.stream()));
        self.taps.iter().filter(|tap| tap.0 == stream).map(|tap| Arc::clone(&tap.1)).collect()
    }

    pub(crate) fn ack_logs_on(&self, spout: &str) -> Vec<Arc<AckLog>> {
        self.ack_logs.iter().filter(|log| log.0 == spout).map(|log| Arc::clone(&log.1)).collect()
    }

    /// Takes back what an attempt emitted after the barrier of its last completed checkpoint.
    pub(crate) fn roll_back(&self, attempt: u64, checkpoint: u64) {
        for (_, tap) in &self.taps {
            tap.0.lock().retain(|seen| seen.attempt != attempt || seen.after_barrier < checkpoint);
        }
    }
}

#[derive(Default)]
pub(crate) struct Tap(Mutex<Vec<Seen>>);

struct Seen {
    tuple: OwnedTuple,
    attempt: u64,
    after_barrier: u64,
}

impl Tap {
    #[cold]
    pub(crate) fn record(&self, tuple: Tuple<'_>, attempt: u64, after_barrier: u64) {
        self.0.lock().push(Seen { tuple: tuple.into_owned(), attempt, after_barrier });
    }
}

/// The tuples emitted on one stream, from [`LocalCluster::collect`](crate::LocalCluster::collect).
/// Each task's come in the order in which it emitted them.
#[derive(Clone)]
pub struct Collected(Arc<Tap>);

impl Collected {
    /// A copy of the tuples so far.
    pub fn tuples(&self) -> Vec<OwnedTuple> {
        self.0.0.lock().iter().map(|seen| seen.tuple.clone()).collect()
    }

    /// Takes the tuples so far, leaving none.
    pub fn take(&self) -> Vec<OwnedTuple> {
        self.0.0.lock().drain(..).map(|seen| seen.tuple).collect()
    }

    /// The tuples so far, each read as a serde struct or a Rust tuple.
    ///
    /// # Panics
    /// When one does not fit the type.
    #[track_caller]
    pub fn rows<T: DeserializeOwned>(&self) -> Vec<T> {
        read_all(&self.tuples(), |tuple| tuple.parse())
    }

    /// One field of each tuple so far.
    ///
    /// # Panics
    /// When there is no such field, or it is of another type.
    #[track_caller]
    pub fn column<T: for<'a> FromValue<'a>>(&self, field: &str) -> Vec<T> {
        read_all(&self.tuples(), |tuple| tuple.get(field))
    }

    /// How many tuples there are.
    pub fn len(&self) -> usize {
        self.0.0.lock().len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[track_caller]
fn read_all<T>(tuples: &[OwnedTuple], read: impl Fn(&OwnedTuple) -> Result<T>) -> Vec<T> {
    match tuples.iter().map(read).collect() {
        Ok(rows) => rows,
        Err(error) => panic!("a collected tuple cannot be read: {error}"),
    }
}

#[derive(Default)]
pub(crate) struct AckLog {
    acked: Arc<Tap>,
    failed: Arc<Tap>,
}

impl AckLog {
    pub(crate) fn record(&self, tuple: Tuple<'_>, outcome: Outcome) {
        match outcome {
            Outcome::Acked => self.acked.record(tuple, 0, 0),
            Outcome::Failed => self.failed.record(tuple, 0, 0),
            Outcome::DeadLettered => {}
        }
    }
}

/// A spout's acks and fails, from [`LocalCluster::acks`](crate::LocalCluster::acks).
#[derive(Clone)]
pub struct Acks(Arc<AckLog>);

impl Acks {
    /// The spout's tuples whose trees are complete.
    pub fn acked(&self) -> Collected {
        Collected(Arc::clone(&self.0.acked))
    }

    /// The spout's tuples that failed or timed out, once for each time.
    pub fn failed(&self) -> Collected {
        Collected(Arc::clone(&self.0.failed))
    }
}
