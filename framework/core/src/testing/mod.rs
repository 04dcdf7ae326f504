//! Tools for testing components on the real engine.
//!
//! A [`Harness`] tests one bolt alone.
//! [`check_spout`] and [`check_sink`] are the conformance suites that every connector passes.

mod faulty_sink;
mod harness;
mod recorder;
mod rig;
mod sink_suite;
mod spout_suite;
mod violation;

pub use harness::Harness;
pub use sink_suite::{SinkFixture, check_sink};
pub use spout_suite::{SpoutFixture, check_spout};
pub use violation::Violation;
