//! The conformance suite for spouts.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Violation;
use super::recorder::{Recorder, Recording};
use super::violation::{Times, compare};
use crate::{Error, Guarantee, LocalCluster, Result, Running, Spout, Topology, Tuple};

/// The records in one append. It is well above what a spout may emit in one call.
const BATCH: u64 = 8000;

/// A source for [`check_spout`] to fill and read. Its records are numbered from 0.
pub trait SpoutFixture {
    /// The spout under test.
    type Spout: Spout;

    /// Adds records to the source, best spread over several splits. No topology runs meanwhile.
    fn append(&mut self, records: Range<u64>) -> Result;

    /// A spout that reads the source, and ends where the source does.
    fn spout(&self) -> Result<Self::Spout>;

    /// The number of the record that a tuple holds.
    fn record(tuple: Tuple<'_>) -> Result<u64>;
}

/// Checks that a spout keeps its guarantee, and each weaker one down to at least once, through
/// reruns, appended input, crashes, kills, stops and rescales.
///
/// `fresh` makes a new, empty source for each case. The topologies run on threads.
///
/// # Errors
/// The first case that went wrong.
pub fn check_spout<F: SpoutFixture>(mut fresh: impl FnMut() -> Result<F>) -> Result<(), Violation> {
    let cases: [(&str, Case<F>); 8] = [
        ("a clean run", Trial::clean_run),
        ("an empty input", Trial::empty_input),
        ("a rerun with nothing new", Trial::rerun),
        ("appended input", Trial::appended_input),
        ("task crashes", Trial::crashes),
        ("kill and resume", |trial| trial.kills([2, 2, 2])),
        ("stop and resume", Trial::stops),
        ("a rescale", |trial| trial.kills([1, 3, 2])),
    ];
    for guarantee in [Guarantee::ExactlyOnce, Guarantee::AtLeastOnce] {
        for (name, case) in cases {
            let outcome = fresh().and_then(|fixture| {
                let best = fixture.spout()?.guarantee().max(Guarantee::AtLeastOnce);
                if guarantee <= best { case(&mut Trial::new(fixture, guarantee)) } else { Ok(()) }
            });
            Violation::check(format_args!("{name}, {guarantee}"), outcome)?;
        }
    }
    Ok(())
}

type Case<F> = fn(&mut Trial<F>) -> Result;

/// One source, and the state of the topology that reads it.
struct Trial<F> {
    fixture: F,
    guarantee: Guarantee,
    cluster: LocalCluster,
    recording: Arc<Recording>,
    appended: u64,
    times: Times,
}

impl<F: SpoutFixture> Trial<F> {
    fn new(fixture: F, guarantee: Guarantee) -> Self {
        let (cluster, recording) = Default::default();
        Self { fixture, guarantee, cluster, recording, appended: 0, times: Times::Once }
    }

    fn clean_run(&mut self) -> Result {
        self.append(BATCH)?;
        self.run(2)
    }

    fn empty_input(&mut self) -> Result {
        self.run(2)?;
        self.clean_run()
    }

    fn rerun(&mut self) -> Result {
        self.clean_run()?;
        self.run(2)?;
        self.run(1)
    }

    fn appended_input(&mut self) -> Result {
        [1, BATCH, 1, 100].into_iter().try_for_each(|records| {
            self.append(records)?;
            self.run(2)
        })
    }

    fn crashes(&mut self) -> Result {
        self.allow_replays();
        for (component, task) in [("spout", 0), ("recorder", 0), ("spout", 1)] {
            let mut running = self.start_and_catch_midway(2)?;
            running.crash(component, task)?;
            // This makes sure that the crash has happened before the brake comes off.
            running.checkpoint()?;
            self.finish(running)?;
        }
        Ok(())
    }

    fn kills(&mut self, [first, second, last]: [usize; 3]) -> Result {
        self.allow_replays();
        self.start_and_catch_midway(first)?.kill();
        self.start_and_catch_midway(second)?.kill();
        self.run(last)
    }

    fn stops(&mut self) -> Result {
        self.allow_replays();
        self.start_and_catch_midway(2)?.stop()?;
        self.start_and_catch_midway(1)?.stop()?;
        self.run(2)
    }

    fn allow_replays(&mut self) {
        if self.guarantee == Guarantee::AtLeastOnce {
            self.times = Times::AtLeastOnce;
        }
    }

    fn append(&mut self, records: u64) -> Result {
        self.appended += records;
        self.fixture.append(self.appended - records..self.appended)
    }

    fn start(&mut self, tasks: usize) -> Result<Running> {
        let (recording, number) = (Arc::clone(&self.recording), F::record as fn(Tuple<'_>) -> _);
        let mut topology = Topology::builder("spout-conformance");
        topology.guarantee(self.guarantee).checkpoint_interval(Duration::from_millis(10));
        topology.spout("spout", self.fixture.spout()?).parallelism(tasks);
        topology
            .sink("recorder", move |task| Recorder::new(task, Arc::clone(&recording), number))
            .parallelism(tasks)
            .local_or_shuffle("spout");
        Ok(self.cluster.start(&topology.build()?)?)
    }

    /// Returns when a checkpoint covers part of some new input, and the spout has read on past it.
    fn start_and_catch_midway(&mut self, tasks: usize) -> Result<Running> {
        self.append(BATCH)?;
        self.recording.brake(true);
        let mut running = self.start(tasks)?;
        let recording = &self.recording;
        let commits = recording.commits();
        let caught = running.wait_until(|| recording.commits() > commits).and_then(|()| {
            running.checkpoint()?;
            let written = recording.written();
            running.wait_until(|| recording.written() > written)
        });
        caught.map_err(|error| Error::from(error).context("no checkpoint came amid the input"))?;
        Ok(running)
    }

    fn run(&mut self, tasks: usize) -> Result {
        self.recording.brake(false);
        let running = self.start(tasks)?;
        self.finish(running)
    }

    fn finish(&mut self, running: Running) -> Result {
        self.recording.brake(false);
        if let Some(letter) = running.wait()?.dead_letters().first() {
            return Err(Error::fail(letter));
        }
        compare(&self.recording.committed(), self.appended, self.times)
    }
}
