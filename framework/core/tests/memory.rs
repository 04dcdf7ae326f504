//! Memory stays flat. This is a program of its own because it reads the whole process's peak.

#![allow(clippy::unwrap_used)]

use pampero_core::prelude::*;

fn peak_kibibytes() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

/// Runs `tuples` tuples under at least once, failing one delivery in a hundred.
fn run_with_failures(tuples: i64) {
    let mut topology = Topology::builder("flat");
    topology.guarantee(Guarantee::AtLeastOnce).max_tries(20);
    topology.spout("numbers", IterSpout::new(["n"], 0..tuples));
    let mut deliveries = 0_u64;
    let flaky = move |_: Tuple<'_>, _: &mut Collector| {
        deliveries += 1;
        if deliveries.is_multiple_of(100) { Err(Error::fail("one in a hundred")) } else { Ok(()) }
    };
    topology.bolt_fn("flaky", flaky).shuffle("numbers");
    let counts = LocalCluster::new().run(&topology.build().unwrap()).unwrap().of("numbers");
    assert_eq!((counts.acked, counts.rejected), (tuples as u64, 0), "none is left pending");
    assert!(counts.failed >= tuples as u64 / 100);
}

#[test]
fn ten_million_tuples_with_failures_take_no_more_memory_than_one_million() {
    run_with_failures(1_000_000);
    let before = peak_kibibytes();
    run_with_failures(10_000_000);
    // A leak of two bytes a tuple would be more than this.
    assert!(peak_kibibytes() < before + (16 << 10), "from {before} to {} KiB", peak_kibibytes());
}
