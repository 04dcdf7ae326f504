//! Windows by event time, processing time and count, and joins within them.
//!
//! Declare one with [`TopologyBuilder::window`](crate::TopologyBuilder::window) or
//! [`TopologyBuilder::join`](crate::TopologyBuilder::join).
//!
//! ```
//! use std::time::Duration;
//!
//! use pampero_core::prelude::*;
//! use pampero_core::window::Count;
//!
//! let views = IterSpout::new(["page", "time"], [("/", 1_000), ("/", 59_000), ("/", 61_000)]);
//! let mut topology = Topology::builder("views");
//! topology.spout("views", views).event_time(EventTime::field("time"));
//! topology
//!     .window("minutes", Windows::tumbling(Duration::from_secs(60)))
//!     .fields("views", ["page"])
//!     .aggregate(Count);
//!
//! let mut cluster = LocalCluster::new();
//! let minutes = cluster.collect("minutes");
//! cluster.run(&topology.build()?)?;
//! assert_eq!(minutes.column::<i64>("count"), [2, 1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aggregate;
mod bolt;
mod callback;
mod cells;
mod declaration;
mod folding;
mod function;
mod join;
mod numeric;
mod results;
mod shape;
mod store;

pub use aggregate::{Aggregate, Count, Named};
pub use callback::Window;
pub use declaration::WindowDeclaration;
pub use join::JoinDeclaration;
pub use numeric::{Max, Min, Sum};
pub use results::Results;
pub(crate) use results::is_provisional;
pub(crate) use shape::Grid;
pub use shape::Windows;

/// The stream of tuples that came behind the watermark, which each event-time window declares.
///
/// Its fields are `component` (the sender), `time`, and `record`: a map of the tuple's fields.
/// A [counter](crate::Summary::counter) of the same name counts them.
pub const LATE: &str = "late";
