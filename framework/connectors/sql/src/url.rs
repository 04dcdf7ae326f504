//! Where a store is.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// The address of a SQL store, written `sqlite:PATH`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreUrl {
    /// An embedded SQLite database in this file.
    Sqlite(PathBuf),
}

/// Why a text is not a store URL. Only the scheme is quoted, as the rest may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreUrlError {
    /// Nothing says what kind of store is meant.
    #[error("a store URL starts with its kind; for a SQLite file, write sqlite:PATH")]
    NoScheme,
    /// The scheme is not that of a supported store.
    #[error("`{0}:` stores are not supported; use sqlite:PATH")]
    UnknownScheme(String),
    /// The URL names no file, so whatever is stored would be lost.
    #[error("a SQLite store needs a file, as in sqlite:out/results.db")]
    NoFile,
}

impl StoreUrl {
    /// The local files that the store may have, for a spout to leave out.
    pub fn files(&self) -> Vec<PathBuf> {
        let Self::Sqlite(path) = self;
        let with = |suffix: &str| [path.as_os_str(), suffix.as_ref()].join(OsStr::new("")).into();
        ["", "-wal", "-shm", "-journal"].map(with).into()
    }
}

impl FromStr for StoreUrl {
    type Err = StoreUrlError;

    fn from_str(text: &str) -> Result<Self, StoreUrlError> {
        let (scheme, rest) = text.split_once(':').ok_or(StoreUrlError::NoScheme)?;
        if scheme.is_empty() || !scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+') {
            return Err(StoreUrlError::NoScheme);
        }
        if !scheme.eq_ignore_ascii_case("sqlite") {
            return Err(StoreUrlError::UnknownScheme(scheme.into()));
        }
        match rest.strip_prefix("//").unwrap_or(rest) {
            "" | ":memory:" => Err(StoreUrlError::NoFile),
            path => Ok(Self::Sqlite(path.into())),
        }
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(formatter, "sqlite:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sqlite_url_names_a_file() {
        for (text, path) in
            [("sqlite:out/a:b.db", "out/a:b.db"), ("SQLite:///var/a.db", "/var/a.db")]
        {
            let url: StoreUrl = text.parse().unwrap();
            assert_eq!(url, StoreUrl::Sqlite(path.into()));
            assert_eq!(url.to_string().parse(), Ok(url));
        }
    }

    #[test]
    fn other_texts_are_refused_without_quoting_a_password() {
        let error = |text: &str| text.parse::<StoreUrl>().unwrap_err();
        assert_eq!(error("results.db"), StoreUrlError::NoScheme);
        assert_eq!(error("sqlite:"), StoreUrlError::NoFile);
        assert_eq!(error("sqlite::memory:"), StoreUrlError::NoFile);
        assert_eq!(
            error("oracle://ann:secret@db/x"),
            StoreUrlError::UnknownScheme("oracle".into())
        );
    }
}
