use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pampero_core::prelude::*;
use pampero_core::{RunError, Summary};

use crate::fixtures::{Store, copying, totals};

struct Count(Keyed<i64>);

impl Bolt for Count {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let (day, word): (i64, &str) = input.parse()?;
        let mut n = self.0.entry((day, word)).or_default();
        *n += 1;
        out.emit((day, word, *n));
        Ok(())
    }
}

/// Counts into a store, with its state in a folder beside it.
struct Counting {
    store: Store,
    feed: Feed,
    refilled_rows: Arc<AtomicUsize>,
}

impl Counting {
    fn new() -> Self {
        Self {
            store: Store::new(),
            feed: Feed::new(["day", "word"]),
            refilled_rows: Arc::default(),
        }
    }

    /// Adds one to each of 20 words on `day`.
    fn run(&self, day: i64, tasks: usize) -> Result<Summary, RunError> {
        self.feed.reopen();
        (0..20).for_each(|word| self.feed.push((day, word.to_string())));
        self.feed.close();
        let (table, sink) = (self.store.totals(), self.store.totals());
        let refilled_rows = Arc::clone(&self.refilled_rows);
        let count = move |task: &mut Task| {
            let counts = task.keyed::<i64>("counts");
            table.refill(task, "store", |rows| {
                refilled_rows.fetch_add(counts.len(), Ordering::Relaxed);
                counts.try_for_each(|key, n| rows.put((key.get::<i64>(0)?, key.get::<&str>(1)?, n)))
            })?;
            Ok(Count(counts))
        };
        let mut topology = Topology::builder("counting");
        topology.spout("words", self.feed.clone());
        let count = topology.bolt("count", count).emits(["day", "word", "n"]);
        count.parallelism(tasks).fields("words", ["day", "word"]);
        let store = topology.sink("store", move |task| sink.open(task));
        store.parallelism(tasks).fields("count", ["word"]);
        let topology = topology.build().expect("a valid topology");
        LocalCluster::new().state_dir(self.store.0.path().join("state")).run(&topology)
    }

    fn sums(&self) -> Vec<String> {
        self.store.query("SELECT day, sum(n) FROM totals GROUP BY day")
    }
}

#[test]
fn a_store_that_is_up_to_date_is_not_refilled() {
    let counting = Counting::new();
    [2, 3, 1, 3].into_iter().try_for_each(|tasks| counting.run(1, tasks).map(drop)).unwrap();
    assert_eq!(counting.sums(), ["1|80"]);
    assert_eq!(counting.refilled_rows.load(Ordering::Relaxed), 0);
}

#[test]
fn a_store_that_is_new_emptied_or_older_is_refilled_once() {
    type Loss = fn(&Store, &[u8]);
    let losses: [Loss; 4] = [
        |store, _| fs::remove_file(store.path()).unwrap(),
        |store, _| store.execute("DROP TABLE totals"),
        |store, _| store.execute("DELETE FROM totals"),
        |store, older| fs::write(store.path(), older).unwrap(),
    ];
    for lose in losses {
        let counting = Counting::new();
        counting.run(1, 2).unwrap();
        counting.store.execute("INSERT INTO totals VALUES (1, 'deleted since', 100)");
        let older = fs::read(counting.store.path()).unwrap();
        counting.run(1, 2).unwrap();
        lose(&counting.store, &older);
        counting.run(2, 3).unwrap();
        counting.run(2, 1).unwrap();
        assert_eq!(counting.sums(), ["1|40", "2|40"]);
        assert_eq!(counting.refilled_rows.load(Ordering::Relaxed), 20);
    }
}

#[test]
fn a_store_that_is_ahead_of_the_state_is_refused() {
    let counting = Counting::new();
    let state = counting.store.0.path().join("state");
    counting.run(1, 2).unwrap();
    let paths = fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().path());
    let older: Vec<_> = paths.map(|path| (fs::read(&path).unwrap(), path)).collect();
    counting.run(1, 2).unwrap();
    older.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());

    let error = counting.run(1, 2).unwrap_err().to_string();
    assert!(error.contains("ahead of the state"), "{error}");
    assert_eq!(counting.sums(), ["1|40"]);
}

#[test]
fn a_store_that_is_behind_and_that_nothing_refills_is_refused_until_the_state_is_dropped() {
    let (store, feed, mut cluster) = (Store::new(), totals(&[(1, "a", 5)]), LocalCluster::new());
    let topology = copying(&feed, store.totals()).build().unwrap();
    feed.close();
    cluster.run(&topology).unwrap();
    fs::remove_file(store.path()).unwrap();
    feed.reopen();
    feed.push((2, "a", 6));
    feed.close();

    let error = cluster.run(&topology).unwrap_err().to_string();
    assert!(error.contains("no bolt refills it"), "{error}");
    cluster.drop_state("store").run(&topology).unwrap();
    assert_eq!(store.rows(), ["2|a|6"]);
}
