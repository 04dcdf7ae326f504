//! The Pampero engine.
