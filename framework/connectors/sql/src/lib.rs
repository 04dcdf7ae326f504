//! The SQL bolt.

mod reader;
mod url;

pub use reader::{ReadError, StoreReader, StoredRow};
pub use url::{StoreUrl, StoreUrlError};
