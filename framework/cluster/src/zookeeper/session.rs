//! A process's session with ZooKeeper, and the next one when it expires.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use zookeeper_client::{self as zk, Acl, Acls, CreateMode, Permission};

use super::{DRAINED, EPOCH, SUPERVISORS, TOPOLOGIES, grant};
use crate::Config;
use crate::error::{Context, Error, ErrorKind, Result, from_zookeeper};
use crate::security::ZooKeeperIdentity;

/// Where a cluster is in ZooKeeper.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    servers: String,
    root: String,
    session_timeout: Duration,
}

impl From<&Config> for Ensemble {
    fn from(config: &Config) -> Self {
        Self {
            servers: config.zookeeper.clone(),
            root: config.root.clone(),
            session_timeout: config.session_timeout(),
        }
    }
}

pub(crate) struct Session {
    ensemble: Ensemble,
    identity: ZooKeeperIdentity,
    makes_layout: bool,
    current: Mutex<Option<zk::Client>>,
}

impl Session {
    pub(crate) fn new(ensemble: Ensemble, identity: ZooKeeperIdentity) -> Self {
        Self { ensemble, identity, makes_layout: false, current: Mutex::default() }
    }

    /// A daemon's session, which makes the cluster's nodes if they are missing.
    pub(crate) fn of_daemon(config: &Config, identity: ZooKeeperIdentity) -> Self {
        Self { makes_layout: true, ..Self::new(config.into(), identity) }
    }

    /// The ACL that admits this session's identity alone.
    pub(crate) fn own_acl(&self) -> Acl {
        grant(Permission::ALL, &self.identity.acl_id())
    }

    /// A client under the cluster's root. Opening a new session takes at most the session time-out.
    pub(crate) async fn client(&self) -> Result<zk::Client> {
        let mut current = self.current.lock().await;
        if let Some(client) = current.as_ref().filter(|it| !it.state().is_terminated()) {
            return Ok(client.clone());
        }
        if current.take().is_some() {
            tracing::warn!("the ZooKeeper session has expired; opening another");
        }
        Ok(current.insert(self.open().await?).clone())
    }

    async fn open(&self) -> Result<zk::Client> {
        let Ensemble { servers, root, session_timeout } = &self.ensemble;
        let connector = zk::Client::connector()
            .with_session_timeout(*session_timeout)
            .with_auth(ZooKeeperIdentity::SCHEME, self.identity.login());
        let client = connector.connect(servers).await.map_err(|error| {
            Error::unavailable(format_args!("ZooKeeper at {servers} does not answer: {error}"))
        })?;
        if self.makes_layout {
            self.make_layout(&client).await.context(root)?;
        }
        client.chroot(root).map_err(|_| Error::invalid(format_args!("{root} cannot be a root")))
    }

    async fn make_layout(&self, client: &zk::Client) -> Result<()> {
        let (root, acl) = (&self.ensemble.root, [self.own_acl()]);
        let options = CreateMode::Persistent.with_acls(Acls::new(&acl));
        client.mkdir(root, &options).await.map_err(from_zookeeper)?;
        // Whoever may write under the root may run code on every host.
        if client.get_acl(root).await.map_err(from_zookeeper)?.0 != acl {
            let problem = "this ZooKeeper node admits others; delete it, or choose another `root`";
            return Err(Error::new(ErrorKind::Denied, problem));
        }
        for node in [EPOCH, DRAINED, SUPERVISORS, TOPOLOGIES] {
            client.mkdir(&format!("{root}{node}"), &options).await.map_err(from_zookeeper)?;
        }
        Ok(())
    }

    /// Ends the session now, so that nobody waits for its time-out. No other client may be left.
    pub(crate) async fn close(&self) {
        let Some(client) = self.current.try_lock().ok().and_then(|mut it| it.take()) else {
            return;
        };
        let mut state = client.state_watcher();
        drop(client);
        let closed = async { while !state.changed().await.is_terminated() {} };
        _ = tokio::time::timeout(Duration::from_millis(500), closed).await;
    }
}
