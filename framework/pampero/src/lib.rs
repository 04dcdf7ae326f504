//! Storm-style stream processing with exact results after any crash.
//!
//! Declare a [`Topology`] of [`Spout`]s, [`Bolt`]s and [`Sink`]s, test it in a [`LocalCluster`], and
//! submit the same program to a cluster. Start with `use pampero::prelude::*`.
//!
//! With no feature, this is the engine alone. Each feature adds the module of its name.
//!
//! | Feature | Adds |
//! |---|---|
//! | `files` | the file spout, the file sink and dead-letter files |
//! | `sql` | the SQL sink, on embedded SQLite |
//! | `formats` | parsers for log lines |
//! | `cluster` | a `main` that runs or submits a topology, a client, and the daemons |

#[cfg(feature = "cluster")]
pub use pampero_cluster as cluster;
pub use pampero_core::*;
#[cfg(feature = "files")]
pub use pampero_files as files;
#[cfg(feature = "formats")]
pub use pampero_formats as formats;
#[cfg(feature = "sql")]
pub use pampero_sql as sql;

/// The manual's Rust examples are tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/components.md")]
    struct Components;

    #[doc = include_str!("../../../docs/state.md")]
    struct State;

    #[doc = include_str!("../../../docs/testing.md")]
    struct Testing;

    #[doc = include_str!("../../../docs/windows.md")]
    struct Windows;
}
