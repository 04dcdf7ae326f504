//! The file connector on the real engine and real files.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test")]

mod conformance;
mod dead_letters;
mod fixtures;
mod following;
mod inputs;
mod lines;
mod pipes;
mod resuming;
mod rotation_property;
mod sink;
