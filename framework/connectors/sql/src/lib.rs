//! A sink that keeps a SQL table equal to a topology's totals, exactly once.
//!
//! Describe the table with [`SqlTable`], and open it in the sink's factory:
//!
//! ```
//! use pampero_core::prelude::*;
//! use pampero_sql::{Column, SqlTable, StoreUrl};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("words.db");
//! let table = SqlTable::new(StoreUrl::Sqlite(path), "word_counts")
//!     .key("word", Column::Text)
//!     .counter("total");
//!
//! let mut topology = Topology::builder("words");
//! topology.spout("totals", IterSpout::new(["word", "total"], [("to", 1), ("be", 1), ("to", 2)]));
//! topology.sink("store", move |task| table.open(task)).fields("totals", ["word"]);
//! LocalCluster::new().run(&topology.build()?)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod database;
mod dialect;
mod mark;
mod ownership;
mod reader;
mod refill;
mod rows;
mod sink;
mod staging;
mod table;
mod url;
mod writer;

pub use ownership::discard_empty_tables;
pub use reader::{ReadError, StoreReader, StoredRow};
pub use refill::Refill;
pub use sink::{PendingRows, SqlSink};
pub use table::{Column, Existing, SqlTable};
pub use url::{StoreUrl, StoreUrlError};
