//! A bolt of your own, with managed state and bad input, and how to test it.
//!
//! `cargo run -p pampero-examples --example custom_bolt`

use std::error::Error;

use pampero::prelude::*;

/// Emits each reading that is higher than all before it from the same station.
struct Records {
    highest: Keyed<f64>,
}

impl Bolt for Records {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let station: &str = input.get("station")?;
        // A rejected tuple becomes a dead letter, and the run goes on.
        let degrees: f64 = input.get::<&str>("degrees")?.parse().or_reject()?;
        let mut highest = self.highest.entry(station).or_insert(f64::NEG_INFINITY);
        if degrees > *highest {
            *highest = degrees;
            out.emit((station, degrees));
        }
        Ok(())
    }
}

fn topology(readings: impl Spout) -> Result<Topology, pampero::BuildError> {
    let mut topology = Topology::builder("weather");
    topology.spout("readings", readings);
    topology
        .bolt("records", |task| Records { highest: task.keyed("highest") })
        .emits(["station", "degrees"])
        .parallelism(2)
        .fields("readings", ["station"]);
    topology.build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let readings = [("Salta", "21.5"), ("Salta", "19"), ("Salta", "hot"), ("Salta", "24")];
    let mut cluster = LocalCluster::new();
    let records = cluster.collect("records");
    let summary = cluster.run(&topology(IterSpout::new(["station", "degrees"], readings))?)?;
    records.tuples().iter().for_each(|record| println!("{record:?}"));
    summary.dead_letters().iter().for_each(|letter| println!("{letter}"));
    Ok(())
}

#[test]
fn a_record_is_remembered_through_a_crash() -> Result<(), Box<dyn Error>> {
    let readings = Feed::new(["station", "degrees"]);
    let topology = topology(readings.clone())?;
    let mut cluster = LocalCluster::simulated();
    let records = cluster.collect("records");

    let mut running = cluster.start(&topology)?;
    readings.push(("Salta", "21.5"));
    running.wait_until(|| records.len() == 1)?;
    running.checkpoint()?;
    running.kill();

    ["19", "hot", "24"].iter().for_each(|degrees| readings.push(("Salta", degrees)));
    readings.close();
    let summary = cluster.run(&topology)?;
    assert_eq!(records.column::<f64>("degrees"), [21.5, 24.0]);
    assert_eq!(summary.rejected(), 1);
    Ok(())
}
