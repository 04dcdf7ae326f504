//! Running topologies on a cluster: nimbus, supervisors and workers, coordinated by ZooKeeper.
//!
//! The deployable is the user's own executable. Its `main` is one call of [`main`], which runs the
//! topology locally, submits it, or serves as one of its workers. A [`Client`] operates a cluster, and
//! [`run_nimbus`] and [`run_supervisor`] are its daemons.

mod call;
mod client;
mod config;
mod description;
mod display;
mod entry;
mod error;
mod folder;
mod job;
mod launch;
mod name;
mod nimbus;
mod options;
mod paths;
mod programs;
mod records;
mod request;
mod rpc;
mod runtime;
pub mod scheduler;
pub mod security;
mod supervisor;
pub mod transport;
mod worker;
mod zookeeper;

pub use client::Client;
pub use config::{Config, NimbusConfig, SupervisorConfig};
pub use description::{
    ComponentDescription, Description, Repeats, Savepoint, State, Submitted, SupervisorDescription,
    WorkerDescription,
};
pub use entry::main;
pub use error::{Error, ErrorKind, Result};
pub use job::{AnyError, Job};
pub use nimbus::run_nimbus;
pub use options::{DEFAULT_STOP_SECONDS, Program, Rebalance, SubmitOptions, Update};
pub use runtime::Lifetime;
pub use supervisor::{end_workers, run_supervisor};
pub use worker::serve_launch;

/// The pieces of [`main`]'s command line, for a program with a larger one.
pub mod command_line {
    pub use crate::display::table;
    pub use crate::entry::{ClusterFlags, SubmitCommand, split_flags};
}
