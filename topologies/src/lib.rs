//! The `pampero` program: the shipped topologies, their reports, and the commands around them.
//!
//! A [`job::Job`] turns arguments into one of the `shipped` topologies, and [`run`] runs it here.

pub mod cli;
mod cluster;
pub mod generate;
pub mod job;
mod new;
pub mod report;
pub mod run;
mod shipped;
pub mod state;
mod terminal;
