//! A sliding window of 60 panes beside tumbling ones, over 10,000 keys.

use std::time::Duration;

use pampero::prelude::*;
use pampero::window::Count;

use crate::measure::{Bench, Goal, Outcome, show, timed};

const KEYS: i64 = 10_000;
const SECOND: Duration = Duration::from_secs(1);

/// Counts `per_pane` tuples for each key in each of `seconds`, with durable checkpoints.
fn count(bench: &Bench, windows: Windows, seconds: i64, per_pane: i64) -> Outcome<f64> {
    let rate = KEYS * per_pane;
    let rows = (0..seconds * rate).map(move |n| (n * 7919 % KEYS, n * 1000 / rate));
    let mut topology = Topology::builder("windows");
    topology
        .spout("rows", IterSpout::new(["key", "time"], rows))
        .event_time(EventTime::field("time"));
    topology.window("count", windows).fields("rows", ["key"]).aggregate(Count).parallelism(2);
    let total = |task: &mut Task| Total(task.counter("total"));
    topology.bolt("total", total).parallelism(2).local_or_shuffle("count");
    let (topology, state) = (topology.build()?, bench.folder()?);
    timed(&((seconds * rate) as u64), || {
        let summary = LocalCluster::new().state_dir(state.path()).run(&topology)?;
        Ok(summary.counter("total") / if windows == sliding() { 60 } else { 1 })
    })
}

fn sliding() -> Windows {
    Windows::sliding(60 * SECOND, SECOND)
}

struct Total(pampero::Counter);

impl Bolt for Total {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        self.0.add(input.get("count")?);
        Ok(())
    }
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    for (seconds, per_pane) in [(240, 10), (600, 1)] {
        let seconds = bench.size(seconds) as i64;
        let [slid, often, whole] = bench.race([
            &mut || count(bench, sliding(), seconds, per_pane),
            &mut || count(bench, Windows::tumbling(SECOND), seconds, per_pane),
            &mut || count(bench, Windows::tumbling(60 * SECOND), seconds, per_pane),
        ])?;
        let tuples = (seconds * per_pane * KEYS) as f64;
        show(
            &format!("60 s every 1 s, {per_pane} tuples for each key and pane"),
            tuples / slid / 1e6,
            "M tuples/s",
            Goal::None,
        );
        show(
            "  its time, over a tumbling 1 s that fires as often",
            slid / often,
            "times",
            Goal::Under(2.0),
        );
        show(
            "  over a tumbling 60 s, which emits a 60th of the rows",
            slid / whole,
            "times",
            Goal::None,
        );
    }
    Ok(())
}
