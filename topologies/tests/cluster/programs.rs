//! The topologies of this executable as a user's program. The first argument chooses one.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pampero::TopologyBuilder;
use pampero::cluster::{AnyError, Job};
use pampero::prelude::*;

pub(crate) const NUMBERS: u64 = 20_000;

pub(crate) fn build(arguments: &[String]) -> Result<Job, AnyError> {
    let (kind, arguments) = arguments.split_first().ok_or("name a topology")?;
    let mut topology = Topology::builder(kind);
    let path = PathBuf::from(arguments.first().map_or("", String::as_str));
    match kind.as_str() {
        "regulars" => return Ok(crate::submit_me::topology(arguments)?.into()),
        "acked" => acked(&mut topology, path),
        // It prints numbered lines, and sticks for as long as a file exists.
        "chatty" => on_each_tick(&mut topology, move |tick| {
            println!("tick {} {tick}", std::process::id());
            while path.exists() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }),
        "crashing" => on_each_tick(&mut topology, |_| std::process::exit(7)),
        "fickle" => {
            _ = topology
                .spout(&format!("spout-{}", std::process::id()), IterSpout::new(["n"], 0..1))
        }
        // It panics and fails, quoting its argument as a careless program would.
        "careless" => {
            let url = arguments[0].clone();
            let fail = move |_: Tuple<'_>, _: &mut Collector| {
                let password = url.split([':', '@']).nth(2).unwrap_or_default();
                _ = std::panic::catch_unwind(|| panic!("{password} was refused"));
                Err(Error::fatal(format!("cannot reach {url} now with {password}")))
            };
            topology.max_restarts(2);
            topology.spout("one", IterSpout::new(["n"], 0..1));
            topology.bolt_fn("connect", fail).shuffle("one");
        }
        // It does nothing with its arguments but return their length.
        "idle" => on_each_tick(&mut topology, drop),
        _ => return Err(format!("there is no topology `{kind}`").into()),
    }
    let length = arguments.concat().len();
    Ok(Job::from(topology.build()?).after(move |_| Ok(length)))
}

struct Ticks<F>(F, u64);

impl<F: Fn(u64) + 'static> SimpleSpout for Ticks<F> {
    fn next_tuple(&mut self, _: &mut SpoutCollector) -> Result<Next> {
        (self.0)(self.1);
        self.1 += 1;
        Ok(Next::IdleFor(Duration::from_millis(20)))
    }
}

fn on_each_tick(topology: &mut TopologyBuilder, act: impl Fn(u64) + Clone + Send + Sync + 'static) {
    topology.simple_spout("ticks", move |_| Ticks(act.clone(), 0)).emits(["n"]).parallelism(1);
    topology.bolt_fn("nothing", |_, _| Ok(())).parallelism(2).shuffle("ticks");
}

/// A queue that forgets a number only when it is acked, and keeps its last until the file `end` exists.
struct Queue {
    unsent: VecDeque<u64>,
    acked: File,
    end: PathBuf,
}

impl SimpleSpout for Queue {
    fn next_tuple(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        if self.unsent.len() == 1 && !self.end.exists() {
            return Ok(Next::IdleFor(Duration::from_millis(20)));
        }
        let Some(number) = self.unsent.pop_front() else { return Ok(Next::Done) };
        out.with_id(number).emit(number as i64);
        Ok(Next::More)
    }

    fn ack(&mut self, number: u64) -> Result {
        Ok(self.acked.write_all(format!("{number}\n").as_bytes())?)
    }

    fn fail(&mut self, number: u64) -> Result {
        self.unsent.push_front(number);
        Ok(())
    }
}

fn acked(topology: &mut TopologyBuilder, folder: PathBuf) {
    let append = |file: PathBuf| File::options().create(true).append(true).open(file);
    let seen = folder.join("seen");
    let open = move |_: &mut Task| -> Result<Queue> {
        let (acked, done) = (append(folder.join("acked"))?, numbers_in(&folder.join("acked")));
        let unsent = (0..NUMBERS).filter(|number| !done.contains(number)).collect();
        Ok(Queue { unsent, acked, end: folder.join("end") })
    };
    let record = move |input: Tuple<'_>, _: &mut Collector| {
        std::thread::sleep(Duration::from_micros(500));
        Ok(append(seen.clone())?.write_all(format!("{}\n", input.get::<i64>("n")?).as_bytes())?)
    };
    topology.max_pending(500);
    topology.simple_spout("queue", open).emits(["n"]);
    topology.bolt_fn("record", record).parallelism(3).fields("queue", ["n"]);
}

pub(crate) fn numbers_in(file: &Path) -> BTreeSet<u64> {
    fs::read_to_string(file)
        .unwrap_or_default()
        .lines()
        .filter_map(|line| line.parse().ok())
        .collect()
}
