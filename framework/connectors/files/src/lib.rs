//! Lines from files and to files, each exactly once.
//!
//! ```
//! use pampero_core::prelude::*;
//! use pampero_files::{DeadLetterFiles, FileSink, FileSpout};
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # std::fs::write("shop.log", "a\nb\n")?;
//!
//! let (files, letters) = (FileSink::new("copy"), DeadLetterFiles::new("dead-letters"));
//! let mut topology = Topology::builder("copy");
//! topology.spout("lines", FileSpout::new("*.log"));
//! topology.sink("out", move |task| files.open(task)).local_or_shuffle("lines");
//! topology.dead_letters(move |task| letters.open(task));
//! LocalCluster::new().state_dir("state").run(&topology.build()?)?;
//! # assert_eq!(std::fs::read_dir("copy")?.count(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod sink;
mod spout;

pub use sink::{DeadLetterFiles, FileSink, FileWriter, PendingFile};
pub use spout::{FilePosition, FileReader, FileSpout, Progress};
