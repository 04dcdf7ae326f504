//! The SQL bolt.
