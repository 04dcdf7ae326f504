//! Which tasks get a tuple.

use std::collections::{BTreeMap, BTreeSet};

use pampero_core::prelude::*;
use pampero_core::{Declaration, kind};

use crate::fixtures::{Execute, sorted};

/// Sends `numbers` through a grouping to `tasks` tasks. Returns each delivery as (number, task).
fn deliveries(
    numbers: Vec<i64>,
    tasks: usize,
    send: fn(Tuple<'_>, &mut Collector) -> Result,
    group: impl Fn(Declaration<'_, kind::Bolt>),
) -> Vec<(i64, usize)> {
    let mut topology = Topology::builder("groupings");
    topology
        .guarantee(Guarantee::AtLeastOnce)
        .spout("numbers", IterSpout::new(["n"], numbers.clone()));
    topology.bolt_fn("send", send).emits(["n"]).local_or_shuffle("numbers");
    let tag = |task: &mut Task| {
        let index = task.index();
        Execute(move |input: Tuple<'_>, out: &mut Collector| {
            Ok(out.emit((input.get::<i64>("n")?, index)))
        })
    };
    group(topology.bolt("tag", tag).emits(["n", "task"]).parallelism(tasks));
    let mut cluster = LocalCluster::simulated();
    let tagged = cluster.collect("tag");
    let summary = cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!(
        (summary.of("numbers").acked, summary.of("numbers").failed),
        (numbers.len() as u64, 0)
    );
    sorted(tagged.rows())
}

fn forward(input: Tuple<'_>, out: &mut Collector) -> Result {
    Ok(out.emit(input))
}

fn tasks_by_number(deliveries: &[(i64, usize)]) -> BTreeMap<i64, BTreeSet<usize>> {
    let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
    deliveries.iter().for_each(|&(n, task)| _ = tasks.entry(n).or_default().insert(task));
    tasks
}

#[test]
fn shuffle_gives_each_tuple_to_one_task_and_uses_them_all() {
    let dealt = deliveries((0..8).collect(), 8, forward, |it| _ = it.shuffle("send"));
    assert_eq!(dealt, (0..8).zip(0..8).collect::<Vec<_>>());

    let dealt = deliveries((0..20_000).collect(), 4, forward, |it| _ = it.local_or_shuffle("send"));
    assert!(dealt.iter().map(|it| it.0).eq(0..20_000));
    for task in 0..4 {
        assert!(dealt.iter().filter(|it| it.1 == task).count() > 2_000, "task {task}");
    }
}

#[test]
fn fields_keeps_each_key_on_one_task() {
    let dealt = deliveries((0..1000).map(|n| n % 100).collect(), 5, forward, |it| {
        _ = it.fields("send", ["n"])
    });
    assert!(tasks_by_number(&dealt).values().all(|tasks| tasks.len() == 1));
    assert_eq!(
        (dealt.len(), dealt.iter().map(|it| it.1).collect::<BTreeSet<_>>().len()),
        (1000, 5)
    );
}

#[test]
fn partial_key_shares_a_hot_key_evenly_between_two_tasks() {
    let dealt = deliveries(vec![7; 1000], 5, forward, |it| _ = it.partial_key("send", ["n"]));
    assert_eq!(
        (tasks_by_number(&dealt)[&7].len(), dealt.iter().filter(|&it| *it == dealt[0]).count()),
        (2, 500)
    );
}

#[test]
fn all_gives_each_task_the_tuple_once_and_global_only_the_first() {
    assert_eq!(
        deliveries(vec![9], 6, forward, |it| _ = it.all("send")),
        (0..6).map(|task| (9, task)).collect::<Vec<_>>()
    );
    assert_eq!(deliveries(vec![1, 2], 6, forward, |it| _ = it.global("send")), [(1, 0), (2, 0)]);
}

#[test]
fn direct_and_custom_send_where_they_are_told() {
    let to_own_task =
        |input: Tuple<'_>, out: &mut Collector| Ok(out.to("tag", input.get("n")?).emit(input));
    assert_eq!(
        deliveries(vec![2, 0], 3, to_own_task, |it| _ = it.direct("send")),
        [(0, 0), (2, 2)]
    );

    let tasks_below =
        |tuple: Tuple<'_>, _: usize, chosen: &mut Vec<usize>| Ok(chosen.extend(0..tuple.get("n")?));
    assert_eq!(
        deliveries(vec![0, 2], 3, forward, |it| _ = it.custom("send", tasks_below)),
        [(2, 0), (2, 1)]
    );
}

#[test]
fn a_chained_bolt_runs_on_its_senders_thread() {
    let thread = || std::thread::current().name().map(str::to_owned);
    let mut topology = Topology::builder("chain");
    topology.spout("numbers", IterSpout::with_splits(["n"], 2, |split| [split])).parallelism(2);
    for (name, tasks) in [("chained", 2), ("apart", 3)] {
        topology
            .bolt_fn(name, move |_, out| Ok(out.emit((thread(),))))
            .emits(["thread"])
            .parallelism(tasks)
            .local_or_shuffle("numbers");
    }
    let mut cluster = LocalCluster::new();
    let (chained, apart) = (cluster.collect("chained"), cluster.collect("apart"));
    cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!(sorted(chained.column::<String>("thread")), ["numbers-0", "numbers-1"]);
    assert_eq!(sorted(apart.column::<String>("thread")), ["apart-0", "apart-1"]);
}
