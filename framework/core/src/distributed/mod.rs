//! Running one topology across several workers. It is for building a cluster, not a topology.
//!
//! There are no sockets here. A cluster gives each [`Worker`] a [`Transport`] to send [`Frame`]s with,
//! feeds what arrives to its [`Inlet`], and keeps the checkpoint pointer in an [`Arbiter`].
//!
//! Worker 0 coordinates. An attempt begins when every worker is connected to every other, and any lost
//! connection rolls all of them back in place, so a restarted or moved worker only has to reconnect.

mod frame;
mod inlet;
mod network;
mod worker;

pub(crate) use frame::Wire;
pub use frame::{Frame, MAX_BODY_BYTES, MAX_HEAD_BYTES, Transport};
pub use inlet::{BadFrame, Inlet};
pub(crate) use network::{COORDINATOR, Network};
pub use worker::{Worker, WorkerPlan};

pub use crate::checkpoint::{Arbiter, check_state, copy_state, purge_state};
pub use crate::run::WorkerStatus;
