//! The conformance suite for sinks.

use std::time::Duration;

use super::Violation;
use super::faulty_sink::{FaultySink, Step, Trap};
use super::violation::{Times, compare};
use crate::{
    Declaration, Error, ErrorKind, Feed, Guarantee, LocalCluster, Result, Running, Simulated, Sink,
    Task, Topology, Value, kind,
};

/// The records fed between two checkpoints.
const BATCH: u64 = 200;

/// So long that only the suite decides when there is a checkpoint.
const NEVER: Duration = Duration::from_secs(30 * 24 * 3600);

const STEPS: [Step; 4] = [Step::Written, Step::Prepared, Step::Committing, Step::Committed];

/// A destination for [`check_sink`] to write to and read back. Its records are numbered from 0.
pub trait SinkFixture {
    /// The sink under test.
    type Sink: Sink;

    /// The fields of the sink's input.
    fn fields(&self) -> Vec<String>;

    /// The row that stands for a record.
    fn row(&self, record: u64) -> Vec<Value>;

    /// What [`TopologyBuilder::sink`](crate::TopologyBuilder::sink) would be given.
    fn factory(&self) -> impl Fn(&mut Task) -> Result<Self::Sink> + Send + Sync + 'static;

    /// Subscribes the sink to `input`: by default with a fields grouping on the first field.
    fn subscribe(&self, sink: Declaration<'_, kind::Sink>, input: &str) {
        sink.fields(input, self.fields().into_iter().take(1));
    }

    /// The records that a reader of the destination sees now, in any order, each as often as it is
    /// there. Committed records may stay out of sight until the topology ends, as in an open file.
    fn visible(&self) -> Result<Vec<u64>>;

    /// Fails if a topology that has ended left something behind, such as a hidden file.
    fn check_no_litter(&self) -> Result {
        Ok(())
    }
}

/// Checks that a sink keeps its guarantee, and at least once, through reruns, kills, stops and
/// rescales, and a crash at each step of writing, committing and recovering.
///
/// `fresh` makes a new, empty destination for each case. One case runs on threads, and the others
/// under [simulated time](Simulated), where all of the sink's tasks share the caller's thread.
///
/// # Errors
/// The first case that went wrong.
pub fn check_sink<F: SinkFixture>(mut fresh: impl FnMut() -> Result<F>) -> Result<(), Violation> {
    let best = F::Sink::guarantee().max(Guarantee::AtLeastOnce);
    let guarantees = [Guarantee::ExactlyOnce, Guarantee::AtLeastOnce];
    for guarantee in guarantees.into_iter().filter(|&it| it <= best) {
        let mut check = |name: &str, case: &dyn Fn(&mut Trial<F>) -> Result| {
            let outcome = fresh().and_then(|fixture| case(&mut Trial::new(fixture, guarantee)));
            Violation::check(format_args!("{name}, {guarantee}"), outcome)
        };
        check("a clean run on threads", &Trial::on_threads)?;
        check("an empty input, appended input and a rerun", &Trial::reruns)?;
        check("stop and resume", &Trial::stops)?;
        if guarantee == Guarantee::ExactlyOnce {
            check("nothing is visible before its commit", &Trial::isolation)?;
            check("a crash during recovery", &Trial::crash_in_recovery)?;
        }
        for step in STEPS {
            check(&format!("a task crashes {step}"), &|trial| trial.task_crash(step))?;
        }
        for (before, after) in [(2, 2), (3, 1), (1, 3)] {
            let resume = format!("and {after} tasks resume from {before}");
            check(&format!("a kill, {resume}"), &|trial| trial.kill(before, after))?;
            for step in STEPS {
                let case = |trial: &mut Trial<F>| trial.process_crash(step, before, after);
                check(&format!("the process dies {step}, {resume}"), &case)?;
            }
        }
    }
    Ok(())
}

/// One destination, and the state of the topology that writes to it.
struct Trial<F> {
    fixture: F,
    guarantee: Guarantee,
    cluster: LocalCluster<Simulated>,
    feed: Feed,
    fed: u64,
    trap: Trap,
    times: Times,
}

impl<F: SinkFixture> Trial<F> {
    fn new(fixture: F, guarantee: Guarantee) -> Self {
        let (cluster, feed) = (LocalCluster::simulated(), Feed::new(fixture.fields()));
        let (trap, times) = (Trap::default(), Times::Once);
        Self { fixture, guarantee, cluster, feed, fed: 0, trap, times }
    }

    fn on_threads(&mut self) -> Result {
        self.push(10 * BATCH);
        self.feed.close();
        LocalCluster::new().run(&self.topology(3, Duration::from_millis(1))?)?;
        self.check_complete()
    }

    fn reruns(&mut self) -> Result {
        [0, BATCH, 0, 1, BATCH].into_iter().try_for_each(|records| self.run(2, records))
    }

    fn stops(&mut self) -> Result {
        for tasks in [2, 3, 1] {
            let running = self.start_with_work_in_hand(tasks)?;
            running.stop()?;
            self.check_complete()?;
        }
        self.run(2, 0)
    }

    fn isolation(&mut self) -> Result {
        let mut running = self.start(1)?;
        self.feed_batch(&mut running)?;
        self.check_visible_within(0).map_err(|error| error.context("after writes"))?;
        self.die(running, Step::Committing)?;
        self.check_visible_within(0).map_err(|error| error.context("after prepare"))?;
        self.run(1, 0)
    }

    fn crash_in_recovery(&mut self) -> Result {
        let running = self.start_with_work_in_hand(3)?;
        self.die(running, Step::Committing)?;
        for tasks in [2, 1] {
            self.trap.set(Step::Recovered, ErrorKind::Unrecoverable);
            let started = self.start(tasks).map(drop);
            self.trap.check_sprung().map_err(|missed| started.err().unwrap_or(missed))?;
            self.check_visible_within(self.fed)?;
        }
        self.run(2, BATCH)
    }

    fn task_crash(&mut self, step: Step) -> Result {
        let mut running = self.start_with_work_in_hand(2)?;
        self.allow_replays();
        for _ in 0..2 {
            self.spring(&mut running, step, ErrorKind::Fatal)?;
            self.trap.check_sprung()?;
            self.check_visible_within(self.fed)?;
        }
        self.finish(running)
    }

    fn kill(&mut self, before: usize, after: usize) -> Result {
        self.allow_replays();
        self.start_with_work_in_hand(before)?.kill();
        self.check_visible_within(BATCH)?;
        self.run(after, BATCH)
    }

    fn process_crash(&mut self, step: Step, before: usize, after: usize) -> Result {
        let running = self.start_with_work_in_hand(before)?;
        self.allow_replays();
        self.die(running, step)?;
        let has_completed = matches!(step, Step::Committing | Step::Committed);
        self.check_visible_within(if has_completed { self.fed } else { BATCH })?;
        self.run(after, BATCH)
    }

    fn allow_replays(&mut self) {
        if self.guarantee == Guarantee::AtLeastOnce {
            self.times = Times::AtLeastOnce;
        }
    }

    fn topology(&self, tasks: usize, checkpoint_interval: Duration) -> Result<Topology> {
        let (factory, trap) = (self.fixture.factory(), self.trap.clone());
        let mut topology = Topology::builder("sink-conformance");
        topology.guarantee(self.guarantee).checkpoint_interval(checkpoint_interval);
        topology.spout("records", self.feed.clone());
        let sink = topology.sink("sink", move |task| {
            factory(task).map(|sink| FaultySink { sink, trap: trap.clone() })
        });
        self.fixture.subscribe(sink.parallelism(tasks), "records");
        Ok(topology.build()?)
    }

    fn start(&mut self, tasks: usize) -> Result<Running<Simulated>> {
        self.feed.reopen();
        Ok(self.cluster.start(&self.topology(tasks, NEVER)?)?)
    }

    /// One batch is in a checkpoint, and another has been written since.
    fn start_with_work_in_hand(&mut self, tasks: usize) -> Result<Running<Simulated>> {
        let mut running = self.start(tasks)?;
        self.feed_batch(&mut running)?;
        running.checkpoint()?;
        self.feed_batch(&mut running)?;
        Ok(running)
    }

    fn push(&mut self, records: u64) {
        (self.fed..self.fed + records).for_each(|it| self.feed.push(&*self.fixture.row(it)));
        self.fed += records;
    }

    fn feed_batch(&mut self, running: &mut Running<Simulated>) -> Result {
        self.push(BATCH);
        Ok(running.advance(Duration::from_secs(1))?)
    }

    /// Takes another batch through all the steps, with a trap at one of them.
    fn spring(&mut self, running: &mut Running<Simulated>, step: Step, kind: ErrorKind) -> Result {
        self.trap.set(step, kind);
        self.feed_batch(running)?;
        running.checkpoint()?;
        Ok(running.advance(Duration::from_secs(1))?)
    }

    fn die(&mut self, mut running: Running<Simulated>, step: Step) -> Result {
        let sprung = self.spring(&mut running, step, ErrorKind::Unrecoverable);
        self.trap.check_sprung().map_err(|missed| sprung.err().unwrap_or(missed))
    }

    fn run(&mut self, tasks: usize, more_records: u64) -> Result {
        let running = self.start(tasks)?;
        self.push(more_records);
        self.finish(running)
    }

    fn finish(&mut self, running: Running<Simulated>) -> Result {
        self.feed.close();
        match running.wait()?.dead_letters().first() {
            Some(letter) => Err(Error::fail(letter)),
            None => self.check_complete(),
        }
    }

    /// Under exactly once, nothing may show twice, or beyond the records that a checkpoint covers.
    fn check_visible_within(&self, checkpointed: u64) -> Result {
        match self.guarantee {
            Guarantee::ExactlyOnce => {
                compare(&self.fixture.visible()?, checkpointed, Times::AtMostOnce)
            }
            _ => Ok(()),
        }
    }

    fn check_complete(&self) -> Result {
        compare(&self.fixture.visible()?, self.fed, self.times)?;
        self.fixture.check_no_litter().map_err(|error| error.context("litter is left"))
    }
}
