//! Following nodes: read all that matters, act on it, wait for a change, and read it all again.
//!
//! Each read is kept until its one-shot watch fires, so reading again costs only what has changed.
//! After a reconnect nothing is kept.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use zookeeper_client::{self as zk, OneshotWatcher, SessionState, Stat, StateWatcher};

use super::{Session, decode};
use crate::error::{ErrorKind, Result, from_zookeeper};
use crate::records::WorkerRecord;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Mirror<'a> {
    session: &'a Session,
    link: Option<Link>,
    last_complaint: Option<String>,
}

/// What is known through one unbroken connection.
pub(crate) struct Link {
    pub(crate) client: zk::Client,
    pub(crate) since: Instant,
    state: StateWatcher,
    nodes: HashMap<String, Option<(Vec<u8>, Stat)>>,
    listings: HashMap<String, Vec<String>>,
    watches: FuturesUnordered<LocalBoxFuture<'static, Stale>>,
}

enum Stale {
    Node(String),
    Listing(String),
}

impl<'a> Mirror<'a> {
    pub(crate) fn new(session: &'a Session) -> Self {
        Self { session, link: None, last_complaint: None }
    }

    /// Begins a round of reads, which see at least this process's own writes.
    pub(crate) async fn link(&mut self) -> Result<&mut Link> {
        let link = match self.link.take().filter(|it| !it.client.state().is_terminated()) {
            Some(link) => link,
            None => Link::new(self.session.client().await?),
        };
        let link = self.link.insert(link);
        while let Some(Some(stale)) = link.watches.next().now_or_never() {
            link.forget(stale);
        }
        Ok(link)
    }

    /// Takes the result of a round, and waits until the next is due. Only an outage is waited out.
    pub(crate) async fn next_round(&mut self, round: Result<()>) -> Result<()> {
        match (round, &mut self.link) {
            (Ok(()), None) => {}
            (Ok(()), Some(link)) => {
                self.last_complaint = None;
                if !link.changed().await {
                    self.link = None;
                }
            }
            (Err(error), _) if error.kind() == ErrorKind::Unavailable => {
                if self.last_complaint.replace(error.to_string()) != Some(error.to_string()) {
                    tracing::warn!("{error}; trying again");
                }
                self.link = None;
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }
}

impl Link {
    fn new(client: zk::Client) -> Self {
        let (nodes, listings, watches) = Default::default();
        let state = client.state_watcher();
        Self { client, since: Instant::now(), state, nodes, listings, watches }
    }

    /// Waits for a change, and tells whether the connection has held.
    async fn changed(&mut self) -> bool {
        while !self.client.state().is_terminated() {
            tokio::select! {
                biased;
                state = self.state.changed() => if state != SessionState::Disconnected {
                    break;
                },
                Some(stale) = self.watches.next() => {
                    self.forget(stale);
                    return true;
                }
            }
        }
        false
    }

    fn forget(&mut self, stale: Stale) {
        match stale {
            Stale::Node(path) => _ = self.nodes.remove(&path),
            Stale::Listing(path) => _ = self.listings.remove(&path),
        }
    }

    fn watch(&mut self, watcher: OneshotWatcher, stale: Stale) {
        self.watches.push(watcher.changed().map(|_| stale).boxed_local());
    }

    pub(crate) async fn node(&mut self, path: &str) -> Result<Option<&(Vec<u8>, Stat)>> {
        while !self.nodes.contains_key(path) {
            let (node, watcher) = match self.client.get_and_watch_data(path).await {
                Ok((bytes, stat, watcher)) => (Some((bytes, stat)), watcher),
                Err(zk::Error::NoNode) => {
                    match self.client.check_and_watch_stat(path).await.map_err(from_zookeeper)? {
                        (None, watcher) => (None, watcher),
                        (Some(_), _) => continue,
                    }
                }
                Err(error) => return Err(from_zookeeper(error)),
            };
            self.nodes.insert(path.to_owned(), node);
            self.watch(watcher, Stale::Node(path.to_owned()));
        }
        Ok(self.nodes[path].as_ref())
    }

    pub(crate) async fn record<T: DeserializeOwned>(&mut self, path: &str) -> Result<Option<T>> {
        Ok(self.versioned(path).await?.map(|(record, _)| record))
    }

    pub(crate) async fn versioned<T: DeserializeOwned>(
        &mut self,
        path: &str,
    ) -> Result<Option<(T, i32)>> {
        let Some((bytes, stat)) = self.node(path).await? else { return Ok(None) };
        Ok(decode(path, bytes)?.map(|record| (record, stat.version)))
    }

    /// A record that a worker wrote. Workers run users' code, so one that is wrong is only ignored.
    pub(crate) async fn workers_record<T: DeserializeOwned>(
        &mut self,
        path: &str,
    ) -> Result<Option<T>> {
        match self.record(path).await {
            Err(error) if error.kind() != ErrorKind::Unavailable => Ok(None),
            read => read,
        }
    }

    /// The live workers of a topology, of any generation.
    pub(crate) async fn workers(&mut self, topology: &str) -> Result<Vec<WorkerRecord>> {
        let (parent, mut workers) = (super::workers(topology), Vec::new());
        for name in self.children(&parent).await? {
            workers.extend(self.workers_record(&format!("{parent}/{name}")).await?);
        }
        Ok(workers)
    }

    pub(crate) async fn children(&mut self, path: &str) -> Result<Vec<String>> {
        if !self.listings.contains_key(path) {
            let (names, watcher) = match self.client.list_and_watch_children(path).await {
                Err(zk::Error::NoNode) => return Ok(Vec::new()),
                listing => listing.map_err(from_zookeeper)?,
            };
            self.listings.insert(path.to_owned(), names);
            self.watch(watcher, Stale::Listing(path.to_owned()));
        }
        Ok(self.listings[path].clone())
    }
}
