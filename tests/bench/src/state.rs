//! Ten million keys in two tasks, of which 1% change each second, with durable checkpoints.

use std::io::Write;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use pampero::Counter;
use pampero::prelude::*;

use crate::latency::Schedule;
use crate::measure::{Bench, Goal, Outcome, memory_of, percentile, show, timed};

/// Counts its keys, and tells how long each checkpoint kept it from its next tuple.
struct Paused {
    totals: Keyed<u64>,
    restored: Counter,
    flushed_at: Option<Instant>,
    pauses: Sender<f64>,
}

impl Bolt for Paused {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        if let Some(flushed_at) = self.flushed_at.take() {
            self.pauses.send(flushed_at.elapsed().as_secs_f64())?;
        }
        *self.totals.entry(input.get::<&[u8]>("key")?).or_default() += 1;
        Ok(())
    }

    fn start(&mut self, _: &mut Collector) -> Result {
        self.restored.add(self.totals.len() as u64);
        Ok(())
    }

    fn flush(&mut self, _: &mut Collector) -> Result {
        self.flushed_at = Some(Instant::now());
        Ok(())
    }
}

fn key(number: u64) -> Vec<u8> {
    let mut key = Vec::with_capacity(16);
    _ = write!(key, "{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    key
}

/// Each key once, and then `changes` random ones at 100,000 a second.
fn topology(keys: u64, changes: u32, pauses: Sender<f64>) -> Outcome<Topology> {
    let rows = move |_| {
        let (schedule, mut rng) = (Schedule::default(), fastrand::Rng::with_seed(1));
        let on_time = move |change| {
            schedule.sleep_until(change);
            rng.u64(..keys)
        };
        (0..keys).chain((0..changes).map(on_time)).map(key)
    };
    let mut topology = Topology::builder("state");
    topology.spout("keys", IterSpout::with_splits(["key"], 1, rows));
    let count = move |task: &mut Task| Paused {
        totals: task.keyed("totals"),
        restored: task.counter("restored"),
        flushed_at: None,
        pauses: pauses.clone(),
    };
    topology.bolt("count", count).parallelism(2).fields("keys", ["key"]);
    Ok(topology.build()?)
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let (keys, state) = (bench.size(10_000_000), bench.folder()?);
    let mut cluster = LocalCluster::new().state_dir(state.path());
    let (sender, pauses) = mpsc::channel();
    cluster.run(&topology(keys, 0, sender.clone())?)?;
    show(
        "peak memory while the keys are first added",
        memory_of("self", "VmHWM")? / keys as f64,
        "bytes a key",
        Goal::Under(100.0),
    );

    // A minute is more than a lap of the sweep, so the restore afterwards reads a steady history.
    let topology = topology(keys, bench.size(6_000_000) as u32, sender)?;
    let running = cluster.start(&topology)?;
    pauses.try_iter().for_each(drop);
    let (mut seconds, mut memory) = (Vec::new(), memory_of("self", "VmRSS")?);
    while !running.has_ended() {
        seconds.extend(pauses.recv_timeout(std::time::Duration::from_millis(100)));
        memory = memory.max(memory_of("self", "VmRSS")?);
    }
    running.wait()?;
    show(
        "memory while 1% change each second",
        memory / keys as f64,
        "bytes a key",
        Goal::Under(100.0),
    );
    show("pause at a checkpoint, median", 1e3 * percentile(&mut seconds, 50), "ms", Goal::None);
    show(
        "pause at a checkpoint, longest",
        1e3 * seconds.last().copied().unwrap_or(0.0),
        "ms",
        Goal::Under(50.0),
    );

    let [restore] = bench.race([&mut || {
        let began = Instant::now();
        let running = cluster.start(&self::topology(0, 0, mpsc::channel().0)?)?;
        let seconds = began.elapsed().as_secs_f64();
        timed(&keys, || Ok(running.stop()?.counter("restored"))).map(|_| seconds)
    }])?;
    show("restore", restore, "s", Goal::Under(3.0));
    Ok(())
}
