//! Components that many tests share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pampero_core::prelude::*;

pub(crate) fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Counts each `word` in managed state, and emits the running total.
pub(crate) struct Count(pub(crate) Keyed<i64>);

impl Count {
    pub(crate) fn new(task: &mut Task) -> Self {
        Self(task.keyed("totals"))
    }
}

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let word: &str = input.get("word")?;
        let mut total = self.0.entry(word).or_default();
        *total += 1;
        out.emit((word, *total));
        Ok(())
    }
}

/// `lines` words that go round `distinct` different ones.
pub(crate) fn words(lines: usize, distinct: usize) -> impl Iterator<Item = String> + Clone {
    (0..lines).map(move |line| format!("w{}", line % distinct))
}

/// What a [`Journal`] has committed. Finishing a commit twice is harmless, as each has a name.
#[derive(Clone, Default)]
pub(crate) struct Committed(Arc<Mutex<BTreeMap<String, Vec<Vec<Value>>>>>);

impl Committed {
    pub(crate) fn sink(&self) -> impl Fn(&mut Task) -> Journal + use<> {
        let committed = self.clone();
        move |task| {
            let name = format!("{}-{}-{}", task.attempt(), task.index(), task.rebuilds());
            Journal { committed: committed.clone(), name, commits: 0, rows: Vec::new() }
        }
    }

    pub(crate) fn rows(&self) -> Vec<Vec<Value>> {
        self.0.lock().unwrap().values().flatten().cloned().collect()
    }

    /// The first value of each row, in order of size.
    pub(crate) fn numbers(&self) -> Vec<i64> {
        let number =
            |row: Vec<Value>| pampero_core::FromValue::from_value(row[0].as_ref()).unwrap();
        sorted(self.rows().into_iter().map(number).collect())
    }

    /// The highest total of each word, having checked that each lower one is there exactly once.
    pub(crate) fn totals(&self) -> BTreeMap<String, i64> {
        let mut seen = BTreeMap::<String, Vec<i64>>::new();
        for row in self.rows() {
            let [Value::Text(word), Value::Int(total)] = &row[..] else { panic!("{row:?}") };
            seen.entry(word.clone()).or_default().push(*total);
        }
        let check = |(word, mut totals): (String, Vec<i64>)| {
            totals.sort_unstable();
            assert!(totals.iter().copied().eq(1..=totals.len() as i64), "{word}: {totals:?}");
            (word, totals.len() as i64)
        };
        seen.into_iter().map(check).collect()
    }
}

/// A two-phase sink into memory.
pub(crate) struct Journal {
    committed: Committed,
    name: String,
    commits: u64,
    rows: Vec<Vec<Value>>,
}

impl Sink for Journal {
    type Pending = (String, Vec<Vec<Value>>);

    fn write(&mut self, input: Tuple<'_>) -> Result {
        self.rows.push(input.into_owned().values().to_vec());
        Ok(())
    }

    fn prepare(&mut self, _: Prepare) -> Result<Option<Self::Pending>> {
        self.commits += 1;
        let name = format!("{}-{:08}", self.name, self.commits);
        Ok((!self.rows.is_empty()).then(|| (name, std::mem::take(&mut self.rows))))
    }

    fn commit(&mut self, (name, rows): Self::Pending) -> Result {
        self.committed.0.lock().unwrap().insert(name, rows);
        Ok(())
    }
}

/// Words from `spout`, counted by `tasks` tasks, into `committed`.
pub(crate) fn counting(
    spout: impl Spout,
    tasks: usize,
    committed: &Committed,
) -> pampero_core::TopologyBuilder {
    let mut topology = Topology::builder("counting");
    topology.spout("words", spout).parallelism(tasks);
    topology
        .bolt("count", Count::new)
        .emits(["word", "total"])
        .parallelism(tasks)
        .fields("words", ["word"]);
    topology.sink("journal", committed.sink()).parallelism(tasks).local_or_shuffle("count");
    topology
}

/// A bolt from a closure, for factories that look at their task.
pub(crate) struct Execute<F>(pub(crate) F);

impl<F: FnMut(Tuple<'_>, &mut Collector) -> Result + 'static> Bolt for Execute<F> {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        (self.0)(input, out)
    }
}

pub(crate) fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

/// A topology under at least once that begins with a spout called `numbers`.
pub(crate) fn at_least_once(spout: impl Spout) -> pampero_core::TopologyBuilder {
    let mut topology = Topology::builder("acking");
    topology.guarantee(Guarantee::AtLeastOnce).spout("numbers", spout);
    topology
}

/// The message with which a topology fails, when it is built or when it is run.
pub(crate) fn failure_of(topology: pampero_core::TopologyBuilder) -> String {
    match topology.build() {
        Ok(topology) => LocalCluster::simulated().run(&topology).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}
