//! Running a topology in this process, on threads or under simulated time, and watching it in tests.

mod cluster;
mod driver;
mod feed;
mod probes;
mod running;
mod simulation;
mod threads;

pub use cluster::LocalCluster;
pub use driver::Driver;
pub use feed::Feed;
pub(crate) use probes::{AckLog, Probes, Tap};
pub use probes::{Acks, Collected};
pub use running::{Running, Stopper};
pub use simulation::Simulated;
pub use threads::Threads;
pub(crate) use threads::run_on_threads;
