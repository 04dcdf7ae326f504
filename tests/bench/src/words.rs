//! Word count: ten words a line, 50,000 distinct, each word a tuple through a fields grouping.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use pampero::files::FileSpout;
use pampero::prelude::*;

use crate::jobs::{Answer, Count, Job, for_each_line};
use crate::measure::{Bench, Outcome, write_input};

pub(crate) const LINES: u64 = 5_000_000;

/// Words of 4 to 10 letters, all equally likely, which is harder on caches than real text.
pub(crate) fn write_text(bench: &Bench, lines: u64) -> Outcome<PathBuf> {
    let (path, mut rng) = (bench.path("words.txt"), fastrand::Rng::with_seed(1));
    let mut word = || (0..rng.usize(4..=10)).map(|_| rng.lowercase()).collect::<String>();
    let words: Vec<_> = (0..50_000).map(|_| word()).collect();
    let mut line = || [(); 10].map(|()| &*words[rng.usize(..words.len())]).join(" ");
    write_input(&path, |file| (0..lines).try_for_each(|_| writeln!(file, "{}", line())))
        .map(|()| path)
}

pub(crate) fn plain_loop(text: &Path) -> Outcome<Answer> {
    let mut totals = HashMap::<Vec<u8>, u64, foldhash::fast::RandomState>::default();
    for_each_line(text, |line| {
        for word in line.split(|&byte| byte == b' ') {
            match totals.get_mut(word) {
                Some(total) => *total += 1,
                None => _ = totals.insert(word.to_vec(), 1),
            }
        }
    })?;
    Ok((totals.len() as u64, totals.values().sum()))
}

pub(crate) fn topology(text: &Path, guarantee: Guarantee, tasks: usize) -> Outcome<Topology> {
    let mut topology = Topology::builder("word-count");
    topology.guarantee(guarantee).spout("lines", FileSpout::new(text)).parallelism(tasks);
    let split = |input: Tuple<'_>, out: &mut Collector| {
        input.get::<&str>("line")?.split_ascii_whitespace().for_each(|word| out.emit(word));
        Ok(())
    };
    topology.bolt_fn("split", split).emits(["word"]).parallelism(tasks).local_or_shuffle("lines");
    let count = |task: &mut Task| {
        Count::new(task, |input, totals| {
            *totals.entry(input.get::<&str>("word")?).or_default() += 1;
            Ok(())
        })
    };
    topology.bolt("count", count).parallelism(tasks).fields("split", ["word"]);
    Ok(topology.build()?)
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let lines = bench.size(LINES);
    let text = &write_text(bench, lines)?;
    let (plain_loop, topology) =
        (&|| plain_loop(text), &|guarantee, tasks| topology(text, guarantee, tasks));
    Job { unit: "words", items: 10 * lines, plain_loop, topology, goal: 1.0 }.compare(bench)
}
