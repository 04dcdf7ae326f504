//! The cluster's key file, and the credentials that come from it.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fmt, result};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest;
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

use super::key::{Key, Scope, Secret};

const KEY_FILE: &str = "cluster.key";
const KEY_PREFIX: &str = "pampero-key-1:";
const MAX_KEY_FILE_BYTES: u64 = 1024;

/// Why credentials could not be made or loaded.
#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    /// There is no key file.
    #[error(
        "there is no key at {0}; copy the cluster's key there, or make one with `pampero init`"
    )]
    Missing(PathBuf),
    /// A key file is in the way of a new one.
    #[error("{0} already exists, and a new key would lock out everything that uses it")]
    Exists(PathBuf),
    /// Other users have access to the key file.
    #[error("{0} is open to other users (mode {1:03o}); run `chmod 600` on it")]
    Exposed(PathBuf, u32),
    /// The file holds something else.
    #[error("{0} is not a Pampero key; copy it again from where `pampero init` made it")]
    Damaged(PathBuf),
    /// The file could not be read or written.
    #[error("cannot use the key file {0}: {1}")]
    Io(PathBuf, io::Error),
}

type Result<T> = result::Result<T, CredentialError>;

/// The credential of daemons and operators, which covers the whole cluster.
#[derive(Clone, Debug)]
pub struct Credentials(Key);

impl Credentials {
    /// Makes a new cluster's key, as `cluster.key` in `folder`, readable by its owner only.
    ///
    /// # Errors
    /// An existing key is never replaced.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self> {
        let path = folder.as_ref().join(KEY_FILE);
        let failed = |error| CredentialError::Io(path.clone(), error);
        let mut secret = Secret::default();
        let random = SystemRandom::new().fill(&mut secret);
        random.map_err(|_| failed(io::Error::other("the system gives no random numbers")))?;

        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let mut file = file.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => CredentialError::Exists(path.clone()),
            _ => failed(error),
        })?;
        let text = format!("{KEY_PREFIX}{}\n", BASE64_STANDARD.encode(secret));
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).map_err(failed)?;
        Ok(Self(Key { scope: Scope::Cluster, secret }))
    }

    /// Reads the key that [`create`](Self::create) left in `folder`.
    ///
    /// # Errors
    /// It is missing or damaged, or users other than its owner have access to it.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        let path = folder.as_ref().join(KEY_FILE);
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => CredentialError::Missing(path.clone()),
            io::ErrorKind::InvalidData => CredentialError::Damaged(path.clone()),
            _ => CredentialError::Io(path.clone(), error),
        };
        let file = File::open(&path).map_err(failed)?;
        let mode = file.metadata().map_err(failed)?.permissions().mode() & 0o777;
        if mode & 0o077 != 0 {
            return Err(CredentialError::Exposed(path, mode));
        }
        let text = io::read_to_string(file.take(MAX_KEY_FILE_BYTES)).map_err(failed)?;
        let secret = parse_secret(&text).ok_or(CredentialError::Damaged(path))?;
        Ok(Self(Key { scope: Scope::Cluster, secret }))
    }

    /// The credential for one topology's workers.
    pub fn for_topology(&self, topology: &str) -> WorkerCredential {
        WorkerCredential {
            key: self.0.narrow(Scope::Topology(topology.to_owned())),
            daemons_acl_id: self.zookeeper().acl_id(),
        }
    }

    /// The daemons' login to ZooKeeper.
    pub fn zookeeper(&self) -> ZooKeeperIdentity {
        ZooKeeperIdentity::new("pampero-daemon", &self.0)
    }
}

fn parse_secret(text: &str) -> Option<Secret> {
    let (_, encoded) = text.split_once(KEY_PREFIX)?;
    BASE64_STANDARD.decode(encoded.trim()).ok()?.try_into().ok()
}

impl AsRef<Key> for Credentials {
    fn as_ref(&self) -> &Key {
        &self.0
    }
}

/// The credential of one topology's workers. Its serde form holds the secret, and is for pipes only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerCredential {
    key: Key,
    daemons_acl_id: String,
}

impl WorkerCredential {
    /// This topology's login to ZooKeeper.
    pub fn zookeeper(&self) -> ZooKeeperIdentity {
        ZooKeeperIdentity::new("pampero-worker", &self.key)
    }

    /// The daemons' [`acl_id`](ZooKeeperIdentity::acl_id), for the nodes that a worker makes.
    pub fn daemons_acl_id(&self) -> &str {
        &self.daemons_acl_id
    }
}

impl AsRef<Key> for WorkerCredential {
    fn as_ref(&self) -> &Key {
        &self.key
    }
}

/// A login under ZooKeeper's `digest` scheme.
#[derive(Clone)]
pub struct ZooKeeperIdentity {
    user: &'static str,
    login: String,
}

impl ZooKeeperIdentity {
    /// The scheme's name, for logins and ACLs.
    pub const SCHEME: &str = "digest";

    fn new(user: &'static str, key: &Key) -> Self {
        Self { user, login: format!("{user}:{}", BASE64_STANDARD.encode(key.derive("zookeeper"))) }
    }

    /// What a client authenticates with. It is secret.
    pub fn login(&self) -> &[u8] {
        self.login.as_bytes()
    }

    /// What names this identity in an ACL. It is not secret.
    pub fn acl_id(&self) -> String {
        let hash = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, self.login());
        format!("{}:{}", self.user, BASE64_STANDARD.encode(hash))
    }
}

impl fmt::Debug for ZooKeeperIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZooKeeperIdentity").field("user", &self.user).finish_non_exhaustive()
    }
}
