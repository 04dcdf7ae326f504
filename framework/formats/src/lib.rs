//! Log line parsers.
