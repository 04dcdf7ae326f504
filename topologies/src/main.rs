//! The `pampero` program.

fn main() {}
