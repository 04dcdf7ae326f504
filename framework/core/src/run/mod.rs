//! Running a topology: one attempt after another, until it ends or gives up.
//!
//! `attempts` starts each attempt from the latest checkpoint and rolls back when it fails. Within one,
//! the `wiring` connects the executors, and the `coordinator` exchanges `messages` with them: it runs
//! each spout's `enumerator` and gathers a `round` of snapshots for each checkpoint.

mod attempts;
mod coordinator;
mod enumerator;
mod error;
mod messages;
mod round;
mod strikes;
mod summary;
mod wiring;

pub(crate) use attempts::{Attempts, Launcher, Remote, Status};
pub use error::RunError;
pub(crate) use messages::{Command, Event, Launch, Mail};
pub(crate) use strikes::Strikes;
pub(crate) use summary::Tally;
pub use summary::{Counts, DeadLetter, Summary};
pub(crate) use wiring::Wiring;
