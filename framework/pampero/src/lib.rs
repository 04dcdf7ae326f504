//! Storm-style stream processing with exact results after any crash.

#[cfg(feature = "cluster")]
pub use pampero_cluster as cluster;
pub use pampero_core::*;
#[cfg(feature = "files")]
pub use pampero_files as files;
#[cfg(feature = "formats")]
pub use pampero_formats as formats;
#[cfg(feature = "sql")]
pub use pampero_sql as sql;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/windows.md")]
struct WindowsPage;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/testing.md")]
struct TestingPage;
