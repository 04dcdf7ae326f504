//! Running a topology: one attempt after another, until it ends or gives up.
//!
//! `attempts` starts each attempt from the latest checkpoint and rolls back when it fails. Within one,
//! the `wiring` connects the executors, and the `coordinator` exchanges `messages` with them: it runs
//! each spout's `enumerator` and gathers a `round` of snapshots for each checkpoint.
//! A process's share of the executors is its `site`, which in other workers a `follower` looks after.

mod attempts;
mod coordinator;
mod enumerator;
mod error;
mod follower;
mod messages;
mod remote;
mod round;
mod site;
mod strikes;
mod summary;
mod wiring;

pub(crate) use attempts::Attempts;
pub use error::RunError;
pub(crate) use follower::Follower;
pub(crate) use messages::{Command, Event, Launch, Mail, Notice};
pub(crate) use remote::Remote;
pub use remote::WorkerStatus;
pub(crate) use site::Site;
pub(crate) use strikes::Strikes;
pub(crate) use summary::Tally;
pub use summary::{Counts, DeadLetter, Summary};
pub(crate) use wiring::Wiring;
