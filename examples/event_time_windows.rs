//! Windows by event time: the sales of each minute, with one out of order and one too late.
//!
//! `cargo run -p pampero-examples --example event_time_windows`

use std::error::Error;
use std::time::Duration;

use pampero::Collected;
use pampero::prelude::*;
use pampero::window::{Count, LATE, Sum};

/// Shop, price, and epoch milliseconds.
const SALES: [(&str, i64, i64); 5] = [
    ("north", 5, 10_000),
    ("north", 7, 62_000),
    ("north", 3, 58_000), // Within the lag, so it counts in the first minute.
    ("north", 2, 70_000), // This takes the watermark to 65 s, and the first minute fires.
    ("north", 9, 30_000), // Late.
];

/// Returns the results and the late sales.
fn run() -> Result<(Collected, Collected), Box<dyn Error>> {
    let sales = Feed::new(["shop", "price", "time"]);
    let mut topology = Topology::builder("sales");
    topology
        .spout("sales", sales.clone())
        .event_time(EventTime::field("time").lag(Duration::from_secs(5)));
    topology
        .window("minutes", Windows::tumbling(Duration::from_secs(60)))
        .fields("sales", ["shop"])
        .aggregate((Count, Sum::of("price")));

    let mut cluster = LocalCluster::simulated();
    let streams = (cluster.collect("minutes"), cluster.collect(("minutes", LATE)));
    let mut running = cluster.start(&topology.build()?)?;
    for sale in SALES {
        sales.push(sale);
        running.advance(Duration::from_secs(1))?;
    }
    // The end of input fires the minute that is still open.
    sales.close();
    running.wait()?;
    Ok(streams)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (minutes, late) = run()?;
    minutes.tuples().iter().for_each(|minute| println!("{minute:?}"));
    late.tuples().iter().for_each(|sale| println!("late: {sale:?}"));
    Ok(())
}

#[test]
fn each_sale_counts_in_its_own_minute_unless_it_is_late() -> Result<(), Box<dyn Error>> {
    let (minutes, late) = run()?;
    assert_eq!(minutes.column::<i64>("sum_price"), [5 + 3, 7 + 2]);
    assert_eq!(late.column::<i64>("time"), [30_000]);
    Ok(())
}
