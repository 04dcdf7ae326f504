//! A ZooKeeper node that only the assigned worker 0 can write: the checkpoint pointer, and the ledger.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use pampero_core::distributed::Arbiter;
use tokio::runtime::Handle;

use crate::error::{Error, ErrorKind, Result, from_zookeeper};
use crate::records::{TopologyRecord, WorkerId};
use crate::zookeeper::{self, Session};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A version that no node has. To ZooKeeper, -1 means any.
const UNREAD: i32 = -2;

pub(super) struct FencedNode {
    session: Arc<Session>,
    worker: WorkerId,
    path: String,
    runtime: Handle,
    /// The versions of this node, and of a topology's record that assigned the worker.
    version: i32,
    record_version: i32,
}

impl FencedNode {
    pub(super) fn new(session: &Arc<Session>, worker: &WorkerId, path: String) -> Self {
        let (session, worker, runtime) = (Arc::clone(session), worker.clone(), Handle::current());
        Self { session, worker, path, runtime, version: UNREAD, record_version: UNREAD }
    }

    /// Waits out an outage. It fails when the worker is no longer assigned.
    pub(super) async fn get(&mut self) -> Result<Vec<u8>> {
        loop {
            match self.try_get().await {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                read => return read,
            }
        }
    }

    async fn try_get(&mut self) -> Result<Vec<u8>> {
        let (client, topology) =
            (self.session.client().await?, zookeeper::topology(&self.worker.topology));
        // The server that answers may be behind the one that took the last write.
        client.sync(&self.path).await.map_err(from_zookeeper)?;
        let (record, node) =
            tokio::try_join!(client.get_data(&topology), client.get_data(&self.path))
                .map_err(from_zookeeper)?;
        let assignment: Option<TopologyRecord> = zookeeper::decode(&topology, &record.0)?;
        if !assignment.is_some_and(|record| record.assigns(&self.worker)) {
            return Err(Error::conflict("it is no longer assigned"));
        }
        (self.version, self.record_version) = (node.1.version, record.1.version);
        Ok(node.0)
    }

    /// Writes if the worker is still assigned, and nobody else has written since this was last read.
    pub(super) async fn set(&mut self, bytes: &[u8]) -> Result<()> {
        zookeeper::check_size(bytes)?;
        let expected = self.version;
        let mut pause = Duration::ZERO;
        while self.try_set(bytes).await.is_err() {
            // The record may merely have changed, or the write may have landed and its reply been lost.
            tokio::time::sleep(std::mem::replace(&mut pause, RETRY_PAUSE)).await;
            let found = self.get().await?;
            if self.version == expected.wrapping_add(1) && found == bytes {
                return Ok(());
            }
            if self.version != expected {
                return Err(Error::conflict(format_args!(
                    "another worker has written {}",
                    self.path
                )));
            }
        }
        self.version = expected.wrapping_add(1);
        Ok(())
    }

    async fn try_set(&self, bytes: &[u8]) -> Result<()> {
        let (client, topology) =
            (self.session.client().await?, zookeeper::topology(&self.worker.topology));
        let mut writes = client
            .new_check_writer(&topology, Some(self.record_version))
            .map_err(from_zookeeper)?;
        writes.add_set_data(&self.path, bytes, Some(self.version)).map_err(from_zookeeper)?;
        writes.commit().await.map(drop).map_err(from_zookeeper)
    }
}

/// The coordinator's thread calls this, while the worker's main thread drives the session.
impl Arbiter for FencedNode {
    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let pointer = self.runtime.clone().block_on(self.get()).map_err(io::Error::other)?;
        Ok(Some(pointer).filter(|pointer| !pointer.is_empty()))
    }

    fn compare_and_set(&mut self, pointer: &[u8]) -> io::Result<()> {
        self.runtime.clone().block_on(self.set(pointer)).map_err(io::Error::other)
    }
}
