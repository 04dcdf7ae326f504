//! The engine as users see it.

#![allow(clippy::unwrap_used)]

mod checkpoints;
mod conformance;
mod fixtures;
mod outlines;
mod workers;
