//! Names of topologies and supervisors, which become parts of paths on disk and in ZooKeeper.

use crate::error::{Error, Result};

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    if is_plain && name.len() <= 100 && name.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "the name `{}` must be 1 to 100 ASCII letters, digits, `-`, `_` or `.`, \
         and start with a letter or digit",
        name.escape_debug()
    )))
}

/// A name that nothing else has had.
pub(crate) fn unique_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}
