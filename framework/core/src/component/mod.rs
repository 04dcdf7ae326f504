//! The contracts that users and connectors implement.

mod bolt;
mod iter_spout;
mod simple_spout;
mod sink;
mod splits;
mod spout;
mod task;

pub use bolt::{Bolt, IntoBolt};
pub use iter_spout::IterSpout;
pub use simple_spout::{IntoSimpleSpout, SimpleSpout};
pub(crate) use sink::{AnySink, Staged};
pub use sink::{IntoSink, Prepare, Sink};
pub(crate) use splits::{Assignment, SplitTable};
pub use splits::{Split, Splits};
pub(crate) use spout::{AnyReader, AnySpout, Position};
pub use spout::{Discovery, Next, SplitReader, Spout};
pub(crate) use task::TaskWaker;
pub use task::{Counter, Task};

pub(crate) use bolt::FnBolt;
pub(crate) use simple_spout::{FnSpout, Unsplit};
