//! The action count: purchases and carts by day, from the shop's log, with no validation.

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use pampero::files::FileSpout;
use pampero::prelude::*;
use pampero_topologies::generate::{Format, Log};

use crate::jobs::{Answer, Count, Job, for_each_line};
use crate::measure::{Bench, Outcome, write_input};

pub(crate) const LINES: u64 = 20_000_000;

/// Generates a log that covers one day.
pub(crate) fn write_log(bench: &Bench, lines: u64) -> Outcome<PathBuf> {
    let path = bench.path(&format!("actions-{lines}.log"));
    let log = Log { format: Format::UserActions, lines, seed: 1, days: NonZeroU16::MIN };
    write_input(&path, |file| log.write_to(file)).map(|()| path)
}

/// The date and the action of a line that is counted.
#[inline]
fn pick(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let action =
        [&b"\tBuy"[..], b"\tShopping_Car"].into_iter().find(|action| line.ends_with(action))?;
    let date = memchr::memchr_iter(b'\t', line).nth(1)? + 1;
    Some((line.get(date..date + 10)?, &action[1..]))
}

pub(crate) fn plain_loop(log: &Path) -> Outcome<Answer> {
    let mut totals = HashMap::<([u8; 10], usize), u64, foldhash::fast::RandomState>::default();
    for_each_line(log, |line| {
        if let Some((Ok(date), action)) = pick(line).map(|(date, action)| (date.try_into(), action))
        {
            *totals.entry((date, action.len())).or_default() += 1;
        }
    })?;
    Ok((totals.len() as u64, totals.values().sum()))
}

fn topology(log: &Path, guarantee: Guarantee, tasks: usize) -> Outcome<Topology> {
    let mut topology = Topology::builder("action-count");
    topology.guarantee(guarantee).spout("lines", FileSpout::new(log)).parallelism(tasks);
    let filter = |input: Tuple<'_>, out: &mut Collector| {
        if let Some(picked) = pick(input.get("line")?) {
            out.emit(picked);
        }
        Ok(())
    };
    topology
        .bolt_fn("filter", filter)
        .emits(["date", "action"])
        .parallelism(tasks)
        .local_or_shuffle("lines");
    let count = |task: &mut Task| {
        Count::new(task, |input, totals| {
            *totals
                .entry((input.get::<&[u8]>("date")?, input.get::<&[u8]>("action")?))
                .or_default() += 1;
            Ok(())
        })
    };
    topology.bolt("count", count).parallelism(tasks).fields("filter", ["date", "action"]);
    Ok(topology.build()?)
}

pub(crate) fn run(bench: &Bench) -> Outcome {
    let lines = bench.size(LINES);
    let log = &write_log(bench, lines)?;
    let (plain_loop, topology) =
        (&|| plain_loop(log), &|guarantee, tasks| topology(log, guarantee, tasks));
    Job { unit: "lines", items: lines, plain_loop, topology, goal: 0.7 }.compare(bench)
}
