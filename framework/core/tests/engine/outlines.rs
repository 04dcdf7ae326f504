//! A topology as a cluster sees it, and changing its parallelism from outside.

use pampero_core::prelude::*;
use pampero_core::{ComponentKind, Needs, Outline};

fn topology(key: &str) -> Topology {
    let mut topology = Topology::builder("shape");
    topology.spout_fn("lines", |_| Ok(Next::Done)).emits(["line"]).parallelism(2).uses_path("in");
    topology
        .bolt_fn("split", |_, _| Ok(()))
        .emits(["word", "length"])
        .parallelism(2)
        .local_or_shuffle("lines");
    topology
        .bolt_fn("count", |_, _| Ok(()))
        .fields("split", [key])
        .cpu(0.25)
        .memory(64)
        .on_one_host();
    topology.build().unwrap()
}

fn chains(outline: &Outline) -> Vec<Option<&str>> {
    outline.components.iter().map(|component| component.chained_to.as_deref()).collect()
}

#[test]
fn an_outline_holds_what_was_declared() {
    let outline = topology("word").outline();
    let [lines, split, count] = &outline.components[..] else { panic!("{outline:?}") };
    assert_eq!((lines.kind, &lines.needs.paths[..]), (ComponentKind::Spout, &["in".into()][..]));
    assert_eq!(split.streams[0].to_string(), "default(word, length)");
    assert_eq!(
        count.needs,
        Needs { millicores: 250, memory_mib: 64, paths: vec![], one_host: true }
    );
    assert_eq!(chains(&outline), [None, Some("lines"), None]);
    assert_eq!((outline.tasks(), outline.needs_one_host()), (5, true));
}

#[test]
fn a_changed_graph_has_another_fingerprint_and_says_where_it_differs() {
    let [outline, same, other] = ["word", "word", "length"].map(|key| topology(key).outline());
    assert_eq!((outline.fingerprint(), outline.difference(&same)), (same.fingerprint(), None));
    assert_ne!(outline.fingerprint(), other.fingerprint());
    assert_eq!(
        outline.difference(&other).unwrap(),
        "the inputs of `count` are [`split/default by fields(length)`], \
         not [`split/default by fields(word)`]"
    );
}

#[test]
fn chains_follow_a_new_parallelism() {
    let apart = topology("word").with_parallelism([("split", &3)]).unwrap();
    assert_eq!(chains(&apart.outline()), [None, None, None]);
    let together = apart.with_parallelism([("lines", &3)]).unwrap();
    assert_eq!(chains(&together.outline()), [None, Some("lines"), None]);
    LocalCluster::new().run(&together).unwrap();
}

#[test]
fn a_wrong_parallelism_is_refused_by_name() {
    let refusal = |name, tasks| topology("word").with_parallelism([(name, &tasks)]).unwrap_err();
    assert!(refusal("cuont", 2).to_string().ends_with("the nearest is `count`"));
    assert!(
        refusal("count", 0).to_string().contains("`count`: its parallelism must be at least 1")
    );
    assert!(refusal("count", usize::MAX).to_string().contains("the limit is 10000"));
}
