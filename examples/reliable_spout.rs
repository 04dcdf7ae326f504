//! A reliable spout as in Storm: each tuple has an id, and the spout emits a failed one again.
//!
//! `cargo run -p pampero-examples --example reliable_spout`

use std::collections::{HashMap, VecDeque};
use std::error::Error;

use pampero::Summary;
use pampero::prelude::*;

/// Stands for a message queue, which keeps each message until it is acknowledged.
struct Jobs {
    unacked: HashMap<u64, &'static str>,
    to_send: VecDeque<u64>,
}

impl Jobs {
    fn new(jobs: &[&'static str]) -> Self {
        let unacked = (0..).zip(jobs.iter().copied()).collect();
        Self { unacked, to_send: (0..jobs.len() as u64).collect() }
    }
}

impl SimpleSpout for Jobs {
    fn next_tuple(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        // After `Done` it is still asked again whenever a tuple fails.
        let Some(id) = self.to_send.pop_front() else { return Ok(Next::Done) };
        out.with_id(id).emit(self.unacked[&id]);
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result {
        self.unacked.remove(&id);
        Ok(())
    }

    fn fail(&mut self, id: u64) -> Result {
        println!("`{}` failed", self.unacked[&id]);
        self.to_send.push_back(id);
        Ok(())
    }
}

fn run() -> Result<Summary, Box<dyn Error>> {
    let mut has_warmed_up = false;
    let work = move |input: Tuple<'_>, _: &mut Collector| match input.get("job")? {
        "bake" if !std::mem::replace(&mut has_warmed_up, true) => {
            Err(pampero::Error::fail("the oven is cold"))
        }
        "levitate" => Err(pampero::Error::fail("gravity")),
        job => {
            println!("`{job}` is done");
            Ok(())
        }
    };

    let mut topology = Topology::builder("kitchen");
    topology.max_tries(3);
    topology.simple_spout("jobs", |_| Jobs::new(&["knead", "bake", "levitate"])).emits(["job"]);
    topology.bolt_fn("work", work).shuffle("jobs");
    Ok(LocalCluster::new().run(&topology.build()?)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let summary = run()?;
    println!("{} jobs acked, {}", summary.of("jobs").acked, summary.guarantee());
    summary.dead_letters().iter().for_each(|letter| println!("{letter}"));
    Ok(())
}

#[test]
fn a_failed_job_is_tried_again_and_a_hopeless_one_is_a_dead_letter() -> Result<(), Box<dyn Error>> {
    let summary = run()?;
    assert_eq!((summary.of("jobs").acked, summary.of("work").executed), (2, 1 + 2 + 3));
    let letters: Vec<_> = summary.dead_letters().iter().map(|it| it.record.clone()).collect();
    assert_eq!(letters, [Value::from("levitate")]);
    Ok(())
}
