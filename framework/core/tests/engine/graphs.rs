//! What is wrong with a graph is refused before any tuple flows, by name.

use pampero_core::TopologyBuilder;
use pampero_core::prelude::*;

use crate::fixtures::{Count, failure_of};

fn nothing(_: Tuple<'_>, _: &mut Collector) -> Result {
    Ok(())
}

/// The failure of a topology with a spout `words`, after `declare` has added to it.
fn refusal<T>(declare: impl for<'a> FnOnce(&'a mut TopologyBuilder) -> T) -> String {
    let mut topology = Topology::builder("graph");
    topology.spout("words", IterSpout::new(["word"], ["a"])).emits_on("errors", ["text"]);
    declare(&mut topology);
    failure_of(topology)
}

#[test]
fn unknown_names_are_refused_with_the_nearest_valid_one() {
    assert_eq!(
        refusal(|it| _ = it.bolt_fn("count", nothing).shuffle("wrods")),
        "component `count`: there is no component `wrods`; the nearest is `words`"
    );
    assert_eq!(
        refusal(|it| _ = it.bolt_fn("count", nothing).shuffle(("words", "error"))),
        "component `count`: `words` has no stream `error`; the nearest is `errors`"
    );
    assert_eq!(
        refusal(|it| _ = it.bolt_fn("count", nothing).fields("words", ["Word"])),
        "component `count`: stream `default` of `words` has no field `Word`; the nearest is `word`"
    );
}

#[test]
fn malformed_components_are_refused() {
    let says = |refusal: String, expected: &str| assert!(refusal.contains(expected), "{refusal}");
    says(
        refusal(|it| _ = it.bolt_fn("words", nothing).all("words")),
        "`words`: the name is used twice",
    );
    says(
        refusal(|it| _ = it.bolt_fn("b", nothing).all("words").parallelism(0)),
        "`b`: its parallelism must be at least 1",
    );
    says(
        refusal(|it| _ = it.bolt_fn("b", nothing).all("words").parallelism(usize::MAX)),
        "the limit is 10000",
    );
    says(refusal(|it| _ = it.bolt_fn("b", nothing)), "`b`: it has no input");
    says(refusal(|it| _ = it.bolt_fn("../b", nothing).all("words")), "the name `../b` must be");
    says(refusal(|it| _ = it.bolt_fn("b", nothing).all("words").all("words")), "subscribes twice");
    says(
        refusal(|it| _ = it.bolt_fn("b", nothing).all("words").emits(["x", "x"])),
        "two fields named `x`",
    );
    says(
        refusal(|it| _ = it.bolt_fn("b", nothing).all("words").emits_struct::<i64>()),
        "`i64` is not a struct",
    );
    says(refusal(|it| _ = it.max_pending(0)), "topology `graph`: max_pending must be between");
    says(failure_of(Topology::builder("empty")), "it has no spout");
}

#[test]
fn a_cycle_is_refused_and_shown() {
    let refusal = refusal(|it| {
        it.bolt_fn("after", nothing).shuffle("b");
        it.bolt_fn("a", nothing).emits(["x"]).shuffle("words").shuffle("b");
        it.bolt_fn("b", nothing).emits(["x"]).shuffle("a");
    });
    assert_eq!(refusal, "component `b`: it is part of a cycle: b -> a -> b");
}

#[test]
fn the_default_guarantee_is_the_strongest_that_all_can_keep() {
    let with_socket = |topology: &mut TopologyBuilder| {
        _ = topology.spout_fn("socket", |_| Ok(Next::Done)).emits(["word"])
    };
    let mut topology = Topology::builder("graph");
    with_socket(&mut topology);
    assert_eq!(topology.build().unwrap().guarantee(), Guarantee::AtLeastOnce);
    assert_eq!(
        refusal(|it| with_socket(it.guarantee(Guarantee::ExactlyOnce))),
        "component `socket`: it cannot keep exactly once, only at least once"
    );
    let with_state = refusal(|it| {
        with_socket(it);
        it.bolt("count", Count::new).emits(["word", "total"]).fields("socket", ["word"]);
    });
    assert!(
        with_state
            .starts_with("component `count`: state `totals`: `socket` keeps only at least once"),
        "{with_state}"
    );
}

#[test]
fn keyed_state_needs_a_grouping_by_its_key() {
    let shuffled =
        refusal(|it| _ = it.bolt("count", Count::new).emits(["word", "total"]).shuffle("words"));
    assert!(
        shuffled.starts_with("component `count`: state `totals`: it is keyed, so all inputs need"),
        "{shuffled}"
    );

    let by_other_field = refusal(|it| {
        it.max_restarts(0).spout("pairs", IterSpout::new(["word", "user"], [("a", "ana")]));
        it.bolt("count", Count::new).emits(["word", "total"]).fields("pairs", ["user"]);
    });
    assert!(
        by_other_field.contains("which is not the values of the fields grouping"),
        "{by_other_field}"
    );
}
