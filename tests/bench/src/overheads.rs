//! What the engine costs when it is not the slow part: bolts that block, no input, and short runs.

use std::time::{Duration, Instant};

use pampero::prelude::*;

use crate::measure::{Bench, Goal, Outcome, show, timed};

fn blocking(tuples: u64, tasks: usize) -> Outcome<f64> {
    let mut topology = Topology::builder("blocking");
    topology.spout("numbers", IterSpout::new(["n"], 0..tuples as usize));
    let block = |_: Tuple<'_>, _: &mut Collector| {
        std::thread::sleep(Duration::from_millis(10));
        Ok(())
    };
    topology.bolt_fn("block", block).parallelism(tasks).shuffle("numbers");
    let topology = topology.build()?;
    timed(&tuples, || Ok(LocalCluster::new().run(&topology)?.of("block").executed))
}

/// Three components of four tasks each, with nothing to read.
fn idle_topology() -> Outcome<Topology> {
    let mut topology = Topology::builder("idle");
    topology.spout("words", Feed::with_splits(["word"], 4)).parallelism(4);
    topology.bolt_fn("first", |_, _| Ok(())).emits(["word"]).parallelism(4).shuffle("words");
    topology.bolt_fn("second", |_, _| Ok(())).parallelism(4).fields("first", ["word"]);
    Ok(topology.build()?)
}

/// The CPU time of this process's live threads.
fn cpu_seconds() -> Outcome<f64> {
    let mut nanoseconds = 0.0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let times = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += times.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}

fn idle_share(bench: &Bench) -> Outcome<f64> {
    let state = bench.folder()?;
    let _running = LocalCluster::new().state_dir(state.path()).start(&idle_topology()?)?;
    let (before, began) = (cpu_seconds()?, Instant::now());
    std::thread::sleep(Duration::from_millis(bench.size(5000)));
    Ok((cpu_seconds()? - before) / began.elapsed().as_secs_f64())
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    show(
        "an idle topology of 12 tasks, checkpointing to disk",
        100.0 * idle_share(bench)?,
        "% of a core",
        Goal::Under(1.0),
    );

    let topology = idle_topology()?;
    let [start_and_stop] = bench.race([&mut || {
        timed(&true, || Ok(LocalCluster::new().start(&topology)?.stop()?.was_stopped()))
    }])?;
    show("starting and stopping it", start_and_stop * 1e3, "ms", Goal::Under(10.0));

    // These runs sleep, so they are steady without a median.
    let tuples = bench.size(800);
    show(
        "8 tasks that block 10 ms a tuple, over the speed of 1",
        blocking(tuples, 1)? / blocking(tuples, 8)?,
        "times",
        Goal::AtLeast(7.5),
    );
    Ok(())
}
