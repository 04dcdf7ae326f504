//! Secret keys, and deriving narrower ones from them.

use std::fmt;

use ring::hmac;
use serde::{Deserialize, Serialize};

pub(super) type Secret = [u8; 32];

/// What a key gives access to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    /// Everything: the daemons' and the operators' scope.
    Cluster,
    /// One topology: its workers' scope.
    Topology(String),
}

/// The secret inside a credential, with its scope.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub(super) scope: Scope,
    pub(super) secret: Secret,
}

impl Key {
    /// A secret for one purpose, which reveals nothing about this key or any other purpose.
    pub(super) fn derive(&self, purpose: &str) -> Secret {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.secret), purpose.as_bytes());
        std::array::from_fn(|index| tag.as_ref()[index])
    }

    /// The key of `scope` if this key covers it, and otherwise this key.
    pub(super) fn narrow(&self, scope: Scope) -> Key {
        match (&self.scope, &scope) {
            (Scope::Cluster, Scope::Topology(name)) => {
                Key { secret: self.derive(&format!("topology/{name}")), scope }
            }
            _ => self.clone(),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").field("scope", &self.scope).finish_non_exhaustive()
    }
}
