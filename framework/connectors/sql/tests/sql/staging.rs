//! Checkpoints whose rows are not in the checkpoint: staged ones, and a savepoint's.

use std::fs;

use pampero_core::prelude::*;
use pampero_core::{MemoryStorage, RunError, StateInfo, Summary, distributed};

use crate::fixtures::{Store, copying, totals};

/// Each of the sink's 16 tasks may put 4 MiB in a checkpoint.
const LARGE_WORD_BYTES: usize = 1 << 20;
const WORDS: i64 = 5;

/// A state whose only checkpoint is complete, and whose commit has failed.
struct Uncommitted {
    store: Store,
    state: MemoryStorage,
    topology: Topology,
}

impl Uncommitted {
    fn new(word_bytes: usize) -> Self {
        let (store, feed, word) = (Store::new(), totals(&[]), "w".repeat(word_bytes));
        feed.close();
        LocalCluster::new()
            .run(&copying(&feed, store.totals()).build().expect("a topology"))
            .expect("a table");
        store.execute(
            "CREATE TRIGGER fault BEFORE INSERT ON totals BEGIN SELECT RAISE(ABORT, 'fault'); END",
        );
        let feed = totals(&Vec::from_iter((0..WORDS).map(|day| (day, &*word, 1))));
        feed.close();
        let (refilled, written) = (store.totals(), store.totals());
        let mut topology = Topology::builder("staging");
        topology.checkpoint_interval(std::time::Duration::from_secs(3600));
        topology.spout("rows", feed);
        let pass = move |task: &mut Task| {
            let fill = |rows: &mut pampero_sql::Refill<'_>| {
                (0..WORDS).try_for_each(|day| rows.put((day, "refilled", 1)))
            };
            refilled.refill(task, "store", fill).map(|()| Pass)
        };
        topology.bolt("pass", pass).emits(["day", "word", "n"]).shuffle("rows");
        topology.sink("store", move |task| written.open(task)).parallelism(16).global("pass");
        let (state, topology) =
            (MemoryStorage::default(), topology.build().expect("a valid topology"));
        let this = Self { store, state, topology };
        assert!(this.run(&this.state).expect_err("a failed commit").to_string().contains("fault"));
        this.store.execute("DROP TRIGGER fault");
        this
    }

    fn run(&self, state: &MemoryStorage) -> Result<Summary, RunError> {
        LocalCluster::new().storage(state.clone()).run(&self.topology)
    }

    fn rows_and_word_length(&self) -> Vec<String> {
        self.store.query("SELECT count(*), max(length(word)) FROM totals")
    }
}

struct Pass;

impl Bolt for Pass {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        out.emit(input.parse::<(i64, &str, i64)>()?);
        Ok(())
    }
}

#[test]
fn rows_too_many_for_a_checkpoint_wait_in_the_store_for_their_commit() {
    let job = Uncommitted::new(LARGE_WORD_BYTES);
    let latest = StateInfo::read(&job.state).unwrap().unwrap().checkpoints.pop().unwrap();
    assert!(latest.components.iter().all(|it| it.bytes < 1000), "{latest:?}");
    job.run(&job.state).unwrap();
    assert_eq!(job.rows_and_word_length(), [format!("{WORDS}|{LARGE_WORD_BYTES}")]);
    assert_eq!(job.store.query("SELECT count(*) FROM pampero_staged"), ["0"]);
}

#[test]
fn a_store_that_lacks_the_staged_rows_is_refilled() {
    let job = Uncommitted::new(LARGE_WORD_BYTES);
    fs::remove_file(job.store.path()).unwrap();
    job.run(&job.state).unwrap();
    assert_eq!(job.rows_and_word_length(), ["5|8"]);
}

#[test]
fn a_copy_of_the_first_checkpoint_refills_an_empty_store() {
    let job = Uncommitted::new(1);
    let (savepoint, resumed) = (MemoryStorage::default(), MemoryStorage::default());
    assert_eq!(distributed::copy_state(&job.state, &savepoint).unwrap(), 1);
    assert_eq!(distributed::copy_state(&savepoint, &resumed).unwrap(), 1);
    job.run(&resumed).unwrap();
    assert_eq!(job.rows_and_word_length(), ["5|8"]);
}
