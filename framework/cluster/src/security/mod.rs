//! Who may talk to whom: credentials, and the handshake that every port begins with.
//!
//! A cluster has one secret, in the file that [`Credentials::create`] writes. Each topology's key, the
//! TLS certificates and the ZooKeeper passwords are derived from it, one way. The two ends of a
//! connection prove by mutual TLS that they hold the same key.

mod credentials;
mod handshake;
mod key;
mod listener;
mod redact;
#[cfg(test)]
mod tests;
mod tls;

pub use credentials::{CredentialError, Credentials, WorkerCredential, ZooKeeperIdentity};
pub use handshake::{HANDSHAKE_TIME_LIMIT, HandshakeError, Protocol, SecureStream, connect};
pub use key::{Key, Scope};
pub use listener::{Accepted, Listener, MAX_UNAUTHENTICATED};
pub(crate) use redact::hide_secrets_of;
pub use redact::{redact, redact_arguments};
