//! The shipped topologies and their reports.

pub mod generate;
pub mod report;
