//! Tools for testing components on the real engine.
//!
//! [`check_spout`] and [`check_sink`] are the conformance suites that every connector passes.

mod faulty_sink;
mod recorder;
mod sink_suite;
mod spout_suite;
mod violation;

pub use sink_suite::{SinkFixture, check_sink};
pub use spout_suite::{SpoutFixture, check_spout};
pub use violation::Violation;
