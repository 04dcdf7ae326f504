//! The engine as users see it.

#![allow(clippy::unwrap_used)]
// `Ok(out.emit(row))` keeps a test's bolt on one line.
#![allow(clippy::unit_arg)]

mod acking;
mod back_pressure;
mod checkpoints;
mod combiner;
mod conformance;
mod errors;
mod fixtures;
mod graphs;
mod groupings;
mod harness;
mod joins;
mod local_cluster;
mod outlines;
mod state;
mod stored_state;
mod tuples;
mod watermarks;
mod window_properties;
mod windows;
mod workers;
