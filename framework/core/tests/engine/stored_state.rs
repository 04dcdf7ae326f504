//! State on disk: damaged, newer, incompatible, locked, on a full disk, and from an earlier release.

use std::any::Any;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::{
    MemoryStorage, StateInfo, Storage, StorageEntry, StorageWriter, TopologyBuilder,
};
use tempfile::TempDir;

use crate::fixtures::{Committed, Count, Execute, counting, words};

fn ten_words() -> TopologyBuilder {
    counting(IterSpout::new(["word"], words(10, 5)), 2, &Committed::default())
}

fn folder_after_a_run() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    LocalCluster::simulated().state_dir(folder.path()).run(&ten_words().build().unwrap()).unwrap();
    folder
}

fn newest(folder: &Path, prefix: &str) -> PathBuf {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix))
        .max()
        .unwrap()
}

fn refusal(folder: &Path, topology: TopologyBuilder) -> String {
    LocalCluster::simulated()
        .state_dir(folder)
        .run(&topology.build().unwrap())
        .unwrap_err()
        .to_string()
}

#[test]
fn a_damaged_file_is_refused_by_name_and_no_older_checkpoint_is_used() {
    let damages: [fn(&Path); 3] = [
        |file| std::fs::remove_file(file).unwrap(),
        |file| std::fs::File::options().write(true).open(file).unwrap().set_len(12).unwrap(),
        |file| {
            let mut bytes = std::fs::read(file).unwrap();
            bytes[20] ^= 1;
            std::fs::write(file, bytes).unwrap();
        },
    ];
    for prefix in ["current", "checkpoint-", "keyed-"] {
        for damage in damages {
            let folder = folder_after_a_run();
            let file = newest(folder.path(), prefix);
            damage(&file);
            let refusal = refusal(folder.path(), ten_words());
            assert!(refusal.contains(&format!("{} is damaged", file.display())), "{refusal}");
            assert_eq!(
                refusal.starts_with("component `count`: state `totals`"),
                prefix == "keyed-",
                "{refusal}"
            );
        }
    }
}

#[test]
fn a_newer_format_is_refused() {
    let folder = folder_after_a_run();
    let file = newest(folder.path(), "checkpoint-");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[7] = 2;
    std::fs::write(&file, bytes).unwrap();
    assert!(
        refusal(folder.path(), ten_words())
            .starts_with(&format!("{} has format version 2", file.display()))
    );
}

/// The spout of [`ten_words`] with more to read, and whatever `declare` adds.
fn edited(declare: impl FnOnce(&mut TopologyBuilder)) -> TopologyBuilder {
    let mut topology = Topology::builder("counting");
    topology.spout("words", IterSpout::new(["word"], words(15, 5)));
    declare(&mut topology);
    topology
}

fn with_state<S: 'static>(state: fn(&mut Task) -> S) -> TopologyBuilder {
    let bolt = move |task: &mut Task| {
        let state = state(task);
        Execute(move |_: Tuple<'_>, _: &mut Collector| Ok(_ = &state))
    };
    edited(|it| _ = it.bolt("count", bolt).fields("words", ["word"]))
}

#[test]
fn state_that_does_not_fit_is_refused_with_the_file_and_the_component() {
    let folder = folder_after_a_run();
    let says = |topology, expected: &str| {
        let refusal = refusal(folder.path(), topology);
        let names_both = refusal.contains("component `count`")
            && refusal.contains(&*folder.path().to_string_lossy());
        assert!(names_both && refusal.contains(expected), "{refusal}");
    };
    says(edited(|_| {}), "is no longer in the topology; to lose that, drop the state `count`");
    says(with_state(|task| task.keyed::<String>("totals")), "does not fit its type");
    says(
        with_state(|task| task.keyed_set::<i64>("totals")),
        "it was stored as a value and is now a map",
    );
    says(with_state(|task| task.keyed::<i64>("renamed")), "drop the state `count/totals`");
    says(
        edited(|it| _ = it.bolt("count", Count::new).global("words")),
        "kept by the fields word, and now has a global",
    );
    let mut weaker = with_state(Count::new);
    weaker.guarantee(Guarantee::AtLeastOnce);
    says(weaker, "which is not kept under at least once");

    let mut other = Topology::builder("other");
    other.spout("words", Feed::new(["word"]));
    assert!(refusal(folder.path(), other).ends_with("it belongs to `counting`, not to `other`"));
}

#[test]
fn stateless_components_come_and_go_and_state_is_dropped_only_by_name_and_once() {
    let totals_after = |folder: &Path, lines: usize, dropped: Option<&str>| {
        let mut topology = Topology::builder("counting");
        topology.spout("words", IterSpout::new(["word"], words(lines, 5)));
        topology.bolt_fn("new", |input, out| Ok(out.emit(input))).emits(["word"]).shuffle("words");
        topology.bolt("count", Count::new).emits(["word", "total"]).fields("new", ["word"]);
        let mut cluster = LocalCluster::simulated().state_dir(folder);
        dropped.map(|name| cluster.drop_state(name));
        let totals = cluster.collect("count");
        cluster.run(&topology.build().unwrap()).unwrap();
        totals.column::<i64>("total")
    };
    assert_eq!(totals_after(folder_after_a_run().path(), 15, None), [3; 5]);
    for name in ["count", "count/totals"] {
        let folder = folder_after_a_run();
        assert_eq!(totals_after(folder.path(), 15, Some(name)), [1; 5]);
        assert_eq!(totals_after(folder.path(), 20, Some(name)), [2; 5]);
    }
}

#[test]
fn a_second_run_on_state_in_use_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let topology = counting(Feed::new(["word"]), 1, &Committed::default()).build().unwrap();
    let _first = LocalCluster::new().state_dir(folder.path()).start(&topology).unwrap();
    assert_eq!(
        refusal(folder.path(), ten_words()),
        format!("{} is in use by another run", folder.path().display())
    );
}

/// Storage on which the operation at which `countdown` reaches zero fails, with or without having
/// happened. If the disk `stays_full`, so do all later ones.
#[derive(Clone)]
struct Failing {
    storage: MemoryStorage,
    countdown: Arc<AtomicI64>,
    lands: bool,
    stays_full: bool,
}

impl Failing {
    fn attempt<T>(&self, operation: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let left = self.countdown.fetch_sub(1, Ordering::SeqCst);
        if left > 0 || (left < 0 && !self.stays_full) {
            return operation();
        }
        if self.lands {
            operation()?;
        }
        Err(io::ErrorKind::StorageFull.into())
    }
}

impl Storage for Failing {
    fn create(&self, path: &str) -> io::Result<Box<dyn StorageWriter>> {
        self.attempt(|| self.storage.create(path))
    }
    fn replace(&self, from: &str, to: &str) -> io::Result<()> {
        self.attempt(|| self.storage.replace(from, to))
    }
    fn open(&self, path: &str, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        self.storage.open(path, offset)
    }
    fn length(&self, path: &str) -> io::Result<Option<u64>> {
        self.storage.length(path)
    }
    fn list(&self, folder: &str) -> io::Result<Vec<StorageEntry>> {
        self.storage.list(folder)
    }
    fn remove(&self, path: &str) -> io::Result<()> {
        self.storage.remove(path)
    }
    fn lock(&self) -> io::Result<Box<dyn Any + Send>> {
        self.storage.lock()
    }
    fn locate(&self, path: &str) -> String {
        self.storage.locate(path)
    }
}

#[test]
fn a_disk_that_fills_at_any_step_of_a_checkpoint_loses_nothing() {
    for (step, lands, stays_full) in
        (2..14).flat_map(|step| [(step, false, false), (step, true, false), (step, false, true)])
    {
        let (feed, committed, storage) =
            (Feed::new(["word"]), Committed::default(), MemoryStorage::default());
        let topology = counting(feed.clone(), 2, &committed).build().unwrap();
        let failing = Failing {
            storage: storage.clone(),
            countdown: Arc::new(AtomicI64::new(step)),
            lands,
            stays_full,
        };
        let mut running = LocalCluster::simulated().storage(failing).start(&topology).unwrap();
        for _ in 0..4 {
            words(10, 5).for_each(|word| feed.push(word));
            _ = running.advance(Duration::from_millis(1500));
        }
        feed.close();
        let case = format!("step {step}, lands {lands}, stays full {stays_full}");
        match running.wait() {
            Ok(summary) => assert_eq!(
                (stays_full, summary.rollbacks(), summary.of("count").executed),
                (false, 1, 40),
                "{case}"
            ),
            Err(error) => assert!(
                stays_full && error.to_string().contains("no storage space"),
                "{case}: {error}"
            ),
        }
        LocalCluster::simulated().storage(storage).run(&topology).unwrap();
        assert_eq!(committed.totals(), words(5, 5).map(|word| (word, 8)).collect(), "{case}");
    }
}

/// Every kind of stored state. `state-format-1` is its folder after two runs of 1,000 and 1,010 rows, at
/// 2 and then 3 tasks, the second killed before its sink had committed. It is never written again.
fn everything(rows: i64, tasks: usize, committed: &Committed) -> Topology {
    struct Everything(
        Keyed<(i64, String)>,
        KeyedMap<i64, f64>,
        KeyedSet<String>,
        pampero_core::TaskList<i64>,
        Timers,
    );

    impl Bolt for Everything {
        fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
            let (key, n): (&str, i64) = input.parse()?;
            self.0.entry(key).or_insert((0, key.to_uppercase())).0 += n;
            self.1.of(key).insert(n, n as f64 / 2.0);
            self.1.of(key).remove(&(n - 900));
            self.2.insert(key, format!("m{}", n % 7));
            self.3.get_mut().extend((n % 100 == 0).then_some(n));
            self.4.set(key, When::EventTime(2000));
            Ok(out.emit(n))
        }

        fn timer(&mut self, key: &Key, _: When, out: &mut Collector) -> Result {
            let ((sum, upper), halves) = (
                self.0.get(key).unwrap().clone(),
                self.1.of(key).iter().map(|it| it.1).sum::<f64>(),
            );
            Ok(out.on("state").emit((upper, sum, halves, self.2.count(key), self.3.get().len())))
        }
    }

    let mut topology = Topology::builder("everything");
    let rows = (0..rows).map(|n| (format!("k{}", n % 3), n));
    topology
        .spout("rows", IterSpout::new(["key", "n"], rows))
        .event_time(EventTime::from_fn(|row| Ok(row.get::<i64>("n")? / 1010 * 2000)));
    let bolt = |task: &mut Task| {
        Everything(
            task.keyed("value"),
            task.keyed_map("map"),
            task.keyed_set("set"),
            task.list("list"),
            task.timers(),
        )
    };
    topology
        .bolt("all", bolt)
        .emits(["n"])
        .emits_on("state", ["key", "sum", "halves", "members", "listed"])
        .parallelism(tasks)
        .fields("rows", ["key"]);
    topology.sink("journal", committed.sink()).shuffle("all");
    topology.build().unwrap()
}

#[test]
fn state_of_format_version_1_opens_whole() {
    let (storage, committed) = (MemoryStorage::default(), Committed::default());
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/state-format-1");
    for file in std::fs::read_dir(fixture).unwrap().map(Result::unwrap) {
        let mut copy = storage.create(&file.file_name().to_string_lossy()).unwrap();
        copy.write_all(&std::fs::read(file.path()).unwrap()).unwrap();
    }
    let info = StateInfo::read(&storage).unwrap().unwrap();
    let held = |it: &pampero_core::ComponentInfo| {
        (it.tasks, it.splits, it.states.len(), it.pending_commits)
    };
    let listed: Vec<_> = info.checkpoints.last().unwrap().components.iter().map(held).collect();
    assert_eq!(listed, [(1, 1, 0, 0), (3, 0, 5, 0), (1, 0, 0, 1)]);

    let mut cluster = LocalCluster::simulated().storage(storage);
    let state = cluster.collect(("all", "state"));
    assert_eq!(cluster.run(&everything(1011, 1, &committed)).unwrap().of("rows").emitted, 1);
    assert_eq!(committed.numbers(), (1000..1011).collect::<Vec<_>>());

    let found: BTreeMap<_, _> = state
        .rows::<(String, i64, f64, i64, i64)>()
        .into_iter()
        .map(|it| (it.0, (it.1, it.2, it.3, it.4)))
        .collect();
    let expected = |key: i64| {
        let rows = (0..1011).filter(move |n| n % 3 == key);
        (
            format!("K{key}"),
            (rows.clone().sum(), rows.filter(|&n| n > 110).sum::<i64>() as f64 / 2.0, 7, 11),
        )
    };
    assert_eq!(found, (0..3).map(expected).collect());
}
