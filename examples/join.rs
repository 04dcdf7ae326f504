//! A windowed left join: each order, with its payment if that came within ten minutes.
//!
//! `cargo run -p pampero-examples --example join`

use std::error::Error;
use std::time::Duration;

use pampero::prelude::*;

const MINUTE: i64 = 60_000;

/// An item, and how it was paid.
type Order = (String, Option<String>);

fn run() -> Result<Vec<Order>, Box<dyn Error>> {
    let orders = [(1, "kettle", 0), (2, "lamp", MINUTE), (3, "chair", 2 * MINUTE)];
    let payments = [(1, "card", 4 * MINUTE), (3, "cash", 30 * MINUTE)];

    let mut topology = Topology::builder("shop");
    topology
        .spout("orders", IterSpout::new(["id", "item", "time"], orders))
        .event_time(EventTime::field("time"));
    topology
        .spout("payments", IterSpout::new(["order", "method", "time"], payments))
        .event_time(EventTime::field("time"));
    // A session follows each order, where fixed windows could end between it and its payment.
    topology
        .join("paid", Windows::session(Duration::from_secs(600)), "orders", ["id"])
        .left("payments", ["order"])
        .select(["item", "method"])
        .parallelism(2);

    let mut cluster = LocalCluster::new();
    let paid = cluster.collect("paid");
    cluster.run(&topology.build()?)?;
    let mut rows: Vec<_> = paid.column("item").into_iter().zip(paid.column("method")).collect();
    rows.sort();
    Ok(rows)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (item, method) in run()? {
        println!("{item}: {}", method.as_deref().unwrap_or("not paid in time"));
    }
    Ok(())
}

#[test]
fn an_order_without_a_timely_payment_is_kept() -> Result<(), Box<dyn Error>> {
    let kettle = ("kettle".into(), Some("card".into()));
    assert_eq!(run()?, [("chair".into(), None), kettle, ("lamp".into(), None)]);
    Ok(())
}
