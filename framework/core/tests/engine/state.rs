//! Managed state against a plain model, through checkpoints, crashes and rescales.

use std::collections::BTreeMap;
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_core::{MemoryStorage, Storage, TaskList};

use crate::fixtures::{Execute, seconds, sorted};

/// What the state should hold: (key, name) -> value, where values have the name -1.
type Model = BTreeMap<(i64, i64), i64>;

struct Editor {
    values: Keyed<i64>,
    maps: KeyedMap<i64, i64>,
}

impl Bolt for Editor {
    fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
        match input.parse::<(i64, Option<i64>, Option<i64>)>()? {
            (key, Some(-1), Some(value)) => _ = self.values.insert(key, value),
            (key, Some(-1), None) => _ = self.values.remove(key),
            (key, Some(name), Some(value)) => _ = self.maps.of(key).insert(name, value),
            (key, Some(name), None) => _ = self.maps.of(key).remove(&name),
            (key, None, _) => self.maps.remove(key),
        }
        Ok(())
    }

    /// Shows what was restored.
    fn start(&mut self, out: &mut Collector) -> Result {
        self.values.try_for_each(|key, value| {
            key.get(0).map(|key: i64| out.on("restored").emit((key, -1, value)))
        })?;
        for key in self.maps.keys() {
            let number: i64 = key.get(0)?;
            self.maps
                .of(&key)
                .iter()
                .for_each(|(name, value)| out.on("restored").emit((number, name, value)));
        }
        Ok(())
    }
}

fn editing(feed: &Feed, tasks: usize) -> Topology {
    let mut topology = Topology::builder("editing");
    topology.checkpoint_interval(seconds(3600)).spout("edits", feed.clone());
    topology
        .bolt("editor", |task| Editor {
            values: task.keyed("values"),
            maps: task.keyed_map("maps"),
        })
        .emits_on("restored", ["key", "name", "value"])
        .parallelism(tasks)
        .fields("edits", ["key"]);
    topology.build().unwrap()
}

fn edit_at_random(rng: &mut fastrand::Rng, feed: &Feed, model: &mut Model) {
    // A few maps are large, so that the sweep stops inside them.
    let (key, name) = match rng.u8(..3) {
        0 => (rng.i64(0..3000), -1),
        1 => (rng.i64(0..3), rng.i64(0..1500)),
        _ => (rng.i64(0..400), rng.i64(0..4)),
    };
    match rng.u32(..1000) {
        0..3 => {
            feed.push((key, None::<i64>, None::<i64>));
            model.retain(|entry, _| entry.0 != key || entry.1 == -1);
        }
        3..300 => {
            feed.push((key, name, None::<i64>));
            model.remove(&(key, name));
        }
        value => {
            feed.push((key, name, value));
            model.insert((key, name), value.into());
        }
    }
}

#[test]
fn values_and_maps_survive_any_mix_of_checkpoints_kills_and_rescales() {
    for seed in 0..6 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (feed, mut model) = (Feed::new(["key", "name", "value"]), Model::new());
        let mut cluster = LocalCluster::simulated();
        let restored = cluster.collect(("editor", "restored"));
        for run in 0..12 {
            let mut running = cluster.start(&editing(&feed, rng.usize(1..5))).unwrap();
            let found: Model = restored
                .rows()
                .into_iter()
                .map(|(key, name, value)| ((key, name), value))
                .collect();
            assert_eq!(restored.take().len(), model.len(), "seed {seed}, run {run}");
            assert!(found == model, "seed {seed}, run {run}");
            for _ in 0..rng.usize(1..40) {
                let edits = if run == 0 || rng.u8(..20) == 0 { 3000 } else { rng.usize(..60) };
                (0..edits).for_each(|_| edit_at_random(&mut rng, &feed, &mut model));
                running.advance(Duration::ZERO).unwrap();
                running.checkpoint().unwrap();
            }
            if rng.bool() { running.kill() } else { drop(running.stop().unwrap()) }
        }
    }
}

fn keyed_bytes(storage: &MemoryStorage) -> Vec<u64> {
    let files =
        storage.list("").unwrap().into_iter().filter(|file| file.name.starts_with("keyed-"));
    files.map(|file| storage.length(&file.name).unwrap().unwrap()).collect()
}

#[test]
fn a_checkpoint_costs_what_has_changed_and_history_stays_bounded() {
    let (feed, storage) = (Feed::new(["key", "name", "value"]), MemoryStorage::default());
    let mut running =
        LocalCluster::simulated().storage(storage.clone()).start(&editing(&feed, 1)).unwrap();
    let mut checkpoint = |keys: std::ops::Range<i64>| {
        // Half of the state is values, and half is one large map.
        keys.for_each(|key| {
            [(key, -1, 1), (0, key, 1)].into_iter().for_each(|edit| feed.push(edit))
        });
        running.advance(seconds(1)).unwrap();
        running.checkpoint().unwrap();
        keyed_bytes(&storage)
    };
    let whole = checkpoint(0..20_000)[0];
    assert_eq!(checkpoint(0..0), [whole], "nothing changed, so nothing was written");
    assert!(checkpoint(0..10)[1] < whole / 50);
    for round in 0..300 {
        let files = checkpoint(round * 50..round * 50 + 100);
        assert!(
            files.iter().sum::<u64>() < 3 * whole && files.len() < 200,
            "round {round}: {} files",
            files.len()
        );
    }
    assert_eq!(
        storage.list("").unwrap().iter().filter(|it| it.name.starts_with("checkpoint-")).count(),
        3
    );
}

#[test]
fn many_short_runs_do_not_pile_up_history() {
    let (feed, storage) = (Feed::new(["key", "name", "value"]), MemoryStorage::default());
    let mut cluster = LocalCluster::simulated().storage(storage.clone());
    feed.close();
    for run in 0..60 {
        (0..if run == 0 { 5000 } else { 500 }).for_each(|key| feed.push((key, -1, run)));
        cluster.run(&editing(&feed, 1)).unwrap();
        assert!(keyed_bytes(&storage).len() < 20, "run {run}");
    }
}

#[test]
fn a_key_expires_after_its_last_write_also_across_a_restart() {
    let feed = Feed::new(["user"]);
    let mut topology = Topology::builder("expiry");
    topology.spout("visits", feed.clone());
    let visits = |task: &mut Task| {
        let mut visits = task.keyed::<i64>("visits").expire_after(seconds(60));
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            *visits.entry(input).or_default() += 1;
            Ok(out.emit(*visits.get(input).unwrap()))
        })
    };
    topology.bolt("count", visits).emits(["visits"]).fields("visits", ["user"]);
    let (topology, storage) = (topology.build().unwrap(), MemoryStorage::default());
    let mut cluster = LocalCluster::simulated().storage(storage.clone());
    let counted = cluster.collect("count");
    for pause in [50, 50, 63, 63] {
        let mut running = cluster.start(&topology).unwrap();
        feed.push("ana");
        running.advance(seconds(pause)).unwrap();
        running.stop().unwrap();
    }
    assert_eq!(counted.column::<i64>("visits"), [1, 2, 3, 1]);
    let info = pampero_core::StateInfo::read(&storage).unwrap().unwrap();
    assert_eq!(info.checkpoints.last().unwrap().components[1].keys, 0, "expired keys are freed");
}

#[test]
fn timers_fire_once_in_order_on_either_clock_after_a_rescale() {
    struct Alarms(Timers, KeyedSet<i64>);

    impl Bolt for Alarms {
        fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
            let (user, time): (&str, i64) = input.parse()?;
            if self.1.insert(user, time) {
                self.0.set(user, When::EventTime(time + 100));
                self.0.set(user, When::EventTime(time + 200));
                self.0.cancel(user, When::EventTime(time + 200));
                self.0.set(user, When::ProcessingTime(out.now() + 60_000));
            }
            Ok(())
        }

        fn timer(&mut self, key: &Key, when: When, out: &mut Collector) -> Result {
            let event_time = if let When::EventTime(time) = when { Some(time) } else { None };
            Ok(out.emit((key.get::<&str>(0)?, event_time, self.1.count(key))))
        }
    }

    let feed = Feed::new(["user", "time"]);
    let with_tasks = |tasks| {
        let mut topology = Topology::builder("alarms");
        topology.spout("events", feed.clone()).event_time(EventTime::field("time"));
        let alarms = |task: &mut Task| Alarms(task.timers(), task.keyed_set("seen"));
        topology
            .bolt("alarms", alarms)
            .emits(["user", "time", "seen"])
            .parallelism(tasks)
            .fields("events", ["user"]);
        topology.build().unwrap()
    };
    let mut cluster = LocalCluster::simulated();
    let rung = cluster.collect("alarms");
    let mut running = cluster.start(&with_tasks(3)).unwrap();
    [("bo", 10), ("ana", 20), ("ana", 20)].into_iter().for_each(|event| feed.push(event));
    running.advance(seconds(30)).unwrap();
    running.stop().unwrap();

    let mut running = cluster.start(&with_tasks(1)).unwrap();
    feed.push(("ana", 1000));
    running.advance(seconds(29)).unwrap();
    assert_eq!(rung.rows::<(String, i64, i64)>(), [("bo".into(), 110, 1), ("ana".into(), 120, 2)]);
    rung.take();
    running.advance(seconds(2)).unwrap();
    assert_eq!(
        sorted(rung.rows::<(String, (), i64)>()),
        [("ana".into(), (), 2), ("bo".into(), (), 1)]
    );
}

#[test]
fn task_lists_are_dealt_out_on_a_rescale() {
    struct Hoard(TaskList<i64>);

    impl Bolt for Hoard {
        fn execute(&mut self, input: Tuple<'_>, _: &mut Collector) -> Result {
            Ok(self.0.get_mut().push(input.get("n")?))
        }

        fn finish(&mut self, out: &mut Collector) -> Result {
            Ok(self.0.get().iter().for_each(|n| out.emit(n)))
        }
    }

    let mut cluster = LocalCluster::simulated();
    let hoarded = cluster.collect("hoard");
    for (tasks, numbers) in [(3, 10), (2, 20), (5, 30)] {
        let mut topology = Topology::builder("hoard");
        topology.spout("numbers", IterSpout::new(["n"], 0..numbers));
        topology
            .bolt("hoard", |task| Hoard(task.list("numbers")))
            .emits(["n"])
            .parallelism(tasks)
            .shuffle("numbers");
        hoarded.take();
        cluster.run(&topology.build().unwrap()).unwrap();
        assert_eq!(sorted(hoarded.column::<i64>("n")), (0..numbers).collect::<Vec<_>>());
    }
}
