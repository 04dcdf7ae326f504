//! The connections between the workers of one generation of a topology.
//!
//! Each pair of workers has one connection, which the one with the higher index dials. A worker
//! [binds](Mesh::bind) its mesh, starts its engine on [`Mesh::transport`], publishes its
//! [`Endpoint`], and [runs](Mesh::run) the mesh with the endpoints that it sees published.
//! Flow control and recovery are the engine's: a connection only has to keep order, or end.

mod framing;
mod greeting;
mod link;
mod outbox;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pampero_core::distributed::{Inlet, Transport};
use serde::{Deserialize, Serialize};
use tokio::net::ToSocketAddrs;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::security::{Listener, Protocol, WorkerCredential};
use link::Link;
use outbox::Outbox;

/// Its version also covers the engine's frames.
const PROTOCOL: Protocol = Protocol { kind: b'W', version: 1 };

/// The usual [`Member::silence_limit`].
pub const DEFAULT_SILENCE_LIMIT: Duration = Duration::from_secs(5);

/// Who a worker is among its peers.
#[derive(Clone, Debug)]
pub struct Member {
    /// Names its topology, and admits only that topology's workers.
    pub credential: WorkerCredential,
    /// Workers of any other generation are refused.
    pub generation: u64,
    /// How many workers the generation has.
    pub workers: usize,
    /// Which of them this is.
    pub index: usize,
    /// Its host's name. Frames are encrypted unless both ends name the same host and the
    /// connection's addresses bear that out.
    pub host: String,
    /// How long a peer may send nothing, or read nothing, before its connection is dropped.
    pub silence_limit: Duration,
}

/// Where one life of a worker is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// `HOST:PORT`, as other hosts reach it.
    pub address: String,
    /// Tells this process from an earlier one with the same index, which may still be alive.
    pub incarnation: u64,
}

/// Each worker's published endpoint, by index. Only these are dialled or let in.
pub type Directory = Vec<Option<Endpoint>>;

/// One worker's end of all its connections.
pub struct Mesh {
    listener: Listener,
    address: SocketAddr,
    local: Arc<Local>,
}

/// What all of a worker's connections share.
struct Local {
    member: Member,
    incarnation: u64,
    outbox: Arc<Outbox>,
}

impl Mesh {
    /// Opens the worker's port. Given several addresses, it takes the first that is free.
    ///
    /// # Errors
    /// When none can be listened on.
    pub async fn bind(listen: impl ToSocketAddrs, member: Member) -> io::Result<Self> {
        let listener = Listener::bind(listen, PROTOCOL, &member.credential).await?;
        let outbox = Arc::new(Outbox::new(member.workers));
        let local = Arc::new(Local { member, incarnation: fastrand::u64(..), outbox });
        Ok(Self { address: listener.local_addr()?, listener, local })
    }

    /// What to publish, given the name or address by which other hosts reach this one.
    /// An IPv6 address comes in brackets.
    pub fn endpoint(&self, advertised_host: &str) -> Endpoint {
        let address = format!("{advertised_host}:{}", self.address.port());
        Endpoint { address, incarnation: self.local.incarnation }
    }

    /// What the engine sends with.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.local.outbox.clone()
    }

    /// Keeps a connection to each worker in `directory`, and delivers what arrives to `inlet`.
    /// An entry that changes or vanishes loses its connection at once. Dropping the future closes all.
    pub async fn run(mut self, inlet: Inlet, directory: watch::Receiver<Directory>) -> Infallible {
        let Member { workers, index, .. } = self.local.member;
        let mut tasks = JoinSet::new();
        let mut doors = vec![None; workers];
        for peer in (0..workers).filter(|&peer| peer != index) {
            let (door, callers) = (peer > index).then(|| mpsc::channel(1)).unzip();
            doors[peer] = door;
            let link = Link { local: self.local.clone(), inlet: inlet.clone(), peer };
            tasks.spawn(link.maintain(directory.clone(), callers));
        }
        let doors: Arc<[_]> = doors.into();
        loop {
            let accepted = self.listener.accept().await;
            while tasks.try_join_next().is_some() {}
            let (local, directory, doors) = (self.local.clone(), directory.clone(), doors.clone());
            tasks.spawn(async move {
                match greeting::answer(accepted.stream, &local, &directory).await {
                    Ok((peer, connection)) => {
                        if let Some(Some(door)) = doors.get(peer) {
                            door.send(connection).await.ok();
                        }
                    }
                    // The caller is told why, and logs it.
                    Err(error) => tracing::debug!("refused {}: {error}", accepted.address),
                }
            });
        }
    }
}
