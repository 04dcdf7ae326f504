//! The cluster's nodes in ZooKeeper, its only source of agreement.
//!
//! | Node under the root | Holds | Written by |
//! |---|---|---|
//! | `leader`, ephemeral | a `LeaderRecord` | the nimbus that wins it |
//! | `epoch` | the id of nimbus's storage; its version fences nimbus's writes | each new leader |
//! | `drained` | names of supervisors | nimbus |
//! | `supervisors/NAME`, ephemeral | a `SupervisorRecord` | that supervisor |
//! | `topologies/NAME` | a `TopologyRecord`; its version fences worker 0's writes | nimbus |
//! | `topologies/NAME/pointer` | the pointer to the last checkpoint | worker 0 |
//! | `topologies/NAME/ledger` | a `Ledger` | worker 0 |
//! | `topologies/NAME/workers/INDEX-GENERATION`, ephemeral | a `WorkerRecord` | that worker |
//!
//! Daemons may do anything under the root, a topology's workers only what they need under their own
//! topology, and nobody else anything.

mod announce;
mod mirror;
mod session;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zookeeper_client::{Acl, AuthId, Permission};

pub(crate) use announce::announce;
pub(crate) use mirror::{Link, Mirror};
pub(crate) use session::{Ensemble, Session};

use crate::error::{Context, Error, Result};
use crate::records::WorkerId;
use crate::security::ZooKeeperIdentity;

pub(crate) const LEADER: &str = "/leader";
pub(crate) const EPOCH: &str = "/epoch";
pub(crate) const DRAINED: &str = "/drained";
pub(crate) const SUPERVISORS: &str = "/supervisors";
pub(crate) const TOPOLOGIES: &str = "/topologies";

/// ZooKeeper answers a write of 1 MiB by dropping the connection, which looks like an outage.
pub(crate) const MAX_NODE_BYTES: usize = 768 << 10;

pub(crate) fn supervisor(name: &str) -> String {
    format!("{SUPERVISORS}/{name}")
}

pub(crate) fn topology(name: &str) -> String {
    format!("{TOPOLOGIES}/{name}")
}

pub(crate) fn pointer(name: &str) -> String {
    format!("{TOPOLOGIES}/{name}/pointer")
}

pub(crate) fn ledger(name: &str) -> String {
    format!("{TOPOLOGIES}/{name}/ledger")
}

pub(crate) fn workers(name: &str) -> String {
    format!("{TOPOLOGIES}/{name}/workers")
}

pub(crate) fn worker(id: &WorkerId) -> String {
    format!("{}/{}-{}", workers(&id.topology), id.index, id.generation)
}

pub(crate) fn grant(permission: Permission, acl_id: &str) -> Acl {
    Acl::new(permission, AuthId::new(ZooKeeperIdentity::SCHEME, acl_id))
}

pub(crate) fn encode(record: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = serde_json::to_vec(record)?;
    check_size(&bytes).map(|()| bytes)
}

pub(crate) fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_NODE_BYTES {
        let size = bytes.len();
        return Err(Error::invalid(format_args!(
            "a record of {size} bytes is over the limit of {MAX_NODE_BYTES} for ZooKeeper"
        )));
    }
    Ok(())
}

/// A node that has not been written yet is empty.
pub(crate) fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<Option<T>> {
    let record = (!bytes.is_empty()).then(|| serde_json::from_slice(bytes));
    record.transpose().context(format_args!("ZooKeeper's node {path}"))
}
