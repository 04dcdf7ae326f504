//! Worker 0's part in the beginning and the end of a deployment, which its ledger keeps through restarts.

use std::sync::Arc;

use pampero_core::{LocalStorage, RunError, StateInfo, Summary};

use super::fenced_node::FencedNode;
use super::pulse::counts;
use crate::error::{Error, Result};
use crate::job::{Closing, Step};
use crate::records::{Deployment, Ledger, Outcome, WorkerId};
use crate::runtime::blocking;
use crate::zookeeper::{self, Session};

const MAX_RESULT_BYTES: usize = 64 << 10;

pub(super) struct Books {
    ledger: Ledger,
    ledger_node: FencedNode,
    pointer_node: FencedNode,
}

impl Books {
    pub(super) fn new(session: &Arc<Session>, id: &WorkerId) -> Self {
        Self {
            ledger: Ledger::default(),
            ledger_node: FencedNode::new(session, id, zookeeper::ledger(&id.topology)),
            pointer_node: FencedNode::new(session, id, zookeeper::pointer(&id.topology)),
        }
    }

    /// Begins the deployment, unless that is done. Returns the state that is still to be dropped, or
    /// `None` when the deployment has already ended.
    pub(super) async fn open(
        &mut self,
        deployment: &Deployment,
        before: Step,
    ) -> Result<Option<Vec<String>>> {
        self.ledger = serde_json::from_slice(&self.ledger_node.get().await?).unwrap_or_default();
        if self.ledger.deployment != deployment.id {
            let begun = blocking(before).await.and_then(|()| latest_checkpoint(deployment));
            self.ledger = Ledger {
                deployment: deployment.id.clone(),
                began_from: begun.clone().unwrap_or_default(),
                outcome: begun.err().map(|error| failure(&error)),
            };
            self.write().await?;
        }
        if self.ledger.outcome.is_some() {
            return Ok(None);
        }
        let mut dropped = deployment.dropped_state.clone();
        if !dropped.is_empty() && latest_checkpoint(deployment)? != self.ledger.began_from {
            dropped.clear();
        }
        Ok(Some(dropped))
    }

    /// Runs the job's closing step, and tells nimbus how the deployment has ended.
    pub(super) async fn close(
        &mut self,
        ended: Result<Summary, RunError>,
        components: Vec<String>,
        after: Closing,
    ) -> Result<()> {
        if ended.is_ok() {
            // The state folder's own pointer is now the latest, and whatever runs next may move it.
            self.pointer_node.get().await?;
            self.pointer_node.set(&[]).await?;
        }
        let close = move || {
            let summary = ended?;
            let result = after(&summary)?;
            if result.to_string().len() > MAX_RESULT_BYTES {
                return Err(Error::invalid("the job's result is over the limit of 64 KiB"));
            }
            let counts = counts(&summary, &components);
            Ok(Outcome { was_stopped: summary.was_stopped(), failure: None, counts, result })
        };
        self.ledger.outcome = Some(blocking(close).await.unwrap_or_else(|error| failure(&error)));
        self.write().await
    }

    async fn write(&mut self) -> Result<()> {
        self.ledger_node.set(&zookeeper::encode(&self.ledger)?).await
    }
}

fn failure(error: &Error) -> Outcome {
    tracing::error!("the topology has failed: {error}");
    Outcome { failure: Some(error.to_string()), ..Outcome::default() }
}

fn latest_checkpoint(deployment: &Deployment) -> Result<u64> {
    let state = StateInfo::read(&LocalStorage::new(&deployment.state))?;
    Ok(state.and_then(|state| Some(state.checkpoints.last()?.number)).unwrap_or(0))
}
