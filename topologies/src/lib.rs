//! The shipped topologies and their reports.
