//! What the two counting jobs share: the plain loop's reading, the counting bolt, and the comparisons.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pampero::prelude::*;
use pampero::{Counter, Summary};

use crate::measure::{Bench, Goal, Outcome, show, timed};

/// What a count comes to: the distinct keys, and the sum of their totals.
pub(crate) type Answer = (u64, u64);

/// Calls `visit` with each line of a file, as fast as one thread can.
pub(crate) fn for_each_line(path: &Path, mut visit: impl FnMut(&[u8])) -> Outcome {
    let (mut file, mut buffer, mut kept) = (File::open(path)?, vec![0; 256 << 10], 0);
    while let read @ 1.. = file.read(&mut buffer[kept..])? {
        let (filled, mut start) = (kept + read, 0);
        for end in memchr::memchr_iter(b'\n', &buffer[..filled]) {
            visit(&buffer[start..end]);
            start = end + 1;
        }
        buffer.copy_within(start..filled, 0);
        kept = filled - start;
    }
    Ok(())
}

/// Counts tuples in managed state, by the key that `K` reads from them.
pub(crate) struct Count<K> {
    totals: Keyed<u64>,
    count: K,
    keys: Counter,
    sum: Counter,
}

impl<K: Fn(Tuple<'_>, &mut Keyed<u64>) -> Result> Count<K> {
    pub(crate) fn new(task: &mut Task, count: K) -> Self {
        Self {
            totals: task.keyed("totals"),
            count,
            keys: task.counter("keys"),
            sum: task.counter("sum"),
        }
    }
}

impl<K: Fn(Tuple<'_>, &mut Keyed<u64>) -> Result + 'static> Bolt for Count<K> {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        (self.count)(input, &mut self.totals)
    }

    fn finish(&mut self, _: &mut Collector) -> Result {
        self.keys.add(self.totals.len() as u64);
        self.totals.for_each(|_, &total| self.sum.add(total));
        Ok(())
    }
}

pub(crate) fn answer_of(summary: &Summary) -> Answer {
    (summary.counter("keys"), summary.counter("sum"))
}

/// A job, as a plain loop and as a topology.
pub(crate) struct Job<'a> {
    /// What it counts, and how many of them.
    pub(crate) unit: &'a str,
    pub(crate) items: u64,
    pub(crate) plain_loop: &'a dyn Fn() -> Outcome<Answer>,
    pub(crate) topology: &'a dyn Fn(Guarantee, usize) -> Outcome<Topology>,
    /// The least share of the loop's speed that the topology should reach.
    pub(crate) goal: f64,
}

impl Job<'_> {
    pub(crate) fn compare(&self, bench: &Bench) -> Outcome {
        let expected = (self.plain_loop)()?;
        let engine = |guarantee, tasks| {
            let (topology, state) = ((self.topology)(guarantee, tasks)?, bench.folder()?);
            timed(&expected, || {
                Ok(answer_of(&LocalCluster::new().state_dir(state.path()).run(&topology)?))
            })
        };
        let [plain, unacked, acked, exact, acked_8, exact_8] = bench.race([
            &mut || timed(&expected, self.plain_loop),
            &mut || engine(Guarantee::AtMostOnce, 2),
            &mut || engine(Guarantee::AtLeastOnce, 2),
            &mut || engine(Guarantee::ExactlyOnce, 2),
            &mut || engine(Guarantee::AtLeastOnce, 8),
            &mut || engine(Guarantee::ExactlyOnce, 8),
        ])?;
        for (what, seconds) in
            [("plain loop", plain), ("unacked", unacked), ("acked", acked), ("exactly once", exact)]
        {
            show(
                what,
                self.items as f64 / seconds / 1e6,
                &format!("M {}/s", self.unit),
                Goal::None,
            );
        }
        show("acked, over the loop's speed", plain / acked, "times", Goal::AtLeast(self.goal));
        show(
            "exactly once, over the loop's speed",
            plain / exact,
            "times",
            Goal::AtLeast(self.goal),
        );
        let cost = |what, before: f64, after: f64| {
            show(what, 100.0 * (after / before - 1.0), "% more time", Goal::Under(25.0))
        };
        cost("acking", unacked, acked);
        cost("8 tasks a component instead of 2, acked", acked, acked_8);
        cost("8 tasks a component instead of 2, exactly once", exact, exact_8);
        Ok(())
    }
}
