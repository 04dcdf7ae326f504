//! The SQL sink on real databases.

mod conformance;
mod fixtures;
mod ownership;
mod refill;
mod staging;
mod writing;
