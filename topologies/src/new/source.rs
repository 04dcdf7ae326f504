//! Where a new project gets Pampero from.

use std::path::{Path, PathBuf};

use super::NewError;

/// The library's folder in a checkout.
const LIBRARY: &str = "framework/pampero";

pub(super) enum Source {
    Checkout(PathBuf),
    Git(String),
}

impl Source {
    /// The user's choice, or else the checkout that this program was built from.
    pub(super) fn find(chosen: Option<&str>) -> Result<Self, NewError> {
        match chosen {
            Some(url) if url.contains("://") => Ok(Self::Git(url.into())),
            // Cargo takes git's short form for SSH only as a URL.
            Some(short) if short.starts_with("git@") => {
                Ok(Self::Git(format!("ssh://{}", short.replacen(':', "/", 1))))
            }
            _ => {
                let within = Path::new(chosen.unwrap_or(env!("CARGO_MANIFEST_DIR")));
                checkout_around(within)
                    .map(Self::Checkout)
                    .ok_or(NewError::NoCheckout(within.into()))
            }
        }
    }

    /// The key and value that name it in a manifest's dependency.
    pub(super) fn to_toml(&self) -> String {
        let (key, value) = match self {
            Self::Checkout(root) => ("path", root.join(LIBRARY).display().to_string()),
            Self::Git(url) => ("git", url.clone()),
        };
        format!("{key} = {}", toml::Value::String(value))
    }

    /// The versions that Pampero was tested with, for the project to start from.
    pub(super) fn lock_file(&self) -> Option<String> {
        let Self::Checkout(root) = self else { return None };
        std::fs::read_to_string(root.join("Cargo.lock")).ok()
    }
}

fn checkout_around(path: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| folder.join(LIBRARY).join("Cargo.toml").is_file();
    path.canonicalize().ok()?.ancestors().find(is_root).map(Path::to_owned)
}
