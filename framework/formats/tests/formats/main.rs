//! The parsers, on clean, re-saved and damaged lines.

mod access;
mod actions;
mod damage;
mod days;
