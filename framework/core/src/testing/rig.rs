//! The topology around a bolt under test, and the steps that it is taken through.
//!
//! One feed carries the tuples of all inputs, so that they keep their order, and the watermark.
//! A bolt with the name of each input picks that input's tuples out.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::{
    Acks, Collected, Collector, EventTime, Feed, Guarantee, ListRef, LocalCluster, RunError,
    Running, Simulated, StreamId, Topology, TopologyBuilder, Tuple, Value,
};

const SCRIPT: &str = "harness-script";

/// So long that checkpoints come only when they are asked for, and the feed is never idle.
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// The bolt, and what it may subscribe to.
pub(super) struct Blueprint {
    pub(super) bolt: String,
    pub(super) declare: Box<dyn Fn(&mut TopologyBuilder)>,
    pub(super) inputs: Vec<(StreamId, Vec<String>)>,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Tuple { input: usize, time: Option<i64>, values: Vec<Value> },
    Watermark(i64),
    Advance(Duration),
    Checkpoint,
    Rebuild,
    Finish,
}

pub(super) struct Rig {
    bolt: String,
    pub(super) topology: Topology,
    cluster: LocalCluster<Simulated>,
    running: Option<Running<Simulated>>,
    feed: Feed,
    fed: usize,
    watermark: i64,
    pub(super) streams: BTreeMap<String, Collected>,
    /// The outcomes of the feed's rows, under at least once.
    pub(super) acks: Option<Acks>,
}

impl Blueprint {
    fn topology(&self, feed: &Feed, restarts: u32) -> Result<Topology, RunError> {
        let mut topology = Topology::builder("harness");
        topology.checkpoint_interval(A_YEAR).max_restarts(restarts);
        // A row cannot have the lowest time, which is the watermark at first, so each is 1 ms ahead.
        let event_time = EventTime::field("watermark").lag(Duration::from_millis(1));
        topology.spout(SCRIPT, feed.clone()).event_time(event_time.idle_after(100 * A_YEAR));

        for sender in self.inputs.iter().map(|it| &it.0.component).collect::<BTreeSet<_>>() {
            let own =
                |(id, _): &(StreamId, _)| (id.component == *sender).then(|| id.stream.clone());
            let streams: Vec<_> = self.inputs.iter().map(own).collect();
            let pick = move |row: Tuple<'_>, out: &mut Collector| {
                if let Some(input) = row.get::<Option<usize>>("input")?
                    && let Some(stream) = &streams[input]
                {
                    let values: Vec<_> = row.get::<ListRef<'_>>("values")?.iter().collect();
                    let time = row.get::<Option<i64>>("time")?.unwrap_or(i64::MIN);
                    out.on(stream).at(time).emit(&values[..]);
                }
                Ok(())
            };
            let inputs = self.inputs.iter().filter(|it| it.0.component == *sender);
            let bolt = topology.bolt_fn(sender, pick).local_or_shuffle(SCRIPT);
            inputs.fold(bolt, |bolt, (id, fields)| bolt.emits_on(&id.stream, fields));
        }
        (self.declare)(&mut topology);
        topology.build().map_err(|error| RunError::Misuse(error.to_string()))
    }
}

impl Rig {
    pub(super) fn new(blueprint: &Blueprint) -> Result<Self, RunError> {
        let feed = Feed::new(["number", "input", "time", "values", "watermark"]);
        // A roll-back would hide the error that a test wants to see.
        let mut topology = blueprint.topology(&feed, 0)?;
        if topology.guarantee() != Guarantee::ExactlyOnce {
            topology = blueprint.topology(&feed, u32::MAX)?;
        }
        let bolt = blueprint.bolt.clone();
        let missing = || RunError::Misuse(format!("no bolt `{bolt}` was declared"));
        let declared = &topology.component(topology.find(&bolt).ok_or_else(missing)?).streams;
        let mut cluster = LocalCluster::simulated();
        let mut collect = |stream: &str| (stream.to_owned(), cluster.collect((&*bolt, stream)));
        let streams = declared.iter().map(|schema| collect(schema.stream())).collect();
        let acks = (topology.guarantee() == Guarantee::AtLeastOnce).then(|| cluster.acks(SCRIPT));
        let (running, fed, watermark) = (None, 0, i64::MIN);
        Ok(Self { bolt, topology, cluster, running, feed, fed, watermark, streams, acks })
    }

    pub(super) fn take(&mut self, step: &Step) -> Result<(), RunError> {
        let mut running = match self.running.take() {
            Some(running) => running,
            None => self.cluster.start(&self.topology)?,
        };
        match step {
            Step::Tuple { input, time, values } => {
                self.feed.push((self.fed, input, time, values, self.watermark.saturating_add(1)));
                self.fed += 1;
            }
            Step::Watermark(time) => {
                self.watermark = self.watermark.max(*time);
                let none = Value::Null;
                self.feed.push((&none, &none, &none, &none, self.watermark.saturating_add(1)));
            }
            Step::Advance(time) => running.advance(*time)?,
            Step::Checkpoint => running.checkpoint()?,
            Step::Rebuild if self.topology.guarantee() == Guarantee::ExactlyOnce => {
                running.checkpoint()?;
                running.kill();
                running = self.cluster.start(&self.topology)?;
            }
            Step::Rebuild => {
                let tasks = self.topology.parallelism_of(&self.bolt).unwrap_or(0);
                (0..tasks).try_for_each(|task| running.crash(&self.bolt, task))?;
            }
            Step::Finish => {
                self.feed.close();
                let ended = running.wait();
                self.feed.reopen();
                return ended.map(drop);
            }
        }
        self.running.insert(running).advance(Duration::ZERO)
    }
}
