//! The file spout and the file bolt.
