//! Values, structs, streams and what emits inherit.

use std::borrow::Cow;
use std::collections::BTreeMap;

use pampero_core::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Payment {
    Cash,
    Card(u32),
    Split { cash: f64, card: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order<Text> {
    user: Text,
    items: Vec<(String, u8)>,
    notes: BTreeMap<String, Option<bool>>,
    payments: Vec<Payment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    coupon: Option<i64>,
}

#[test]
fn a_serde_struct_crosses_a_queue_and_is_read_borrowing_its_text() {
    let order = Order {
        user: "=李 \"quoted\"\u{1}".to_owned(),
        items: vec![("tea".into(), 2)],
        notes: [("gift".into(), Some(true)), ("urgent".into(), None)].into(),
        payments: vec![Payment::Cash, Payment::Card(7), Payment::Split { cash: 0.5, card: 1.5 }],
        coupon: None,
    };
    let mut topology = Topology::builder("orders");
    let sent = order.clone();
    topology
        .spout_fn("orders", move |out| Ok((out.emit_struct(&sent), Next::Done).1))
        .emits_struct::<Order<String>>();
    topology
        .bolt_fn("reorder", |input, out| Ok(out.emit_struct(&input.parse::<Order<&str>>()?)))
        .emits(["coupon", "payments", "notes", "items", "user"])
        .shuffle("orders");
    let mut cluster = LocalCluster::simulated();
    let received = cluster.collect("reorder");
    cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!(received.tuples()[0].values()[4], order.user.as_str().into());
    assert_eq!(received.rows::<Order<String>>(), [order]);
}

#[test]
fn bytes_are_read_as_text_strictly_or_leniently() {
    let mut topology = Topology::builder("lines");
    topology.spout("lines", IterSpout::new(["line"], [&b"caf\xc3\xa9"[..], &b"caf\xe9"[..]]));
    let read = |input: Tuple<'_>, out: &mut Collector| {
        Ok(out.emit((input.get::<&str>("line").ok(), input.get::<Cow<'_, str>>(0)?)))
    };
    topology.bolt_fn("read", read).emits(["strict", "lenient"]).shuffle("lines");
    let mut cluster = LocalCluster::simulated();
    let read = cluster.collect("read");
    cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!(
        read.rows::<(Option<String>, String)>(),
        [(Some("café".into()), "café".into()), (None, "caf\u{fffd}".into())]
    );
}

#[test]
fn emits_inherit_event_time_and_origin_on_any_stream() {
    let mut topology = Topology::builder("stamps");
    topology
        .spout("times", IterSpout::new(["time"], [1000, 2001]))
        .event_time(EventTime::field("time"));
    let sort = |input: Tuple<'_>, out: &mut Collector| match input.get::<i64>("time")? % 2 {
        0 => Ok(out.on("even").emit(())),
        _ => Ok(out.on("odd").at(5).emit(("odd", 1))),
    };
    topology
        .bolt_fn("sort", sort)
        .emits_on("even", [""; 0])
        .emits_on("odd", ["a", "b"])
        .shuffle("times");
    let describe = |input: Tuple<'_>, out: &mut Collector| {
        Ok(out.emit((
            input.schema().stream(),
            input.event_time(),
            input.origin().map(|it| it.position as i64),
        )))
    };
    topology
        .bolt_fn("describe", describe)
        .emits(["stream", "time", "position"])
        .all(("sort", "even"))
        .all(("sort", "odd"));
    let mut cluster = LocalCluster::simulated();
    let described = cluster.collect("describe");
    cluster.run(&topology.build().unwrap()).unwrap();
    assert_eq!(
        described.rows::<(String, i64, i64)>(),
        [("even".into(), 1000, 0), ("odd".into(), 5, 1)]
    );
}
